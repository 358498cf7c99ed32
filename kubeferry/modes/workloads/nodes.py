"""Builds a virtual Node, which has no kubelet. `scheduler/heartbeats.py` keeps it alive."""

from collections.abc import Mapping

from kubeferry.apis import marks
from kubeferry.apis.kubelet import KUBELET_CONFIG, KubeletConfig
from kubeferry.core.keys import Key, Object
from kubeferry.sdk.context import Read
from kubeferry.sdk.desired import FullCopy

TAINTS_POINTER = "/spec/taints"


def virtual_node(target: Key, labels: Mapping[str, str], status: Object) -> FullCopy:
    """Returns the copy for a virtual Node. Its taints are left to the cluster's controllers."""
    body = {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {
            "name": target.name,
            "labels": {**labels, marks.VIRTUAL_NODE: "true"},
            "annotations": {},
        },
    }
    ignored = (TAINTS_POINTER,)
    return FullCopy(target, body, ignored, shared=True, status=status, status_is_partial=True)


def with_kubelet_endpoint(status: Object, cluster: str, read: Read) -> Object:
    """Returns a virtual Node's status, with the address and port of the kubelet API if it is on."""
    if (configmap := read(KUBELET_CONFIG)) is None:
        return status
    # A field that the status leaves out keeps its value, so turning the API off has to reset these.
    unset = {"addresses": None, "daemonEndpoints": {"kubeletEndpoint": {"Port": 0}}}
    return unset | status | KubeletConfig.of(configmap).node_status(cluster)
