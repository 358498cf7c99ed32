"""Builds values from libyaml's events, by kubectl's rules.

PyYAML's loaders are unsuitable. The Python loader is slow, and the C loader overflows the stack on
deep nesting. Neither limits what aliases expand to, and both merge keys differently from kubectl.
"""

import base64
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from kubeferry.core import scalars
from kubeferry.core.budget import Budget
from kubeferry.core.errors import BadInput
from kubeferry.core.nesting import DEEPEST, TooDeep

_Parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_TAG = "tag:yaml.org,2002:"
_TAGGED_TYPES: dict[str, tuple[type, ...]] = {
    f"{_TAG}null": (type(None),),
    f"{_TAG}bool": (bool,),
    f"{_TAG}int": (int,),
    f"{_TAG}float": (int, float),
}


@dataclass(frozen=True)
class _Anchored:
    value: Any
    size: int
    values: int


class YamlReader:
    """Errors never quote the text, which may be secret. `line` is the current line number."""

    def __init__(self, text: bytes, budget: Budget) -> None:
        self.line = 1
        self._text = text
        self._budget = budget
        self._anchors: dict[str, _Anchored] = {}
        #: The length of all scalars so far, counting those that aliases repeat.
        self._size = 0

    def documents(self) -> Iterator[tuple[int, object]]:
        """Yields (line number, document) pairs. An alias shares its anchor's value."""
        try:
            self._parser = _Parser(self._text)
            while not isinstance(event := self._parser.get_event(), yaml.StreamEndEvent):
                if isinstance(event, yaml.DocumentStartEvent):
                    self._anchors.clear()
                    root = self._next()
                    yield self.line, self._value(root, 0)
        except yaml.MarkedYAMLError as error:
            # A key without a colon or an unclosed quote is noticed only on a later line.
            is_unfinished = error.context in (
                "while scanning a simple key",
                "while scanning a quoted scalar",
            )
            mark = error.context_mark if is_unfinished else error.problem_mark
            self.line = mark.line + 1 if mark else self.line
            raise BadInput("not valid YAML") from None
        except yaml.reader.ReaderError as error:
            self.line = self._text.count(b"\n", 0, error.position) + 1
            raise BadInput("YAML does not allow control characters") from None

    def _next(self) -> Any:
        event = self._parser.get_event()
        self.line = event.start_mark.line + 1
        return event

    def _value(self, event: Any, depth: int) -> Any:
        value = self._node(event, depth)
        try:
            return scalars.as_value(value) if isinstance(value, float) else value
        except ValueError:
            raise BadInput("infinity and NaN cannot be sent; quote the value") from None

    def _node(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event.anchor or "")
        size_before, values_before = self._size, self._budget.values
        self._budget.spend(values=1)
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            self._size += len(event.value)
            value = _scalar(event)
        elif depth >= DEEPEST:
            raise TooDeep
        elif isinstance(event, yaml.MappingStartEvent):
            value = self._mapping(depth + 1)
        else:
            value = []
            while not isinstance(item := self._next(), yaml.SequenceEndEvent):
                value.append(self._value(item, depth + 1))
        if event.anchor:
            cost = self._size - size_before, values_before - self._budget.values
            self._anchors[event.anchor] = _Anchored(value, *cost)
        return value

    def _alias(self, anchor: str) -> Any:
        if anchor not in self._anchors:
            raise BadInput("an alias has no anchor before it, or is inside its own anchor")
        anchored = self._anchors[anchor]
        self._budget.spend(anchored.size, anchored.values)
        self._size += anchored.size
        return anchored.value

    def _mapping(self, depth: int) -> dict[str, Any]:
        """Reads a mapping. The last duplicate key wins, even if it comes from a `<<` merge."""
        mapping: dict[str, Any] = {}
        while not isinstance(event := self._next(), yaml.MappingEndEvent):
            key = self._node(event, depth)
            if key is None or isinstance(key, dict | list):
                raise BadInput("a key is null, a list or a mapping; quote it")
            value = self._value(self._next(), depth)
            if key == "<<" and _is_merge(event):
                for merged in reversed(value) if isinstance(value, list) else [value]:
                    if not isinstance(merged, dict):
                        raise BadInput("<< needs a mapping, or a list of mappings")
                    mapping |= merged
            else:
                mapping[scalars.as_key(key)] = value
        return mapping


def _is_merge(key: Any) -> bool:
    return isinstance(key, yaml.ScalarEvent) and (key.implicit[0] or key.tag == f"{_TAG}merge")


def _scalar(event: yaml.ScalarEvent) -> scalars.Scalar:
    if event.tag is None:
        return event.value if event.style else scalars.resolve(event.value)
    if event.tag == f"{_TAG}binary":
        try:
            encoded = "".join(event.value.split())
            return base64.b64decode(encoded, validate=True).decode(errors="replace")
        except ValueError:
            raise BadInput("a !!binary value is not base64") from None
    if event.tag not in _TAGGED_TYPES:
        return event.value
    value = scalars.resolve(event.value)
    if type(value) not in _TAGGED_TYPES[event.tag]:
        raise BadInput("a value is not of the type that its tag names")
    return value
