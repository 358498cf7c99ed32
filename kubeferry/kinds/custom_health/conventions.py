"""Walks a status, and returns the worst thing that its conditions and fields say."""

from collections import deque
from collections.abc import Iterator
from itertools import islice

from kubeferry.apis.health import HEALTHY, CopyHealth, Health
from kubeferry.core.keys import Object
from kubeferry.kinds.custom_health.conditions import read_conditions
from kubeferry.kinds.custom_health.fields import STATES, read_counters, read_field
from kubeferry.kinds.custom_health.rules import Globs
from kubeferry.kinds.custom_health.status import (
    MOST_ITEMS,
    conditions_in,
    generation_of,
    mapping,
    text,
)
from kubeferry.kinds.custom_health.vocabulary import word_set, words_of

_DEEPEST = 3
#: Fields with such a word describe the past, a wish or a setting, instead of the present.
_NOT_CURRENT = word_set("""
    history previous prev last desired target spec template config configuration events
    labels annotations metadata provider deprecated outputs
""")
_TOO_LARGE = CopyHealth(Health.UNCHECKED, "its status is too large to read in full")


def by_convention(obj: Object, ignored: Globs) -> CopyHealth | None:
    """Returns None if the status says nothing that is understood."""
    status, kind = obj.get("status"), text(obj.get("kind"))
    status = {"status": status} if isinstance(status, str) else mapping(status)
    # Healthy parts and full counters do not outweigh a phase that is not understood.
    parts_suffice = not any(
        text(status.get(name)) and not read_field(name, status, kind, True) for name in STATES
    )
    signals = list(_signals(obj, status, ignored, parts_suffice))
    counters = () if "status.replicas" in ignored else read_counters(obj)
    signals += (each for each in counters if parts_suffice or each.health is not Health.HEALTHY)
    worst = min(signals, key=lambda each: each.health.rank, default=None)
    return HEALTHY if worst and worst.health is Health.HEALTHY else worst


def _signals(
    obj: Object, status: Object, ignored: Globs, parts_suffice: bool
) -> Iterator[CopyHealth]:
    kind, generation = text(obj.get("kind")), generation_of(obj)
    pending, left = deque([("status", status, 0)]), 5 * MOST_ITEMS
    while pending:
        path, parent, depth = pending.popleft()
        for name, value in parent.items():
            left -= 1 + (len(value) if isinstance(value, list | dict) else 0)
            if left < 0:
                yield _TOO_LARGE
                return
            words = words_of(text(name))
            if f"{path}.{name}" in ignored or _NOT_CURRENT.intersection(words):
                continue
            if words[-1:] in (("conditions",), ("condition",)) and isinstance(value, list | dict):
                conditions = [each for each in conditions_in(value) if each.type not in ignored]
                found = list(read_conditions(conditions, generation))
            else:
                found = list(filter(None, [read_field(name, parent, kind, depth == 0)]))
                if depth < _DEEPEST:
                    pending += ((f"{path}.{name}", each, depth + 1) for each in _children(value))
            for each in found:
                if depth == 0:
                    yield each
                elif each.health is not Health.UNCHECKED and (
                    parts_suffice or each.health is not Health.HEALTHY
                ):
                    where = f"{path.removeprefix('status.')} {text(parent.get('name'))}".strip()
                    yield CopyHealth(each.health, f"{where}: {each.message}")


def _children(value: object) -> Iterator[Object]:
    listed = value if isinstance(value, list) else [value]
    return (each for each in islice(listed, 5 * MOST_ITEMS) if isinstance(each, dict))
