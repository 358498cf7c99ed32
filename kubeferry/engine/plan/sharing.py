"""Decides when two policies share a dependency's copy, instead of being in conflict over it."""

from dataclasses import replace
from enum import Enum, auto

from kubeferry.apis.health import HEALTHY, CopyHealth, Health
from kubeferry.apis.records import Outcome, State
from kubeferry.core.keys import Key
from kubeferry.engine.plan.reader import Reader
from kubeferry.engine.plan.waiting import UntouchedCopy
from kubeferry.kinds import references
from kubeferry.kinds.portable import portable
from kubeferry.sdk.desired import FullCopy, Meanwhile, RenderError
from kubeferry.sdk.full_syncer import FullSyncer

#: A policy's syncer, and the copy that it wants.
_Candidate = tuple[FullSyncer, FullCopy | RenderError]


class Sharing(Enum):
    #: The winner's copy serves both policies.
    SERVED = auto()
    #: The winner's copy will serve both once the waiting copy is written.
    WAITING = auto()
    CONFLICT = auto()


def may_share(key: Key, *syncers: FullSyncer) -> bool:
    return key.gvr in references.KINDS and any(each.declared.keeps_referenced for each in syncers)


def is_waiting(copy: FullCopy | RenderError) -> bool:
    if isinstance(copy, FullCopy):
        return copy.waits(Meanwhile.COMPARE)
    return isinstance(copy, UntouchedCopy)


def sharing(key: Key, read: Reader, winner: _Candidate, loser: _Candidate) -> Sharing:
    (first, placed), (second, wanted) = winner, loser
    if not may_share(key, first, second):
        return Sharing.CONFLICT
    if not (isinstance(placed, FullCopy) and isinstance(wanted, FullCopy)):
        is_early = any(isinstance(each, UntouchedCopy) for each in (placed, wanted))
        return Sharing.WAITING if is_early else Sharing.CONFLICT
    if placed.body == wanted.body:
        return Sharing.SERVED
    if any(each.is_overridden or each.is_stored for each in (placed, wanted)):
        return Sharing.CONFLICT
    # Both are versions of one object on the hub, and at least one is from an earlier revision.
    source = read(key)
    is_current = source is not None and portable(key, source) == placed.body
    return Sharing.SERVED if is_current else Sharing.WAITING


def shared_outcome(
    winner: str, outcome: Outcome, how: Sharing, wanted: FullCopy | RenderError
) -> Outcome:
    """Returns the outcome for a policy that shares a copy, given the winner's."""
    if how is Sharing.WAITING:
        message = f"it is shared with {winner}, and waits for an update"
        outcome = Outcome(State.PENDING, "Waiting", message)
    if wanted.health is None:
        return replace(outcome, health=None)
    is_synced = outcome.state is State.SYNCED
    unassessed = HEALTHY if is_synced else CopyHealth(Health.PROGRESSING, outcome.message)
    return replace(outcome, health=outcome.health or unassessed)
