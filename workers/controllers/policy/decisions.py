"""Asks a policy for its next step, such as the next stage of a rollout, and carries that out."""

from functools import partial

from propcache.api import cached_property

from kubeferry.apis.health import Health
from kubeferry.apis.policy import Policy
from kubeferry.apis.records import State
from kubeferry.core.keys import Key
from kubeferry.engine.plan.reader import Reader
from kubeferry.engine.snapshot import revisions
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.handlers.services import Services
from kubeferry.sdk.decisions import ClusterState, Decision, FleetState
from kubeferry.sdk.full_syncer import FullSyncer
from kubeferry.state.status.store import StatusCounts
from workers.controllers.events import inform, warn
from workers.controllers.policy.health import FleetHealth


class Step:
    def __init__(
        self,
        services: Services,
        snapshot: Snapshot,
        syncer: FullSyncer,
        counts: StatusCounts,
        health: FleetHealth,
    ) -> None:
        self._statuses = services.statuses
        self._snapshot = snapshot
        self._syncer = syncer
        self._policy = syncer.policy
        self._counts = counts
        self._health = health

    def decide(self) -> Decision:
        """Also stores a new revision, which has to exist before a status names it."""
        is_steady = partial(self._statuses.is_steady, self._policy.key, "sources")
        fleet = FleetState(not self._counts.pending_keys, self._on, self._healthy_on, is_steady)
        decision = self._syncer.decide(Reader(self._snapshot), fleet)
        if decision.new_revision:
            revisions.save(self._snapshot.clients.hub, self._policy.ref, decision.new_revision)
            self._statuses.forget_steady(self._policy.key, "sources")
        if "rollout" in self._policy.status and not decision.status.get("rollout"):
            delete_revisions(self._snapshot, self._policy)
        return decision

    def finish(self, decision: Decision, written: Policy) -> None:
        """Call once the decision is in the policy's status."""
        hub, policy = self._snapshot.clients.hub, self._policy
        for notice in decision.notices:
            (warn if notice.is_warning else inform)(hub, policy.obj, notice.reason, notice.message)
        if lapses := vars(self).get("_lapses"):
            self._statuses.forget_lapses(policy.key, lapses)
        kept = _history(written)
        if kept and kept != _history(policy):
            # A higher number may be another worker's, whose status this one has not seen.
            latest = max(kept.values())
            revisions.delete(
                hub, policy.ref, lambda number, id: number <= latest and id not in kept
            )

    @cached_property
    def _lapses(self) -> set[str]:
        return self._statuses.lapses(self._policy.key)

    def _on(self, cluster: str) -> ClusterState:
        counts, health = self._counts, self._health.on(cluster)
        copies = {state: counts.copies.get((cluster, state), 0) for state in State}
        return ClusterState(
            silence=self._health.silence(cluster),
            has_copies=any(copies.values()),
            is_in_step=sum(copies.values()) == copies[State.SYNCED] and not self._has_stalled,
            is_healthy=health.total() == health[Health.HEALTHY],
            failure=self._failure(cluster) if health[Health.DEGRADED] else "",
            is_held=bool(copies[State.HELD]),
            has_lapsed=cluster in self._lapses,
        )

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

    def _healthy_on(self, source: Key) -> list[str]:
        return [
            name
            for name, outcome in self._statuses.outcomes(self._policy.key, source).items()
            if outcome.state is State.SYNCED and not self._health.silence(name)
            if outcome.health is None or outcome.health.health is Health.HEALTHY
        ]


def delete_revisions(snapshot: Snapshot, policy: Policy) -> None:
    if "rollout" in policy.status or "rollout" in policy.obj["spec"]:
        revisions.delete(snapshot.clients.hub, policy.ref, lambda *_: True)


def _history(policy: Policy) -> dict[str, int]:
    """The number of each revision that is kept, by its ID."""
    history = policy.status.get("rollout", {}).get("history", ())
    return {each["id"]: each["revision"] for each in history}
