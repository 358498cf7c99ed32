"""Decides how many replicas a split source has while clusters run different revisions.

Each revision has its own total, and the largest among the revisions that count is divided. So a
release lowers the total only once it is complete, and a rollback restores the earlier total.
"""

from collections.abc import Collection, Mapping

from kubeferry.apis.rollout import ACTIVE_PHASES, ROLLBACK_PHASES, Phase, RolloutStatus
from kubeferry.apis.split import Shares


def counted(state: RolloutStatus, placed: Collection[str]) -> set[int]:
    """Returns the revisions whose replicas must be there."""
    if state.phase == Phase.COMPLETE:
        return {state.revision}
    stable = () if state.phase in ROLLBACK_PHASES else filter(None, [state.stable_revision])
    return {*(pin.revision for pin in state.pins if pin.name in placed), *stable}


def running(state: RolloutStatus, placed: Collection[str]) -> set[int]:
    """Returns the revisions that some cluster runs, or is about to run."""
    pinned = {pin.revision for pin in state.pins if pin.name in placed}
    is_coming = state.phase in ACTIVE_PHASES or not pinned
    return pinned | counted(state, placed) | ({state.revision} if is_coming else set())


def by_revision(
    stored: Mapping[int, int | None], recorded: Shares | None, unset: int, kept: Collection[int]
) -> dict[int, int]:
    """Returns each revision's total. `stored` has the replicas that revisions were created with.

    A recorded total takes precedence, because a change of replicas alone creates no revision.
    """
    if recorded and recorded.clusters and not recorded.totals:
        # Nothing says which revision the recorded total came with, so it holds for all.
        return dict.fromkeys(stored, recorded.total)
    known = {int(number): total for number, total in recorded.totals.items()} if recorded else {}
    created = {number: unset if total is None else total for number, total in stored.items()}
    return created | {number: total for number, total in known.items() if number in kept}
