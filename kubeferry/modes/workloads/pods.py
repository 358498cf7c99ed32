"""Builds the copy of a Pod that runs in another cluster, and the status of its source."""

import copy
from collections.abc import Iterator

from kubeferry.apis import marks
from kubeferry.core import times
from kubeferry.core.keys import Key, Object
from kubeferry.kinds.portable import portable
from kubeferry.modes.workloads.conditions import by_type, reported
from kubeferry.modes.workloads.edits import resized
from kubeferry.sdk.desired import FullCopy

#: A condition on the source that says that its copy has started, and must not be created again. It
#: is kept on the Pod so that it survives the loss of Redis.
STARTED = f"{marks.DOMAIN}/Started"

# Fields that the source's own scheduler, admission and controllers decide. They are not copied.
_LOCAL = (
    "nodeName",
    "priority",
    "preemptionPolicy",
    "overhead",
    "schedulerName",
    "readinessGates",
    "ephemeralContainers",
)
_REPORTED = ("phase", "reason", "message", "startTime", "hostIP", "hostIPs", "podIP", "podIPs")
_STATUSES = {"containerStatuses": "containers", "initContainerStatuses": "initContainers"}


def pod_body(target: Key, source: Object) -> Object:
    """Returns the body of a Pod's copy.

    Token volumes are kept as in the source. The target cluster is told to mount no token of its
    own.
    """
    spec = {name: value for name, value in source["spec"].items() if name not in _LOCAL}
    spec = copy.deepcopy(spec) | {"automountServiceAccountToken": False}
    for volume in spec.get("volumes", ()):
        # The source's cluster has already created the PVC, which is copied like any other.
        if volume.pop("ephemeral", None):
            volume["persistentVolumeClaim"] = {"claimName": f"{target.name}-{volume['name']}"}
    for term in (*affinity_terms(spec), *spec.get("topologySpreadConstraints", ())):
        _drop_merged_keys(term)
    return marks.with_source_uid(portable(target, source), source) | {"spec": spec}


def pod_copy(target: Key, body: Object, source: Object) -> FullCopy:
    """Returns a copy that is created once. Later only its images, deadline and size can change."""
    mutable = {
        "containers": "/spec/containers/*/image",
        "initContainers": "/spec/initContainers/*/image",
        "activeDeadlineSeconds": "/spec/activeDeadlineSeconds",
    }
    return FullCopy(
        target,
        body,
        ignored=("/spec",),
        mutable=tuple(pointer for name, pointer in mutable.items() if name in body["spec"]),
        resize=None if is_finished(source) else resized(source),
        create=not has_started(source),
        makes_namespace=False,
        recreate_if_source_uid_changes=True,
        reports_back=True,
    )


def containers(spec: Object) -> list[Object]:
    return [*spec["containers"], *spec.get("initContainers", ())]


def affinity_terms(spec: Object) -> Iterator[Object]:
    for name in ("podAffinity", "podAntiAffinity"):
        rules = spec.get("affinity", {}).get(name, {})
        yield from rules.get("requiredDuringSchedulingIgnoredDuringExecution", ())
        for weighted in rules.get("preferredDuringSchedulingIgnoredDuringExecution", ()):
            yield weighted["podAffinityTerm"]


def phase(pod: Object) -> str:
    return str(pod.get("status", {}).get("phase", "Pending"))


def is_finished(pod: Object) -> bool:
    return phase(pod) in ("Succeeded", "Failed")


def has_started(source: Object) -> bool:
    return phase(source) != "Pending" or STARTED in by_type(source)


def grace_seconds(pod: Object) -> int:
    return int(pod["metadata"].get("deletionGracePeriodSeconds", 0))


def reported_status(source: Object, remote: Object, started: bool) -> Object:
    """Returns the source's status, with all that a kubelet would write taken from its copy."""
    theirs = remote.get("status", {})
    status = {
        name: value
        for name, value in source["status"].items()
        if name not in (*_REPORTED, *_STATUSES, "conditions")
    }
    status |= {name: theirs[name] for name in _REPORTED if name in theirs}
    for field, listed in _STATUSES.items():
        # The member may have added sidecars.
        names = {each["name"] for each in source["spec"].get(listed, ())}
        if own := [each for each in theirs.get(field, ()) if each["name"] in names]:
            status[field] = own
    conditions = reported(source, remote)
    if started and STARTED not in conditions:
        conditions[STARTED] = {"type": STARTED, "status": "True", "lastTransitionTime": times.now()}
    return status | ({"conditions": list(conditions.values())} if conditions else {})


def halted_status(source: Object, new_phase: str, reason: str, message: str) -> Object:
    """Returns the status for a Pod that has no copy. A Pending Pod may be started again."""
    conditions = by_type(source)
    for name in conditions.keys() & {"Ready", "ContainersReady"}:
        conditions[name] = conditions[name] | {"status": "False"}
    if new_phase == "Pending":
        conditions.pop(STARTED, None)
    status = {name: value for name, value in source["status"].items() if name != "conditions"}
    status |= {"phase": new_phase, "reason": reason, "message": message}
    return status | ({"conditions": list(conditions.values())} if conditions else {})


def _drop_merged_keys(term: Object) -> None:
    """Drops the (mis)matchLabelKeys that the source's API server has merged into the selector.

    Another server would refuse a key that is in both places.
    """
    merged = {each["key"] for each in term.get("labelSelector", {}).get("matchExpressions", ())}
    for name in ("matchLabelKeys", "mismatchLabelKeys"):
        if left := [key for key in term.pop(name, ()) if key not in merged]:
            term[name] = left
