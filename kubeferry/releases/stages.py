"""The state machine of a rollout. It does no I/O, and is given the time.

A cluster gets the latest revision only once every earlier stage has passed at it, and is still
healthy. A cluster is *verified* when its soak ends. It then prunes, and has *passed* if it is still
healthy after that.
"""

from collections.abc import Collection
from dataclasses import replace

from kubeferry.apis.model import CountOrPercent
from kubeferry.apis.rollout import (
    ACTIVE_PHASES,
    LAST_STAGE,
    ROLLBACK_PHASES,
    HistoryEntry,
    Phase,
    Pin,
    RolloutStatus,
    Stage,
)
from kubeferry.core import times
from kubeferry.releases import deadlines, gates, rollback
from kubeferry.releases.deadlines import Verdict
from kubeferry.releases.history import with_failure, with_outcome
from kubeferry.releases.situation import Situation


def start(
    state: RolloutStatus, entry: HistoryEntry, now: float, unfixed: Collection[str] = ()
) -> RolloutStatus:
    """Starts rolling out a new revision. It replaces any rollout in progress.

    The `unfixed` clusters keep their deadlines, as the revision does not change what ails them.
    """
    state = with_outcome(state, "Replaced") if state.phase in ACTIVE_PHASES else state
    kept = [deadlines.paused(pin, now) for pin in state.pins if pin.name in unfixed]
    state = _restarted(replace(state, revision=entry.revision, history=(*state.history, entry)))
    return state.with_pins(*(replace(pin, passed=False, healthy_since="") for pin in kept))


def retry(state: RolloutStatus) -> RolloutStatus:
    if state.phase == Phase.COMPLETE:
        # A cluster that failed while catching up tries again.
        failed = (pin for pin in state.pins if pin.rolled_back)
        return state.with_pins(*(_moved(pin.name, pin, state.revision) for pin in failed))
    latest = (pin for pin in state.pins if pin.revision == state.revision)
    state = state.with_pins(*(replace(pin, verified=False) for pin in latest))
    return replace(_restarted(with_failure(with_outcome(state, ""), None)), undone=None)


def pause(state: RolloutStatus, why: str) -> RolloutStatus:
    return replace(
        with_outcome(state, Phase.PAUSED),
        phase=Phase.PAUSED,
        message=f"revision {state.revision} is paused: {why}",
        healthy_since="",
        soak_began="",
        pins=tuple(map(deadlines.cleared, state.pins)),
    )


def step(state: RolloutStatus, seen: Situation) -> RolloutStatus:
    pins = _current_pins(state, seen)
    has_newcomers = {pin.name for pin in pins} - {pin.name for pin in state.pins}
    state = replace(state, pins=tuple(_without_broken_soak(pin, seen) for pin in pins))
    if state.phase in ACTIVE_PHASES and state.revision in seen.lost:
        return pause(state, f"revision {state.revision} is lost or damaged")
    if has_newcomers or not seen.is_settled:
        return state
    state = replace(state, unavailable=tuple(sorted(seen.excused)))
    state = rollback.with_returns_judged(state, seen)
    if state.phase in ROLLBACK_PHASES:
        return rollback.follow(state, seen)
    if state.phase == Phase.COMPLETE:
        return _catch_up(state, seen)
    return _advance(state, seen) if state.phase in ACTIVE_PHASES else state


def due_in(state: RolloutStatus, seen: Situation) -> float | None:
    """Returns the seconds until a soak ends or a deadline passes."""
    limits = (seen.spec.progress_deadline_seconds, rollback.PATIENCE_SECONDS)
    running = (pin for pin in state.pins if pin.since)
    left = [limit - deadlines.spent(pin, seen.now) for pin in running for limit in limits]
    if state.phase == Phase.SOAKING and state.healthy_since:
        soak = _next_stage(state, seen)[0].soak_seconds
        left.append(max(0.1, times.parse(state.healthy_since) + soak - seen.now))
    return min((max(0.1, each) for each in left if each > 0), default=None)


