"""Compares a live copy with what is wanted, without asking the server."""

from typing import Any

from kubeferry.apis.fieldsets import FieldSet, children, item_keys, item_name
from kubeferry.core.keys import Object

_BOOKKEEPING = ("managedFields", "resourceVersion", "generation", "uid", "creationTimestamp")


def content(obj: Object) -> Object:
    """Returns the object without its status and the server's bookkeeping metadata."""
    metadata = {name: value for name, value in obj["metadata"].items() if name not in _BOOKKEEPING}
    return {name: obj[name] for name in obj if name != "status"} | {"metadata": metadata}


def is_in_sync(body: Any, live: Any, ours: FieldSet) -> bool:
    """Returns True if applying `body` would change nothing, and False if it might.

    `ours` is the set of fields that kubeferry manages in `live`.
    """
    owned = children(ours)
    if owned and isinstance(body, dict) and isinstance(live, dict):
        return all(name[2:] in body for name in owned) and all(
            is_in_sync(value, live.get(name), ours.get(f"f:{name}", {}))
            for name, value in body.items()
        )
    if owned and isinstance(body, list) and isinstance(live, list) and body != live:
        names = [item_name(ours, item) for item in body]
        present = [item for item in live if item_name(ours, item)]
        return (
            sorted(names) == sorted(owned)
            and names == [item_name(ours, item) for item in present]
            and all(map(is_in_sync, body, present, (ours[name] for name in names)))
        )
    return bool(body == live)


def without_renamed_items(live: Any, body: Any, fields: FieldSet, by_position: bool) -> Any:
    """Returns `live` without the list items, such as containers, that someone has renamed.

    An apply would keep a renamed item as someone else's addition, and add the original beside it.
    An item counts as renamed if one of ours is missing and the two differ only in their key. With
    `by_position`, which is safe only if the source is unchanged, an item also counts as renamed if
    it is in the missing item's position.
    """
    if isinstance(live, dict) and isinstance(body, dict):
        return live | {
            name: without_renamed_items(live[name], body[name], fields[f"f:{name}"], by_position)
            for name in live.keys() & body.keys()
            if f"f:{name}" in fields
        }
    if not (isinstance(live, list) and isinstance(body, list) and children(fields)):
        return live
    wanted = {item_name(fields, item): item for item in body}
    present = {item_name(fields, item) for item in live}
    missing = {at: item for at, item in enumerate(body) if item_name(fields, item) not in present}
    kept = []
    for position, item in enumerate(live):
        name = item_name(fields, item)
        if name and name in wanted:
            kept.append(without_renamed_items(item, wanted[name], fields[name], by_position))
        elif not name.startswith("k:") or not (
            (by_position and position in missing)
            or any(_looks_like(item, each, item_keys(name)) for each in missing.values())
        ):
            kept.append(item)
    return kept


def _looks_like(item: Object, original: Object, keys: Object) -> bool:
    rest = {name: value for name, value in original.items() if name not in keys}
    return bool(rest) and all(item.get(name) == value for name, value in rest.items())
