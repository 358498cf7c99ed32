"""What the workers have reported of a policy's copies, in the form that decisions need."""

from dataclasses import dataclass, field

from propcache.api import cached_property

from kubeferry.apis.health import Health, passes_gate
from kubeferry.apis.records import Cause, Outcome, State
from kubeferry.apis.rollout import Failure
from kubeferry.core.keys import Key
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.kinds.rules import rules_for
from kubeferry.releases.checks import Measurements
from kubeferry.releases.decisions import ClusterState
from kubeferry.releases.evidence import Evidence
from kubeferry.sdk.full_syncer import FullSyncer
from kubeferry.state.status.outcomes import UnhealthyCopy
from kubeferry.state.status.store import StatusCounts, StatusStore
from workers.controllers.policy.health import FleetHealth
from workers.controllers.policy.names import kind_of


@dataclass(frozen=True)
class Observations:
    _statuses: StatusStore
    _snapshot: Snapshot
    _syncer: FullSyncer
    _counts: StatusCounts
    _health: FleetHealth
    measurements: Measurements = field(default_factory=dict)
    #: By source ID and cluster: the outcomes that have been read.
    _outcomes: dict[str, dict[str, Outcome]] = field(default_factory=dict)
    _states: dict[str, ClusterState] = field(default_factory=dict)

    @property
    def _policy(self) -> Key:
        return self._syncer.policy.key

    @property
    def is_settled(self) -> bool:
        """Whether every source was reconciled since the last decision, so no report is stale."""
        return not self._counts.pending_keys

    @property
    def has_held(self) -> bool:
        """Whether the prune guard holds a copy on any cluster."""
        return self._counts.has_held

    @property
    def unsynced_clusters(self) -> set[str]:
        """The clusters that have any copy that is pending, held or failed."""
        counts = self._counts.copies.items()
        return {name for (name, state), count in counts if count and state is not State.SYNCED}

    def on(self, cluster: str) -> ClusterState:
        if cluster not in self._states:
            self._states[cluster] = self._state_of(cluster)
        return self._states[cluster]

    def _state_of(self, cluster: str) -> ClusterState:
        counts, health = self._counts, self._health.on(cluster)
        copies = {state: counts.copies.get((cluster, state), 0) for state in State}
        causes = {cause: counts.causes.get((cluster, cause), 0) for cause in Cause}
        unwanted = causes[Cause.PRUNABLE] + causes[Cause.PRUNING]
        waiting = causes[Cause.WAITING] + causes[Cause.MISSING]
        out_of_sync = sum(copies.values()) - copies[State.SYNCED] - unwanted - causes[Cause.KEPT]
        return ClusterState(
            unavailable_reason=self._health.unavailable_reason(cluster),
            has_copies=any(copies.values()),
            is_in_sync=not (out_of_sync or self._has_stalled),
            is_applied=out_of_sync == waiting and not self._has_stalled,
            has_unwanted=bool(unwanted),
            has_prunable=bool(causes[Cause.PRUNABLE]),
            is_healthy=all(map(self._passes, health)),
            is_degraded=bool(health[Health.DEGRADED]),
            is_held=bool(copies[State.HELD]),
            has_lapsed=cluster in self._lapses,
        )

    def unhealthy_on(self, cluster: str) -> list[UnhealthyCopy]:
        """Returns all of a cluster's copies that block a gate. Each call asks Redis."""
        # The counts are older, and may still have a copy that has changed since.
        counted = (each for each in self._counts.unhealthy if each.cluster == cluster)
        found = dict.fromkeys((*counted, *self._statuses.unhealthy_on(self._policy, cluster)))
        return [each for each in found if not self._passes(each.health.health)]

    def worst_on(self, cluster: str) -> Failure | None:
        """Returns the copy that best explains why a cluster is not done. Each call asks Redis."""
        issues = self._statuses.issues_on(self._policy, cluster)
        out_of_sync = {each.source_id for each in issues}

        def order(copy: UnhealthyCopy) -> tuple[int, bool, bool]:
            # Copies that wait to be written, Ingresses and the like usually wait for a workload.
            is_workload = rules_for(Key.from_id(copy.source_id, "v1")).pod_spec
            return copy.health.health.rank, copy.source_id in out_of_sync, not is_workload

        if worst := min(self.unhealthy_on(cluster), key=order, default=None):
            return self._failure(cluster, worst.source_id, worst.health.message)
        if issues:
            return self._failure(cluster, issues[0].source_id, issues[0].outcome.message)
        return None

    def evidence(self, cluster: str) -> Evidence:
        def outcome_of(source_id: str) -> Outcome | None:
            if source_id not in self._outcomes:
                source = Key.from_id(source_id, "v1")
                self._outcomes[source_id] = self._statuses.outcomes(self._policy, source)
            return self._outcomes[source_id].get(cluster)

        return Evidence(self.on(cluster), outcome_of, self._health.is_strict)

    def healthy_on(self, source: Key) -> list[str]:
        """Returns the clusters on which a source's copy is in sync, and its health passes."""
        return [
            name
            for name, outcome in self._statuses.outcomes(self._policy, source).items()
            if outcome.state is State.SYNCED and not self._health.unavailable_reason(name)
            if outcome.health is None or self._passes(outcome.health.health)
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
        return self._statuses.lapses(self._policy, self._health.is_strict)

    @cached_property
    def _has_stalled(self) -> bool:
        """Whether some source could not be planned at all, so that its copies are not counted."""
        return any(name not in self._snapshot.destinations for name, _ in self._counts.copies)

    def _passes(self, health: Health) -> bool:
        return passes_gate(health, self._health.is_strict)

    def _failure(self, cluster: str, source_id: str, message: str) -> Failure:
        source = Key.from_id(source_id, "v1")
        return Failure(
            cluster=cluster,
            kind=kind_of(self._snapshot, self._syncer, source),
            namespace=source.namespace,
            name=source.name,
            message=message or "it is not healthy",
        )
