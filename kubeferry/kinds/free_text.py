"""Withholds an object's content, and finds what messages about the object may quote of it.

A chart can encode a Secret's value in any way and put it anywhere, even in a key, so no search can
find it and no field is safe. What stays says which object it is, and how it is doing.
"""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any

from kubeferry.apis import marks
from kubeferry.core.keys import GVR, Object
from kubeferry.kinds.rules import is_custom
from kubeferry.telemetry.redaction import MASK, mask

Path = tuple[str | int, ...]

#: A field that is added to an object of which something is withheld.
_NOTICE_FIELD, _NOTICE = "withheld", "content that may come from valuesFrom"

# A shorter text could be anywhere by chance.
_SHORTEST = 6
#: How messages quote a value, a key in a field's path, and a container.
_QUOTES = ('"{}"', "'{}'", "[{}]", "{{{}}}", "container {}:", "container={} ")

_IDENTITY = re.compile(
    r"""
      apiVersion | kind
    | metadata\.(name|namespace|uid|resourceVersion|generation|(creation|deletion)Timestamp)
    | metadata\.ownerReferences\.(apiVersion|kind|name|uid|controller|blockOwnerDeletion)
    """,
    re.VERBOSE,
)
_STATE = re.compile(
    r"""
    status\.(
        phase | state | reason | observedGeneration | (start|completion)Time
      | \w*[rR]eplicas | active | ready | succeeded | failed
      | number(Ready|Available|Unavailable) | (current|desired|updated)NumberScheduled
      | conditions\.(type|status|reason|lastTransitionTime)
      | (initC|c)ontainerStatuses\.(ready|restartCount)
      | (initC|c)ontainerStatuses\.(state|lastState)\.\w+\.(reason|exitCode|startedAt|finishedAt)
    )
    """,
    re.VERBOSE,
)
_OF_EVENT = re.compile(
    r"""
      type | reason | (series\.)?count | (first|last)Timestamp | eventTime
    | (involvedObject|regarding)\.(apiVersion|kind|namespace|name|uid)
    """,
    re.VERBOSE,
)
_OWNERSHIP_MARKS = marks.ALL - {marks.SOURCE_ITEMS}
#: The maps in built-in types. Any other key there is a field's name, which messages need.
_MAPS = re.compile(
    r"""
      labels | annotations | matchLabels | selector | nodeSelector | data | binaryData | stringData
    | parameters | options | volumeAttributes | limits | requests | overhead | hard | capacity
    | max | min | default | defaultRequest | maxLimitRequestRatio
    """,
    re.VERBOSE,
)
_MESSAGE_FIELDS = ("message", "status", "type")


