"""A copy's health: whether it works. A copy can be in sync and still be unhealthy."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum

from kubeferry.core.keys import CONFIGMAPS, HUB, SYSTEM_NAMESPACE, Key

#: Health rules for all policies. Each entry is a YAML list of rules.
HEALTH_RULES = Key(HUB, CONFIGMAPS, SYSTEM_NAMESPACE, "kubeferry-health-rules")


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


def passes_gate(health: Health, is_strict: bool) -> bool:
    """Whether a copy of this health lets a gate pass. `is_strict` is `health.strict`."""
    return health is Health.HEALTHY or (health is Health.UNCHECKED and not is_strict)


def type_name(kind: str, group: str) -> str:
    """Returns a name such as `ServiceMonitor.monitoring.coreos.com`."""
    return f"{kind}.{group}" if group else kind


def unchecked_advice(types: Iterable[str]) -> str:
    return (
        f"nothing shows whether these types work: {', '.join(types)}. To check one, add a rule to "
        "spec.health.rules, and try it with `kubeferry health -f FILE --rules POLICY_FILE`"
    )
