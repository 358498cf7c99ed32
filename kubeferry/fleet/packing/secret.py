"""The Secret that `pack` stores."""

import base64
import gzip
from collections.abc import Sequence

import orjson

from kubeferry.apis import marks
from kubeferry.core import removals
from kubeferry.core.errors import BadInput
from kubeferry.core.keys import Object
from kubeferry.core.manifests import read_stored

#: The type by which `pack` knows its own Secrets. A Secret's type cannot be changed.
SECRET_TYPE = f"{marks.DOMAIN}/manifests"
ENTRY = "manifests.json.gz"
MAX_SECRET_BYTES = 2**20

_MAX_ANNOTATION_BYTES = 256 * 2**10
# For the annotation's name, and the fields that kubectl adds, such as the namespace.
_KUBECTL_ADDS_BYTES = 512


def packed(objects: Sequence[Object], namespace: str, name: str) -> Object:
    """Returns the Secret. Its bytes depend on the objects, and not on their layout."""
    options = orjson.OPT_SORT_KEYS | orjson.OPT_APPEND_NEWLINE
    lines = b"".join(orjson.dumps(obj, option=options) for obj in objects)
    content = bytearray(gzip.compress(lines, mtime=0))
    # This byte names the operating system, and differs between versions of Python.
    content[9] = 255
    if len(content) > MAX_SECRET_BYTES:
        raise BadInput(
            f"the manifests compress to {len(content):,} bytes, and a Secret holds at most 1 MiB; "
            "pack them as several Secrets, and list each in spec.manifests"
        )
    secret = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": name} | ({"namespace": namespace} if namespace else {}),
        "type": SECRET_TYPE,
        "data": {ENTRY: base64.b64encode(content).decode()},
    }
    # The input was within the limits, but it may have grown as JSON.
    read_stored(secret, f"Secret {name}")
    return secret


def with_confirmation(secret: Object, is_confirmed: bool) -> Object:
    """Returns the Secret with, or without, the annotation that confirms its large removal."""
    annotations = dict(marks.annotations(secret))
    annotations.pop(marks.PRUNE_CONFIRMED, None)
    if is_confirmed:
        annotations[marks.PRUNE_CONFIRMED] = removals.confirmation(secret)
    metadata = secret["metadata"] | {"annotations": annotations}
    if not annotations:
        del metadata["annotations"]
    return secret | {"metadata": metadata}


def needs_server_side_apply(secret: Object) -> bool:
    """A client-side `kubectl apply` copies the whole object into an annotation."""
    return len(orjson.dumps(secret)) + _KUBECTL_ADDS_BYTES > _MAX_ANNOTATION_BYTES
