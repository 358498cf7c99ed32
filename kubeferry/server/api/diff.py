from collections.abc import Sequence
from typing import Annotated, Any

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, Field

from kubeferry.apis.roles import Verb
from kubeferry.core.errors import BadInput
from kubeferry.core.keys import Object
from kubeferry.engine.preview.assumptions import assuming
from kubeferry.fleet import diff as diffing
from kubeferry.fleet.cluster_objects import objects_for
from kubeferry.fleet.narrowing import Narrowing
from kubeferry.fleet.policies import name_policy
from kubeferry.fleet.views.replies.base import Reply
from kubeferry.server.api.parameters import Namespace
from kubeferry.server.backend import CurrentBackend
from kubeferry.server.callers import CurrentCaller
from kubeferry.server.inspection import (
    current_snapshot,
    inspected_namespaces,
    permitted,
    require_any,
    secret_access,
)
from kubeferry.server.previewing import assumed_for, parsed, require_for_ref
from kubeferry.server.visibility import right_on
from kubeferry.telemetry.redaction import mask

router = APIRouter()


class Preview(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    namespace: Namespace = "default"
    """Of the policies, and of the objects that have none."""
    objects: list[dict[str, Any]] = []
    """They count as applied to the hub. A source takes `release`, and a policy `update`."""


class DiffRequest(Preview):
    policy: str = ""
    """Such as `propagation/web`, or `Propagation/shop/web` if it is in `namespace`."""
    all_namespaces: Annotated[bool, Field(alias="allNamespaces")] = False
    """Also compare the policies of the caller's other namespaces."""
    clusters: list[str] = []
    ref: str = ""
    """A branch, tag or commit for the Git entries of `policy`.

    It takes `release`, and also `update` if one of those entries has a Secret in `valuesFrom`.
    """


class RenderRequest(Preview):
    cluster: str


class Copy(Reply):
    cluster: str
    type: str
    namespace: str
    name: str
    policy: str


class Change(Copy):
    action: str
    before: dict[str, Any] | None
    after: dict[str, Any] | None


class Hold(Copy):
    is_new: bool
    reason: str
    message: str


class Hook(Reply):
    cluster: str
    policy: str
    event: str
    hook: str


class Diff(Reply):
    changed: bool
    changes: list[Change]
    holds: list[Hold]
    hooks: list[Hook]
    notes: list[str]
    failures: list[str]
    origins: list[dict[str, Any]] = []  # noqa: RUF012


class Rendered(Reply):
    items: list[dict[str, Any]]
    notes: list[str]


@router.post("/diff", response_model_exclude_unset=True)
def diff(backend: CurrentBackend, caller: CurrentCaller, asked: DiffRequest) -> Diff:
    """As `kubeferry diff`, for the policies that the caller may `inspect`. It writes nothing."""
    if asked.ref and not asked.policy:
        raise BadInput("a ref needs a policy")
    objects, ref = parsed(asked.objects), ""
    verbs = [Verb.INSPECT, *([Verb.RELEASE] if asked.ref or objects else [])]
    namespaces = _namespaces(asked.namespace, objects)
    if asked.policy:
        kind, key = name_policy(backend.hub, [asked.policy], asked.namespace)
        for verb in verbs:
            caller.require(right_on(key, verb), fresh=True)
        ref = f"{kind.name}/{key.path}"
    elif asked.all_namespaces:
        namespaces |= inspected_namespaces(backend, caller)
    snapshot = current_snapshot(backend, namespaces)
    assumed = assumed_for(caller, snapshot, objects, asked.namespace)
    applied = assuming(snapshot, assumed)
    if asked.ref:
        require_for_ref(caller, applied, ref)
    refs = permitted(caller, applied.policies.values(), *verbs)
    if not ref:
        require_any(caller, refs, namespaces, *verbs)
    only, report = Narrowing(ref, "", tuple(asked.clusters), refs), diffing.empty_report()
    diffing.compare(
        snapshot, assumed, only, report, git_ref=asked.ref, may_read=secret_access(caller)
    )
    return Diff.model_validate(report)


@router.post("/render")
def render(backend: CurrentBackend, caller: CurrentCaller, asked: RenderRequest) -> Rendered:
    """As `kubeferry render`. It takes `update` on the policies in `objects`, and writes nothing."""
    objects = parsed(asked.objects)
    snapshot = current_snapshot(backend, _namespaces(asked.namespace, objects))
    assumed = assumed_for(caller, snapshot, objects, asked.namespace)
    items, notes = objects_for(snapshot, assumed, asked.cluster, secret_access(caller))
    return Rendered(items=items, notes=[mask(each) for each in notes])


def _namespaces(default: str, objects: Sequence[Object]) -> set[str]:
    return {default, *(each["metadata"].get("namespace", default) for each in objects)}
