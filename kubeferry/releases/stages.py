"""The state machine of a rollout. It does no I/O, and is given the time.

A cluster gets the latest revision only once every cluster of an earlier stage has passed at it.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace

from kubeferry.apis.rollout import (
    ACTIVE_PHASES,
    LAST_STAGE,
    Failure,
    HistoryEntry,
    Phase,
    Pin,
    RolloutSpec,
    RolloutStatus,
    Stage,
)
from kubeferry.core import times
from kubeferry.core.words import some
from kubeferry.releases.decisions import ClusterState
from kubeferry.releases.history import with_failure, with_outcome


@dataclass(frozen=True)
class Situation:
    spec: RolloutSpec
    #: Seconds since 1970.
    now: float
    #: The labels of each placed cluster, by its name.
    labels: dict[str, dict[str, str]]
    clusters: Mapping[str, ClusterState]
    #: Whether `clusters` was observed after the current pins took effect. If not, nothing moves.
    is_settled: bool = True
    #: The policy's annotation: `STAGE@REVISION`.
    approval: str = ""
    #: The revisions that are missing or damaged.
    lost: Collection[int] = ()
    #: Clusters that are no longer placed but still have copies. They keep their pins.
    departing: Collection[str] = ()
    #: Returns the least healthy copy on a cluster. It is called only once the revision has failed.
    worst_on: Callable[[str], Failure | None] = lambda _: None


def start(state: RolloutStatus, entry: HistoryEntry) -> RolloutStatus:
    """Starts rolling out a new revision. It replaces any rollout in progress."""
    state = with_outcome(state, "Replaced") if state.phase in ACTIVE_PHASES else state
    return _restarted(
        replace(state, revision=entry.revision, history=(*state.history, entry), approved=())
    )


def retry(state: RolloutStatus) -> RolloutStatus:
    return (
        state
        if state.phase == Phase.COMPLETE
        else _restarted(with_failure(with_outcome(state, ""), None))
    )


def undo(state: RolloutStatus, revision: int) -> RolloutStatus:
    return _roll_back(replace(state, stable_revision=revision), "it was undone")


def step(state: RolloutStatus, seen: Situation) -> RolloutStatus:
    stage, _, approved_revision = seen.approval.partition("@")
    if approved_revision == str(state.revision) and stage not in state.approved:
        state = replace(state, approved=(*state.approved, stage))
    pins = _current_pins(state, seen)
    has_newcomers = {pin.name for pin in pins} - {pin.name for pin in state.pins}
    state = replace(state, pins=pins)
    if state.phase in ACTIVE_PHASES and state.revision in seen.lost:
        return _pause(state, f"revision {state.revision} is lost or damaged")
    soaking = (seen.clusters[name] for name in _next_stage(state, seen)[1])
    if any(each.has_lapsed or each.unavailable_reason for each in soaking):
        state = replace(state, healthy_since="")
    if has_newcomers or not seen.is_settled:
        return state
    if state.phase == Phase.ROLLING_BACK:
        is_back = all(
            each.is_in_sync and not each.unavailable_reason for each in seen.clusters.values()
        )
        return replace(state, phase=Phase.ROLLED_BACK) if is_back else state
    return _advance(state, seen) if state.phase in ACTIVE_PHASES else state


def due_in(state: RolloutStatus, seen: Situation) -> float | None:
    """Returns the seconds until a soak ends or a deadline passes."""
    if state.phase not in ACTIVE_PHASES:
        return None
    deadline = seen.spec.progress_deadline_seconds
    ends = [times.parse(pin.since) + deadline for pin in state.pins if pin.since]
    if state.healthy_since:
        ends.append(times.parse(state.healthy_since) + _next_stage(state, seen)[0].soak_seconds)
    return max(0.1, min(ends) - seen.now) if ends else None


def _restarted(state: RolloutStatus) -> RolloutStatus:
    pins = tuple(replace(pin, since="", passed=False) for pin in state.pins)
    message = f"revision {state.revision} is starting"
    return replace(
        state, phase=Phase.PROGRESSING, stage="", message=message, healthy_since="", pins=pins
    )


def _current_pins(state: RolloutStatus, seen: Situation) -> tuple[Pin, ...]:
    """Drops the pins of clusters that have left, and pins new ones to the stable revision."""
    pins = {
        pin.name: pin for pin in state.pins if pin.name in seen.labels or pin.name in seen.departing
    }
    if state.stable_revision:
        pins = {name: Pin(name=name, revision=state.stable_revision) for name in seen.labels} | pins
    return tuple(pins[name] for name in sorted(pins))


def _next_stage(state: RolloutStatus, seen: Situation) -> tuple[Stage, list[str]]:
    """Returns the first stage with clusters that have not passed, and those clusters."""
    passed = {pin.name for pin in state.pins if pin.passed}
    for stage, names in seen.spec.members(seen.labels):
        if left := [name for name in names if name not in passed]:
            return stage, left
    return LAST_STAGE, []


def _advance(state: RolloutStatus, seen: Situation) -> RolloutStatus:
    if not seen.labels:
        return replace(state, phase=Phase.PROGRESSING, stage="", message="no cluster is selected")
    if _changes_nothing(state, seen):
        return _complete(state, seen)
    state = replace(state, pins=tuple(_timed(pin, state.revision, seen) for pin in state.pins))
    if failed := _failure(state, seen):
        why, failure = failed
        state = with_failure(state, failure)
        can_go_back = state.stable_revision and state.stable_revision not in seen.lost
        is_stable = state.stable_revision == state.revision
        if seen.spec.on_failure == "Rollback" and can_go_back and not is_stable:
            return _roll_back(state, why)
        return _pause(state, why)
    while True:
        stage, names = _next_stage(state, seen)
        if not names:
            return _complete(state, seen)
        if state.stage != stage.name:
            state = replace(state, stage=stage.name, healthy_since="")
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
    latest, stable = state.entry(state.revision), state.entry(state.stable_revision)
    is_stable = latest and stable and latest is not stable and latest.digest == stable.digest
    return bool(is_stable) and all(pin.revision == state.stable_revision for pin in state.pins)


def _timed(pin: Pin, revision: int, seen: Situation) -> Pin:
    """A cluster's deadline runs while it is updating, reachable, and not waiting for a user."""
    cluster = seen.clusters.get(pin.name)
    if cluster is None or pin.revision != revision or pin.passed:
        return replace(pin, since="")
    is_running = not (cluster.is_done or cluster.unavailable_reason or cluster.is_held)
    return replace(pin, since=(pin.since or times.at(seen.now)) if is_running else "")


