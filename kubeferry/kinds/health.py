"""The built-in health checks. Each takes a copy whose controller has observed its generation."""

import orjson

from kubeferry.apis import marks
from kubeferry.apis.health import HEALTHY, CopyHealth, Health
from kubeferry.core.keys import Object

_FAILED_PULLS_AND_STARTS = ("CrashLoopBackOff", "ImagePullBackOff", "InvalidImageName")


def progressing(message: str) -> CopyHealth:
    return CopyHealth(Health.PROGRESSING, message)


def degraded(message: str) -> CopyHealth:
    return CopyHealth(Health.DEGRADED, message)


def is_observed(obj: Object) -> bool:
    """False if the status says that it describes an earlier generation."""
    generation = obj["metadata"].get("generation", 0)
    # Some controllers write the number as a string, or a hash in its place.
    observed = str(_status(obj).get("observedGeneration", generation))
    return not observed.removeprefix("-").isdecimal() or int(observed) >= generation


def by_convention(obj: Object, has_status: bool) -> CopyHealth:
    """Checks the conventional conditions. `has_status` means the type has a status subresource."""
    if has_status and not _status(obj):
        return progressing("it has no status yet; if none will come, give it a health rule")
    if stalled := _condition(obj, "Stalled", "True"):
        return degraded(stalled)
    if reconciling := _condition(obj, "Reconciling", "True"):
        return progressing(reconciling)
    generation = obj["metadata"].get("generation", 0)
    for ready in (each for each in _conditions(obj) if each.get("type") == "Ready"):
        if ready.get("observedGeneration", generation) < generation:
            return progressing("its Ready condition is for an earlier generation")
        if ready.get("status") != "True":
            return progressing(_sentence(ready))
    return HEALTHY


def deployment(obj: Object) -> CopyHealth:
    status, wanted = _status(obj), obj["spec"].get("replicas", 1)
    for each in _conditions(obj):
        if (each["type"], each.get("reason")) == ("Progressing", "ProgressDeadlineExceeded"):
            return degraded(_sentence(each))
    old = status.get("replicas", 0) - status.get("updatedReplicas", 0)
    lack = (
        _short_of(obj, wanted, "updatedReplicas", "replicas are updated")
        or _short_of(obj, wanted, "availableReplicas", "replicas are available")
        or (f"{old} old replicas are still running" if old > 0 else "")
    )
    cause = _condition(obj, "ReplicaFailure", "True") or (
        "it is paused" if obj["spec"].get("paused") else ""
    )
    return progressing("; ".join(filter(None, (lack, cause)))) if lack else _once_observed(obj)


def statefulset(obj: Object) -> CopyHealth:
    wanted, strategy = obj["spec"].get("replicas", 1), obj["spec"].get("updateStrategy", {})
    partition = strategy.get("rollingUpdate", {}).get("partition", 0)
    to_update = 0 if strategy.get("type") == "OnDelete" else wanted - partition
    lack = _short_of(obj, to_update, "updatedReplicas", "replicas are updated") or _short_of(
        obj, wanted, "availableReplicas", "replicas are available"
    )
    return progressing(lack) if lack else _once_observed(obj)


def daemonset(obj: Object) -> CopyHealth:
    wanted = _status(obj).get("desiredNumberScheduled", 0)
    to_update = 0 if obj["spec"].get("updateStrategy", {}).get("type") == "OnDelete" else wanted
    lack = _short_of(obj, to_update, "updatedNumberScheduled", "Pods are updated") or _short_of(
        obj, wanted, "numberAvailable", "Pods are available"
    )
    return progressing(lack) if lack else _once_observed(obj)


def replicaset(obj: Object) -> CopyHealth:
    wanted = obj["spec"].get("replicas", 1)
    if lack := _short_of(obj, wanted, "availableReplicas", "replicas are available"):
        return progressing(_condition(obj, "ReplicaFailure", "True") or lack)
    return _once_observed(obj)


