"""What a policy's controller does about checks: reads the results, and asks for those due."""

import math
from collections.abc import Collection
from functools import cached_property

from kubeferry.apis.checks import CHECK_FOOTPRINT, CheckFootprint, CheckState
from kubeferry.apis.rollout import RolloutStatus
from kubeferry.apis.tasks import CHECK_JOBS, CHECK_QUERY
from kubeferry.core.keys import GVR
from kubeferry.handlers.services import Services
from kubeferry.modes.propagation import stage_checks
from kubeferry.modes.propagation.release import Release
from kubeferry.modes.propagation.syncer import PropagationSyncer
from kubeferry.releases import checks
from kubeferry.releases.checks import Measurement, Measurements, Run
from kubeferry.releases.decisions import Decision
from kubeferry.releases.status import rollout_status
from kubeferry.sdk.full_syncer import FullSyncer
from kubeferry.state.background.checks import CheckStore
from workers.controllers.checks.orders import (
    CLEAN_UP,
    Order,
    checks_of,
    footprint_of,
    spent_clusters,
)

# A task enqueues the policy when it has a result. This is for deadlines, and for a lost result.
_FOLLOW_UP_SECONDS = 5


class CheckController:
    """Call `decide`, store the decision, and then call `schedule`."""

    def __init__(self, services: Services, syncer: FullSyncer) -> None:
        self._services = services
        self._policy = syncer.policy
        self._store = CheckStore(services.store, syncer.policy.ref)
        self._syncer = None
        if isinstance(syncer, PropagationSyncer):
            is_used = checks_of(syncer) or syncer.policy.status.get(CHECK_FOOTPRINT)
            self._syncer = syncer if is_used else None
        self._orders: dict[tuple[str, str], Order] = {}
        self._queries: list[str] = []
        self._members: set[str] = set()

    @cached_property
    def measurements(self) -> Measurements:
        found = self._store.results() if self._syncer else {}
        return {slot: Measurement(**each) for slot, each in found.items()}

    def decide(self, release: Decision, now: float) -> Decision:
        """Takes the release controller's decision, and returns what checks add to it."""
        syncer, policy = self._syncer, self._policy
        if syncer:
            self._drop_results(syncer.release.replaced)
        if syncer is None or policy.suspended:
            kept = policy.status.get(CHECK_FOOTPRINT)
            return Decision({CHECK_FOOTPRINT: kept} if kept else {})
        state = rollout_status(release.status)
        footprint = footprint_of(policy.status)
        entries, types = dict(footprint.clusters), set(footprint.types)
        for name in spent_clusters(policy, state, footprint):
            if name not in syncer.context.clusters or self._is_clean(name, entries[name]):
                del entries[name]
            else:
                self._orders[name, CLEAN_UP] = Order(entries[name])
                self._members.add(name)
        known = {*entries, *(pin.name for pin in (state.pins if state else ()))}
        self._drop_results({name for name, _ in self.measurements} - known)
        cleaning, waits = set(self._members), []
        attempt = checks.attempt_id(state) if state else ""
        # A Job must not start for a revision that is about to be replaced.
        may_start = not (release.awaits_revision or syncer.checks.problems)
        for run in self._runs(syncer, state):
            name, due_at = run.pin.name, run.due_at
            # Nothing else ends the soak of a cluster that catches up.
            waits += [run.soak_end - now] if now < run.soak_end < math.inf else []
            if due_at is None:
                continue
            if due_at > now:
                # The deadline of a check that is Unknown may pass between two measurements.
                is_unknown = run.state is CheckState.UNKNOWN
                waits += [due_at - now, *([_FOLLOW_UP_SECONDS] if is_unknown else ())]
            elif run.check.prometheus:
                self._order(run, attempt)
                self._queries.append(f"{policy.ref} {name} {run.check.name}")
            elif may_start and name not in cleaning:
                self._order(run, attempt)
                self._members.add(name)
                entries.setdefault(name, f"{attempt}@{now:.0f}")
                types.update(map(str, _types_for(run, syncer.release)))
            else:
                waits.append(_FOLLOW_UP_SECONDS)
        stored = CheckFootprint(types=tuple(sorted(types)), clusters=entries)
        waits += [_FOLLOW_UP_SECONDS] if self._orders else []
        # The finalizer is removed by a reconcile that finds no footprint.
        waits += [0] if policy.terminating and footprint.clusters and not entries else []
        status = {CHECK_FOOTPRINT: stored.dump() if entries else None}
        return Decision(status, due_in=max(0.1, min(waits)) if waits else None)

    def schedule(self) -> None:
        if self._syncer is None:
            return
        self._store.replace_orders({slot: vars(each) for slot, each in self._orders.items()})
        members = [f"{self._policy.ref} {name}" for name in sorted(self._members)]
        self._services.background.request(CHECK_QUERY, self._queries)
        self._services.background.request(CHECK_JOBS, members)

    def _drop_results(self, clusters: Collection[str]) -> None:
        """A cluster that comes back, or another of that name, has to pass its checks itself."""
        self._store.drop_results([slot for slot in self.measurements if slot[0] in clusters])

    def _runs(self, syncer: PropagationSyncer, state: RolloutStatus | None) -> list[Run]:
        rollout = syncer.release.rollout
        if not (state and rollout) or self._policy.terminating:
            return []
        return list(checks.runs(state, rollout.spec.members(rollout.labels), self.measurements))

    def _order(self, run: Run, attempt: str) -> None:
        slot = run.pin.name, run.check.name
        seen_at = self.measurements[slot].at if slot in self.measurements else 0
        started = run.record.started
        self._orders[slot] = Order(run.id, attempt, run.pin.healthy_since, seen_at, started)

    def _is_clean(self, cluster: str, entry: str) -> bool:
        found = self.measurements.get((cluster, CLEAN_UP))
        return found is not None and found.run == entry


def _types_for(run: Run, release: Release) -> set[GVR]:
    if run.check.job:
        return {stage_checks.JOBS}
    cluster, contents = release.placed[run.pin.name], release.latest
    return stage_checks.test_types(cluster, release.live, contents) if contents else set()
