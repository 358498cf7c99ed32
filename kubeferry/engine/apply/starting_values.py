"""Finds the values in a source that only serve until a controller on the member sets its own.

Blanks and the kind's placeholders are recognised by their value. The kind's `starting_values` can
have any value, so the copy records a digest of each. The digest shows whether a controller changed
the value, which is kept, or the source did, which is applied.
"""

from collections.abc import Iterator
from typing import Any

from kubeferry.apis import marks
from kubeferry.core.blanks import fills_in
from kubeferry.core.hashing import digest
from kubeferry.core.keys import Object
from kubeferry.kinds.rules import Rules

Path = tuple[str, ...]

_DIGEST_LENGTH = 8


class StartingValues:
    def __init__(self, rules: Rules, body: Object, live: Object | None) -> None:
        self._rules = rules
        self._digests = {
            path: digest([dotted, item, value])[:_DIGEST_LENGTH]
            for dotted in rules.starting_values
            for path, item, value in _find(body, dotted.split("."))
        }
        recorded = marks.annotations(live).get(marks.SOURCE_ITEMS) if live else None
        self._recorded = None if recorded is None else recorded.split(",")

    @property
    def are_recorded(self) -> bool:
        return self._recorded is not None

    def digest_at(self, path: Path) -> str:
        """Returns the digest of the starting value that holds this field, or ""."""
        return next((it for root, it in self._digests.items() if path[: len(root)] == root), "")

    def is_replaceable(self, path: Path, dotted: str, ours: object, theirs: object) -> bool:
        """Whether the value that a controller has set replaces the source's value of a field."""
        if self._recorded is not None and (found := self.digest_at(path)):
            return found in self._recorded
        is_filled_in = not self._rules.blanks_are_meant and fills_in(theirs, ours)
        return is_filled_in or (dotted, ours) in self._rules.placeholders

    def record_in(self, body: Object) -> Object:
        if not self._digests:
            return body
        recorded = {marks.SOURCE_ITEMS: ",".join(sorted(self._digests.values()))}
        annotations = marks.annotations(body) | recorded
        return body | {"metadata": body["metadata"] | {"annotations": annotations}}


def _find(
    node: Any, steps: list[str], path: Path = (), item: object = None
) -> Iterator[tuple[Path, object, object]]:
    """Yields each match: its path, the name of the list item that it is in, and its value."""
    if not steps:
        yield path, item, node
    elif steps[0] == "*" and isinstance(node, list):
        for position, each in enumerate(node):
            name = each.get("name") if isinstance(each, dict) else None
            yield from _find(each, steps[1:], (*path, str(position)), name)
    elif isinstance(node, dict) and steps[0] in node:
        yield from _find(node[steps[0]], steps[1:], (*path, steps[0]), item)
