"""Reads managedFields, which say who wrote each field of an object.

A field set is a tree. `f:NAME` is a field of a map, `k:{...}` the item of a list with those key
fields, `v:VALUE` an item of a set, and `.` the node itself. A node without children stands for
its whole value.
"""

from collections.abc import Callable, Iterable
from typing import Any

import orjson

from kubeferry.apis.marks import FIELD_MANAGER
from kubeferry.core.keys import Object

FieldSet = dict[str, Any]

_CONTROL_PLANE = ("kube-controller-manager", "kube-scheduler", "kube-apiserver", "kubelet", "k3s")
# Prefixes of the field manager names of tools that apply what a user wrote.
_USERS_TOOLS = (
    *("kubectl", "helm", "argocd", "kustomize-controller", "k9s", "Terraform", "pulumi"),
    # The default manager name is the user agent. These cover web consoles and Lens.
    *("curl", "Mozilla", "dashboard", "node-fetch"),
)


def entries(obj: Object) -> list[Object]:
    return obj["metadata"].get("managedFields") or []


def is_ours(entry: Object) -> bool:
    """Returns whether kubeferry wrote this managedFields entry, other than on a subresource."""
    return entry.get("manager") == FIELD_MANAGER and not entry.get("subresource")


def is_user_entry(entry: Object) -> bool:
    """Returns whether this entry is neither the control plane's nor for a subresource."""
    return entry.get("manager") not in _CONTROL_PLANE and not entry.get("subresource")


def is_by_control_plane(obj: Object) -> bool:
    """Returns whether the control plane wrote all of the object's content."""
    return bool(entries(obj)) and not any(map(is_user_entry, entries(obj)))


def may_be_controller(manager: str) -> bool:
    return manager not in (FIELD_MANAGER, "oc") and not manager.startswith(_USERS_TOOLS)


def by_manager(obj: Object) -> dict[str, FieldSet]:
    """Returns each manager's fields, without the status."""
    found: dict[str, FieldSet] = {}
    for entry in entries(obj):
        if entry.get("subresource") != "status":
            name = entry.get("manager", "")
            found[name] = union((found.get(name, {}), entry.get("fieldsV1", {})))
    return found


def size(fields: FieldSet) -> int:
    return sum(1 + size(inner) for inner in fields.values())


def has_label(entry: Object, label: str) -> bool:
    """Returns whether this entry's manager wrote the label."""
    return f"f:{label}" in entry.get("fieldsV1", {}).get("f:metadata", {}).get("f:labels", {})


def written_by(obj: Object, author: Callable[[Object], bool]) -> FieldSet:
    return union(entry.get("fieldsV1", {}) for entry in entries(obj) if author(entry))


def ours(obj: Object) -> FieldSet:
    """Returns the fields that kubeferry wrote, except `status`, which is synced separately."""
    return {name: inner for name, inner in written_by(obj, is_ours).items() if name != "f:status"}


def union(sets: Iterable[FieldSet]) -> FieldSet:
    merged: FieldSet = {}
    for fields in sets:
        for name, inner in fields.items():
            merged[name] = union((merged[name], inner)) if name in merged else inner
    return merged


def children(fields: FieldSet) -> list[str]:
    return [name for name in fields if name != "."]


def item_name(fields: FieldSet, item: object) -> str:
    """Returns the child of a list's field set that matches the item, or an empty string."""
    for name in children(fields):
        if name.startswith("v:") and orjson.loads(name[2:]) == item:
            return name
        if name.startswith("k:") and isinstance(item, dict):
            # An item may leave out a key field that has a default, such as a port's protocol.
            same = [item[key] == value for key, value in item_keys(name).items() if key in item]
            if same and all(same):
                return name
    return ""


def item_keys(name: str) -> Object:
    """Returns the key fields in a `k:{...}` name. Other names have none."""
    return orjson.loads(name[2:]) if name.startswith("k:") else {}
