from typing import Annotated

from fastapi import APIRouter, Depends, Query

from kubeferry.apis.roles import Verb
from kubeferry.fleet.policies import parse_ref
from kubeferry.fleet.views import grid
from kubeferry.fleet.views.filters import Filters, Page
from kubeferry.fleet.views.pending_diff import pending_diff
from kubeferry.fleet.views.policy import policy_view
from kubeferry.fleet.views.replies.fleet import Policies
from kubeferry.fleet.views.replies.policy import PendingDiff, PolicyRights, PolicyView
from kubeferry.server import limits
from kubeferry.server.api.parameters import Limit, Offset, PolicyName, Repeated, Standings, Text
from kubeferry.server.backend import CurrentBackend
from kubeferry.server.callers import CurrentCaller, Right
from kubeferry.server.inspection import secret_access
from kubeferry.server.visibility import find_row, right_on, visible_to

router = APIRouter(tags=["views"])
_OFFERED = (Verb.INSPECT, Verb.RELEASE, Verb.APPROVE, Verb.UPDATE)


@router.get("/policies")
def policies(
    backend: CurrentBackend,
    caller: CurrentCaller,
    search: Text = "",
    health: Standings = (),
    kind: Repeated = (),
    namespace: Text = "",
    offset: Offset = 0,
    limit: Limit = 50,
) -> Policies:
    """The policies of every kind, with trouble first."""
    visible = visible_to(caller, backend.cache.current())
    return grid.policy_list(visible, Filters(search, health, kind, namespace), Page(offset, limit))


@router.get("/policy")
def one_policy(backend: CurrentBackend, caller: CurrentCaller, policy: PolicyName) -> PolicyView:
    """One policy, its release, and what the caller may do with it."""
    _, key = parse_ref(policy)
    if not caller.may(Right(Verb.LIST, key.gvr, key.namespace)):
        caller.require(right_on(key, Verb.GET))
    state = backend.cache.current()
    row = find_row(state, policy)
    granted = {each.verb for each in caller.allowed([right_on(key, verb) for verb in _OFFERED])}
    may = PolicyRights(**{str(verb): verb in granted for verb in _OFFERED})
    return state.once((row, may), lambda: policy_view(row, state.hub, may))


@router.get("/policy/pending-diff", dependencies=[Depends(limits.slow_request)])
def pending_changes(
    backend: CurrentBackend,
    caller: CurrentCaller,
    policy: PolicyName,
    revision: Annotated[int, Query(ge=1)],
    stage: Annotated[str, Query(max_length=63, description="Only this stage's clusters.")] = "",
) -> PendingDiff:
    """What a revision changes on the clusters that lack it. It reads the hub, so do not poll it."""
    _, key = parse_ref(policy)
    caller.require(right_on(key, Verb.INSPECT), fresh=True)
    state = backend.cache.current()
    record = find_row(state, policy).record
    return pending_diff(backend.hub, record, state.clusters, revision, stage, secret_access(caller))
