"""Writes Events. Failures are ignored, because a terminating namespace refuses new Events."""

import time
from contextlib import suppress

from kubeferry.apis.marks import FIELD_MANAGER
from kubeferry.core import times
from kubeferry.core.errors import KubeferryError
from kubeferry.core.hashing import digest
from kubeferry.core.keys import EVENTS, Key, Object
from kubeferry.kube.client import Client


def warn(client: Client, obj: Object, reason: str, message: str) -> None:
    with suppress(KubeferryError):
        _create(client, _key(obj, f"{time.time_ns():x}"), obj, reason, message)


def inform(client: Client, obj: Object, reason: str, message: str) -> None:
    with suppress(KubeferryError):
        _create(client, _key(obj, f"{time.time_ns():x}"), obj, reason, message, "Normal")


def warn_once(client: Client, obj: Object, reason: str, message: str) -> None:
    """Writes the Event unless it exists. Its name is a hash of its content."""
    key = _key(obj, digest([obj["metadata"]["uid"], reason, message]))
    with suppress(KubeferryError):
        if client.get(key) is None:
            _create(client, key, obj, reason, message)


def _key(obj: Object, suffix: str) -> Key:
    metadata = obj["metadata"]
    name = f"{metadata['name'][:200].rstrip('.-')}.{suffix}"
    return Key("", EVENTS, metadata.get("namespace", "default"), name)


def _create(
    client: Client, key: Key, obj: Object, reason: str, message: str, kind: str = "Warning"
) -> None:
    known = obj | obj["metadata"]
    fields = ("apiVersion", "kind", "namespace", "name", "uid")
    event = {
        "metadata": {"name": key.name},
        "involvedObject": {field: known[field] for field in fields if field in known},
        "type": kind,
        "reason": reason,
        "message": message,
        "source": {"component": FIELD_MANAGER},
        "firstTimestamp": times.now(),
        "lastTimestamp": times.now(),
        "count": 1,
    }
    client.create(key, event)
