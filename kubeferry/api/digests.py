"""Short hashes that stand in for objects, so that nothing has to keep the objects."""

from hashlib import blake2b

import orjson

from kubeferry.api import marks
from kubeferry.api.keys import Object, ResourceType

_WATCHED = ("uid", "generation", "labels", "finalizers", "deletionTimestamp")


def digest(value: object, key: bytes = b"") -> str:
    encoded = orjson.dumps(value, option=orjson.OPT_SORT_KEYS, default=repr)
    return blake2b(encoded, digest_size=12, key=key).hexdigest()


def fingerprint(obj: Object, resource_type: ResourceType, with_status: bool = False) -> str:
    """Changes whenever the object does, except where the change is known to be to its status.

    Times in managedFields cannot tell this, as they do not separate two edits in one second.
    """
    metadata = obj["metadata"]
    if resource_type.has_status and "generation" in metadata and not with_status:
        annotations = marks.annotations(obj) | {marks.STATUS: ""}
        return digest([annotations, *(metadata.get(name) for name in _WATCHED)])
    return digest([metadata["uid"], metadata["resourceVersion"]])
