"""Enqueues a policy's sources after the policy, or what it depends on, has changed."""

from collections.abc import Sequence

from kubeferry.apis.rollout import Phase
from kubeferry.apis.selectors import grouped
from kubeferry.core.errors import KubeferryError
from kubeferry.engine.snapshot.digest import shared_digest
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.handlers.services import Services
from kubeferry.handlers.sources import enqueue_selected
from kubeferry.kube.errors import Unreachable
from kubeferry.releases.status import rollout_phase
from kubeferry.sdk.full_syncer import FullSyncer
from kubeferry.state.queue.request import Lane
from kubeferry.state.status.store import ListedFor


def list_sources(services: Services, snapshot: Snapshot, syncer: FullSyncer, revision: str) -> str:
    """Enqueues every source that the policy selects or selected. Returns the first error or ""."""
    policy, statuses = syncer.policy, services.statuses
    current = ListedFor(shared_digest(snapshot, syncer), syncer.declared.cluster_hashes)
    earlier = statuses.begin_listing(policy.key, current)
    # A rollback overtakes other policies' bulk work.
    lane = Lane.LIVE if rollout_phase(policy.status) == Phase.ROLLING_BACK else Lane.BULK
    if changed := _only_changed_clusters(earlier, current):
        _enqueue_known(services, syncer, lane, set(), changed)
    else:
        enqueued, faults = _enqueue_selected(services, snapshot, syncer)
        # An error leaves the listing incomplete. A deleted policy continues anyway, because it only
        # has to prune its copies.
        if faults and not policy.terminating:
            return faults[0]
        _enqueue_known(services, syncer, lane, enqueued)
    statuses.end_listing(policy.key, revision, repeat=policy.status.get("revision") == revision)
    return ""


def _only_changed_clusters(earlier: ListedFor | None, current: ListedFor) -> list[str]:
    """Returns the clusters to plan again. An empty list means all clusters."""
    if earlier is None or earlier.shared != current.shared:
        return []
    names = earlier.by_cluster.keys() | current.by_cluster.keys()
    return sorted(it for it in names if earlier.by_cluster.get(it) != current.by_cluster.get(it))


def _enqueue_selected(
    services: Services, snapshot: Snapshot, syncer: FullSyncer
) -> tuple[set[str], list[str]]:
    """Returns the IDs of the sources that were enqueued, and the errors."""
    enqueued: set[str] = set()
    faults, unreachable = [], services.queue.unreachable_clusters()
    for scopes in grouped(syncer.declared.sources):
        scope = scopes[0]
        # The policy's digest changes when the cluster becomes readable, so it is listed then.
        if not snapshot.cluster_index.is_readable(scope.cluster):
            continue
        if scope.cluster in unreachable:
            faults.append(f"{scope.cluster} is unreachable")
            continue
        try:
            enqueued |= enqueue_selected(services, snapshot, syncer, *scopes)
        except KubeferryError as error:
            if isinstance(error, Unreachable):
                unreachable.add(scope.cluster)
            faults.append(f"cannot list {scope.gvr.type}: {error}")
    return enqueued, faults


def _enqueue_known(
    services: Services, syncer: FullSyncer, lane: Lane, enqueued: set[str], on: Sequence[str] = ()
) -> None:
    """Enqueues the stored sources, and any others that have had an outcome for the policy."""
    key, stored = syncer.policy.key, syncer.declared.stored
    services.queue.enqueue(stored.values(), lane, pending_for=key, on=on)
    services.statuses.enqueue_known_keys(key, except_for=enqueued | stored.keys(), on=on, lane=lane)
