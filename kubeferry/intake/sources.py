"""Sources: a change makes the object's own key dirty, if any policy has to do with it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from kubeferry.api.digests import fingerprint
from kubeferry.api.keys import Key
from kubeferry.api.selectors import Scope
from kubeferry.engine.view import View
from kubeferry.intake.base import Intake, Sighting
from kubeferry.intake.services import Services
from kubeferry.queue.index import SeenSource
from kubeferry.queue.lease import Lane
from kubeferry.syncers.base import Syncer


def source_scopes(view: View) -> set[Scope]:
    """One scope for each type, however many policies select from it.

    Only where all of them name fields does each set of fields get its own, as a hub may have many
    Pods and few that matter.
    """
    by_type = defaultdict(list)
    for _, syncer in sorted(view.syncers.items()):
        for scope in syncer.sources:
            if view.destinations[scope.cluster].id:
                by_type[scope.cluster, scope.gvr.type].append(scope)
    return {
        Scope(scope.cluster, scopes[-1].gvr, fields=scope.fields if narrow else "")
        for scopes in by_type.values()
        for narrow in [all(scope.fields for scope in scopes)]
        for scope in scopes
    }


def mark_selected(services: Services, view: View, syncer: Syncer, scope: Scope) -> set[str]:
    """List one of a policy's scopes, and hold the policy back until those keys are done."""
    client, policy, marked = view.client_for(scope.cluster), syncer.policy.key, set()
    served = client.discovery.by_gvr(scope.gvr)
    for page in client.pages(scope):
        objects = {Key.of(scope.cluster, scope.gvr, obj): obj for obj in page.items}
        seen = [
            SeenSource(key, fingerprint(obj, served, view.follows_status(scope.gvr)), [policy])
            for key, obj in objects.items()
            if scope.selects(key, obj) and syncer.covers(key)
        ]
        services.index.observe_sources(seen, Lane.BULK, force=True, awaited=True)
        marked |= {each.key.id for each in seen}
    return marked


class SourceIntake(Intake):
    def __init__(
        self, services: Services, scope: Scope, force: bool = False, destination: str = ""
    ) -> None:
        """`force` marks unchanged sources too; `destination` keeps to those bound for there."""
        super().__init__(services, scope)
        self._force = force
        self._destination = destination
        self._version = ""

    def take(self, sightings: Sequence[Sighting], lane: Lane) -> None:
        # The queue refuses a choice made from an old view, which might lack a new policy.
        version: str | None = self._version or self.services.queue.view_version()
        while version:
            view = self.services.views.get(version)
            self._version = version
            seen = self._choose(view, sightings)
            version = self.services.index.observe_sources(seen, lane, version, self._force)

    def known(self) -> Iterable[Key]:
        return self.services.index.sources(self.scope)

    def on_outage(self, began: bool) -> None:
        self.services.ledger.list_again(
            syncer.policy.key
            for syncer in self.services.view().syncers.values()
            for scope in syncer.sources
            if (scope.cluster, scope.gvr.type) == (self.scope.cluster, self.scope.gvr.type)
        )

    def _choose(self, view: View, sightings: Sequence[Sighting]) -> list[SeenSource]:
        chosen = []
        for sighting in sightings:
            key, obj = sighting.key, sighting.obj
            policies = [
                syncer.policy
                for syncer in view.covering(key)
                if obj and any(scope.selects(key, obj) for scope in syncer.sources)
            ]
            bound = (self._destination in policy.footprint.clusters for policy in policies)
            if not self._destination or not policies or any(bound):
                chosen.append(SeenSource(key, sighting.fingerprint, [p.key for p in policies]))
        return chosen