def _restarted(state: RolloutStatus) -> RolloutStatus:
    return replace(
        state,
        phase=Phase.PROGRESSING,
        stage="",
        message=f"revision {state.revision} is starting",
        healthy_since="",
        soak_began="",
        approved=(),
        pins=tuple(replace(deadlines.cleared(pin), passed=False) for pin in state.pins),
    )


def _current_pins(state: RolloutStatus, seen: Situation) -> tuple[Pin, ...]:
    """Drops the pins of clusters that have left, and pins new ones to the stable revision."""
    pins = {
        pin.name: pin for pin in state.pins if pin.name in seen.labels or pin.name in seen.departing
    }
    for name in seen.labels.keys() - pins.keys() if state.stable_revision else ():
        pins[name] = _settled(name, state.stable_revision or 0)
    return tuple(pins[name] for name in sorted(pins))


def _settled(name: str, revision: int) -> Pin:
    return Pin(name=name, revision=revision, verified=True)


def _moved(name: str, pin: Pin | None, revision: int, is_unhealthy: bool = False) -> Pin:
    if pin is None:
        return Pin(name=name, revision=revision)
    return Pin(
        name=name,
        revision=revision,
        rollback_to=pin.healthy_revision,
        spent=pin.spent,
        was_unhealthy=(is_unhealthy and not pin.spent) or None,
    )


def _without_broken_soak(pin: Pin, seen: Situation) -> Pin:
    cluster = seen.clusters.get(pin.name)
    is_broken = cluster and (cluster.has_lapsed or cluster.unavailable_reason)
    return replace(pin, healthy_since="") if is_broken and pin.healthy_since else pin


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
        return _waiting(state, "", "no cluster is selected")
    if _changes_nothing(state, seen):
        return _complete(state, seen.labels)
    gated = [deadlines.timed(pin, seen) for pin in state.pins if pin.revision == state.revision]
    state = state.with_pins(*gated)
    verdicts = (deadlines.verdict(pin, seen) for pin in gated)
    if failed := next(filter(None, verdicts), None) or _flapping(state, seen):
        state = with_failure(state, failed.failure)
        rolls_back = seen.spec.on_failure == "Rollback"
        back = rollback.after_failure(state, failed.why, seen) if rolls_back else None
        return back or pause(state, failed.why)
    if empty := gates.empty_stage(seen):
        return _waiting(state, *empty)
    while True:
        stage, names = _next_stage(state, seen)
        if not names:
            return _complete(state, [pin.name for pin in state.pins if pin.passed])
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


def _flapping(state: RolloutStatus, seen: Situation) -> Verdict | None:
    """A lapse restarts the soak, but only for as long as the deadline or the soak lasts."""
    stage, names = _next_stage(state, seen)
    limit = max(seen.spec.progress_deadline_seconds, stage.soak_seconds)
    if not state.soak_began or seen.now < times.parse(state.soak_began) + limit:
        return None
    for pin in state.pins:
        cluster = seen.clusters[pin.name] if pin.name in names else None
        is_soaking = cluster and not (pin.verified or cluster.unavailable_reason)
        if cluster and is_soaking and pin.revision == state.revision and not pin.healthy_since:
            return deadlines.too_late(
                pin.name, f"not healthy for {stage.soak_seconds} s in a row", seen
            )
    return None


