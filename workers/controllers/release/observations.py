"""What the workers have reported of a policy's copies, in the form that decisions need."""

from dataclasses import dataclass

from propcache.api import cached_property

from kubeferry.apis.health import Health
from kubeferry.apis.records import State
from kubeferry.core.keys import Key
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.releases.decisions import ClusterState
from kubeferry.state.status.store import StatusCounts, StatusStore
from workers.controllers.policy.health import FleetHealth


@dataclass(frozen=True)
class Observations:
    _statuses: StatusStore
    _snapshot: Snapshot
    _policy: Key
    _counts: StatusCounts
    _health: FleetHealth

    @property
    def is_settled(self) -> bool:
        """Whether every source was reconciled since the last decision, so no report is stale."""
        return not self._counts.pending_keys

    def on(self, cluster: str) -> ClusterState:
        counts, health = self._counts, self._health.on(cluster)
        copies = {state: counts.copies.get((cluster, state), 0) for state in State}
        return ClusterState(
            unavailable_reason=self._health.unavailable_reason(cluster),
            has_copies=any(copies.values()),
            is_in_sync=sum(copies.values()) == copies[State.SYNCED] and not self._has_stalled,
            is_healthy=health.total() == health[Health.HEALTHY],
            failure=self._failure(cluster) if health[Health.DEGRADED] else "",
            is_held=bool(copies[State.HELD]),
            has_lapsed=cluster in self._lapses,
        )

    def healthy_on(self, source: Key) -> list[str]:
        """Returns the clusters on which a source's copy is in sync and Healthy."""
        return [
            name
            for name, outcome in self._statuses.outcomes(self._policy, source).items()
            if outcome.state is State.SYNCED and not self._health.unavailable_reason(name)
            if outcome.health is None or outcome.health.health is Health.HEALTHY
        ]

    def have_edits_ended(self, digest: str, seconds: float) -> bool:
        """Whether the sources have had this digest at every call for that long."""
        return self._statuses.is_steady(self._policy, "sources", digest, seconds)

    def forget_edits(self) -> None:
        self._statuses.forget_steady(self._policy, "sources")

    def forget_lapses(self) -> None:
        """Call once a decision that took the lapses into account is stored."""
        if lapses := vars(self).get("_lapses"):
            self._statuses.forget_lapses(self._policy, lapses)

    @cached_property
    def _lapses(self) -> set[str]:
        return self._statuses.lapses(self._policy)

    @cached_property
    def _has_stalled(self) -> bool:
        """Whether some source could not be planned at all, so that its copies are not counted."""
        return any(name not in self._snapshot.destinations for name, _ in self._counts.copies)

    def _failure(self, cluster: str) -> str:
        for each in self._counts.unhealthy:
            if each.cluster == cluster and each.health.health is Health.DEGRADED:
                source = Key.from_id(each.source_id, "v1")
                return f"{source.gvr.type} {source.path}: {each.health.message}"
        return "a copy is Degraded"
