"""Reads fields and conditions from a status, which may have any shape."""

import re
from dataclasses import dataclass
from itertools import islice

from kubeferry.apis.health import CopyHealth, Health
from kubeferry.core.keys import Object

#: How many items of one list or map are read.
MOST_ITEMS = 1000
_LONGEST_TEXT = 1000
_DOT = re.compile(r"(?<!\\)\.")
_TIMES = ("lastTransitionTime", "lastUpdateTime", "lastUpdatedTime", "lastProbeTime", "timestamp")


@dataclass(frozen=True, slots=True)
class Condition:
    type: str
    #: In lower case. Usually true, false or unknown.
    status: str
    reason: str
    message: str
    severity: str
    generation: int | None
    time: str

    @property
    def is_true(self) -> bool:
        """A condition without a status holds by being listed."""
        return self.status in ("true", "")

    def is_stale(self, generation: int) -> bool:
        # Go writes 0 for a field that the controller never sets.
        return 0 < (self.generation or 0) < generation

    @property
    def sentence(self) -> str:
        state = f"{self.type} is {self.status.capitalize()}" if self.status else self.type
        return ": ".join(filter(None, (state, self.reason, self.message)))


def stale(condition_type: str) -> CopyHealth:
    return CopyHealth(Health.PROGRESSING, f"{condition_type} is for an earlier generation")


def mapping(value: object) -> Object:
    return value if isinstance(value, dict) else {}


def text(value: object) -> str:
    """Returns a scalar as JSON spells it, and "" for anything else."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value)[:_LONGEST_TEXT].strip() if isinstance(value, str | int | float) else ""


def number(value: object) -> int | None:
    """Returns a whole number, even one that is written as a string."""
    digits = text(value)
    return int(digits) if len(digits) < 20 and digits.removeprefix("-").isdecimal() else None


def generation_of(obj: Object) -> int:
    return number(mapping(obj.get("metadata")).get("generation")) or 0


def items(value: object) -> list[object]:
    """Returns the items of a list, or the values of a map."""
    found = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return list(islice(found, MOST_ITEMS))


def values_at(obj: object, path: str) -> list[object]:
    """Returns what a dotted path leads to. `*` is each item of a list or map."""
    found = [obj]
    for step in (each.replace("\\.", ".") for each in _DOT.split(path)):
        if step == "*":
            found = list(islice((item for each in found for item in items(each)), MOST_ITEMS))
        else:
            found = [value for each in found if (value := mapping(each).get(step)) is not None]
    return found


def conditions_in(value: object) -> list[Condition]:
    """Reads a list or map of conditions. Of those with the same type, the latest is kept."""
    entries: list[tuple[str, object]] = []
    if isinstance(value, dict):
        entries = [("", value)] if "type" in value else list(islice(value.items(), MOST_ITEMS))
    elif isinstance(value, list):
        entries = [("", each) for each in value[-MOST_ITEMS:]]
    read = (_condition(name, mapping(entry) or {"status": entry}) for name, entry in entries)
    found = [each for each in read if each.type]
    in_order = sorted(found, key=lambda each: each.time)
    latest = {each.type: each for each in in_order}
    repeated = {each.type for each in found if each is not latest[each.type]}
    if repeated - {"Warning"} and all(each.is_true and each.time for each in found):
        # This is a log of phases, of which only the last still holds.
        return in_order[-1:]
    return [each for each in found if each is latest[each.type]]


def conditions_at(obj: Object, path: str) -> list[Condition]:
    """Reads the lists of conditions that a path leads to, as far as the limit allows."""
    found: list[Condition] = []
    left = 5 * MOST_ITEMS
    for listed in values_at(obj, path):
        found += conditions_in(listed)
        if (left := left - len(items(listed))) < 0:
            break
    return found


def _condition(name: str, entry: Object) -> Condition:
    def first(*fields: str) -> str:
        return next(filter(None, (text(entry.get(field)) for field in fields)), "")

    return Condition(
        type=first("type", "Type", "condition") or text(name) or first("name", "phase"),
        status=first("status", "Status", "state").lower(),
        reason=first("reason", "Reason"),
        message=first("message", "Message"),
        severity=first("severity").lower(),
        generation=number(entry.get("observedGeneration")),
        time=first(*_TIMES),
    )
