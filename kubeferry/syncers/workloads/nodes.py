"""A Node that no kubelet stands behind. `scheduler/heartbeats.py` keeps it alive."""

from collections.abc import Mapping

from kubeferry.api import marks
from kubeferry.api.keys import Key, Object
from kubeferry.syncers.wishes import Copy


def virtual_node(
    address: Key, labels: Mapping[str, str], status: Object, taints: list[Object] | None = None
) -> Copy:
    """Without `taints` they are left to the cluster's controllers, which write the list whole."""
    body = {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {
            "name": address.name,
            "labels": {**labels, marks.VIRTUAL_NODE: "true"},
            "annotations": {},
        },
        **({"spec": {"taints": taints}} if taints else {}),
    }
    ignored = () if taints else ("/spec/taints",)
    return Copy(address, body, ignored, shared=True, status=status, status_is_partial=True)
