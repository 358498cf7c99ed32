"""Makes pruning the last step of a release, so that a failed release has removed nothing."""

from functools import partial

from kubeferry.apis.selectors import Scope
from kubeferry.apis.steps import Step
from kubeferry.core.keys import PODS, SERVICES, Key, Object
from kubeferry.engine.plan.plan import Plan
from kubeferry.engine.prune.deletion import holds_data
from kubeferry.engine.prune.errors import AwaitsCompletion, AwaitsStep
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.kinds.rules import is_custom, pod_spec_of, rules_for
from kubeferry.kube.errors import Forbidden
from kubeferry.sdk.full_syncer import FullSyncer


def check_release(plan: Plan, syncer: FullSyncer, target: Key, live: Object) -> None:
    """Raises if the release on the copy's cluster has not come far enough to prune it."""
    wait, rules = syncer.declared.prune_waits.get(target.cluster), rules_for(target)
    if wait is None or target.id in plan.deletions:
        return
    if wait.is_ungated and syncer.declared.has_source_object(plan.key):
        return
    serves = pod_spec_of(target, live) or target.gvr.type == SERVICES.type
    if wait.step.is_before(rules.pruned_from) and (serves or not wait.only_workloads):
        may_skip = wait.is_ungated and wait.step is Step.VERIFY
        if not (may_skip and _is_idle(plan.snapshot, target, live)):
            raise AwaitsStep(wait.message)
    # A rollback would run a pruned Job again, and could not bring data back.
    uid = live["metadata"]["uid"]
    if wait.keeps_data and (rules.runs_once or holds_data(plan.snapshot, target, uid)):
        raise AwaitsCompletion(wait.keeps_data)


def _is_idle(snapshot: Snapshot, target: Key, live: Object) -> bool:
    """Whether nothing can be relying on the copy, because no Pod runs in its namespace."""
    if is_custom(target.gvr) or (live.get("status") or {}).get("readyReplicas"):
        return False
    scope = Scope(target.cluster, PODS, target.namespace, fields="status.phase=Running")
    return snapshot.singleflight.recent(scope, partial(_is_empty, snapshot, scope))


def _is_empty(snapshot: Snapshot, scope: Scope) -> bool:
    try:
        return next(iter(snapshot.clients.of(scope.cluster).list(scope)), None) is None
    except Forbidden:
        return False
