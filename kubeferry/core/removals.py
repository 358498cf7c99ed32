"""Detects a large removal in new manifests. `pack` and the hub use the same rule."""

from collections.abc import Iterable, Mapping
from enum import StrEnum

from kubeferry.core import helm
from kubeferry.core.hashing import digest
from kubeferry.core.keys import Object

_HOOK_ANNOTATIONS = frozenset({helm.HOOK, "argocd.argoproj.io/hook"})
_BUILT_IN_WORKLOADS = frozenset({("", "Pod"), ("batch", "CronJob")})


class Category(StrEnum):
    WORKLOAD = "workloads"
    #: Jobs and hooks often get a new name in each release, so they are not counted.
    HOOK = "hooks"
    OTHER = "others"


def category_of(obj: Object) -> Category:
    kind = _group(obj), obj["kind"]
    annotations = obj["metadata"].get("annotations") or {}
    if kind == ("batch", "Job") or _HOOK_ANNOTATIONS & annotations.keys():
        return Category.HOOK
    is_workload = kind in _BUILT_IN_WORKLOADS or _has_pod_template(obj)
    return Category.WORKLOAD if is_workload else Category.OTHER


def why_large(previous: Iterable[Object], current: Iterable[Object], namespace: str = "") -> str:
    """Returns why the removal is large, or "". `namespace` is that of objects that name none."""

    def by_id(objects: Iterable[Object]) -> dict[str, Category]:
        return {_id(obj, namespace): category_of(obj) for obj in objects}

    return why_large_by_id(by_id(previous), by_id(current))


def why_large_by_id(previous: Mapping[str, Category], current: Mapping[str, Category]) -> str:
    counted = {name for name, category in previous.items() if category is not Category.HOOK}
    removed = counted - current.keys()
    if len(removed) > len(counted) / 2:
        return f"the new manifests lack {len(removed)} of the {len(counted)} previous objects"
    lost_a_workload = any(previous[name] is Category.WORKLOAD for name in removed)
    if lost_a_workload and Category.WORKLOAD not in current.values():
        return "the new manifests have no workload, and the previous ones had one"
    return ""


def confirmation(store: Object) -> str:
    """The value that confirms the removals of this version of a ConfigMap or Secret."""
    return digest([store.get("data") or {}, store.get("binaryData") or {}])


def _id(obj: Object, namespace: str) -> str:
    metadata = obj["metadata"]
    return (
        f"{_group(obj)}/{obj['kind']}/{metadata.get('namespace') or namespace}/{metadata['name']}"
    )


def _group(obj: Object) -> str:
    return str(obj["apiVersion"]).rpartition("/")[0]


def _has_pod_template(obj: Object) -> bool:
    found: object = obj
    for field in ("spec", "template", "spec", "containers"):
        found = found.get(field) if isinstance(found, dict) else None
    return isinstance(found, list)