def job(obj: Object) -> CopyHealth:
    if failed := _condition(obj, "Failed", "True") or _condition(obj, "FailureTarget", "True"):
        return degraded(failed)
    is_suspended = obj["spec"].get("suspend") and _condition(obj, "Suspended", "True")
    is_done = _condition(obj, "Complete", "True") or is_suspended
    return HEALTHY if is_done else progressing("it has not finished")


def pod(obj: Object) -> CopyHealth:
    status = _status(obj)
    if status.get("phase") == "Failed":
        return degraded(status.get("message") or "it has failed")
    for each in (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())):
        if (reason := each["state"].get("waiting", {}).get("reason")) in _FAILED_PULLS_AND_STARTS:
            return degraded(f"container {each['name']} is in {reason}")
    if status.get("phase") == "Succeeded" or _condition(obj, "Ready", "True"):
        return HEALTHY
    return progressing(_condition(obj, "PodScheduled", "False") or "it is not Ready")


def pvc(obj: Object) -> CopyHealth:
    phase = _status(obj).get("phase")
    if phase == "Lost":
        return degraded("its volume is lost")
    if resizing := _condition(obj, "Resizing", "True"):
        return progressing(resizing)
    return HEALTHY if phase == "Bound" else progressing("it is not bound to a volume")


def service(obj: Object) -> CopyHealth:
    return load_balancer(obj) if obj["spec"].get("type") == "LoadBalancer" else HEALTHY


def load_balancer(obj: Object) -> CopyHealth:
    has_address = _status(obj).get("loadBalancer", {}).get("ingress")
    return HEALTHY if has_address else progressing("it has no address yet")


def hpa(obj: Object) -> CopyHealth:
    # autoscaling/v1 has its conditions in an annotation.
    annotated = marks.annotations(obj).get("autoscaling.alpha.kubernetes.io/conditions", "[]")
    conditions = _conditions(obj) or orjson.loads(annotated)
    for each in conditions:
        is_blocking = each["type"] in ("AbleToScale", "ScalingActive") and each["status"] == "False"
        if is_blocking and each.get("reason") != "ScalingDisabled":
            # A new HPA fails to get its target or its metrics for a while.
            may_pass = each.get("reason", "").startswith("FailedGet")
            return (progressing if may_pass else degraded)(_sentence(each))
    return HEALTHY if conditions else progressing("its controller has not reported yet")


def pod_disruption_budget(obj: Object) -> CopyHealth:
    wanted = _status(obj).get("desiredHealthy", 0)
    lack = _short_of(obj, wanted, "currentHealthy", "Pods that it needs are healthy")
    return progressing(lack) if lack else _once_observed(obj)


def crd(obj: Object) -> CopyHealth:
    if refused := _condition(obj, "NamesAccepted", "False"):
        return degraded(refused)
    is_established = _condition(obj, "Established", "True")
    return HEALTHY if is_established else progressing("it is not established")


def api_service(obj: Object) -> CopyHealth:
    if _condition(obj, "Available", "True"):
        return HEALTHY
    return progressing(_condition(obj, "Available", "False") or "it is not available")


def _once_observed(obj: Object) -> CopyHealth:
    """For kinds that always set observedGeneration: Healthy once that field is present."""
    has_reported = "observedGeneration" in _status(obj)
    return HEALTHY if has_reported else progressing("its controller has not reported yet")


def _short_of(obj: Object, wanted: int, counter: str, words: str) -> str:
    count = _status(obj).get(counter, 0)
    return f"{count} of {wanted} {words}" if count < wanted else ""


def _status(obj: Object) -> Object:
    return obj.get("status") or {}


def _conditions(obj: Object) -> list[Object]:
    return _status(obj).get("conditions") or []


def _condition(obj: Object, name: str, status: str) -> str:
    """Returns the condition as a sentence if it has this status, and otherwise ""."""
    found = (each for each in _conditions(obj) if each.get("type") == name)
    return next((_sentence(each) for each in found if each.get("status") == status), "")


def _sentence(condition: Object) -> str:
    parts = [str(condition[name]) for name in ("reason", "message") if condition.get(name)]
    return ": ".join(parts) or f"{condition['type']} is {condition.get('status')}"
