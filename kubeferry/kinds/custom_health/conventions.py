"""Reads a status by the conventions that most operators follow."""

from kubeferry.apis.health import HEALTHY, CopyHealth, Health
from kubeferry.core.keys import Object
from kubeferry.kinds.custom_health.rules import Globs
from kubeferry.kinds.custom_health.status import conditions_in, mapping


def by_convention(obj: Object, ignored: Globs) -> CopyHealth | None:
    """Returns None if the status says nothing that is understood."""
    listed = conditions_in(mapping(obj.get("status")).get("conditions"))
    conditions = {each.type: each for each in listed if each.type not in ignored}
    for name, health in (("Stalled", Health.DEGRADED), ("Reconciling", Health.PROGRESSING)):
        if (found := conditions.get(name)) and found.status == "true":
            return CopyHealth(health, found.sentence)
    if ready := conditions.get("Ready"):
        return HEALTHY if ready.status == "true" else CopyHealth(Health.PROGRESSING, ready.sentence)
    return None