def _run_stage(
    state: RolloutStatus, stage: Stage, names: list[str], seen: Situation
) -> RolloutStatus:
    if gates.needs_approval(state, stage, seen):
        message = f"stage {stage.name} waits for `kubeferry rollout approve`"
        return replace(state, phase=Phase.AWAITING_APPROVAL, message=message)
    if trouble := gates.earlier_trouble(stage, seen):
        return _waiting(state, stage.name, f"stage {stage.name} waits for {trouble}")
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
        starting = [name for name in present if name not in moved][:slots]
        new = (_start_on(name, pins.get(name), state.revision, seen) for name in starting)
        message = f"stage {stage.name} waits for {gates.whom(awaited, seen)}"
        lapsed = (replace(pins[name], healthy_since="") for name in moved.intersection(unfinished))
        return _waiting(state.with_pins(*lapsed, *new), stage.name, message)
    if gates.lacks_pods(stage, present, seen):
        advice = "give it replicas, or set its allowEmpty"
        message = f"stage {stage.name} runs no Pod of the revision, so it proves nothing; {advice}"
        return _waiting(state, stage.name, message)
    return _verify(state, stage, [pins[name] for name in present], seen)


def _start_on(name: str, pin: Pin | None, revision: int, seen: Situation) -> Pin:
    cluster = seen.clusters[name]
    is_unhealthy = cluster.is_degraded or bool(pin and not (pin.verified or cluster.is_healthy))
    return replace(_moved(name, pin, revision, is_unhealthy), since=times.at(seen.now))


def _verify(state: RolloutStatus, stage: Stage, pins: list[Pin], seen: Situation) -> RolloutStatus:
    """Soaks the stage's healthy clusters, lets them prune, and then passes them."""
    now = times.at(seen.now)
    soaking = [replace(it, healthy_since=it.healthy_since or now) for it in pins if not it.verified]
    since = max((pin.healthy_since for pin in soaking), default="")
    if since and stage.soak_seconds and seen.now < times.parse(since) + stage.soak_seconds:
        return replace(
            state.with_pins(*soaking),
            phase=Phase.SOAKING,
            message=f"stage {stage.name} is healthy, and has to stay so for {stage.soak_seconds} s",
            healthy_since=since,
            soak_began=state.soak_began or since,
        )
    pruning = [pin.name for pin in pins if seen.clusters[pin.name].has_unwanted]
    verified = (replace(deadlines.cleared(it), verified=True, passed=not pruning) for it in pins)
    state = replace(state.with_pins(*verified), soak_began="")
    message = f"stage {stage.name} waits for {gates.whom(pruning, seen)} to prune"
    return _waiting(state, stage.name, message)


def _waiting(state: RolloutStatus, stage: str, message: str) -> RolloutStatus:
    return replace(state, phase=Phase.PROGRESSING, stage=stage, message=message, healthy_since="")


def _slots(stage: Stage, seen: Situation) -> int:
    size = next(len(names) for each, names in seen.stages if each is stage)
    return max(1, CountOrPercent.of(stage.max_concurrent or size, size))


def _complete(state: RolloutStatus, passed: Collection[str]) -> RolloutStatus:
    return replace(
        with_outcome(state, Phase.COMPLETE).with_pins(
            *(_settled(it, state.revision) for it in passed)
        ),
        phase=Phase.COMPLETE,
        stable_revision=state.revision,
        stage="",
        message=f"revision {state.revision} is on every cluster",
        healthy_since="",
        soak_began="",
        undone=None,
    )


def _catch_up(state: RolloutStatus, seen: Situation) -> RolloutStatus:
    """Gives the revision to clusters that were unavailable. One that fails goes back alone."""
    pins = []
    for pin in state.pins:
        cluster = seen.clusters.get(pin.name)
        if cluster is None or pin.rolled_back or (pin.revision == state.revision and pin.verified):
            continue
        if pin.revision != state.revision:
            is_back = not cluster.unavailable_reason
            pins += [_start_on(pin.name, pin, state.revision, seen)] if is_back else []
        elif cluster.is_done:
            pins.append(_settled(pin.name, state.revision))
        else:
            pins.append(pin := deadlines.timed(pin, seen))
            may_return = seen.spec.on_failure == "Rollback" and rollback.can_return(pin, seen)
            if may_return and (failed := deadlines.verdict(pin, seen)):
                state = with_failure(state, failed.failure)
                pins.append(rollback.returned(pin, pin.rollback_to or 0))
    return state.with_pins(*pins)
