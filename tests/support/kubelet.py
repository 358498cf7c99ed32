"""The sandbox has no kubelet, so tests play its part, one Pod at a time.

`kubeferry.sandbox.kubelet` runs whole workloads.
"""

import threading
from contextlib import contextmanager, suppress

from kubeferry.core import times
from tests.support import objects
from tests.support.kube import Refused


def conditions(obj):
    return {each["type"]: each["status"] for each in obj["status"].get("conditions", ())}


@contextmanager
def ready_node(cluster, name, cpu="4", memory="8Gi", taints=None, **labels):
    """It goes NotReady after 50 s where the controller manager runs."""
    node = cluster.create(objects.node(name, labels=labels, spec={"taints": taints}))
    room = {"cpu": cpu, "memory": memory, "pods": "110"}
    ready = {"type": "Ready", "status": "True", "lastHeartbeatTime": times.now()}
    cluster.set_status(node, capacity=room, allocatable=room, conditions=[ready])
    cluster.patch(node, {"spec": {"taints": taints}})
    try:
        yield node
    finally:
        cluster.delete(node)


def run(cluster, pod, ip="10.0.0.7"):
    state = {"running": {"startedAt": times.now()}}
    statuses = [
        {**each, "ready": True, "restartCount": 0, "imageID": "", "state": state}
        for each in (
            {n: c[n] for n in ("name", "image", "resources")} for c in pod["spec"]["containers"]
        )
    ]
    ready = [
        {"type": name, "status": "True", "lastTransitionTime": times.now()}
        for name in ("PodScheduled", "Initialized", "ContainersReady", "Ready")
    ]
    status = {"conditions": ready, "containerStatuses": statuses, "startTime": times.now()}
    return cluster.set_status(pod, phase="Running", podIP=ip, podIPs=[{"ip": ip}], **status)


def set_condition(cluster, pod, name, status):
    """A status of None removes the condition."""
    condition = {"type": name, **({"status": status} if status else {"$patch": "delete"})}
    _merge(cluster, pod, "/status", {"status": {"conditions": [condition]}})


def resize(cluster, pod, amount):
    container = {"name": "web", "resources": {"requests": {"cpu": amount}}}
    _merge(cluster, pod, "/resize", {"spec": {"containers": [container]}})


def cpu(pod):
    return pod["spec"]["containers"][0]["resources"]["requests"]["cpu"]


def _merge(cluster, pod, subresource, patch):
    cluster.patch(pod, patch, subresource, media="strategic-merge-patch+json")


@contextmanager
def running(cluster, namespace, only_bound=False):
    """Starts every Pod of the namespace, and ends those that are being deleted."""
    stopping = threading.Event()

    def work():
        while not stopping.wait(0.1):
            for pod in cluster.list(objects.pod(namespace)):
                with suppress(Refused):
                    is_ours = "nodeName" in pod["spec"] or not only_bound
                    if "deletionTimestamp" in pod["metadata"]:
                        cluster.delete(pod, grace=0)
                    elif pod["status"]["phase"] == "Pending" and is_ours:
                        run(cluster, pod)

    thread = threading.Thread(target=work)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()