class FreeText:
    def __init__(self, secrets: Collection[str] = (), public: Collection[object] = ()) -> None:
        """`secrets` are the Secrets' values. `public` are keys and values that the reader has."""
        self._secrets = secrets
        self._public = {str(each) for each in public}

    def shows(self, value: object) -> bool:
        return str(value) in self._public and str(value) not in self._secrets

    def withheld(self, obj: Object) -> Object:
        return self._noted(obj, "")

    def withheld_pair(self, before: Object, after: Object) -> tuple[Object, Object]:
        """If what is withheld differs, so do the notices, and a diff still shows a change."""
        differs = before and after and self._hidden(before) != self._hidden(after)
        first, second = (" (before)", " (after)") if differs else ("", "")
        return before and self._noted(before, first), after and self._noted(after, second)

    def quotable(self, obj: Object, *related: Object) -> set[str]:
        """Returns what to mask in messages about `obj`, which may quote it or `related` objects.

        What `obj` shows anyway is left out: messages need it, and masking it would give it away.
        """
        leaves = _leaves(obj | {"status": None})
        shown = {str(it) for path, it in leaves if _is_kept(obj, path) or self.shows(it)}
        texts = (it for each in (obj, *related) for it in _texts(each))
        withheld = (it for it in texts if not (str(it) in shown or self.shows(it)))
        found = {form for each in withheld for form in _quoted_forms(each)}
        text = " ".join(shown)
        return {it for it in (*found, *self._secrets) if it not in text or mask(text, [it]) == text}

    def _noted(self, obj: Object, suffix: str) -> Object:
        """A value that is withheld is masked if all of its keys are public, or else left out."""

        def visit(value: Any, path: Path) -> Any:
            if isinstance(value, dict):
                fields = ((name, visit(inner, (*path, name))) for name, inner in value.items())
                return {name: inner for name, inner in fields if inner is not None} or None
            if isinstance(value, list):
                items = (visit(inner, (*path, at)) for at, inner in enumerate(value))
                return [inner for inner in items if inner is not None] or None
            if value is None or self._is_shown(obj, path, value):
                return value
            return MASK if self._has_public_keys(path) else None

        shown: Object = visit(obj, ())
        return shown | ({_NOTICE_FIELD: _NOTICE + suffix} if self._hidden(obj) else {})

    def _hidden(self, obj: Object) -> dict[Path, object]:
        return {path: it for path, it in _leaves(obj) if not self._is_shown(obj, path, it)}

    def _is_shown(self, obj: Object, path: Path, value: object) -> bool:
        return _is_kept(obj, path) or (self._has_public_keys(path) and self.shows(value))

    def _has_public_keys(self, path: Path) -> bool:
        return all(isinstance(step, int) or self.shows(step) for step in path)


def values_in(value: object) -> set[object]:
    """Returns the strings, numbers and booleans in a JSON value."""
    return {each for _, each in _leaves(value)}


def keys_and_values_in(value: object) -> set[str]:
    return {str(it) for path, each in _leaves(value) for it in (*_keys(path), each)}


def _is_kept(obj: Object, path: Path) -> bool:
    if path[:2] in (("metadata", "labels"), ("metadata", "annotations")):
        return path[-1] in _OWNERSHIP_MARKS
    field = ".".join(_keys(path))
    rest = _OF_EVENT if obj.get("kind") == "Event" and _is_built_in(obj) else _STATE
    return bool(_IDENTITY.fullmatch(field) or rest.fullmatch(field))


def _texts(obj: Object) -> Iterator[object]:
    """Yields the values, and the keys that a chart may have chosen."""
    is_built_in = _is_built_in(obj)
    for path, value in _leaves(obj):
        *parents, field = keys = _keys(path)
        if _is_kept(obj, path) or path[:2] == ("metadata", "managedFields"):
            continue
        if path[0] == "status":
            yield from () if is_built_in or field in _MESSAGE_FIELDS else [value]
            continue
        yield value
        if not is_built_in and path[0] != "metadata":
            yield from keys[1:]
        elif parents and _MAPS.fullmatch(parents[-1]):
            yield field


def _is_built_in(obj: Object) -> bool:
    group, _, version = obj.get("apiVersion", "").rpartition("/")
    return not is_custom(GVR(group, version, ""))


def _quoted_forms(value: object) -> Iterator[str]:
    """A short text counts only in quotes, and a small number only as an invalid value."""
    if isinstance(value, bool) or value == "":
        return
    if not isinstance(value, str):
        yield str(value) if len(str(value)) > 3 else f"value: {value}:"
    elif len(value) < _SHORTEST:
        yield from (each.format(value) for each in _QUOTES)
    else:
        lines = [line.strip() for line in value.splitlines()]
        assigned = (re.split(r"=|: ", line, maxsplit=1)[-1].strip(" \"'") for line in lines)
        escaped = json.dumps(value, ensure_ascii=False)[1:-1], value.replace("/", "~1")
        yield from (it for it in (value, *escaped, *lines, *assigned) if len(it) >= _SHORTEST)


def _keys(path: Path) -> list[str]:
    return [step for step in path if isinstance(step, str)]


def _leaves(value: object, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if isinstance(value, dict | list):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(inner, (*path, step))
    elif value is not None:
        yield path, value
