"""Writes status, only when it has changed, and the Events that announce the change."""

import logging

import orjson

from kubeferry.api import marks, times
from kubeferry.api.keys import Key, Object
from kubeferry.api.kinds import Verdict, ready_condition, status_of
from kubeferry.engine.kinds import kind_of
from kubeferry.kube.client import Client, unchanged
from workers.events import warn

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
    condition["lastTransitionTime"] = earlier["lastTransitionTime"] if unmoved else times.now()
    merged = status_of(obj) | fields | {"conditions": [condition]}
    status = {name: value for name, value in merged.items() if value}
    written = _store(hub, key, obj, status)
    if earlier.get("reason") != verdict.reason and verdict.reason not in _ROUTINE:
        level = logging.INFO if verdict.ready else logging.WARNING
        log.log(level, "%s: %s: %s", key, verdict.reason, verdict.message)
        if not verdict.ready and not status.get("failures"):
            warn(hub, obj, verdict.reason, verdict.message)
    return written


def _store(hub: Client, key: Key, obj: Object, status: Object) -> Object:
    kind = kind_of(key)
    if kind and kind.foreign:
        if status != status_of(obj):
            annotations = {marks.STATUS: orjson.dumps(status).decode()}
            obj = hub.patch(key, {"metadata": {**unchanged(obj), "annotations": annotations}})
        status = (obj.get("status") or {}) | kind.foreign.own_status(obj)
    if status == obj.get("status"):
        return obj
    # Without the spec, which may be one that cannot be sent.
    head = {name: obj[name] for name in ("apiVersion", "kind")}
    head["metadata"] = {"name": key.name, **unchanged(obj)}
    return hub.update_status(key, head | {"status": status})
