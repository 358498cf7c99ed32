"""The time at which a copy is judged, by the clock of the copy's own cluster."""

import math
from dataclasses import dataclass
from typing import Self

from kubeferry.apis import fieldsets
from kubeferry.core import times
from kubeferry.core.keys import Object

# The API servers of one cluster may disagree by this much.
_TOLERATED_SKEW_SECONDS = 30


@dataclass(frozen=True)
class Moment:
    now: float
    #: When kubeferry last changed the copy. 0 means long ago.
    changed_at: float = 0

    @classmethod
    def of(cls, obj: Object, now: float, was_just_written: bool = False) -> Self:
        """Takes the time of the last change from the copy, so that it survives any restart."""
        ours = filter(fieldsets.is_ours, fieldsets.entries(obj))
        changed_at = max((seconds(each.get("time")) for each in ours), default=0)
        if was_just_written:
            return cls(now, min(changed_at or now, now))
        if changed_at > now + _TOLERATED_SKEW_SECONDS:
            # The cluster's clock has been set back since. Waiting for it could take for ever.
            return cls(now)
        return cls(now, min(changed_at, now))

    @property
    def age(self) -> float:
        return self.now - self.changed_at


#: For an object from a file: whatever it waits for, it has waited long enough.
MUCH_LATER = Moment(now=1e12)
NEVER = math.inf


def seconds(timestamp: str | None) -> float:
    """Returns a Kubernetes time in seconds since 1970, or 0 if it is unset."""
    return times.parse(timestamp) if timestamp else 0
