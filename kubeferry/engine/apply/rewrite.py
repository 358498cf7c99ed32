"""Builds a plain update for the changes that a server-side apply cannot make.

The update carries the live object's version, so it is as conditional as the apply would be.
"""

import re
from collections.abc import Callable, Collection, Iterable
from typing import Any

from kubeferry.apis import fieldsets
from kubeferry.apis.fieldsets import FieldSet, children, item_name
from kubeferry.apis.marks import FIELD_MANAGER
from kubeferry.core.keys import Object

Path = tuple[str, ...]

_NEVER_TAKEN = ("f:finalizers", "f:ownerReferences")


def has_update_entry(obj: Object) -> bool:
    """Whether managedFields lists content that we wrote by create or update, not by apply.

    Such a field would stay on the object when a later apply leaves it out.
    """
    return any(
        fieldsets.is_ours(entry) and entry["operation"] != "Apply" and _split(entry)[0]
        for entry in fieldsets.entries(obj)
    )


def is_author(entry: Object) -> bool:
    """Whether this managedFields entry is ours, or is a user's that goes beyond metadata."""
    written = entry.get("fieldsV1", {}).keys() - {"f:metadata", "f:status"}
    return fieldsets.is_ours(entry) or (fieldsets.is_user_entry(entry) and bool(written))


def other_versions(obj: Object, whose: Callable[[Object], bool]) -> set[str]:
    """Returns the API versions, other than the object's, in which these managers wrote to it."""
    versions = (each.get("apiVersion") for each in fieldsets.entries(obj) if whose(each))
    return {each for each in versions if each and each != obj["apiVersion"]}


def in_one_version(obj: Object) -> Object:
    """Returns the object with every manager's fields listed under the object's API version.

    On each write the server converts the object to the version of every entry. That fails once the
    object has a field that an earlier version lacks.
    """
    merged: dict[tuple[object, ...], Object] = {}
    for entry in fieldsets.entries(obj):
        writer = tuple(map(entry.get, ("manager", "operation", "subresource")))
        fields = fieldsets.union(
            each.get("fieldsV1", {}) for each in (merged.get(writer, {}), entry)
        )
        merged[writer] = entry | {"apiVersion": obj["apiVersion"], "fieldsV1": fields}
    return obj | {"metadata": obj["metadata"] | {"managedFields": [*merged.values()]}}


def taking_over(
    obj: Object,
    whose: Callable[[Object], bool],
    predecessor_label: str = "",
    but: Collection[Path] = (),
) -> Object:
    """Returns the object with the fields of the managers in `whose` listed as applied by us.

    With `predecessor_label`, the fields of the manager that wrote that label are taken too, and the
    annotations of other managers are not. The fields in `but`, named as in managedFields, keep
    their managers.
    """
    others, taken = [], []
    for entry in fieldsets.entries(obj):
        is_predecessor = fieldsets.has_label(entry, predecessor_label)
        if not (whose(entry) or is_predecessor):
            others.append(entry)
            continue
        is_spared = predecessor_label and not (is_predecessor or fieldsets.is_ours(entry))
        content, left = _split(entry, ("f:annotations",) if is_spared else ())
        if not fieldsets.is_ours(entry):
            for names in but:
                content, part = _extract(content, names)
                left = fieldsets.union((left, part))
        elif entry["operation"] == "Apply":
            # Keep the finalizers that we applied from a manifest. A manager can have only one Apply
            # entry.
            content, left = fieldsets.union((content, left)), {}
        taken.append(content)
        if left:
            others.append(entry | {"fieldsV1": left})
    ours = {
        "manager": FIELD_MANAGER,
        "operation": "Apply",
        "apiVersion": obj["apiVersion"],
        "fieldsType": "FieldsV1",
        "fieldsV1": fieldsets.union(taken),
    }
    return obj | {"metadata": obj["metadata"] | {"managedFields": [ours, *others]}}


