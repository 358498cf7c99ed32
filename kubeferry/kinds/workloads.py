"""Which Pods belong to a workload's current template. Pods of earlier releases must not count."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from kubeferry.apis import marks
from kubeferry.apis.health import CopyHealth
from kubeferry.core.hashing import digest
from kubeferry.core.keys import GVR, Object
from kubeferry.kinds import health
from kubeferry.kinds.moment import Moment

_TEMPLATE_HASH, REVISION_HASH = "pod-template-hash", "controller-revision-hash"
_KEPT_METADATA = (
    *("name", "uid", "labels", "ownerReferences"),
    *("creationTimestamp", "deletionTimestamp"),
)


@dataclass(frozen=True)
class Template:
    """Identifies the Pods of a workload's current template."""

    #: The object that creates the Pods.
    owner: Object
    #: The labels that tell them from the owner's other Pods.
    labels: dict[str, str]

    def has(self, pod: Object) -> bool:
        return is_owned(pod, self.owner) and self.labels.items() <= marks.labels(pod).items()


@dataclass(frozen=True)
class Workload:
    """How one kind runs Pods."""

    #: Judges the object by its own status.
    check: Callable[[Object, Moment], CopyHealth]
    #: Finds the current template, given the `revisions`. None if the controller has not made it.
    template: Callable[[Object, Sequence[Object]], Template | None] = lambda obj, _: Template(
        obj, {}
    )
    #: The type in which the controller keeps each of the workload's templates, if that is needed.
    revisions: GVR | None = None
    is_pod: bool = False
    #: Its Pods finish, and its own status says when too many have crashed.
    runs_to_completion: bool = False
    #: Its controller does not replace a Pod of an earlier template until that Pod is ready.
    waits_for_old_pods: Callable[[Object], bool] = lambda _: False


def is_owned(obj: Object, owner: Object) -> bool:
    owners = obj["metadata"].get("ownerReferences") or ()
    return any(each.get("uid") == owner["metadata"]["uid"] for each in owners)


def selected_labels(obj: Object) -> dict[str, str]:
    """Returns the labels that all of a workload's Pods have. It may select by expressions too."""
    selector = obj["spec"].get("selector") or {}
    is_plain = obj["kind"] == "ReplicationController"
    return dict(selector if is_plain else selector.get("matchLabels") or {})


def essentials(obj: Object) -> Object:
    """Returns what is needed of a listed Pod or revision, so that a long list stays small."""
    metadata, spec = obj["metadata"], obj.get("spec") or obj.get("data", {}).get("spec") or {}
    return {
        "metadata": {name: metadata[name] for name in _KEPT_METADATA if name in metadata},
        "spec": {name: spec[name] for name in ("replicas", "restartPolicy") if name in spec},
        "status": obj.get("status") or {},
        "template": _digest(spec["template"]) if "template" in spec else "",
    }


def _digest(template: Object) -> str:
    metadata = template.get("metadata") or {}
    labels = (metadata.get("labels") or {}) | {_TEMPLATE_HASH: ""}
    return digest([labels, metadata.get("annotations") or {}, template.get("spec")])


def _current_revision(obj: Object, revisions: Sequence[Object]) -> Object | None:
    """Compares templates, as the controllers do. A revision's number lags behind a rollback."""
    wanted = _digest(obj["spec"]["template"])
    same = (each for each in revisions if each["template"] == wanted and is_owned(each, obj))
    return min(same, key=lambda each: each["metadata"].get("creationTimestamp", ""), default=None)


def _of_deployment(obj: Object, replicasets: Sequence[Object]) -> Template | None:
    found = _current_revision(obj, replicasets)
    return Template(found, _label(found, _TEMPLATE_HASH)) if found else None


def _of_daemonset(obj: Object, revisions: Sequence[Object]) -> Template | None:
    found = _current_revision(obj, revisions)
    return Template(obj, _label(found, REVISION_HASH)) if found else None


def _of_statefulset(obj: Object, _: Sequence[Object]) -> Template | None:
    revision = (obj.get("status") or {}).get("updateRevision")
    return Template(obj, {REVISION_HASH: revision}) if revision else None


def _label(obj: Object, name: str) -> dict[str, str]:
    return {label: value for label, value in marks.labels(obj).items() if label == name}


def _rolls_in_order(statefulset: Object) -> bool:
    spec = statefulset["spec"]
    is_on_delete = spec.get("updateStrategy", {}).get("type") == "OnDelete"
    return bool(is_on_delete or spec.get("podManagementPolicy") != "Parallel")


DEPLOYMENT = Workload(health.deployment, _of_deployment, GVR("apps", "v1", "replicasets"))
DAEMONSET = Workload(
    lambda obj, _: health.daemonset(obj), _of_daemonset, GVR("apps", "v1", "controllerrevisions")
)
STATEFULSET = Workload(
    lambda obj, _: health.statefulset(obj), _of_statefulset, waits_for_old_pods=_rolls_in_order
)
REPLICASET = Workload(lambda obj, _: health.replicaset(obj))
JOB = Workload(lambda obj, _: health.job(obj), runs_to_completion=True)
POD = Workload(lambda obj, _: health.pod_phase(obj), is_pod=True)
