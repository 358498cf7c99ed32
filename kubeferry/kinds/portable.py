"""Strips a source of the fields that are specific to its own cluster."""

import copy
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

from kubeferry.apis import fieldsets, marks
from kubeferry.apis.fieldsets import FieldSet
from kubeferry.core.blanks import without_blanks
from kubeferry.core.keys import Key, Object
from kubeferry.kinds.rules import rules_for

Path = tuple[str, ...]


# Labels and annotations that are never copied. With them, a tool on the member would treat the copy
# as its own and prune it.
_TRACKING_METADATA = (
    *marks.ALL,
    "kubectl.kubernetes.io/last-applied-configuration",
    "applyset.kubernetes.io/*",
    "config.k8s.io/owning-inventory",
    "argocd.argoproj.io/tracking-id",
    "argocd.argoproj.io/installation-id",
    "argocd.argoproj.io/instance",
    "kustomize.toolkit.fluxcd.io/name*",
    "kustomize.toolkit.fluxcd.io/checksum",
    "helm.toolkit.fluxcd.io/name*",
    "meta.helm.sh/*",
)


def portable(key: Key, source: Object) -> Object:
    """Returns the source without its status and without what belongs to its own cluster."""
    rules = rules_for(key)
    body = _content(key, source, rules.drop_metadata)
    for path in rules.drop:
        for parent, name, _ in _find(body, tuple(path.split(".")), None):
            del parent[name]
    # Only managedFields tell whether a user set a value. If the source has none, the values are
    # kept: a wrong value fails visibly, while a lost one may go unnoticed.
    if rules.drop_unless_chosen and fieldsets.entries(source):
        chosen = fieldsets.written_by(source, fieldsets.is_user_entry)
        for path in rules.drop_unless_chosen:
            for parent, name, is_chosen in _find(body, tuple(path.split(".")), chosen):
                if not is_chosen:
                    del parent[name]
    rules.adjust(body)
    return body


def as_written(key: Key, manifest: Object) -> Object:
    """Returns a manifest with all fields that its author set, such as a PVC's volumeName."""
    stripped = portable(key, manifest)
    # Only an object that was exported from a cluster has a UID. It has that cluster's fields too.
    if manifest["metadata"].get("uid"):
        return stripped
    body = _content(key, manifest)
    if finalizers := manifest["metadata"].get("finalizers"):
        body["metadata"]["finalizers"] = finalizers
    # A blank such as `clusterIP: ""` is not a choice, and must not create a new revision.
    is_same = body == stripped or without_blanks(body) == without_blanks(stripped)
    return stripped if is_same else body


def _content(key: Key, source: Object, drop_metadata: tuple[str, ...] = ()) -> Object:
    body = copy.deepcopy({name: source[name] for name in source.keys() - {"metadata", "status"}})
    unwanted = (*_TRACKING_METADATA, *drop_metadata)
    body["metadata"] = {
        "name": key.name,
        **({"namespace": key.namespace} if key.namespace else {}),
        "labels": _without(marks.labels(source), unwanted),
        "annotations": _without(marks.annotations(source), unwanted),
    }
    rules_for(key).adjust_always(body)
    return body


def _without(values: dict[str, str], patterns: tuple[str, ...]) -> dict[str, str]:
    return {
        name: value
        for name, value in values.items()
        if not any(fnmatchcase(name, pattern) for pattern in patterns)
    }


def _find(node: Any, path: Path, fields: FieldSet | None) -> Iterator[tuple[Object, str, bool]]:
    """Yields each match of `path`: its parent, its name, and whether `fields` includes it."""
    step, rest, fields = path[0], path[1:], fields or {}
    if step == "*":
        for item in node:
            yield from _find(item, rest, fields.get(fieldsets.item_name(fields, item)))
    elif step in node and not rest:
        yield node, step, f"f:{step}" in fields
    elif node.get(step):
        yield from _find(node[step], rest, fields.get(f"f:{step}"))