def _split(entry: Object, spared: tuple[str, ...] = ()) -> tuple[FieldSet, FieldSet]:
    """Splits a manager's fields into content, and the rest: finalizers, owners and status."""
    content = dict(entry.get("fieldsV1", {}))
    metadata = content["f:metadata"] = dict(content.get("f:metadata", {}))
    rest = {
        "f:metadata": {
            name: metadata.pop(name) for name in (*_NEVER_TAKEN, *spared) if name in metadata
        },
        "f:status": content.pop("f:status", {}),
    }
    if not metadata:
        del content["f:metadata"]
    return content, {name: inner for name, inner in rest.items() if inner}


def _extract(fields: FieldSet, names: Path) -> tuple[FieldSet, FieldSet]:
    """Splits the fields into all but the named field, and the named field."""
    first, rest = names[0], dict(fields)
    if first not in fields:
        return fields, {}
    inner, part = _extract(rest.pop(first), names[1:]) if names[1:] else ({}, rest.pop(first))
    if names[1:] and not part:
        return fields, {}
    return rest | ({first: inner} if inner else {}), {first: part}


def lists_and_unions(fields: Iterable[str]) -> set[Path]:
    """Returns the path of each refused field's innermost list or, if it has none, its parent."""
    paths = set()
    for field in fields:
        indexes = list(re.finditer(r"\[\d+\]", field))
        outer = field[: indexes[-1].start()] if indexes else field.rpartition(".")[0]
        path = tuple(re.sub(r"\[\d+\]", "", outer).split("."))
        if len(path) > 1 and path[0] != "metadata":
            paths.add(path)
    return paths


def rewritten(live: Object, body: Object, exact: Collection[Path] = ()) -> Object:
    """Returns what applying `body` would make of `live`, with `exact` paths replaced whole."""
    ours = fieldsets.ours(live)
    theirs = fieldsets.written_by(live, lambda entry: not fieldsets.is_ours(entry))
    merged: Object = _Merge(exact).maps(live, body, ours, theirs, ())
    return merged


class _Merge:
    """Merges as server-side apply does: other managers' fields stay, and ours follow `body`."""

    def __init__(self, exact: Collection[Path]) -> None:
        self._exact = exact

    def values(
        self, live: Any, body: Any, ours: FieldSet | None, theirs: FieldSet | None, path: Path
    ) -> Any:
        known = [fields for fields in (ours, theirs) if fields is not None]
        # A field that is managed but has no managed children is atomic, so it is replaced whole.
        if path in self._exact or (known and not any(known)):
            return body
        if isinstance(live, dict) and isinstance(body, dict):
            return self.maps(live, body, ours or {}, theirs or {}, path)
        if isinstance(live, list) and isinstance(body, list):
            return self.lists(live, body, ours or {}, theirs or {}, path)
        return body

    def maps(self, live: Object, body: Object, ours: FieldSet, theirs: FieldSet, path: Path) -> Any:
        merged = dict(body)
        for name, value in live.items():
            mine, others = ours.get(f"f:{name}"), theirs.get(f"f:{name}")
            if name in body:
                merged[name] = self.values(value, body[name], mine, others, (*path, name))
            elif mine is None or (others is not None and not children(mine)):
                merged[name] = value
            elif others is not None:
                merged[name] = self.values(value, type(value)(), mine, others, (*path, name))
        return merged

    def lists(
        self, live: list[Any], body: list[Any], ours: FieldSet, theirs: FieldSet, path: Path
    ) -> Any:
        known = fieldsets.union((ours, theirs))
        if not children(known):
            return body
        present = {item_name(known, item): item for item in live}
        names = [item_name(known, item) for item in body]
        merged = [
            self.values(present[name], item, ours.get(name), theirs.get(name), path)
            if name and name in present and names.count(name) == 1
            else item
            for name, item in zip(names, body, strict=True)
        ]
        added = (item for item in live if item_name(known, item) not in {*names, *ours} - {""})
        return [*merged, *added]
