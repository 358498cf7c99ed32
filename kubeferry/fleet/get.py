"""Lists one type on every member, as objects or as kubectl's table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from kubeferry.apis.selectors import Scope
from kubeferry.core.errors import BadInput
from kubeferry.core.keys import Object
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.fleet.members import Failures, Parallel, with_role
from kubeferry.fleet.names import ObjectName, UnknownType
from kubeferry.fleet.narrowing import Narrowing
from kubeferry.telemetry.redaction import masked_object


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


class Listing:
    def __init__(self, as_table: bool) -> None:
        self._as_table = as_table
        #: By cluster: its objects, or its rows as cells by heading. None if it lacks the type.
        self._found: dict[str, list[Object] | None] = {}

    def read(
        self, snapshot: Snapshot, query: Query, clusters: tuple[str, ...], failures: Failures
    ) -> None:
        Narrowing(clusters=clusters).check_clusters(snapshot.clusters)
        names = set(clusters or with_role(snapshot, "Member"))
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
        if len(self.without_type) == len(names):
            raise BadInput(f"there is no type {query.named.kind!r} on {asked}")
        if query.named.name:
            raise BadInput(f"there is no {query.named.kind}/{query.named.name} on {asked}")

    def document(self) -> Object:
        items = [{"cluster": name, "object": obj} for name, obj in self.rows]
        return {"items": items, "typeNotServed": self.without_type}

    @property
    def rows(self) -> list[tuple[str, Object]]:
        """Each object or table row, after its cluster's name."""
        return [(name, row) for name, found in self._found.items() for row in found or ()]

    @property
    def without_type(self) -> list[str]:
        return [name for name, found in self._found.items() if found is None]

    def _read_one(self, snapshot: Snapshot, cluster: str, query: Query) -> list[Object] | None:
        client = snapshot.clients.of(cluster)
        try:
            served = query.named.type_on(client)
        except UnknownType:
            return None
        namespace = query.named.namespace or snapshot.clients.hub.kubeconfig.namespace
        is_narrowed = served.namespaced and not query.all_namespaces
        scope = Scope(cluster, served.gvr, namespace if is_narrowed else "", query.named.name)
        pages = client.search(scope, query.selector, self._as_table)
        if self._as_table:
            shows_namespace = served.namespaced and query.all_namespaces
            return [row for page in pages for row in _rows(page, shows_namespace)]
        # In a list of a built-in type, the items have no apiVersion or kind.
        head = {"apiVersion": served.gvr.api_version, "kind": served.kind}
        return [_shown(head | item) for page in pages for item in page.get("items") or ()]


def _shown(obj: Object) -> Object:
    obj["metadata"].pop("managedFields", None)
    return masked_object(obj)


def _rows(page: Object, shows_namespace: bool) -> Iterator[Object]:
    """Yields each row's cells by heading. An aggregated API may send a plain list instead."""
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
            # kubectl shows the columns with a priority only under -o wide.
            if not column.get("priority"):
                cells[heading] = _cell(cell)
        yield cells


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)
