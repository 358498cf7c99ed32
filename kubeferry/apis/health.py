"""A copy's health: whether it works. A copy can be in sync and still be unhealthy."""

from dataclasses import dataclass, field
from enum import StrEnum


class Health(StrEnum):
    """From worst to best."""

    DEGRADED = "Degraded"
    UNKNOWN = "Unknown"
    PROGRESSING = "Progressing"
    #: Nothing shows whether the copy works.
    UNCHECKED = "Unchecked"
    HEALTHY = "Healthy"

    @property
    def rank(self) -> int:
        """A sort key that puts the worst first."""
        return list(Health).index(self)


@dataclass(frozen=True, slots=True)
class CopyHealth:
    """One copy's health, with a sentence that explains it."""

    health: Health
    message: str = ""
    #: Seconds until the health may change although the copy's status does not.
    recheck_in: float | None = field(default=None, compare=False)


HEALTHY = CopyHealth(Health.HEALTHY)
