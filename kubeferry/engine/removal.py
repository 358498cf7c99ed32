"""Prunes one unwanted copy, and reports whether it is gone or why it stays."""

from dataclasses import replace

from kubeferry.apis.records import Cause, Outcome, Record, State
from kubeferry.core.errors import KubeferryError
from kubeferry.core.keys import Key
from kubeferry.engine.changes import Action, Change, WriteOptions
from kubeferry.engine.plan.plan import Plan
from kubeferry.engine.prune.errors import (
    Abandoned,
    AwaitsCompletion,
    AwaitsStep,
    Delayed,
    Held,
    Kept,
    StillNeeded,
)
from kubeferry.engine.prune.unwanted import find_copy, prune
from kubeferry.engine.results import Result, unverified_record, with_error
from kubeferry.kinds.health import degraded


def remove(plan: Plan, target: Key, record: Record, options: WriteOptions) -> Result:
    result, live = Result(target, record.policy, record), None
    gone = replace(result, record=None, seen=True)
    try:
        found = find_copy(plan, target)
        if found is None:
            return gone
        target, live = found
        record = unverified_record(live)
        result = Result(target, record.policy, record, seen=True, copy=live, occupied=True)
        change = prune(plan, target, live, options)
        if change.action is Action.NONE:
            return replace(result, change=change)
        # A finalizer or grace period can keep the copy alive, and the source waits for it.
        is_awaited = target.id in plan.deletions and not options.dry_run
        if is_awaited and (left := find_copy(plan, target)):
            return replace(result, change=change, copy=left[1])
        return replace(gone, change=change)
    except Abandoned:
        return gone
    except StillNeeded as why:
        failed = Outcome(State.FAILED, why.reason, str(why), degraded(str(why)))
        return replace(result, outcomes={result.policy: failed})
    except Kept as why:
        state = State.HELD if isinstance(why, Held) else State.PENDING
        message = f"the copy is not wanted, but {why}"
        kept = Outcome(state, why.reason, message, cause=_cause_of(why))
        later = Change(Action.NONE, due_in=why.due_in)
        return replace(result, outcomes={result.policy: kept}, change=later)
    except KubeferryError as error:
        result = with_error(plan, result, error, live)
        failed = replace(result.outcomes[result.policy], cause=Cause.PRUNING)
        return replace(result, outcomes={result.policy: failed})


def _cause_of(why: Kept) -> Cause:
    if isinstance(why, AwaitsStep):
        return Cause.PRUNABLE
    return Cause.KEPT if isinstance(why, AwaitsCompletion | Delayed) else Cause.PRUNING
