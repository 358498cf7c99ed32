"""Writes status, only when it has changed, and the Events that announce the change."""

import logging
import time
from contextlib import suppress
from datetime import UTC, datetime

from kubeferry.api.errors import KubeferryError
from kubeferry.api.keys import EVENTS, HUB, Key, Object
from kubeferry.api.kinds import Verdict, ready_condition
from kubeferry.api.marks import FIELD_MANAGER
from kubeferry.kube.client import Client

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
    condition["lastTransitionTime"] = earlier["lastTransitionTime"] if unmoved else _now()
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


def warn(hub: Client, obj: Object, reason: str, message: str) -> None:
    metadata, now = obj["metadata"], _now()
    name = f"{metadata['name'][:200].rstrip('.-')}.{time.time_ns():x}"
    key = Key(HUB, EVENTS, metadata.get("namespace", "default"), name)
    subject = {field: obj[field] for field in ("apiVersion", "kind")}
    subject |= {
        field: metadata[field] for field in ("namespace", "name", "uid") if field in metadata
    }
    event = {
        "metadata": {"name": name},
        "involvedObject": subject,
        "type": "Warning",
        "reason": reason,
        "message": message,
        "source": {"component": FIELD_MANAGER},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
    # Status already says it, and a namespace that is terminating takes no Events.
    with suppress(KubeferryError):
        hub.create(key, event)


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
