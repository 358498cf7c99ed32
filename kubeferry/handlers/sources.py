"""Handles sources. When one changes, its key is enqueued if any policy is concerned with it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from kubeferry.apis.fingerprint import fingerprint
from kubeferry.apis.keep import keep_annotation
from kubeferry.apis.selectors import Scope, covering_scope
from kubeferry.core.errors import KubeferryError
from kubeferry.core.keys import Key, Object
from kubeferry.engine.prune.definitions import defined_since, made_at, outlived_definition
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.handlers.base import EventHandler, Observation
from kubeferry.handlers.services import Services
from kubeferry.kinds.rules import rules_for
from kubeferry.sdk.full_syncer import DataPolicy, FullSyncer
from kubeferry.state.copies.index import GONE, SeenSource
from kubeferry.state.queue.request import Lane


def enqueue_selected(
    services: Services, snapshot: Snapshot, syncer: FullSyncer, *scopes: Scope
) -> set[str]:
    """Enqueues the sources that a policy selects in scopes of one type, and returns their IDs.

    The policy is not Ready until those keys have been reconciled.
    """
    listed = covering_scope(scopes)
    client, policy, enqueued = snapshot.clients.of(listed.cluster), syncer.policy, set()
    served, is_new = client.discovery.by_gvr(listed.gvr), "revision" not in policy.status
    for page in client.pages(listed):
        seen = []
        for obj in page.items:
            key = Key.of(listed.cluster, listed.gvr, obj)
            if any(scope.selects(key, obj) for scope in scopes) and syncer.covers(key):
                observation = Observation(key, fingerprint(obj, served), obj)
                followers = (syncer, *snapshot.index.selecting(key))
                source = SeenSource(key, observation.fingerprint_for(followers), [policy.key])
                seen.append(_with_keep(source, obj, [syncer]))
        services.index.observe_sources(seen, Lane.BULK, force=True, pending=True, new=is_new)
        enqueued |= {each.key.id for each in seen}
    return enqueued


def selected_keys(snapshot: Snapshot, syncer: FullSyncer) -> Iterator[Key]:
    yield from syncer.declared.stored.values()
    for scope in syncer.declared.sources:
        for obj in snapshot.clients.of(scope.cluster).list(scope):
            if scope.selects(key := Key.of(scope.cluster, scope.gvr, obj), obj):
                yield key


def _with_keep(seen: SeenSource, obj: Object, syncers: Iterable[FullSyncer]) -> SeenSource:
    """Adds the source's keep annotation, and the policies whose status is to record it."""
    recorders = {}
    for syncer in syncers:
        policy, is_recorded = syncer.policy.key, syncer.policy.keeps(seen.key.id)
        is_obeyed = syncer.declared.data_policy is not DataPolicy.HOLD
        if is_recorded or (is_obeyed and policy in seen.policies):
            recorders[policy] = is_recorded
    return replace(seen, keep=keep_annotation(obj), recorders=recorders)


class SourceHandler(EventHandler):
    def __init__(
        self, services: Services, scope: Scope, force: bool = False, destination: str = ""
    ) -> None:
        """With `force`, unchanged sources are enqueued too.

        With `destination`, sources whose policies have no copies on that cluster are left out.
        """
        super().__init__(services, scope)
        self._force = force
        self._destination = destination
        self._version = ""

    def handle(self, observations: Sequence[Observation], lane: Lane) -> None:
        # The snapshot must be as new as these events, or it may lack a policy that has already
        # listed its sources. The queue refuses matches made from an older one.
        version = self._version or self.services.changes.version()
        if newer := self._observe(observations, lane, version, check=True):
            self._observe(observations, lane, newer, check=False)

    def _observe(
        self, observations: Sequence[Observation], lane: Lane, version: str, check: bool
    ) -> str | None:
        seen = self._match_policies(self.services.snapshots.get(version), observations)
        self._version, force = version, self._force or self.after_gap
        return self.services.index.observe_sources(seen, lane, version if check else None, force)

    def known(self) -> Iterable[Key]:
        return self.services.index.sources(self.scope)

    def on_outage(self, began: bool) -> None:
        self.services.statuses.list_again(
            syncer.policy.key
            for syncer in self.services.snapshot().syncers.values()
            for scope in syncer.declared.sources
            if (scope.cluster, scope.gvr.type) == (self.scope.cluster, self.scope.gvr.type)
        )

    def _match_policies(
        self, snapshot: Snapshot, observations: Sequence[Observation]
    ) -> list[SeenSource]:
        """Pairs each observed source with the policies that select it."""
        matched, deleted = [], self._deleted(snapshot, observations)
        for observation in observations:
            key, obj = observation.key, observation.obj
            syncers = snapshot.index.covering(key)
            policies = [
                syncer.policy
                for syncer in syncers
                if obj and any(scope.selects(key, obj) for scope in syncer.declared.sources)
            ]
            reaches_destination = (
                policy.footprint.has_cluster(self._destination) for policy in policies
            )
            if not self._destination or not policies or any(reaches_destination):
                keys = [policy.key for policy in policies]
                seen = SeenSource(key, observation.fingerprint_for(syncers), keys)
                if obj and observation.fingerprint == GONE and key in deleted:
                    expired = rules_for(key).has_expired(obj)
                    seen = replace(seen, deleted=obj["metadata"]["uid"], expired=expired)
                matched.append(_with_keep(seen, obj, syncers) if obj else seen)
        return matched

    def _deleted(self, snapshot: Snapshot, observations: Sequence[Observation]) -> set[Key]:
        """Returns the keys whose deletion a watch saw, except those deleted with their CRD."""
        gone = {
            each.key: each.obj for each in observations if each.obj and each.fingerprint == GONE
        }
        if not gone:
            return set()
        cluster = self.scope.cluster
        try:
            since = defined_since(snapshot.clients.of(cluster), cluster, self.scope.gvr)
        except KubeferryError:
            return set()
        return {key for key, obj in gone.items() if not outlived_definition(made_at(obj), since)}
