"""Combines a custom resource's rule, the conventions and the time since its last change."""

import re
from dataclasses import replace

from kubeferry.apis.health import HEALTHY, CopyHealth, Health
from kubeferry.core.keys import Object
from kubeferry.kinds.custom_health.conventions import by_convention
from kubeferry.kinds.custom_health.freshness import has_reacted, is_behind
from kubeferry.kinds.custom_health.rules import Rule, rule_for
from kubeferry.kinds.custom_health.status import generation_of, mapping, number, text, values_at
from kubeferry.kinds.pod_faults import PATIENCE_SECONDS

#: How long a controller gets to react to a change, if nothing says that it will.
GRACE_SECONDS = 10
_LONGEST_MESSAGE = 300
_PAUSES = ("suspend", "suspended", "paused", "pause")
_MISSING_INPUT = re.compile(r'\b(secret|configmap)s? "[^"]+" not found', re.IGNORECASE)
_UNCONFIRMED = "unconfirmed: its status looks healthy, but may be from before the last change"


def judge(obj: Object, *, has_status: bool, age: float | None) -> CopyHealth:
    """Returns the health of a custom resource.

    `has_status` means that its type has a status subresource. `age` is the seconds since its spec
    changed, and None means long ago.
    """
    found = _judge(obj, rule_for(obj), has_status, age)
    return replace(found, message=" ".join(found.message.split())[:_LONGEST_MESSAGE])


def _pause_of(obj: Object) -> str:
    """Returns the field that tells the object's controller to leave it alone, or ""."""
    spec = mapping(obj.get("spec"))
    return next((f"spec.{name}" for name in _PAUSES if spec.get(name) is True), "")


def _judge(obj: Object, rule: Rule, has_status: bool, age: float | None) -> CopyHealth:
    if rule.static and rule.static.match(obj, Health.HEALTHY):
        return HEALTHY
    grace_left = 0 if age is None else max(0, GRACE_SECONDS - age)
    if is_behind(obj):
        found: CopyHealth | None = _while_behind(obj, rule)
    else:
        found = _read(obj, rule)
    if (pause := _pause_of(obj)) and not (found and found.health is Health.DEGRADED):
        return CopyHealth(Health.UNCHECKED, f"{pause} is true, so its status shows nothing new")
    if found is None:
        return _without_signal(obj, rule, has_status, grace_left)
    is_early = age is not None and age < PATIENCE_SECONDS
    if is_early and found.health is Health.DEGRADED and _MISSING_INPUT.search(found.message):
        # As for a Pod: another controller may be about to create it.
        return _waiting(found.message, PATIENCE_SECONDS - (age or 0))
    if found.health is Health.PROGRESSING or age is None or has_reacted(obj, age):
        return found
    if found.health is Health.HEALTHY and rule.reports is False:
        return found
    # An old failure waits too, or it would end the rollout of its own fix.
    if grace_left:
        return _waiting("its controller may not have seen the last change yet", grace_left)
    return CopyHealth(Health.UNCHECKED, _UNCONFIRMED) if found.health is Health.HEALTHY else found


def _while_behind(obj: Object, rule: Rule) -> CopyHealth:
    """Some controllers, such as Flux's, advance `status.observedGeneration` only on success."""
    conditions = map(mapping, values_at(obj, "status.conditions.*"))
    generation = generation_of(obj)
    current = [each for each in conditions if number(each.get("observedGeneration")) == generation]
    if any(text(each.get("type")) in ("Ready", "Stalled") for each in current):
        found = _read(obj | {"status": {"conditions": current}}, rule)
        if found and found.health is Health.DEGRADED:
            return found
    return _waiting("its controller has not observed the last change")


def _read(obj: Object, rule: Rule) -> CopyHealth | None:
    for check in rule.checks:
        if found := check.match(obj):
            return found
    if not (rule.otherwise and obj.get("status")):
        return by_convention(obj, rule.ignored)
    if rule.otherwise is Health.HEALTHY:
        return HEALTHY
    # The rule has decided, but the conventions may know the cause.
    found = by_convention(obj, rule.ignored)
    is_unchecked = rule.otherwise is Health.UNCHECKED
    default = "its status does not say whether it works" if is_unchecked else "it is not ready"
    return CopyHealth(rule.otherwise, (found and found.message) or default)


def _without_signal(obj: Object, rule: Rule, has_status: bool, grace_left: float) -> CopyHealth:
    if rule.reports is False:
        return HEALTHY
    status = obj.get("status")
    phase = text(mapping(status).get("phase")) or text(mapping(status).get("state"))
    if rule.reports:
        return _waiting(f"it is {phase}" if phase else "its controller has not reported yet")
    # A first status often has only defaults or bookkeeping, so it gets the grace period too.
    if grace_left and (has_status or status):
        return _waiting("its controller has not reported yet", grace_left)
    if phase:
        return CopyHealth(Health.UNCHECKED, f"its state {phase} is not a known sign of health")
    message = "its status has no known sign of health" if status else "it has no status"
    return CopyHealth(Health.UNCHECKED, message)


def _waiting(message: str, recheck_in: float | None = None) -> CopyHealth:
    return CopyHealth(Health.PROGRESSING, message, recheck_in)
