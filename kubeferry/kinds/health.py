"""The built-in health checks. Each takes a copy whose controller has observed its generation."""

import orjson

from kubeferry.apis import marks
from kubeferry.apis.health import HEALTHY, CopyHealth, Health
from kubeferry.core.keys import Object
from kubeferry.kinds.moment import MUCH_LATER, Moment, seconds
from kubeferry.kinds.pod_faults import condition, fault_of

_DEFAULT_DEADLINE_SECONDS = 600
_ON_DELETE = "its update strategy is OnDelete"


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


def deployment(obj: Object, moment: Moment = MUCH_LATER) -> CopyHealth:
    status, wanted = _status(obj), obj["spec"].get("replicas", 1)
    progress = condition(obj, "Progressing")
    if progress.get("reason") == "ProgressDeadlineExceeded":
        # The condition can outlast the release that caused it, so a change gets a new deadline.
        is_earlier = 0 < seconds(progress.get("lastUpdateTime")) <= moment.changed_at
        deadline = obj["spec"].get("progressDeadlineSeconds", _DEFAULT_DEADLINE_SECONDS)
        if not is_earlier or moment.age > deadline:
            return degraded(_sentence(progress))
    old = status.get("replicas", 0) - status.get("updatedReplicas", 0)
    # Old Pods stay for as long as new ones do not work, and they count as available.
    unavailable = status.get("unavailableReplicas", 0)
    why = f", and {unavailable} replicas are not available" if unavailable else ""
    lack = (
        _short_of(obj, wanted, "updatedReplicas", "replicas are updated")
        or _short_of(obj, wanted, "availableReplicas", "replicas are available")
        or (f"{old} old replicas are still running{why}" if old > 0 else "")
    )
    cause = _condition(obj, "ReplicaFailure", "True") or (
        "it is paused" if obj["spec"].get("paused") else ""
    )
    return progressing("; ".join(filter(None, (lack, cause)))) if lack else _once_observed(obj)


def statefulset(obj: Object) -> CopyHealth:
    wanted, strategy = obj["spec"].get("replicas", 1), obj["spec"].get("updateStrategy", {})
    partition = strategy.get("rollingUpdate", {}).get("partition", 0)
    is_on_delete = strategy.get("type") == "OnDelete"
    to_update = 0 if is_on_delete else wanted - partition
    if lack := (
        _short_of(obj, to_update, "updatedReplicas", "replicas are updated")
        or _short_of(obj, wanted, "availableReplicas", "replicas are available")
        or _surplus(obj, wanted)
    ):
        return progressing(lack)
    if wanted and not _status(obj).get("updatedReplicas"):
        return _untried(_ON_DELETE if is_on_delete else "its partition covers every replica")
    return _once_observed(obj)


def daemonset(obj: Object) -> CopyHealth:
    wanted = _status(obj).get("desiredNumberScheduled", 0)
    to_update = 0 if obj["spec"].get("updateStrategy", {}).get("type") == "OnDelete" else wanted
    lack = _short_of(obj, to_update, "updatedNumberScheduled", "Pods are updated") or _short_of(
        obj, wanted, "numberAvailable", "Pods are available"
    )
    if lack:
        return progressing(lack)
    if "observedGeneration" in _status(obj) and not _status(obj).get("updatedNumberScheduled"):
        return _untried(_ON_DELETE if wanted else "no node is eligible to run it")
    return _once_observed(obj)


def replicaset(obj: Object) -> CopyHealth:
    wanted = obj["spec"].get("replicas", 1)
    if lack := _short_of(obj, wanted, "availableReplicas", "replicas are available"):
        return progressing(_condition(obj, "ReplicaFailure", "True") or lack)
    return progressing(surplus) if (surplus := _surplus(obj, wanted)) else _once_observed(obj)


def job(obj: Object) -> CopyHealth:
    if failed := _condition(obj, "Failed", "True") or _condition(obj, "FailureTarget", "True"):
        return degraded(failed)
    is_suspended = obj["spec"].get("suspend") and _condition(obj, "Suspended", "True")
    is_done = _condition(obj, "Complete", "True") or is_suspended
    return HEALTHY if is_done else progressing("it has not finished")


def pod(obj: Object) -> CopyHealth:
    """Judges a Pod without its cluster, so with no Events and no clock."""
    found = pod_phase(obj)
    if found.health is Health.PROGRESSING and (fault := fault_of(obj, (), MUCH_LATER.now)):
        return (degraded if fault.fatal_at <= MUCH_LATER.now else progressing)(fault.message)
    return found


def finished_pod(obj: Object) -> CopyHealth:
    """Judges a Pod that is to run to its end, as a hook does."""
    found = pod(obj)
    is_running = found.health is Health.HEALTHY and _status(obj).get("phase") != "Succeeded"
    return progressing("it has not finished") if is_running else found


def pod_phase(obj: Object) -> CopyHealth:
    status = _status(obj)
    if status.get("phase") == "Failed":
        return degraded(status.get("reason") or "it has failed")
    if status.get("phase") == "Succeeded" or _condition(obj, "Ready", "True"):
        return HEALTHY
    return progressing("it is not Ready")


def pvc(obj: Object, storage_class: Object | None = None) -> CopyHealth:
    phase = _status(obj).get("phase")
    if phase == "Lost":
        return degraded("its volume is lost")
    if resizing := _condition(obj, "Resizing", "True"):
        return progressing(resizing)
    binds_late = (storage_class or {}).get("volumeBindingMode") == "WaitForFirstConsumer"
    if phase == "Bound" or (binds_late and class_of_unused_pvc(obj)):
        return HEALTHY
    return progressing("it is not bound to a volume")


def class_of_unused_pvc(obj: Object) -> str:
    """Returns the StorageClass of a pending PVC for which no Pod has been scheduled, or ""."""
    spec, has_node = obj["spec"], "volume.kubernetes.io/selected-node" in marks.annotations(obj)
    is_unused = _status(obj).get("phase") == "Pending" and not (has_node or spec.get("volumeName"))
    return str(spec.get("storageClassName") or "") if is_unused else ""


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
    desired: int = _status(obj).get("desiredHealthy", 0)
    # A budget can ask for more Pods than there are, as on a standby cluster with 0 replicas.
    expected: int = _status(obj).get("expectedPods", desired)
    wanted = min(desired, expected)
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


def _untried(why: str) -> CopyHealth:
    return CopyHealth(Health.UNCHECKED, f"no Pod has tried its current template: {why}")


def _surplus(obj: Object, wanted: int) -> str:
    surplus = _status(obj).get("replicas", 0) - wanted
    return f"{surplus} surplus replicas are still running" if surplus > 0 else ""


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
