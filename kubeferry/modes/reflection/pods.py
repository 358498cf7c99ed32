"""Pods that are bound to the virtual Node: for these, kubeferry is the kubelet."""

from collections.abc import Iterator

from kubeferry.apis import marks
from kubeferry.core.keys import Key, Object
from kubeferry.kinds import adjustments
from kubeferry.modes.reflection.namespaces import Namespaces
from kubeferry.modes.reflection.node import PLATFORM_LABELS
from kubeferry.modes.workloads import edits, pods
from kubeferry.sdk.desired import DeleteCopy, FullCopy
from kubeferry.sdk.write_back import CopyObservation, Delete, SetStatus, SourceAction

_ABORTED = "OffloadingAborted"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def is_daemon(pod: Object) -> bool:
    return any(each["kind"] == "DaemonSet" for each in pod["metadata"].get("ownerReferences", ()))


def desired(target: Key, source: Object, namespaces: Namespaces) -> FullCopy | DeleteCopy:
    if marks.is_terminating(source):
        return DeleteCopy(target, pods.grace_seconds(source))
    if source["status"].get("reason") == _ABORTED:
        return DeleteCopy(target)
    body = pods.pod_body(target, source)
    spec = body["spec"]
    _select_only_platform(spec)
    for term in pods.affinity_terms(spec):
        if "namespaces" in term:
            term["namespaces"] = list(map(namespaces.remote, term["namespaces"]))
    spec["tolerations"] = _tolerations(spec)
    _drop_tokens(body)
    return pods.pod_copy(target, body, source)


def write_back(source: Object, observed: CopyObservation) -> Iterator[SourceAction]:
    if observed.copy and not pods.is_finished(source):
        yield SetStatus(pods.reported_status(source, observed.copy, started=True))
        yield from edits.warnings(source, observed.copy, _tolerations(source["spec"]))
    elif observed.is_gone and marks.is_terminating(source):
        yield Delete(0)
    elif observed.is_gone and pods.has_started(source) and not pods.is_finished(source):
        message = f"its copy on {observed.target.cluster} has gone"
        yield SetStatus(pods.halted_status(source, "Failed", "RemotePodLost", message))


def fall_back(source: Object) -> Iterator[SourceAction]:
    """Halts or deletes a Pod on the virtual Node that no Reflection runs."""
    why = "no Reflection with pods: true covers its namespace"
    message = "the Pods of a DaemonSet are not reflected" if is_daemon(source) else why
    if marks.is_terminating(source):
        yield Delete(0)
    elif pods.phase(source) == "Pending":
        yield SetStatus(pods.halted_status(source, "Pending", "OffloadingBackOff", message))
    elif pods.phase(source) != "Succeeded":
        yield SetStatus(pods.halted_status(source, "Failed", _ABORTED, message))


def _tolerations(spec: Object) -> list[Object]:
    return [each for each in spec.get("tolerations", ()) if each.get("key") != marks.VIRTUAL_NODE]


def _select_only_platform(spec: Object) -> None:
    """Drops the node selector and node affinity, except for the OS and architecture.

    These two labels mean the same on the member, which may have nodes of several platforms.
    """
    selector = spec.pop("nodeSelector", {})
    if kept := {name: selector[name] for name in PLATFORM_LABELS if name in selector}:
        spec["nodeSelector"] = kept
    required = spec.get("affinity", {}).pop("nodeAffinity", {}).get(_REQUIRED, {})
    terms = [
        [each for each in term.get("matchExpressions", ()) if each["key"] in PLATFORM_LABELS]
        for term in required.get("nodeSelectorTerms", ())
    ]
    # The terms are alternatives, so one that names no platform allows them all.
    if terms and all(terms):
        alternatives = [{"matchExpressions": each} for each in terms]
        spec["affinity"]["nodeAffinity"] = {_REQUIRED: {"nodeSelectorTerms": alternatives}}


def _drop_tokens(body: Object) -> None:
    adjustments.pod(body)
    # Drop projected tokens too, since the member would issue them for its own API server.
    for volume in body["spec"].get("volumes", ()):
        if projected := volume.get("projected"):
            sources = projected.get("sources") or ()
            projected["sources"] = [each for each in sources if "serviceAccountToken" not in each]
