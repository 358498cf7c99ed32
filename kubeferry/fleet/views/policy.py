"""The view of one policy."""

from collections.abc import Iterator
from functools import lru_cache

from kubeferry.apis import marks
from kubeferry.apis.policy import Policy
from kubeferry.apis.rollout import FAILED_PHASES
from kubeferry.core.keys import Object
from kubeferry.fleet import origins
from kubeferry.fleet.rollouts import has_failed_hook
from kubeferry.fleet.standing import awaits_approval
from kubeferry.fleet.status import SHARED_STATUS_FIELDS
from kubeferry.fleet.views.clusters import replica_shares
from kubeferry.fleet.views.replies.base import HubState
from kubeferry.fleet.views.replies.policy import (
    Condition,
    Held,
    Origin,
    PolicyCluster,
    PolicyRights,
    PolicyView,
    Problem,
    Wait,
)
from kubeferry.fleet.views.rollout import rollout_view
from kubeferry.fleet.views.rows import PolicyRow
from kubeferry.modes.propagation.types import CLUSTER_PROPAGATION, PROPAGATION
from kubeferry.releases.status import has_rollout, rollout_phase


# Cached, because a row stays the same object until its policy or a cluster's state changes.
@lru_cache(maxsize=64)
def policy_view(row: PolicyRow, hub: HubState, may: PolicyRights) -> PolicyView:
    policy = row.record.load()
    # Another kind may give these fields another meaning.
    is_propagation = policy.kind in (PROPAGATION, CLUSTER_PROPAGATION)
    status, release = policy.status, policy.status if is_propagation else {}
    waits = [Wait.model_validate(each) for each in release.get("waiting", ())]
    clusters = list(_clusters(row, policy, waits))
    is_staged = is_propagation and (has_rollout(policy) or rollout_phase(status))
    own_fields = {name: it for name, it in status.items() if name not in SHARED_STATUS_FIELDS}
    return PolicyView(
        **dict(row.summary),
        hub=hub,
        uid=policy.obj["metadata"].get("uid", ""),
        labels=marks.labels(policy.obj),
        conditions=[Condition.model_validate(each) for each in status.get("conditions", ())],
        origins=[Origin.model_validate(each) for each in origins.origins(release)],
        clusters=clusters,
        rollout=rollout_view(row, policy, clusters) if is_staged else None,
        can_approve=awaits_approval(row.record.report),
        can_retry=is_propagation and _can_retry(row, policy),
        problems=list(_problems(status)),
        warnings=status.get("warnings", []),
        held=_held(policy),
        waits=waits,
        shares=list(replica_shares(policy)) if is_propagation else [],
        details={} if is_propagation else own_fields,
        may=may,
    )


def _clusters(row: PolicyRow, policy: Policy, waits: list[Wait]) -> Iterator[PolicyCluster]:
    stages = {each["name"]: each.get("stage", "") for each in policy.status.get("clusters", ())}
    waiting = {name: f"waits for {each.waits_for}" for each in waits for name in each.clusters}
    cells = ((each.standing, name, each.cell) for each in row.cells for name in each.clusters)
    for _, name, cell in sorted(cells, key=lambda each: each[:2]):
        cause, wait = row.cause_on(name), waiting.get(name, "")
        message = cause or wait if cell.standing == "Failing" else wait or cause
        yield PolicyCluster(**dict(cell), name=name, stage=stages[name], message=message)


def _can_retry(row: PolicyRow, policy: Policy) -> bool:
    return (
        rollout_phase(policy.status) in FAILED_PHASES
        or policy.ready.reason == "RevisionLost"
        or has_failed_hook(policy)
        or any(each.has_failed for each in row.record.alike)
    )


def _problems(status: Object) -> Iterator[Problem]:
    failed = [Problem.model_validate(each) for each in status.get("failures", ())]
    yield from failed
    # A copy that has failed is also unhealthy, for the same cause.
    known = {(each.cluster, each.kind, each.namespace, each.name) for each in failed}
    for each in status.get("unhealthy", ()):
        problem = Problem.model_validate(each | {"reason": each["health"]})
        if (problem.cluster, problem.kind, problem.namespace, problem.name) not in known:
            yield problem


def _held(policy: Policy) -> Held | None:
    if not policy.held_on:
        return None
    return Held(
        count=policy.status.get("heldCount", 0),
        digest=policy.status.get("heldDigest", ""),
        copies=[Problem.model_validate(each) for each in policy.status.get("heldCopies", ())],
    )
