"""Finds the values that a chart gets from Secrets, so that messages and previews can mask them."""

import base64
from collections.abc import Iterable, Iterator
from contextlib import suppress

import orjson

from kubeferry.core.documents import parse_documents
from kubeferry.core.errors import BadInput
from kubeferry.sources.errors import RenderFailed
from kubeferry.sources.inputs import RemoteEntry

_SHORTEST_PASSWORD = 6


def passwords_of(entries: Iterable[RemoteEntry], shortest: int = _SHORTEST_PASSWORD) -> set[str]:
    """Returns the values from Secrets, by default except those that any text may have."""
    found: set[str] = set()
    for entry in entries:
        with suppress(RenderFailed):
            found |= {each for each in secret_texts(entry) if len(each) >= shortest}
    return found


def secret_texts(entry: RemoteEntry) -> Iterator[str]:
    """Yields the values that come from Secrets, which a chart's error may quote."""
    for source, text in zip(entry.helm.values_from, entry.values, strict=True):
        title = f"helm.valuesFrom: the key {source.key} of {source.kind} {source.name}"
        try:
            unvisited = parse_documents(text.encode(), title)
        except BadInput as error:
            raise RenderFailed(str(error)) from None
        if not all(isinstance(each, dict) for each in unvisited):
            raise RenderFailed(f"{title} must be a YAML mapping of values")
        while unvisited and source.kind == "Secret":
            match unvisited.pop():
                case dict() as mapping:
                    unvisited += mapping.values()
                case list() as items:
                    unvisited += items
                case str() as value:
                    quoted = orjson.dumps(value).decode()[1:-1]
                    yield from (value, quoted, base64.b64encode(value.encode()).decode())
                    yield from map(str.strip, value.splitlines())
                # Masking a short number would also mask a line's number.
                case int() as number if abs(number) > 999:
                    yield str(number)
