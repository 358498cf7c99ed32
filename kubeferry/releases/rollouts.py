"""Handles `retry` and `undo` requests, and turns a rollout's next state into a decision."""

from collections.abc import Callable
from dataclasses import replace

from kubeferry.apis import marks
from kubeferry.apis.history import USER_MARK
from kubeferry.apis.kinds import ReadyCondition
from kubeferry.apis.rollout import ACTIVE_PHASES, FAILED_PHASES, Phase, RolloutStatus
from kubeferry.core.words import some
from kubeferry.releases import deadlines, history, phases, rollback
from kubeferry.releases.assignments import Rollout
from kubeferry.releases.decisions import Decision, Notice
from kubeferry.releases.reporting import REVISION_LOST
from kubeferry.releases.status import ROLLOUT

#: In a request: it counts only while the revision that follows this mark is the latest.
REVISION_MARK = "revision="


def after_request(
    state: RolloutStatus, request: str, is_stored: Callable[[int], bool]
) -> tuple[RolloutStatus, list[Notice]]:
    """Acts on a new `retry` or `undo`. Returns the state, and an Event if that is refused."""
    if request in ("", state.handled_request):
        return state, []
    state, why_not = replace(state, handled_request=request), ""
    words = request.partition(USER_MARK)[0].split()
    meant = [it.removeprefix(REVISION_MARK) for it in words if it.startswith(REVISION_MARK)]
    match words if state.revision else None:
        case None:
            pass  # It was there before the first revision, as after a restore, so it is outdated.
        case _ if meant and meant != [str(state.revision)]:
            why_not = f"the request was for revision {meant[0][:20]}, which is not the latest"
        case ["retry", *_]:
            state = phases.retry(state)
        case ["undo", number, *_] if number.isdecimal():
            why_not = state.why_not_undo(int(number))
            if not (why_not or is_stored(int(number))):
                why_not = f"revision {number} is lost or damaged"
            state = state if why_not else rollback.undo(state, int(number))
        case _:
            why_not = f"{marks.ROLLOUT_REQUEST} must start with `retry` or `undo REVISION`"
    return state, [Notice("RequestRefused", why_not, is_warning=True)] if why_not else []


def with_timers_stopped(state: RolloutStatus, now: float) -> RolloutStatus:
    """Stops the deadline and soak timers, for a policy that cannot write at the moment."""
    pins = tuple(replace(deadlines.paused(pin, now), healthy_since="") for pin in state.pins)
    return replace(state, pins=pins, healthy_since="", soak_began="")


def decision(rollout: Rollout, state: RolloutStatus) -> Decision:
    """Returns the decision that takes the rollout to this state."""
    before, state = rollout.state, history.trimmed(state, rollout.spec.revision_history_limit)
    has_new_phase = (state.phase, state.stage) != (before.phase, before.stage)
    notice = Notice(state.phase, state.message, state.phase in FAILED_PHASES)
    return Decision(
        {ROLLOUT: state.dump()},
        _obstacle(rollout, state),
        changes_copies=_plan_inputs(rollout, state) != _plan_inputs(rollout, before),
        notices=[notice] if has_new_phase and state.revision == before.revision else [],
    )


def _obstacle(rollout: Rollout, state: RolloutStatus) -> ReadyCondition | None:
    lost = _lost_in_use(rollout, state)
    # A rollout may take clusters away from a lost revision, but not to one.
    if lost and (state.phase not in ACTIVE_PHASES or state.revision in lost):
        message = (
            f"revision {some(map(str, lost))} is lost or damaged, so its clusters stay "
            "as they are; restore its Secrets, or run `kubeferry rollout retry`"
        )
        return ReadyCondition(False, REVISION_LOST, message)
    is_complete = state.phase == Phase.COMPLETE
    if is_complete and rollout.state.phase in ACTIVE_PHASES:
        # The copies are about to be assessed without the rollout's checks. Ready must not flap.
        return ReadyCondition(False, Phase.PROGRESSING, state.message)
    is_restoring = state.stable_revision == state.revision and not state.undone
    if state.phase == Phase.ROLLING_BACK and is_restoring:
        # An undo to the latest revision ends in Complete, so it is no failure.
        message = f"revision {state.revision} is being restored"
        return ReadyCondition(False, Phase.PROGRESSING, message)
    if not is_complete:
        return ReadyCondition(False, state.phase, state.message)
    return _lagging(rollout, state)


def _lagging(rollout: Rollout, state: RolloutStatus) -> ReadyCondition | None:
    """Reports the clusters that are catching up with a Complete rollout, or have failed to."""
    pins = [
        it for it in state.pins if it.name in rollout.labels and it.name not in state.unavailable
    ]
    if failed := [pin.name for pin in pins if pin.failed_revision == state.revision]:
        entry = state.entry(state.revision)
        cause = f": {entry.failure.cause}" if entry and entry.failure else ""
        message = f"revision {state.revision} is rolled back on {some(failed)}{cause}"
        return ReadyCondition(False, Phase.ROLLED_BACK, message)
    if behind := [pin.name for pin in pins if pin.healthy_revision != state.revision]:
        message = f"revision {state.revision} waits for {some(behind)} to catch up"
        open_checks = (it for it in state.checks if it.cluster in behind and it.message)
        message += next((f"; check {each.describe()}" for each in open_checks), "")
        return ReadyCondition(False, Phase.PROGRESSING, message)
    return None


def _lost_in_use(rollout: Rollout, state: RolloutStatus) -> list[int]:
    needed = {state.revision, state.stable_revision, *(pin.revision for pin in state.pins)}
    return sorted(each for each in rollout.lost if each in needed)


def _plan_inputs(rollout: Rollout, state: RolloutStatus) -> object:
    pins = [(pin.name, pin.revision, pin.rolled_back) for pin in state.pins]
    is_active = state.phase in ACTIVE_PHASES
    revisions = state.revision, state.stable_revision, _lost_in_use(rollout, state)
    return revisions, state.handled_request, is_active, pins, state.inputs
