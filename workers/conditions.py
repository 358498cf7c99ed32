"""Writes status, only when it has changed, and the Events that announce the change."""

import logging

from kubeferry.api.keys import Key, Object
from kubeferry.api.kinds import Verdict, ready_condition
from kubeferry.kube.client import Client
from workers.events import timestamp, warn

log = logging.getLogger(__name__)

# Stages that every policy passes through, which are nothing to warn about.
_ROUTINE = ("Progressing", "Withdrawing", "Suspended")


def write_status(hub: Client, key: Key, obj: Object, verdict: Verdict, fields: Object) -> Object:
    """Returns the object as it now is. An empty value in `fields` removes that field."""
    earlier = ready_condition(obj)
    condition = {
        "type": "Ready",
        "status": str(verdict.ready),
        "reason": verdict.reason,
        "message": verdict.message,
        "observedGeneration": obj["metadata"]["generation"],
    }
    unmoved = earlier.get("status") == condition["status"]
    condition["lastTransitionTime"] = earlier["lastTransitionTime"] if unmoved else timestamp()
    merged = obj.get("status", {}) | fields | {"conditions": [condition]}
    status = {name: value for name, value in merged.items() if value}
    if status == obj.get("status"):
        return obj
    written = hub.update_status(key, obj | {"status": status})
    if earlier.get("reason") != verdict.reason and verdict.reason not in _ROUTINE:
        level = logging.INFO if verdict.ready else logging.WARNING
        log.log(level, "%s: %s: %s", key, verdict.reason, verdict.message)
        if not verdict.ready and not status.get("failures"):
            warn(hub, obj, verdict.reason, verdict.message)
    return written
