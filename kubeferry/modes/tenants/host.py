"""Copies from the host into a tenant: the Nodes that run its Pods, and public objects."""

from collections.abc import Iterator

from kubeferry.apis import marks
from kubeferry.apis.selectors import LabelSelector, Scope
from kubeferry.core.keys import CRDS, PODS, Key, Object
from kubeferry.kinds.portable import portable
from kubeferry.modes.tenants.tenancy import PUBLIC, Tenancy, is_public
from kubeferry.modes.workloads.nodes import virtual_node, with_kubelet_endpoint
from kubeferry.sdk.context import Read
from kubeferry.sdk.desired import Desired, FullCopy, RequeueAfter, Skip

# The Node status fields that are copied. Images and volumes would reveal other tenants' work.
_COPIED_FIELDS = ("capacity", "allocatable", "addresses", "nodeInfo")
_LEAVING_SECONDS = 2


def node_copy(tenancy: Tenancy, key: Key, node: Object, read: Read) -> Iterator[Desired]:
    """Yields a virtual Node for the tenant, if the host's Node runs any of the tenant's Pods.

    The tenant is not read, so that an unreachable tenant delays no other.
    """
    copies = LabelSelector(match_labels={marks.HUB_LABEL: tenancy.hub_id})
    on_node = Scope(key.cluster, PODS, selector=copies, fields=f"spec.nodeName={key.name}")
    own = list(filter(tenancy.owns, read.list(on_node)))
    if not own:
        yield Skip("NotSelected", "it runs none of the tenant's Pods", tenancy.spec.cluster)
        return
    if all(map(marks.is_terminating, own)):
        yield RequeueAfter(_LEAVING_SECONDS)
    theirs = node["status"]
    status = {name: theirs[name] for name in _COPIED_FIELDS if name in theirs}
    if conditions := theirs.get("conditions"):
        # Freeze the heartbeat time, or each heartbeat would cost a write. The Lease shows liveness.
        status["conditions"] = [
            each | {"lastHeartbeatTime": each.get("lastTransitionTime")} for each in conditions
        ]
    status = with_kubelet_endpoint(status, tenancy.spec.cluster, read)
    labels = marks.labels(portable(key, node))
    copy = virtual_node(key.on(tenancy.spec.cluster), labels, status)
    # A scheduler in the tenant must not choose it.
    copy.body["spec"] = {"unschedulable": True}
    yield copy


def public_copy(tenancy: Tenancy, key: Key, source: Object) -> FullCopy | Skip:
    """Returns the tenant's copy of a host object that is labelled as public."""
    if not is_public(source):
        return Skip("NotSelected", f"it lacks the label {PUBLIC}=true")
    target = key.on(tenancy.spec.cluster)
    body = portable(target, source)
    if key.gvr == CRDS:
        # The conversion webhook is a Service on the host, which the tenant does not have.
        body["spec"].pop("conversion", None)
    return FullCopy(target, body, optional=True, recreate=key.gvr != CRDS)
