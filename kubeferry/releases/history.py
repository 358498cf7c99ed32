"""Records how each revision of a rollout ended, and trims the history."""

from dataclasses import replace

from kubeferry.apis.rollout import Failure, Phase, RolloutStatus
from kubeferry.releases.assignments import revisions_in_use


def with_outcome(state: RolloutStatus, outcome: str) -> RolloutStatus:
    """Records how the latest revision ended. The outcome Complete is never overwritten."""
    history = tuple(
        replace(each, outcome=outcome)
        if each.revision == state.revision and each.outcome != Phase.COMPLETE
        else each
        for each in state.history
    )
    return replace(state, history=history)


def with_failure(state: RolloutStatus, failure: Failure | None) -> RolloutStatus:
    """Records why the latest revision failed."""
    history = tuple(
        replace(each, failure=failure) if each.revision == state.revision else each
        for each in state.history
    )
    return replace(state, history=history)


def trimmed(state: RolloutStatus, limit: int) -> RolloutStatus:
    in_use = revisions_in_use(state)
    unused = [each for each in state.history if each.revision not in in_use]
    dropped = unused[: max(0, len(unused) - limit)]
    return replace(state, history=tuple(each for each in state.history if each not in dropped))


def with_digest(state: RolloutStatus, old: str, new: str) -> RolloutStatus:
    history = (replace(each, digest=new) if each.digest == old else each for each in state.history)
    return replace(state, history=tuple(history))
