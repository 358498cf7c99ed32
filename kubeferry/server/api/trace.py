from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import ConfigDict, Field

from kubeferry.apis.roles import Verb
from kubeferry.core.keys import HUB
from kubeferry.fleet import trace as tracing
from kubeferry.fleet.names import ObjectName
from kubeferry.fleet.views.replies.base import Reply
from kubeferry.fleet.visibility.ownership import Visibility
from kubeferry.kube.errors import Forbidden
from kubeferry.server.api.parameters import Name, Namespace, TypeName
from kubeferry.server.backend import CurrentBackend
from kubeferry.server.callers import CurrentCaller
from kubeferry.server.inspection import (
    current_snapshot,
    permitted,
    require_any,
    right_in,
    secret_access,
)

router = APIRouter()


class TracedPolicy(Reply):
    name: str
    selects: bool
    message: str


class TracedCopy(Reply):
    """During a release it has more fields, such as `revision` and `step`."""

    model_config = ConfigDict(extra="allow")

    name: str
    """The cluster."""
    copy_id: Annotated[str, Field(alias="copy")]
    state: str
    policy: str
    reason: str
    message: str
    health: str | None
    health_message: str
    status: Any
    overrides: list[dict[str, Any]]


class Trace(Reply):
    key: str
    exists: bool
    see_also: list[str]
    policies: list[TracedPolicy]
    unrelated_policies: int
    clusters: list[TracedCopy]
    queue_error: str = ""


@router.get("/trace", response_model_exclude_unset=True)
def trace(
    backend: CurrentBackend,
    caller: CurrentCaller,
    type: TypeName,
    name: Name,
    namespace: Namespace = "default",
    origin: Annotated[str, Query(alias="from")] = HUB,
    with_unrelated: Annotated[bool, Query(alias="all")] = False,
) -> Trace:
    """As `kubeferry trace`, for the policies that the caller may `inspect`."""
    snapshot = current_snapshot(backend, [namespace])
    refs = permitted(caller, snapshot.policies.values(), Verb.INSPECT)
    require_any(caller, refs, [namespace], Verb.INSPECT)
    visibility = Visibility(snapshot, refs, secret_access(caller))
    scopes = (scope for ref in refs for scope in snapshot.syncers[ref].declared.sources)
    if origin not in {HUB, *(scope.cluster for scope in scopes)}:
        raise Forbidden(f"{caller.name} may inspect no policy with sources in {origin!r}")
    key = tracing.source_key(snapshot, ObjectName(type, namespace, name), origin)
    if not tracing.is_covered(visibility, key):
        # The report still says whether the object exists.
        if origin != HUB:
            raise Forbidden(f"{caller.name} may inspect no policy that could select {key}")
        caller.require(right_in(Verb.INSPECT, key.namespace), fresh=True)
    return Trace.model_validate(tracing.read(snapshot, key, with_unrelated, visibility))