def _failure(state: RolloutStatus, seen: Situation) -> tuple[str, Failure] | None:
    """Returns why the revision has failed, as a sentence and for the history."""
    deadline = seen.spec.progress_deadline_seconds
    for pin in state.pins:
        cluster = seen.clusters.get(pin.name)
        if (
            cluster
            and pin.revision == state.revision
            and cluster.is_degraded
            and not cluster.unavailable_reason
        ):
            worst = seen.worst_on(pin.name) or Failure(
                cluster=pin.name, message="a copy was Degraded"
            )
            return f"it failed on {pin.name}: {worst.cause}", worst
        if pin.since and seen.now >= times.parse(pin.since) + deadline:
            late = f"not healthy within {deadline} s"
            if copy := seen.worst_on(pin.name):
                failure = replace(copy, message=f"{late}: {copy.message}")
                return f"{pin.name} was {late}: {copy.cause}", failure
            return f"{pin.name} was {late}", Failure(cluster=pin.name, message=late)
    return None


def _run_stage(
    state: RolloutStatus, stage: Stage, names: list[str], seen: Situation
) -> RolloutStatus:
    if stage.approval and stage.name not in state.approved:
        message = f"stage {stage.name} waits for `kubeferry rollout approve`"
        return replace(state, phase=Phase.AWAITING_APPROVAL, message=message)
    pins = {pin.name: pin for pin in state.pins}
    moved = {name for name in names if name in pins and pins[name].revision == state.revision}
    unfinished = [name for name in names if name not in moved or not seen.clusters[name].is_done]
    if unfinished:
        slots = max(0, _slots(stage, seen) - len(moved.intersection(unfinished)))
        movable = [
            name
            for name in unfinished
            if name not in moved and not seen.clusters[name].unavailable_reason
        ]
        for name in movable[:slots]:
            pins[name] = Pin(name=name, revision=state.revision, since=times.at(seen.now))
        reasons = {name: seen.clusters[name].unavailable_reason for name in unfinished}
        whom = some(f"{name} ({why})" if why else name for name, why in reasons.items())
        state = replace(state, pins=tuple(pins[name] for name in sorted(pins)), healthy_since="")
        return replace(
            state, phase=Phase.PROGRESSING, message=f"stage {stage.name} waits for {whom}"
        )
    since = state.healthy_since or times.at(seen.now)
    if stage.soak_seconds and seen.now < times.parse(since) + stage.soak_seconds:
        message = f"stage {stage.name} is healthy, and has to stay so for {stage.soak_seconds} s"
        return replace(state, phase=Phase.SOAKING, message=message, healthy_since=since)
    return replace(
        state,
        pins=tuple(replace(pin, passed=pin.passed or pin.name in names) for pin in state.pins),
    )


def _slots(stage: Stage, seen: Situation) -> int:
    size = next(len(names) for each, names in seen.spec.members(seen.labels) if each is stage)
    if isinstance(stage.max_concurrent, str):
        return max(1, size * int(stage.max_concurrent.removesuffix("%")) // 100)
    return stage.max_concurrent or size


def _complete(state: RolloutStatus, seen: Situation) -> RolloutStatus:
    return replace(
        with_outcome(state, Phase.COMPLETE),
        phase=Phase.COMPLETE,
        stable_revision=state.revision,
        stage="",
        message=f"revision {state.revision} is on every cluster",
        healthy_since="",
        pins=tuple(Pin(name=name, revision=state.revision) for name in sorted(seen.labels)),
    )


def _pause(state: RolloutStatus, why: str) -> RolloutStatus:
    pins = tuple(replace(pin, since="") for pin in state.pins)
    message = f"revision {state.revision} is paused: {why}"
    return replace(
        with_outcome(state, Phase.PAUSED),
        phase=Phase.PAUSED,
        message=message,
        healthy_since="",
        pins=pins,
    )


def _roll_back(state: RolloutStatus, why: str) -> RolloutStatus:
    stable = state.stable_revision or 0
    pins = tuple(
        Pin(name=pin.name, revision=stable, rolled_back=pin.rolled_back or pin.revision > stable)
        for pin in state.pins
    )
    message = f"revision {state.revision} is rolled back to {stable}: {why}"
    state = with_outcome(state, Phase.ROLLED_BACK)
    return replace(state, phase=Phase.ROLLING_BACK, message=message, healthy_since="", pins=pins)
