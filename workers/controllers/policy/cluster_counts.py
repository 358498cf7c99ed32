"""Counts a policy's copies on each cluster, for `status.clusters`."""

from collections.abc import Iterator
from dataclasses import dataclass

from propcache.api import cached_property

from kubeferry.apis.health import Health
from kubeferry.apis.records import State
from kubeferry.core.keys import Object
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.releases.status import positions
from kubeferry.sdk.full_syncer import FullSyncer
from kubeferry.state.key_state import WHOLE_KEY
from kubeferry.state.status.store import StatusCounts
from workers.controllers.policy.health import FleetHealth


@dataclass(frozen=True)
class ClusterCounts:
    _snapshot: Snapshot
    _syncer: FullSyncer
    _counts: StatusCounts
    _health: FleetHealth

    @cached_property
    def not_ready(self) -> list[str]:
        """The clusters that have copies of this policy and are not Ready.

        Clusters that are suspended or being unjoined are left out, and are reported separately.
        """
        with_copies = {name for name, _ in self._counts.copies}
        return [
            name
            for name in sorted(with_copies)
            if (cluster := self._snapshot.clusters.get(name))
            and not (cluster.is_ready or cluster.spec.suspend or cluster.leaving)
        ]

    def entries(self, status: Object) -> Iterator[Object]:
        """Each entry also says where the cluster is in the release that `status` records."""
        counts, declared, at = self._counts, self._syncer.declared, positions(status)
        wanted = set(() if self._syncer.policy.terminating else declared.footprint.clusters)
        for name in sorted({*wanted, *(name for name, _ in counts.copies)} - {WHOLE_KEY}):
            synced, pending, held, failed = (counts.copies.get((name, state), 0) for state in State)
            pending += held
            if name in wanted and counts.pending_keys:
                # A pending key may still have an outcome from an earlier generation of the policy.
                pending = min(pending + counts.pending_keys, counts.keys - failed)
                synced = min(synced, counts.keys - failed - pending)
            if name in self.not_ready:
                synced, pending = 0, pending + synced
            entry = {"name": name, "synced": synced, "pending": pending, "failed": failed}
            if declared.assesses_health:
                entry |= self._health_counts(name, synced)
            yield entry | at.get(name, {})

    def _health_counts(self, cluster: str, synced: int) -> dict[str, int]:
        counts = self._health.on(cluster).copy()
        # A copy counts as healthy or unchecked only if it is known to be in sync.
        for health in (Health.UNCHECKED, Health.HEALTHY):
            known = max(0, min(counts[health], synced))
            counts[Health.PROGRESSING] += counts[health] - known
            counts[health], synced = known, synced - known
        return {each.lower(): counts[each] for each in Health}
