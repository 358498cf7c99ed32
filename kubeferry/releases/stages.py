"""The state machine of a rollout. It does no I/O, and is given the time.

A cluster gets the latest revision only once every earlier stage has passed at it, and is still
healthy. A cluster is *verified* when its soak is over and its checks have passed. It then prunes,
and has *passed* if it is still healthy after that.
"""

from dataclasses import replace

from kubeferry.apis.model import CountOrPercent
from kubeferry.apis.rollout import (
    ACTIVE_PHASES,
    LAST_STAGE,
    ROLLBACK_PHASES,
    Phase,
    RolloutStatus,
    Stage,
)
from kubeferry.core import times
from kubeferry.releases import (
    catching_up,
    checking,
    deadlines,
    departures,
    gates,
    phases,
    pinning,
    rollback,
    rollouts,
    soak,
)
from kubeferry.releases.deadlines import Verdict
from kubeferry.releases.history import with_failure
from kubeferry.releases.situation import Situation


def step(state: RolloutStatus, seen: Situation) -> RolloutStatus:
    known = {pin.name for pin in state.pins}
    state = soak.after_lapses(departures.with_current_pins(state, seen), seen)
    has_newcomers = {pin.name for pin in state.pins} - known
    if state.phase in ACTIVE_PHASES and state.revision in seen.lost:
        # It is no failure of the revision, so the rollout goes on once its Secrets are restored.
        state = rollouts.with_timers_stopped(state, seen.now)
        return phases.waiting(state, state.stage, f"revision {state.revision} is lost or damaged")
    if has_newcomers or not seen.is_settled:
        return state
    state = replace(state, unavailable=tuple(sorted(seen.excused)))
    state = rollback.with_returns_judged(state, seen)
    if state.phase in ROLLBACK_PHASES:
        state = rollback.follow(state, seen)
    elif state.phase == Phase.COMPLETE:
        state = catching_up.step(state, seen)
    elif state.phase in ACTIVE_PHASES:
        state = _advance(state, seen)
    return catching_up.described(state, seen) if state.phase == Phase.COMPLETE else state


def due_in(state: RolloutStatus, seen: Situation) -> float | None:
    """Returns the seconds until a soak ends or a deadline passes."""
    limits = [seen.spec.progress_deadline_seconds]
    limits += [rollback.PATIENCE_SECONDS] if state.phase in ROLLBACK_PHASES else []
    running = (pin for pin in state.pins if pin.since)
    left = [limit - deadlines.spent(pin, seen.now) for pin in running for limit in limits]
    if state.phase == Phase.SOAKING and state.healthy_since:
        seconds = _next_stage(state, seen)[0].soak_seconds
        left.append(max(0.1, times.parse(state.healthy_since) + seconds - seen.now))
    return min((max(0.1, each) for each in left if each > 0), default=None)


def _next_stage(state: RolloutStatus, seen: Situation) -> tuple[Stage, list[str]]:
    """Returns the first stage that has not passed, and its clusters that have not."""
    passed = {pin.name for pin in state.pins if pin.passed}
    for stage, names in seen.stages:
        left = [name for name in names if name not in passed]
        if not seen.excused.issuperset(left):
            return stage, left
    return LAST_STAGE, []


def _advance(state: RolloutStatus, seen: Situation) -> RolloutStatus:
    if not seen.labels:
        return phases.waiting(state, "", "no cluster is selected")
    if _changes_nothing(state, seen):
        return phases.complete(state, seen.labels)
    gated = [deadlines.timed(pin, seen) for pin in state.pins if pin.revision == state.revision]
    state = state.with_pins(*gated)
    verdicts = (deadlines.verdict(pin, seen) for pin in gated)
    if failed := next(filter(None, verdicts), None) or soak.flapping(
        state, *_next_stage(state, seen), seen
    ):
        return _fail(state, failed, seen)
    state = checking.observed(state, seen)
    runs = checking.runs_on(state, seen)
    if failed := checking.verdict(runs, seen):
        return _fail(state, failed, seen)
    if why := checking.unknown_too_long(runs, seen):
        return phases.pause(state, why)
    if empty := gates.empty_stage(seen):
        return phases.waiting(state, *empty)
    if seen.is_outdated:
        return state
    while True:
        stage, names = _next_stage(state, seen)
        if not names:
            return phases.complete(state, [pin.name for pin in state.pins if pin.passed])
        if state.stage != stage.name:
            state = replace(state, stage=stage.name, healthy_since="", soak_began="")
        state = _run_stage(state, stage, names, seen)
        if _next_stage(state, seen) == (stage, names):
            return state


def _changes_nothing(state: RolloutStatus, seen: Situation) -> bool:
    """Whether every cluster had this content before the revision was created."""
    if not state.pins:
        return all(
            each.has_copies and each.is_in_sync and not each.unavailable_reason
            for each in seen.clusters.values()
        )
    return seen.repeats_stable and all(pin.revision == state.stable_revision for pin in state.pins)


def _fail(state: RolloutStatus, verdict: Verdict, seen: Situation) -> RolloutStatus:
    # No later rollback may return a cluster to the revision that has failed there.
    failed = (pin for pin in state.pins if pin.name == verdict.failure.cluster)
    state = state.with_pins(*(replace(pin, verified=False) for pin in failed))
    state = with_failure(state, verdict.failure)
    if seen.spec.on_failure != "Rollback":
        return phases.pause(state, verdict.why)
    back = rollback.after_failure(state, verdict.why, seen)
    return back or phases.pause(state, verdict.why + rollback.advice_if_lost(state, seen))


def _run_stage(
    state: RolloutStatus, stage: Stage, names: list[str], seen: Situation
) -> RolloutStatus:
    if gates.needs_approval(state, stage, seen):
        message = f"stage {stage.name} waits for `kubeferry rollout approve`"
        return replace(state, phase=Phase.AWAITING_APPROVAL, message=message)
    if trouble := gates.earlier_trouble(stage, seen):
        return phases.waiting(state, stage.name, f"stage {stage.name} waits for {trouble}")
    pins = {pin.name: pin for pin in state.pins}
    moved = {name for name in names if name in pins and pins[name].revision == state.revision}
    present = [name for name in names if not seen.clusters[name].unavailable_reason]
    unfinished = [name for name in names if name not in moved or not seen.clusters[name].is_done]
    awaited = [name for name in unfinished if name not in seen.excused]
    if moved != set(present):
        # A cluster that goes away or is new to the stage restarts the soak, and is not flapping.
        state = replace(state, soak_began="")
    if not present or not set(present).isdisjoint(unfinished):
        slots = max(0, _slots(stage, seen) - len(moved.intersection(awaited)))
        starting = [it for it in present if it not in moved and not seen.awaited_by(it)][:slots]
        new = (pinning.started(name, pins.get(name), state.revision, seen) for name in starting)
        message = f"stage {stage.name} waits for {gates.whom(awaited, seen)}"
        lapsed = (replace(pins[name], healthy_since="") for name in moved.intersection(unfinished))
        return phases.waiting(state.with_pins(*lapsed, *new), stage.name, message)
    passed = [name for name in seen.members(stage) if name not in names]
    if gates.lacks_pods(stage, present + passed, seen):
        advice = "give it replicas, or set its allowEmpty"
        message = f"stage {stage.name} runs no Pod of the revision, so it proves nothing; {advice}"
        return phases.waiting(state, stage.name, message)
    return soak.verify(state, stage, [pins[name] for name in present], seen)


def _slots(stage: Stage, seen: Situation) -> int:
    size = len(seen.members(stage))
    return max(1, CountOrPercent.of(stage.max_concurrent or size, size))
