"""Separates the fields that a user set from those that a controller or an API server set.

This is decided from the kind's rules and managedFields. A field of a copy is left to the member in
any of these cases:

- The source has a blank or a starting value there, and a controller has set its own value.
- The rules say that controllers inject the field, and a controller on the member has done so.
- The same controller writes the field on the source and on the copy, and has reverted our repair
  twice. This does not apply to the source's main author, such as the operator that issues a Secret.
- The rules say that the server allocates the field, and no user chose the source's value.

In a kind's `shared_list`, the items that a controller on the member has added stay.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Any

import orjson
from jsonpointer import JsonPointer

from kubeferry.apis import fieldsets, marks
from kubeferry.apis.fieldsets import FieldSet, children, item_name
from kubeferry.apis.records import Record
from kubeferry.core.blanks import is_blank
from kubeferry.core.keys import Object
from kubeferry.engine.apply.starting_values import StartingValues
from kubeferry.engine.fights import recent_counts
from kubeferry.engine.plan.ignored import with_live_values, without
from kubeferry.kinds.rules import Rules

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
# A single change on a member may be a person's. A repeated change is taken to be a controller's.
_REVERTS_BY_A_CONTROLLER = 2


@dataclass(frozen=True)
class _Conflict:
    """A field that another manager has set to a value that differs from ours."""

    manager: str
    #: The field's place in the body that we would write, and its names in managedFields.
    path: tuple[str, ...]
    names: tuple[str, ...]
    ours: object = field(repr=False)
    theirs: object = field(repr=False)

    @property
    def pointer(self) -> str:
        return str(JsonPointer.from_parts(self.path).path)

    @property
    def dotted(self) -> str:
        return ".".join(name[2:] if name.startswith("f:") else "*" for name in self.names)


class Authorship:
    def __init__(
        self, rules: Rules, source: Object | None, record: Record, exact: bool, is_manifest: bool
    ) -> None:
        """With `exact`, the copy keeps nothing that others add, even where ours is blank."""
        # On a hub object, an injected field was set by a controller. In a manifest, the author
        # chose its value.
        self._authored = rules.injected if is_manifest else ()
        starting = (*rules.starting_values, *self._authored)
        self._rules = replace(rules, starting_values=starting) if self._authored else rules
        self._exact = exact
        self._source = source or {"metadata": {}}
        self._record = record
        #: Pointers to the fields that the last call of `respecting` left to the member.
        self.members_fields = record.members_fields
        #: The managedFields names of the fields that the last call left out of the body.
        self.left_out: list[tuple[str, ...]] = []

    def needs_live(self, body: Object) -> bool:
        """Whether the copy has to be read before `body` is written."""
        rules = self._rules
        by_rules = rules.injected or rules.starting_values or rules.shared_list
        return bool(by_rules or self.members_fields or self.carried(body))

    def for_creation(self, body: Object) -> Object:
        if self._exact or not self._rules.starting_values:
            return body
        return StartingValues(self._rules, body, None).record_in(body)

    def respecting(self, body: Object, live: Object) -> Object:
        """Returns `body` with the member's own values in place of the source's."""
        managers = fieldsets.by_manager(live)
        controllers = {
            name: managers[name] for name in managers if fieldsets.may_be_controller(name)
        }
        conflicts = list(_conflicts(body, live, controllers, (), ())) if controllers else []
        starting = StartingValues(self._rules, body, live)
        replaced, kept, must_record = [], [], starting.are_recorded
        for each in conflicts:
            if not self._exact and starting.is_replaceable(
                each.path, each.dotted, each.ours, each.theirs
            ):
                replaced.append(each)
            elif self._is_members(each) and not self._is_newly_authored(each, starting):
                kept.append(each)
            elif not self._exact and starting.digest_at(each.path):
                # If the copy lacks the digests, add them with this repair. They are not worth a
                # write of their own.
                must_record = True
        self.members_fields = tuple(each.pointer for each in (*replaced, *kept))
        self.left_out = [each.names for each in replaced]
        body = with_live_values(body, live, [each.pointer for each in kept])
        # Leaving a field out keeps the controller its only manager, so that the controller's own
        # applies do not conflict.
        body = without(body, [each.pointer for each in replaced])
        body = starting.record_in(body) if must_record else body
        allocated = [each for each in self.carried(body) if _is_allocated(each, body, live)]
        return _with_shared_items(without(body, allocated), live, self._rules.shared_list, managers)

    def carried(self, body: Object) -> list[str]:
        """Returns pointers to the allocated values that a user may not have chosen.

        Editing a list item's key, such as a Service's port, makes the editor the manager of the
        whole item. The editor then seems to have chosen the node port that the server allocated.
        """
        pointers = []
        for list_path, _, name in (
            path.partition(".*.") for path in self._rules.drop_unless_chosen
        ):
            steps = list_path.split(".")
            for position, item in enumerate(_follow(body, steps) or () if name else ()):
                if name in item and self._was_carried(steps, item, name):
                    pointers.append("/".join(("", *steps, str(position), name)))
        return pointers

    def _was_carried(self, steps: list[str], item: Object, name: str) -> bool:
        # An override may have set the value.
        if not any(each.get(name) == item[name] for each in _follow(self._source, steps) or ()):
            return False
        with suppress(orjson.JSONDecodeError, AttributeError, TypeError):
            applied = orjson.loads(marks.annotations(self._source).get(_LAST_APPLIED, ""))
            if any(each.get(name) == item[name] for each in _follow(applied, steps) or ()):
                return False
        for entry in fieldsets.entries(self._source):
            in_list = _follow(entry.get("fieldsV1"), [f"f:{step}" for step in steps]) or {}
            in_item = in_list.get(item_name(in_list, item), {})
            # The value was chosen if its manager created the list, or wrote only this field.
            wrote_item_only = "." in in_item and "." not in in_list
            if f"f:{name}" in in_item:
                is_edit = entry["operation"] == "Update" and wrote_item_only
                return is_edit or (entry["manager"] == "kubectl-edit" and "." in in_item)
        return False

    def _is_newly_authored(self, conflict: _Conflict, starting: StartingValues) -> bool:
        """Whether the manifest has changed this field. Call only if it is not replaceable."""
        is_authored = conflict.dotted in self._authored and not is_blank(conflict.ours)
        return is_authored and starting.are_recorded

    def _is_members(self, conflict: _Conflict) -> bool:
        if conflict.dotted in self._rules.injected:
            return True
        # A manifest may have an annotation that controllers keep, such as a Deployment's revision.
        patterns = self._rules.drop_metadata if conflict.path[0] == "metadata" else ()
        if any(fnmatchcase(conflict.path[-1], pattern) for pattern in patterns):
            return True
        writers = fieldsets.by_manager(self._source)
        if _follow(writers.get(conflict.manager), conflict.names) is None:
            return False
        main_author = max(writers, key=lambda name: fieldsets.size(writers[name]))
        rounds = max(recent_counts(self._record.repairs).values(), default=0)
        is_controller = rounds >= _REVERTS_BY_A_CONTROLLER
        is_known = conflict.pointer in self._record.members_fields
        return conflict.manager != main_author and (is_controller or is_known)


def _follow(node: Any, steps: list[str] | tuple[str, ...]) -> Any:
    for step in steps:
        node = node.get(step) if isinstance(node, dict) else None
    return node


def _conflicts(
    body: Any,
    live: Any,
    managers: Mapping[str, FieldSet],
    path: tuple[str, ...],
    names: tuple[str, ...],
) -> Iterator[_Conflict]:
    if body == live or not managers:
        return
    known = fieldsets.union(managers.values())
    if not children(known):
        # An entry with only `.` manages the node's existence, and not its value.
        owners = (each for each in managers if not managers[each])
        yield from (_Conflict(each, path, names, body, live) for each in owners)
        return
    if isinstance(body, dict) and isinstance(live, dict):
        parts = [(key, f"f:{key}", body[key], live[key]) for key in body if key in live]
    elif isinstance(body, list) and isinstance(live, list):
        present = {item_name(known, item): item for item in live}
        named = ((str(at), item_name(known, item), item) for at, item in enumerate(body))
        parts = [(at, name, item, present[name]) for at, name, item in named if name in present]
    else:
        return
    for step, name, ours, theirs in parts:
        inner = {each: fields[name] for each, fields in managers.items() if name in fields}
        yield from _conflicts(ours, theirs, inner, (*path, step), (*names, name))


def _is_allocated(pointer: str, body: Object, live: Object) -> bool:
    """Whether the member has allocated a value of its own for this field of a list item."""
    *steps, position, name = pointer.split("/")[1:]
    wanted = _follow(body, steps)[int(position)]
    ours = _follow(fieldsets.ours(live), [f"f:{step}" for step in steps]) or {}
    # The API server too carries an allocation over to the item of the same name.
    same = (each for each in _follow(live, steps) or () if each.get("name") == wanted.get("name"))
    return any(
        name in each and f"f:{name}" not in ours.get(item_name(ours, each), {}) for each in same
    )


def _with_shared_items(
    body: Object, live: Object, name: str, managers: Mapping[str, FieldSet]
) -> Object:
    """Keeps the member's items in a shared list, and records which are the source's.

    Such a list is atomic, so managedFields does not show who added each item.
    """
    recorded = marks.annotations(live).get(marks.SOURCE_ITEMS)
    writers = [each for each, fields in managers.items() if f"f:{name}" in fields]
    was_extended = name in body and any(map(fieldsets.may_be_controller, writers))
    if not name or (recorded is None and not was_extended):
        return body
    ours, present = body.get(name, []), live.get(name) or []
    removed = set((recorded or "").split(",")) - {each.get("name") for each in ours}
    kept = [each for each in present if each.get("name") not in removed]
    merged = kept + [each for each in ours if each not in kept]
    if merged == ours:
        return body
    names = ",".join(each.get("name", "") for each in ours)
    annotations = marks.annotations(body) | {marks.SOURCE_ITEMS: names}
    return body | {name: merged, "metadata": body["metadata"] | {"annotations": annotations}}
