"""Sources: a change makes the object's own key dirty, if any policy has to do with it."""

from collections.abc import Iterable, Sequence

from kubeferry.api.digests import fingerprint
from kubeferry.api.errors import KubeferryError
from kubeferry.api.keys import Key
from kubeferry.api.selectors import Scope
from kubeferry.engine.definitions import defined_since, made_at, outlived_definition
from kubeferry.engine.view import View
from kubeferry.intake.base import Intake, Sighting
from kubeferry.intake.services import Services
from kubeferry.queue.index import GONE, SeenSource
from kubeferry.queue.lease import Lane
from kubeferry.syncers.base import Syncer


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
        chosen, deleted = [], self._deleted(view, sightings)
        for sighting in sightings:
            key, obj = sighting.key, sighting.obj
            policies = [
                syncer.policy
                for syncer in view.covering(key)
                if obj and any(scope.selects(key, obj) for scope in syncer.sources)
            ]
            bound = (self._destination in policy.footprint.clusters for policy in policies)
            if not self._destination or not policies or any(bound):
                keys = [policy.key for policy in policies]
                was_deleted = sighting.fingerprint == GONE and key in deleted
                chosen.append(SeenSource(key, sighting.fingerprint, keys, was_deleted))
        return chosen

    def _deleted(self, view: View, sightings: Sequence[Sighting]) -> set[Key]:
        """Those that were seen to go, and not because their CRD went."""
        gone = {each.key: each.obj for each in sightings if each.obj and each.fingerprint == GONE}
        if not gone:
            return set()
        cluster = self.scope.cluster
        try:
            since = defined_since(view.client_for(cluster), cluster, self.scope.gvr)
        except KubeferryError:
            return set()
        return {key for key, obj in gone.items() if not outlived_definition(made_at(obj), since)}
