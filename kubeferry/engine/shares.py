"""Patches a cluster's share into a copy whose other content cannot be written now.

So replicas still move while a release waits for a step, or while its policy is invalid.
"""

from dataclasses import replace

from jsonpointer import resolve_pointer

from kubeferry.apis import marks
from kubeferry.core.errors import KubeferryError
from kubeferry.core.keys import Object
from kubeferry.engine.changes import Action, WriteOptions
from kubeferry.engine.plan.plan import Plan
from kubeferry.engine.prune.unwanted import find_copy
from kubeferry.engine.results import Result, outcome_of
from kubeferry.kinds.patches import merge_patch
from kubeferry.kube.client import unchanged
from kubeferry.kube.errors import Unreachable
from kubeferry.sdk.desired import Scale

_RETRY_SECONDS = 5


def push_share(plan: Plan, result: Result, options: WriteOptions) -> Result:
    scale = plan.scales.get((result.policy, result.target.id))
    is_futile = options.dry_run or isinstance(result.error, Unreachable)
    if scale is None or result.is_in_sync or is_futile:
        return result
    try:
        found = find_copy(plan, scale.target)
        if found is None or not _is_due(scale, found[1], result.policy):
            return result
        target, live = found
        options.check_lease()
        patch = scale.patch | {"metadata": scale.patch.get("metadata", {}) | unchanged(live)}
        after = plan.snapshot.clients.of(target.cluster).patch(target, patch)
    except KubeferryError as error:
        return _to_retry(result, outcome_of(plan, error).message)
    record = result.record and replace(result.record, fingerprint="")
    change = replace(result.change, action=Action.UPDATE, before=live, after=after)
    return replace(result, record=record, change=change)


def _is_due(scale: Scale, live: Object, policy: str) -> bool:
    if marks.annotations(live).get(marks.POLICY) != policy or marks.is_terminating(live):
        return False
    if scale.raises:
        wanted, present = (resolve_pointer(it, scale.raises, 0) for it in (scale.patch, live))
        return bool(wanted > present)
    return bool(merge_patch(live, scale.patch) != live)


def _to_retry(result: Result, why: str) -> Result:
    """The outcome keeps its state, because the release that it waits for may be the fix."""
    outcomes = {
        ref: replace(each, message=f"{each.message}; its share cannot be set: {why}")
        for ref, each in result.outcomes.items()
    }
    due_in = min(result.change.due_in or _RETRY_SECONDS, _RETRY_SECONDS)
    return replace(result, outcomes=outcomes, change=replace(result.change, due_in=due_in))
