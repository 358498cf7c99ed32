"""Tells whether a status describes the current spec."""

import time
from datetime import datetime

from kubeferry.apis import fieldsets
from kubeferry.core.keys import Object
from kubeferry.kinds.custom_health.status import (
    conditions_at,
    generation_of,
    mapping,
    number,
    text,
    values_at,
)

_CONDITIONS = ("status.conditions", "status.*.conditions", "status.*.*.conditions")


def is_behind(obj: Object) -> bool:
    """Whether `status.observedGeneration` names an earlier generation."""
    observed = _observed(obj)
    return observed is not None and observed < generation_of(obj)


def has_reacted(obj: Object, age: float) -> bool:
    """Whether anything shows that the status was written after the spec changed."""
    generation = generation_of(obj)
    if generation <= 1 or _observed(obj) == generation:
        return True
    conditions = [each for path in _CONDITIONS for each in conditions_at(obj, path)]
    if any(each.generation == generation for each in conditions):
        return True
    times = [each.time for each in conditions]
    changed_at = time.time() - age
    for entry in map(mapping, values_at(obj, "metadata.managedFields.*")):
        if fieldsets.is_ours(entry):
            # This time is from the member's clock, as the others are.
            changed_at = _seconds(text(entry.get("time"))) or changed_at
        elif entry.get("subresource") == "status" or "f:status" in mapping(entry.get("fieldsV1")):
            times.append(text(entry.get("time")))
    # Times are in whole seconds, so a write in the second of the change may have come before it.
    return any(_seconds(each) >= int(changed_at) + 1 for each in times)


def _observed(obj: Object) -> int | None:
    return number(mapping(obj.get("status")).get("observedGeneration"))


def _seconds(timestamp: str) -> float:
    try:
        return datetime.fromisoformat(timestamp).timestamp()
    except (ValueError, OverflowError):
        return 0
