"""Deletes a Pod that keeps a StatefulSet's copy from being updated. The controller replaces it."""

import logging
from dataclasses import replace

from kubeferry.apis import marks
from kubeferry.apis.selectors import LabelSelector, Scope
from kubeferry.core.errors import KubeferryError
from kubeferry.core.keys import CLAIMS, PODS, Key, Object
from kubeferry.engine.changes import Change, WriteOptions
from kubeferry.engine.plan.plan import Plan, PlannedCopy
from kubeferry.engine.prune.proof import prove_recreation
from kubeferry.kinds import references, stuck_pods, workloads
from kubeferry.kinds.rules import rules_for
from kubeferry.kube.client import Client, unchanged
from kubeferry.sdk.desired import FullCopy

log = logging.getLogger(__name__)


def replace_stuck_pod(
    plan: Plan, planned: PlannedCopy, change: Change, options: WriteOptions
) -> Change:
    """Call this for a copy that is in sync. Returns `change`, with a cause if a Pod was deleted."""
    copy, live = planned.desired, change.after
    if not (
        rules_for(copy.target).workload is workloads.STATEFULSET
        and isinstance(copy, FullCopy)
        and copy.health
        and not (copy.wait or options.dry_run or planned.policy.suspended)
        and live
        and marks.is_copy_of(live, plan.snapshot.hub.id, plan.key.id)
        and not marks.is_terminating(live)
        and stuck_pods.may_have_one(live)
    ):
        return change
    try:
        name = _delete_stuck_pod(plan, planned, live, options)
    except KubeferryError as error:
        # The copy's health names the Pod, and the next assessment tries again.
        log.info("%s: cannot replace a Pod on %s: %s", plan.key, copy.target.cluster, error.reason)
        return change
    cause = f"deleted Pod {name}, which was not ready and had an earlier template"
    return replace(change, cause=cause) if name else change


def _delete_stuck_pod(plan: Plan, planned: PlannedCopy, live: Object, options: WriteOptions) -> str:
    target = planned.desired.target
    member = plan.snapshot.clients.of(target.cluster)
    selector = LabelSelector(match_labels=workloads.selected_labels(live))
    scope = Scope(target.cluster, PODS, target.namespace, selector=selector)
    pods = list(member.list(scope, metadata_only=False))
    if not (pod := stuck_pods.find(live, pods, member.transport.clock.now())):
        return ""
    key = Key.of(target.cluster, PODS, pod)
    if _owns_pvc(member, key, pod):
        return ""
    prove_recreation(plan, planned)
    again = member.get(target)
    if again is None or unchanged(again) != unchanged(live):
        return ""
    options.check_lease()
    member.delete(key, unchanged(pod))
    return key.path


def _owns_pvc(member: Client, key: Key, pod: Object) -> bool:
    """With `whenScaled: Delete`, a Pod that was to be scaled away may still own its PVCs."""
    pvcs = (member.get(each) for each in references.references(key, pod) if each.gvr == CLAIMS)
    return any(each and workloads.is_owned(each, pod) for each in pvcs)
