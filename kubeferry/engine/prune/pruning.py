"""Delays pruning a copy until its Job has finished, and as the policy's `pruning` asks."""

from kubeferry.apis import marks
from kubeferry.apis.peering import Admission
from kubeferry.core import times
from kubeferry.core.keys import Key, Object
from kubeferry.engine.changes import WriteOptions
from kubeferry.engine.plan.plan import Plan
from kubeferry.engine.prune.copies import is_guarded
from kubeferry.engine.prune.errors import Delayed, Uncounted
from kubeferry.engine.prune.metadata import patch_metadata
from kubeferry.engine.prune.proof import is_being_removed
from kubeferry.kinds.rules import rules_for
from kubeferry.sdk.full_syncer import FullSyncer

# A change of a copy's status sends no event, so a running copy is polled.
_POLL_SECONDS = 3


def check_pruning(
    plan: Plan, syncer: FullSyncer, target: Key, live: Object, options: WriteOptions
) -> None:
    """Raises if the copy may not be pruned yet."""
    permits, pruning = options.permits, syncer.checks.pruning
    if target.cluster in permits.pruned or not _is_subject_to_pruning(plan, target):
        return
    may_have_expired = plan.missing_source and not permits.source_deleted
    is_asked = is_being_removed(plan.snapshot, syncer, target.cluster)
    if may_have_expired and not is_asked and rules_for(target).is_running(live):
        raise Delayed("the Job has to finish first", _POLL_SECONDS)
    # A preview shows what happens once the delay is over.
    if pruning.delay_seconds and not options.dry_run:
        left = remaining_delay(plan, target, live, pruning.delay_seconds, options)
        if left:
            raise Delayed(f"pruning.delaySeconds keeps it for {pruning.delay_seconds} s", left)
    if pruning.confirm_above is not None and target.cluster not in permits.counted:
        raise Uncounted(f"pruning.confirmAbove allows only {pruning.confirm_above} deletions")


def remaining_delay(
    plan: Plan, target: Key, live: Object, seconds: float, options: WriteOptions
) -> float:
    """Returns how much longer the copy is to stay, and starts the delay if it has not begun.

    The start is an annotation on the copy, so it survives the loss of Redis. Applying the copy
    again removes the annotation.
    """
    passed = times.seconds_since(marks.annotations(live).get(marks.UNWANTED_SINCE, ""))
    # A start slightly in the future comes from rounding up, or from another worker's clock.
    if passed is None or passed < -60:
        start = {"annotations": {marks.UNWANTED_SINCE: times.now(plus_seconds=1)}}
        patch_metadata(plan.snapshot, target, live, start, options)
        return seconds
    return max(0, seconds - passed)


def _is_subject_to_pruning(plan: Plan, target: Key) -> bool:
    """False for Events, copies that a syncer asked to delete, and clusters being unjoined."""
    cluster = plan.snapshot.destinations[target.cluster]
    is_closing = cluster.is_peer and cluster.peering.remote_incoming != Admission.OPEN
    is_awaited = target.id in plan.deletions
    return is_guarded(target.gvr) and not (is_awaited or cluster.leaving or is_closing)
