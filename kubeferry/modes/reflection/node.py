"""The virtual Node that represents the member on the hub."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from kubeferry.apis import marks
from kubeferry.apis.kinds import ready_condition
from kubeferry.apis.remotecluster import Cluster
from kubeferry.apis.selectors import Scope
from kubeferry.core.keys import HUB, NAMESPACES, NODES, Key, Object
from kubeferry.modes.workloads.nodes import TAINTS_POINTER, virtual_node, with_kubelet_endpoint
from kubeferry.sdk.context import Read
from kubeferry.sdk.desired import FullCopy

TAINT = {"key": marks.VIRTUAL_NODE, "effect": "NoExecute"}
PLATFORM_LABELS = ("kubernetes.io/os", "kubernetes.io/arch")

_NO_TRAFFIC = {"node.kubernetes.io/exclude-from-external-load-balancers": "true"}
# Azure deletes a NotReady Node that has no VM, unless it has this label. It is set only at
# creation, because AKS reserves the prefix and may refuse an update.
_NO_VM = {"kubernetes.azure.com/managed": "false"}
_NO_VM_POINTER = "/metadata/labels/kubernetes.azure.com~1managed"


def node_name(cluster: str) -> str:
    return f"kubeferry-{cluster}"


def node_source(cluster: str) -> Key:
    """Returns the virtual Node's source: the member's kube-system, which stands for the member."""
    return Key(cluster, NAMESPACES, "", "kube-system")


def node_target(cluster: str) -> Key:
    return Key(HUB, NODES, "", node_name(cluster))


def node_copy(cluster: Cluster, read: Read) -> FullCopy:
    target, ping = node_target(cluster.name), ready_condition(cluster.obj)
    ready = {
        "type": "Ready",
        "status": str(cluster.is_ready),
        "reason": "ClusterReady" if cluster.is_ready else "ClusterNotReady",
        "message": f"see `kubectl describe remotecluster {cluster.name}`",
        "lastHeartbeatTime": ping.get("lastTransitionTime"),
        "lastTransitionTime": ping.get("lastTransitionTime"),
    }
    status: Object = {"conditions": [ready]}
    nodes: Sequence[Object] = ()
    if cluster.is_ready and not cluster.spec.suspend:
        nodes = read.list(Scope(cluster.name, NODES), metadata_only=False)
        allocatable = _allocatable(nodes)
        status |= {"capacity": allocatable, "allocatable": allocatable}
    live = read(target) or {"metadata": {}}
    hostname = {"kubernetes.io/hostname": target.name} if len(target.name) < 64 else {}
    labels = _platform(nodes, live) | cluster.labels | hostname | _NO_TRAFFIC | _NO_VM
    copy = virtual_node(target, labels, with_kubelet_endpoint(status, HUB, read))
    body = copy.body | {"spec": {"taints": [TAINT]}}
    return replace(
        copy,
        body=body,
        ignored=(*copy.ignored, _NO_VM_POINTER),
        mutable=(TAINTS_POINTER,),
        body_for=partial(_with_live_taints, body),
    )


def _with_live_taints(body: Object, live: Object) -> Object:
    """Keeps the controllers' taints beside ours, because a write replaces the whole list."""
    present = live.get("spec", {}).get("taints") or []
    return body | {"spec": {"taints": present if TAINT in present else [*present, TAINT]}}


def _platform(nodes: Sequence[Object], live: Object) -> dict[str, str]:
    """Returns the operating system and architecture that most of the member's nodes have.

    The virtual Node keeps its current values while any node has them, or if no node is known.
    """
    present = _platform_of(live)
    real = (node for node in nodes if marks.VIRTUAL_NODE not in marks.labels(node))
    counts = Counter(filter(None, map(_platform_of, real)))
    return dict(present if present in counts or not counts else counts.most_common(1)[0][0])


def _platform_of(node: Object) -> tuple[tuple[str, str], ...]:
    labels = marks.labels(node)
    return tuple((name, labels[name]) for name in PLATFORM_LABELS if name in labels)


def _allocatable(nodes: Sequence[Object]) -> dict[str, str]:
    """Returns the summed allocatable resources of the nodes that can take Pods."""
    # Imported here, because the package is a third of what every process and command would load.
    from kubernetes.utils.quantity import parse_quantity

    thousandths = Counter({"cpu": 0, "memory": 0, "pods": 0})
    for node in filter(_takes_pods, nodes):
        for name, amount in node["status"].get("allocatable", {}).items():
            with suppress(ValueError):
                thousandths[name] += int(parse_quantity(amount) * 1000)  # type: ignore[no-untyped-call]
    return {name: _quantity(amount) for name, amount in thousandths.items()}


def _takes_pods(node: Object) -> bool:
    conditions = {each["type"]: each["status"] for each in node["status"].get("conditions", ())}
    return (
        conditions.get("Ready") == "True"
        and not node["spec"].get("unschedulable")
        and marks.VIRTUAL_NODE not in marks.labels(node)
    )


def _quantity(thousandths: int) -> str:
    whole, rest = divmod(thousandths, 1000)
    if rest:
        return f"{thousandths}m"
    return f"{whole // 1024}Ki" if whole > 2**20 and not whole % 1024 else str(whole)
