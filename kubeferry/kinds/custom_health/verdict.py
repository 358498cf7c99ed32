"""Combines a custom resource's rule, the conventions and the time since its last change."""

from dataclasses import replace

from kubeferry.apis.health import HEALTHY, CopyHealth, Health
from kubeferry.core.keys import Object
from kubeferry.kinds.custom_health.conventions import by_convention
from kubeferry.kinds.custom_health.rules import Rule, rule_for
from kubeferry.kinds.custom_health.status import mapping

#: How long a controller gets to react to a change, if nothing says that it will.
GRACE_SECONDS = 10
_LONGEST_MESSAGE = 300


def judge(obj: Object, *, has_status: bool, age: float | None) -> CopyHealth:
    """Returns the health of a custom resource.

    `has_status` means that its type has a status subresource. `age` is the seconds since its spec
    changed, and None means long ago.
    """
    rule = rule_for(obj)
    found = _read(obj, rule) or _without_signal(obj, rule, has_status, age)
    return replace(found, message=" ".join(found.message.split())[:_LONGEST_MESSAGE])


def _read(obj: Object, rule: Rule) -> CopyHealth | None:
    for check in rule.checks:
        if found := check.match(obj):
            return found
    if rule.otherwise and obj.get("status"):
        is_healthy = rule.otherwise is Health.HEALTHY
        return HEALTHY if is_healthy else CopyHealth(rule.otherwise, "it is not ready yet")
    return by_convention(obj, rule.ignored)


def _without_signal(obj: Object, rule: Rule, has_status: bool, age: float | None) -> CopyHealth:
    if rule.reports is False:
        return HEALTHY
    if rule.reports:
        return CopyHealth(Health.PROGRESSING, "its controller has not reported yet")
    if mapping(obj.get("status")):
        return CopyHealth(Health.UNCHECKED, "its status has no known sign of health")
    if has_status and age is not None and age < GRACE_SECONDS:
        return CopyHealth(Health.PROGRESSING, "it has no status yet", GRACE_SECONDS - age)
    return CopyHealth(Health.UNCHECKED, "it has no status")
