"""Finds a StatefulSet's Pod that blocks its update.

The controller replaces a Pod only once it is ready. So a Pod from a broken template stays, even
after the template is fixed or rolled back.
"""

from collections.abc import Sequence

from kubeferry.apis import marks
from kubeferry.core.keys import Object
from kubeferry.kinds.moment import seconds
from kubeferry.kinds.pod_faults import PATIENCE_SECONDS, condition, fault_of, is_ready
from kubeferry.kinds.workloads import REVISION_HASH, is_owned


def may_have_one(statefulset: Object) -> bool:
    """Whether its own status leaves room for a stuck Pod, so that the Pods have to be read."""
    status, strategy = statefulset.get("status") or {}, statefulset["spec"].get("updateStrategy")
    pods = status.get("replicas", 0)
    return bool(
        status.get("observedGeneration") == statefulset["metadata"].get("generation")
        and status.get("updateRevision")
        and (strategy or {}).get("type", "RollingUpdate") == "RollingUpdate"
        and status.get("updatedReplicas", 0) < pods
        and status.get("readyReplicas", 0) < pods
    )


def find(statefulset: Object, listed: Sequence[Object], now: float) -> Object | None:
    """Returns the Pod to replace next. Like the controller, it starts at the highest ordinal."""
    pods = [each for each in listed if is_owned(each, statefulset)]
    if not may_have_one(statefulset) or any(map(marks.is_terminating, pods)):
        return None
    spec, status = statefulset["spec"], statefulset["status"]
    first = spec.get("ordinals", {}).get("start", 0)
    partition = spec.get("updateStrategy", {}).get("rollingUpdate", {}).get("partition", 0)
    # A Pod above the replicas is being scaled away, and its PVCs may be set to go with it.
    updated = range(first + partition, first + spec.get("replicas", 1))
    serving = {_revision(each) for each in pods if is_ready(each)}

    def is_stuck(pod: Object) -> bool:
        revision = _revision(pod)
        if is_ready(pod) or revision in ("", status["updateRevision"]):
            return False
        fault = fault_of(pod, (), now)
        is_broken = fault is not None and fault.fatal_at <= now
        if revision == status.get("currentRevision"):
            # This template may have worked, and the Pod may be recovering its data. But a first
            # template is current even if it never ran.
            return is_broken and revision not in serving
        changed = condition(pod, "Ready").get("lastTransitionTime")
        since = seconds(changed or pod["metadata"].get("creationTimestamp"))
        return is_broken or now - since >= PATIENCE_SECONDS

    stuck = (each for each in pods if _ordinal(each) in updated and is_stuck(each))
    return max(stuck, key=_ordinal, default=None)


def _revision(pod: Object) -> str:
    return marks.labels(pod).get(REVISION_HASH, "")


def _ordinal(pod: Object) -> int:
    suffix = pod["metadata"]["name"].rpartition("-")[2]
    return int(suffix) if suffix.isdecimal() else -1
