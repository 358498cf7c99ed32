"""Works out the conditions of a Pod that runs in another cluster, as a kubelet would."""

from kubeferry.core import times
from kubeferry.core.keys import Object

# A kubelet removes these once a resize has ended.
_RESIZING = ("PodResizePending", "PodResizeInProgress")
_BUILT_IN = ("PodScheduled", "PodReadyToStartContainers", "Initialized", "ContainersReady", "Ready")


def by_type(pod: Object) -> dict[str, Object]:
    return {each["type"]: each for each in pod.get("status", {}).get("conditions", ())}


def reported(source: Object, remote: Object) -> dict[str, Object]:
    """Returns the source's conditions, updated from its copy's.

    The copy has none of the source's readiness gates, because their controllers run in the source's
    cluster. So the gates are evaluated here.
    """
    own, theirs = by_type(source), by_type(remote)
    gates = [each["conditionType"] for each in source["spec"].get("readinessGates", ())]
    found = {name: each for name, each in own.items() if name in theirs or name not in _RESIZING}
    for name, each in theirs.items():
        if name in _BUILT_IN or name not in gates:
            found[name] = {field: each[field] for field in each if field != "observedGeneration"}
    if gates and "Ready" in theirs:
        closed = [name for name in gates if found.get(name, {}).get("status") != "True"]
        found["Ready"] = _gated(found["Ready"], own.get("Ready", {}), closed)
    return found


def _gated(ready: Object, earlier: Object, closed: list[str]) -> Object:
    if closed and ready["status"] == "True":
        message = f"these readiness gates are not True: {', '.join(closed)}"
        ready = ready | {"status": "False", "reason": "ReadinessGatesNotReady", "message": message}
    # A Deployment counts minReadySeconds from this time, so it cannot be the copy's.
    is_same = earlier.get("status") == ready["status"]
    since = earlier.get("lastTransitionTime") if is_same else times.now()
    return ready | {"lastTransitionTime": since}
