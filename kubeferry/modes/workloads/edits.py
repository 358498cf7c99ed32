"""Edits to a running Pod: the resizes that reach its copy, and warnings for what does not."""

from collections.abc import Iterable, Iterator
from typing import Any

from kubeferry.apis import fieldsets
from kubeferry.apis.fieldsets import FieldSet
from kubeferry.core.keys import Object
from kubeferry.sdk.desired import Warn


def resized(source: Object) -> Object:
    """Returns the part of a Pod's spec that was changed through its `resize` subresource.

    Other differences from the copy come from the other cluster's admission, and must stay.
    """
    written = fieldsets.written_by(source, lambda entry: entry.get("subresource") == "resize")
    return dict(_only(source["spec"], written["f:spec"])) if "f:spec" in written else {}


def warnings(source: Object, copy: Object, tolerations: Iterable[Object]) -> Iterator[Warn]:
    """Warns of edits that the copy does not get. `tolerations` are those that it may have."""
    if added := source["spec"].get("ephemeralContainers"):
        names = ", ".join(each["name"] for each in added)
        message = f"ephemeral containers are not run ({names}); debug the Pod's copy instead"
        yield Warn("EditNotCopied", message)
    present = copy["spec"].get("tolerations", ())
    if missing := [each.get("key", "every taint") for each in tolerations if each not in present]:
        message = f"the copy's tolerations are set at creation, and differ for {', '.join(missing)}"
        yield Warn("EditNotCopied", message)


def _only(value: Any, fields: FieldSet) -> Any:
    """Returns the parts of `value` that are in `fields`. A container also keeps its name."""
    if not fieldsets.children(fields):
        return value
    if isinstance(value, list):
        return [
            {"name": item["name"]} | _only(item, fields[name])
            for item in value
            if (name := fieldsets.item_name(fields, item))
        ]
    return {
        name: _only(value[name], fields[f"f:{name}"]) for name in value if f"f:{name}" in fields
    }
