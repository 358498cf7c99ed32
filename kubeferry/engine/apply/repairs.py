"""Distinguishes a drift repair from an ordinary update, and names who caused the drift."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from jsonpointer import JsonPointer

from kubeferry.apis import fieldsets
from kubeferry.apis.marks import FIELD_MANAGER
from kubeferry.apis.records import Record
from kubeferry.core.keys import Object
from kubeferry.engine.apply.drift import content
from kubeferry.engine.changes import Action, Change

_MAX_FIELDS = 20


@dataclass(frozen=True)
class Repair:
    #: JSON pointers. An empty one stands for a copy that was deleted.
    fields: tuple[str, ...]
    #: Empty if no manager is recorded. Removing a field leaves no trace in managedFields.
    managers: tuple[str, ...] = ()

    @property
    def cause(self) -> str:
        if self.fields == ("",):
            return "the copy was deleted there"
        if self.managers:
            return f"the copy was changed there by {', '.join(self.managers)}"
        return "the copy was changed there, by a manager that left no record"


def find_repair(change: Change, record: Record, digest: str) -> Repair | None:
    """Returns what this write undid, if anything.

    `record` is from before the write, and `digest` is of what was written.
    """
    is_same_content = bool(record.uid) and record.digest == digest
    if change.action is Action.CREATE:
        return Repair(("",)) if is_same_content else None
    before, after = change.before, change.after
    if change.action is not Action.UPDATE or not (before and after):
        return None
    fields = list(islice(_differences(content(before), content(after), ()), _MAX_FIELDS))
    managers = _lost_fields(before, after)
    if before.get("status") != after.get("status") and is_same_content:
        fields.append("/status")
        managers = managers or _others(fieldsets.entries(before), "f:status")
    return Repair(tuple(fields), managers) if managers or is_same_content else None


def _differences(before: object, after: object, path: tuple[str, ...]) -> Iterator[str]:
    if before == after:
        return
    if isinstance(before, dict) and isinstance(after, dict):
        for name in sorted(before.keys() | after.keys()):
            yield from _differences(before.get(name), after.get(name), (*path, name))
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        for position, pair in enumerate(zip(before, after, strict=True)):
            yield from _differences(*pair, (*path, str(position)))
    else:
        yield JsonPointer.from_parts(path).path


def _lost_fields(before: Object, after: Object) -> tuple[str, ...]:
    """Returns the managers that lost fields to this write."""
    kept = fieldsets.entries(after)
    return _others([entry for entry in fieldsets.entries(before) if entry not in kept])


def _others(entries: list[Object], with_field: str = "") -> tuple[str, ...]:
    chosen = (each for each in entries if not with_field or with_field in each.get("fieldsV1", {}))
    return tuple(sorted({each.get("manager", "") for each in chosen} - {FIELD_MANAGER, ""}))
