"""Lists one type on every member, as objects or as kubectl's table."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from kubeferry.apis import marks
from kubeferry.apis.selectors import Scope
from kubeferry.core.errors import BadInput
from kubeferry.core.keys import Key, Object, ResourceType
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.fleet.members import Failures, Parallel, with_role
from kubeferry.fleet.names import ObjectName, UnknownType
from kubeferry.fleet.narrowing import Narrowing
from kubeferry.fleet.visibility.ownership import Visibility
from kubeferry.fleet.visibility.secrets import SecretValues, masked
from kubeferry.kinds.free_text import values_in
from kubeferry.kinds.rules import is_custom
from kubeferry.telemetry.redaction import MASK, masked_object

_IDENTITY_COLUMNS = re.compile("NAME(SPACE)?|AGE")
#: In a built-in type, these count an object's Pods, give its state, or place an Event.
_STATE_COLUMNS = re.compile(
    "STATUS|READY|RESTARTS|DESIRED|CURRENT|UP-TO-DATE|AVAILABLE|COMPLETIONS|OBJECT|LAST SEEN"
)


@dataclass(frozen=True)
class Query:
    #: Its name is empty for a whole type.
    named: ObjectName
    all_namespaces: bool
    selector: str

    @classmethod
    def parse(
        cls, words: Sequence[str], namespace: str | None, all_namespaces: bool, selector: str
    ) -> Self:
        if len(words) == 1 and "/" not in words[0]:
            named = ObjectName(words[0], namespace or "", "")
        else:
            named = ObjectName.parse(words, namespace, example="deployment/web")
        if all_namespaces and named.namespace:
            raise BadInput("give only one of a namespace and --all-namespaces")
        return cls(named, all_namespaces, selector)


class Form(StrEnum):
    TABLE = "table"
    #: A table that also has the columns of `kubectl get -o wide`.
    WIDE = "wide"
    OBJECTS = "objects"


class Listing:
    def __init__(self, form: Form, visibility: Visibility | None = None) -> None:
        """With `visibility`, any other object is treated as if it did not exist."""
        self._form = form
        self._visibility = visibility
        #: By cluster: its objects, or its rows as cells by heading. None if it lacks the type.
        self._found: dict[str, list[Object] | None] = {}

    def read(
        self, snapshot: Snapshot, query: Query, clusters: tuple[str, ...], failures: Failures
    ) -> None:
        names = set(clusters or with_role(snapshot, "Member"))
        if self._visibility:
            self._visibility.check_clusters(clusters)
            if not (names := names & self._visibility.clusters):
                raise BadInput("none of your policies is placed on a member yet")
        Narrowing(clusters=clusters).check_clusters(snapshot.clusters)
        if not names:
            raise BadInput("no member is joined yet; see `kubeferry join --help`")

        def ask(name: str) -> Iterator[tuple[str, list[Object] | None]]:
            with failures.noting(name):
                yield name, self._read_one(snapshot, name, query)

        answers = Parallel[tuple[str, list[Object] | None]]()
        for name in names:
            answers.start(ask(name))
        self._found = dict(sorted(answers))
        if failures.entries or any(self._found.values()):
            return
        asked = ", ".join(sorted(clusters)) or "any member"
        if all(rows is None for rows in self._found.values()):
            raise BadInput(f"there is no type {query.named.kind!r} on {asked}")
        if query.named.name:
            whose = ", among your policies' objects" if self._visibility else ""
            raise BadInput(f"there is no {query.named.kind}/{query.named.name} on {asked}{whose}")

    def document(self) -> Object:
        found = self._found.items()
        items = [{"cluster": name, "object": each} for name, rows in found for each in rows or ()]
        return {"items": items, "typeNotServed": [name for name, rows in found if rows is None]}

    def _read_one(self, snapshot: Snapshot, cluster: str, query: Query) -> list[Object] | None:
        client = snapshot.clients.of(cluster)
        try:
            served = query.named.type_on(client)
        except UnknownType:
            return None
        namespace = query.named.namespace or snapshot.clients.hub.kubeconfig.namespace
        is_narrowed = served.namespaced and not query.all_namespaces
        namespaces = [namespace if is_narrowed else ""]
        if self._visibility:
            allowed = self._visibility.namespaces(namespaces[0])
            namespaces = [each for each in allowed if served.namespaced or not each]
        scopes = (Scope(cluster, served.gvr, each, query.named.name) for each in namespaces)
        as_table, whole_objects = self._form is not Form.OBJECTS, bool(self._visibility)
        pages = (
            page
            for scope in scopes
            for page in client.search(scope, query.selector, as_table, whole_objects)
        )
        shows_namespace = served.namespaced and query.all_namespaces
        rows = (it for page in pages for it in _rows(page, self._form, shows_namespace))
        return list(self._shown(cluster, served, query, rows))

    def _shown(
        self,
        cluster: str,
        served: ResourceType,
        query: Query,
        rows: Iterator[tuple[Object, Object]],
    ) -> Iterator[Object]:
        # In a list of a built-in type, the items have no apiVersion or kind.
        head = {"apiVersion": served.gvr.api_version, "kind": served.kind}
        as_objects, visibility = self._form is Form.OBJECTS, self._visibility
        if visibility is None:
            yield from (_whole(head | obj) if as_objects else cells for obj, cells in rows)
            return
        secrets = SecretValues(visibility.snapshot, visibility.may_read)
        for obj, cells in rows:
            if not (found := visibility.owned(Key.of(cluster, served.gvr, obj), head | obj)):
                continue
            shown = secrets.withheld(found)
            if shown is not found.obj:
                if _tests_withheld_label(query.selector, shown):
                    continue
                cells = _withheld_cells(cells, shown, not is_custom(served.gvr))
            yield secrets.masked(found) if as_objects else masked(cells, secrets.around(found))


def _tests_withheld_label(selector: str, shown: Object) -> bool:
    """Whether a match could tell a withheld label's value, or whether there is such a label."""
    terms = re.sub(r"\(.*?\)", "", selector).split(",")
    keys = (key for term in terms for key in re.findall(r"[\w./-]+", term)[:1])
    return any(marks.labels(shown).get(key, MASK) == MASK for key in keys)


