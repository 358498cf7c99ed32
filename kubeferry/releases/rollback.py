"""Takes clusters back to an earlier revision, and follows them until they are healthy there."""

from dataclasses import replace

from kubeferry.apis.rollout import ACTIVE_PHASES, ROLLBACK_PHASES, Phase, Pin, RolloutStatus, Undo
from kubeferry.apis.steps import Progress
from kubeferry.core.words import some
from kubeferry.releases import deadlines
from kubeferry.releases.history import with_outcome
from kubeferry.releases.situation import Situation

#: A copy may still be Degraded from the failed revision for this long.
PATIENCE_SECONDS = 20
_FAILED = "; the rollback has failed: "


def after_failure(state: RolloutStatus, why: str, seen: Situation) -> RolloutStatus | None:
    """Rolls back the clusters that have the latest revision. Returns None if none can be."""
    affected = (pin for pin in state.pins if pin.revision == state.revision)
    pins = [returned(pin, pin.rollback_to or 0) for pin in affected if can_return(pin, seen)]
    return _begin(state, pins, {pin.revision for pin in pins}, why) if pins else None


def advice_if_lost(state: RolloutStatus, seen: Situation) -> str:
    """Returns the end of a message, if a lost revision is what prevents the rollback."""
    targets = {pin.rollback_to or 0 for pin in state.pins if pin.revision == state.revision}
    if not (lost := sorted(targets.intersection(seen.lost))):
        return ""
    return (
        f"; revision {some(map(str, lost))} is lost or damaged, so release a fix, "
        "or restore its Secrets and run `kubeferry rollout undo`"
    )


def undo(state: RolloutStatus, revision: int) -> RolloutStatus:
    targets, newest = (
        state.undo_targets(revision),
        max((it.revision for it in state.pins), default=0),
    )
    pins = [
        returned(pin, target)
        for pin in state.pins
        if (target := targets[pin.name]) and target != pin.revision
    ]
    stable = revision if state.was_complete(revision) else state.stable_revision
    # A second undo goes further back, and the changes of the first stay undone.
    newest = max(newest, state.revision if state.undone else 0)
    undone = Undo(revision=newest, to=revision) if newest > revision else None
    # The stage that was next has not failed, and may have no cluster to roll back.
    stage = "" if state.phase in ACTIVE_PHASES else state.stage
    state = replace(state, stable_revision=stable, undone=undone, stage=stage)
    return _begin(state, pins, {revision}, "it was undone")


def missed_revisions(progress: Progress, state: RolloutStatus | None) -> tuple[int, ...]:
    """Returns the Complete revisions that the cluster has never had. `undo` accepts those too."""
    if state is None:
        return ()
    complete = [each.revision for each in state.history if each.outcome == Phase.COMPLETE]
    # Each revision is judged while it is the latest, as an undo lowers the cluster's own number.
    is_behind = state.phase == Phase.COMPLETE and state.revision > (progress.revision or 0)
    missed = {*progress.missed, *([state.revision] if is_behind else ())}
    is_new = progress.revision is None and not progress.installed
    missed = set(complete) if is_new else missed - {progress.revision}
    return tuple(each for each in complete if each in missed)


def can_return(pin: Pin, seen: Situation) -> bool:
    return pin.rollback_to not in (None, pin.revision, *seen.lost)


def returned(pin: Pin, revision: int) -> Pin:
    is_back = revision < pin.revision
    return Pin(name=pin.name, revision=revision, rollback_to=revision, rolled_back=is_back)


def is_returning(pin: Pin) -> bool:
    return not pin.verified and pin.rollback_to == pin.revision


def with_returns_judged(state: RolloutStatus, seen: Situation) -> RolloutStatus:
    """Verifies each cluster that is healthy again after a rollback."""
    back = (pin for pin in state.pins if is_returning(pin) and pin.name in seen.clusters)
    done = (pin for pin in back if seen.clusters[pin.name].is_done)
    return state.with_pins(*(replace(deadlines.cleared(pin), verified=True) for pin in done))


def follow(state: RolloutStatus, seen: Situation) -> RolloutStatus:
    assert state.phase in ROLLBACK_PHASES
    if state.phase == Phase.ROLLED_BACK:
        return state
    placed = [
        pin for pin in state.pins if pin.name in seen.clusters and pin.name not in seen.excused
    ]
    # A cluster that still waits for its first install has nothing to roll back.
    placed = [it for it in placed if not (is_returning(it) and seen.clusters[it.name].is_blocked)]
    returning = [deadlines.timed(pin, seen) for pin in placed if is_returning(pin)]
    state, cause = state.with_pins(*returning), state.message.partition(_FAILED)[0]
    for pin in returning:
        if failed := deadlines.verdict(pin, seen, PATIENCE_SECONDS):
            return _failed(state, cause, failed.why)
    is_pruning = any(pin.rolled_back and seen.clusters[pin.name].has_unwanted for pin in placed)
    if returning or is_pruning:
        return state
    if state.stable_revision == state.revision and not state.undone:
        return replace(state, phase=Phase.COMPLETE, stage="")
    if stranded := [pin.name for pin in placed if pin.revision == state.revision]:
        return _failed(state, cause, f"{some(stranded)} had no healthy revision to go back to")
    return replace(state, phase=Phase.ROLLED_BACK, message=cause)


def _failed(state: RolloutStatus, cause: str, why: str) -> RolloutStatus:
    return replace(state, phase=Phase.ROLLBACK_FAILED, message=cause + _FAILED + why)


def _begin(state: RolloutStatus, pins: list[Pin], targets: set[int], why: str) -> RolloutStatus:
    state = replace(state, pins=tuple(map(deadlines.cleared, state.pins))).with_pins(*pins)
    to = " and ".join(map(str, sorted(targets)))
    return replace(
        with_outcome(state, Phase.ROLLED_BACK),
        phase=Phase.ROLLING_BACK,
        message=f"revision {state.revision} is rolled back to {to}: {why}",
        healthy_since="",
        soak_began="",
    )
