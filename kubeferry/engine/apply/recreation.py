"""Decides whether a copy that cannot be changed in place is deleted and created again."""

from kubeferry.apis import fieldsets, marks
from kubeferry.apis.records import Permits, Record
from kubeferry.core import times
from kubeferry.core.keys import Key, Object
from kubeferry.engine.plan.plan import Plan, PlannedCopy
from kubeferry.engine.prune.errors import SourceReplaced
from kubeferry.kinds.rules import rules_for
from kubeferry.sdk.desired import FullCopy

# The clocks of two clusters may differ by this much.
_SKEW_SECONDS = 60


def is_allowed(plan: Plan, planned: PlannedCopy, record: Record, live: Object) -> bool:
    """Whether to recreate a copy after the member has refused a change as immutable.

    The policy may ask for that. The copy is also recreated if its source was deleted and recreated,
    unless deleting the source would have left the copy in place.
    """
    copy = planned.desired
    is_ours = marks.is_copy_of(live, plan.snapshot.hub.id, plan.key.id)
    # An object that was made from this same body is never recreated, or recreating would loop.
    is_fresh = (record.uid, record.digest) == (live["metadata"]["uid"], planned.digest)
    if not isinstance(copy, FullCopy) or is_fresh or not is_ours:
        return False
    if copy.recreate:
        return True
    syncer = plan.snapshot.syncers[planned.policy.ref]
    return (
        _has_new_source(plan, record, live)
        and not rules_for(copy.target).holds_data
        and not syncer.orphans(plan.key, copy.target, plan.read)
    )


def _has_new_source(plan: Plan, record: Record, live: Object) -> bool:
    if plan.source is None:
        return False
    if known := record.source_uid or marks.source_uid(live):
        return known != plan.source_uid
    # Redis has lost the record. The source is new if it was created after our last write.
    source_age = times.seconds_since(plan.source[1]["metadata"].get("creationTimestamp", ""))
    ours = filter(fieldsets.is_ours, fieldsets.entries(live))
    write_age = times.seconds_since(max((each.get("time", "") for each in ours), default=""))
    return source_age is not None and (write_age or 0) > source_age + _SKEW_SECONDS


def is_stale(copy: FullCopy, live: Object) -> bool:
    """Whether the copy was made from an earlier source of the same name."""
    if not copy.recreate_if_source_uid_changes:
        return False
    return marks.source_uid(live) not in ("", marks.source_uid(copy.body))


def check_stale_copy(target: Key, live: Object, permits: Permits) -> None:
    """Raises if a stale copy must stay, because its source may only have been restored."""
    is_permitted = (
        marks.source_uid(live) in permits.deleted_uids or target.cluster in permits.pruned
    )
    if rules_for(target).holds_data and not (is_permitted or marks.is_terminating(live)):
        raise SourceReplaced(
            "the copy holds the data of an earlier source of this name, "
            "which nobody saw being deleted"
        )