def _withheld_cells(cells: Object, shown: Object, is_built_in: bool) -> Object:
    """A column can print any field, and a custom type's can have any heading."""
    values = {"", *map(_cell, values_in(shown))}

    def is_shown(heading: str, cell: str) -> bool:
        is_state = is_built_in and _STATE_COLUMNS.fullmatch(heading)
        return bool(is_state or _IDENTITY_COLUMNS.fullmatch(heading) or cell in values)

    return {heading: cell if is_shown(heading, cell) else MASK for heading, cell in cells.items()}


def _whole(obj: Object) -> Object:
    obj["metadata"].pop("managedFields", None)
    return masked_object(obj)


def _rows(page: Object, form: Form, shows_namespace: bool) -> Iterator[tuple[Object, Object]]:
    """Yields each object, and its cells by heading. An aggregated API may send no table."""
    columns = page.get("columnDefinitions") or [{"name": "Name"}]
    listed = (
        {"object": obj, "cells": [obj["metadata"]["name"]]} for obj in page.get("items") or ()
    )
    for row in page.get("rows") or listed:
        cells = {"NAMESPACE": row["object"]["metadata"]["namespace"]} if shows_namespace else {}
        for column, cell in zip(columns, row["cells"], strict=False):
            heading = column["name"].upper()
            # A custom type's own column may repeat a heading.
            while heading in cells:
                heading += " "
            if form is Form.WIDE or not column.get("priority"):
                cells[heading] = _cell(cell)
        yield row["object"], cells


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)
