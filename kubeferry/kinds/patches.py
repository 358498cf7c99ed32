"""Applies patches to a copy. Errors name the path and never a value, which may be secret."""

import base64
from collections.abc import Set
from typing import Any, cast

import jsonpatch
from jsonpointer import JsonPointer, JsonPointerException, resolve_pointer

from kubeferry.apis import marks
from kubeferry.core import nesting
from kubeferry.core.errors import BadInput
from kubeferry.core.keys import Object, is_secret

# An API server's limit on one request.
_MAX_ADDED_BYTES = 3 * 1024 * 1024
# An empty map is 3 bytes of JSON but over 60 of memory, and each cluster has its own body.
_MAX_ADDED_VALUES = 20_000
_BYTES_PER_ENTRY = 8


class Growth:
    """Limits what overrides multiply in one object. Without a limit, each could double it."""

    def __init__(self) -> None:
        self._size = 0
        self._values = 0

    def add(self, size: int = 0, values: int = 0) -> None:
        self._size += size
        self._values += values
        if self._size > _MAX_ADDED_BYTES:
            raise BadInput("the overrides copy, move or insert more than 3 MiB")
        if self._values > _MAX_ADDED_VALUES:
            raise BadInput(f"the overrides copy or insert more than {_MAX_ADDED_VALUES:,} values")


class JsonPatcher:
    """Applies RFC 6902 operations to one object. All of them count against one size limit.

    The object may be a shallow copy. Each map or list is copied before it is first changed, so the
    bodies for many clusters share all that their patches leave alone.
    """

    def __init__(self, growth: Growth | None = None) -> None:
        self._growth = growth or Growth()
        #: The maps and lists that this patcher has copied, by `id`.
        self._copied: dict[int, object] = {}

    def apply(self, body: Object, operation: Object) -> None:
        op, path = operation["op"], operation["path"]
        try:
            self._check_size(body, operation)
            for step in _steps(body, operation):
                if op != "test":
                    self.unshare(body, step["path"])
                jsonpatch.apply_patch(body, [step], in_place=True)
        except jsonpatch.JsonPatchTestFailed:
            raise BadInput(f"{path} does not have the value tested for") from None
        except (jsonpatch.JsonPatchException, JsonPointerException, TypeError, LookupError):
            if op in ("move", "copy"):
                raise BadInput(f"cannot {op} {operation['from']} to {path}: no such path") from None
            cause = "its parent does not exist" if op == "add" else "it does not exist"
            raise BadInput(f"cannot {op} {path}: {cause}") from None

    def unshare(self, body: Object, path: str) -> None:
        """Copies each map and list around this field, so that it can be changed in place."""
        pointer, parent = JsonPointer(path), cast(Any, body)
        for part in pointer.parts[:-1]:
            child = pointer.walk(parent, part)
            if isinstance(child, dict | list) and id(child) not in self._copied:
                self._growth.add(size=_BYTES_PER_ENTRY * len(child))
                child = parent[pointer.get_part(parent, part)] = child.copy()
                self._copied[id(child)] = child
            parent = child

    def _check_size(self, body: Object, operation: Object) -> None:
        op, path = operation["op"], operation["path"]
        if op in ("add", "replace"):
            nesting.dumps(operation["value"], below=path.count("/"))
            self._growth.add(values=count_values(operation["value"]))
        elif op in ("move", "copy"):
            value = resolve_pointer(body, operation["from"])
            size = len(nesting.dumps(value, below=path.count("/")))
            self._growth.add(size, count_values(value) if op == "copy" else 0)


def _steps(body: Object, operation: Object) -> list[Object]:
    """Splits a move in two, because its removal can shift the list items on the way to `path`."""
    if operation["op"] != "move":
        return [operation]
    origin, path = operation["from"], operation["path"]
    if path.startswith(f"{origin}/"):
        raise LookupError("a value cannot be moved into itself")
    value = resolve_pointer(body, origin)
    return [{"op": "remove", "path": origin}, {"op": "add", "path": path, "value": value}]


def count_values(value: object) -> int:
    if not isinstance(value, dict | list):
        return 1
    return 1 + sum(map(count_values, value.values() if isinstance(value, dict) else value))


def merge_patch(target: Any, patch: Any) -> Any:
    """Returns `target` with a JSON merge patch (RFC 7386) applied."""
    if not isinstance(patch, dict):
        return patch
    merged = dict(target) if isinstance(target, dict) else {}
    for name, value in patch.items():
        if value is None:
            merged.pop(name, None)
        else:
            merged[name] = merge_patch(merged.get(name), value)
    return merged


def identity(body: Object) -> Object:
    """Returns the values that no patch may change, keyed by their names in error messages."""
    metadata = body.get("metadata")
    if not isinstance(metadata, dict):
        raise BadInput("/metadata cannot be overridden")
    fixed = {f"/{name}": body.get(name) for name in ("apiVersion", "kind", "status")}
    for name, value in metadata.items():
        if name not in ("labels", "annotations"):
            fixed[f"/metadata/{name}"] = value
        elif not isinstance(value, dict) or not all(isinstance(v, str) for v in value.values()):
            raise BadInput(f"/metadata/{name} must map strings to strings")
        else:
            fixed |= {f"the mark {mark}": value[mark] for mark in marks.ALL & value.keys()}
    return fixed


def check_identity(before: Object, body: Object, except_for: Set[str] = frozenset()) -> None:
    """Raises if `body` has a different identity from `before`, which `identity` returned."""
    after = identity(body)
    for name in sorted((before.keys() | after.keys()) - except_for):
        if before.get(name) != after.get(name):
            raise BadInput(f"{name} cannot be overridden")


def fold_string_data(body: Object) -> None:
    """Moves a Secret's `stringData` into `data`.

    The server never stores `stringData`, so a copy that had it would never be in sync.
    """
    if not is_secret(body) or "stringData" not in body:
        return
    values = body.pop("stringData")
    if not isinstance(values, dict) or not all(isinstance(v, str) for v in values.values()):
        raise BadInput("/stringData must map strings to strings")
    encoded = {name: base64.b64encode(value.encode()).decode() for name, value in values.items()}
    body["data"] = merge_patch(body.get("data"), encoded)
