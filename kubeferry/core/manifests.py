"""Reads the objects in a set of manifests: files, or the entries of a ConfigMap or Secret.

Errors say where the fault is, and never quote the content, which may be secret.
"""

import base64
import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator
from typing import cast

from kubeferry.core import helm
from kubeferry.core.budget import MAX_OBJECTS, Budget
from kubeferry.core.documents import located_documents
from kubeferry.core.errors import BadInput
from kubeferry.core.keys import DNS_LABEL, DNS_NAME, Object

_GZIP_MAGIC = b"\x1f\x8b"
_API_VERSION = re.compile(f"({DNS_NAME}/)?{DNS_LABEL}")
_KIND = re.compile(r"[A-Za-z][-A-Za-z0-9]{0,62}")
_NAME = re.compile(r"(?!\.\.?\Z)[^/%\x00-\x1f\x7f]+")
_NAMESPACE = re.compile(rf"(?=.{{1,63}}\Z){DNS_LABEL}")


def read_stored(store: Object, origin: str) -> list[tuple[str, Object]]:
    """Like `read_all_stored`, without the hooks that no release runs."""
    return [(at, obj) for at, obj in read_all_stored(store, origin) if helm.is_in_release(obj)]


def read_all_stored(store: Object, origin: str) -> list[tuple[str, Object]]:
    """Returns the objects in a ConfigMap or Secret, by entry name and then as written.

    `origin` names the store. Each object is paired with its location, such as `entry app.yaml of
    Secret shop/app, line 12`. An object that names no namespace has no `metadata.namespace`.
    """
    entries = sorted(_entries(store, origin).items())
    if not entries:
        raise BadInput(f"{origin} has no data")
    files = ((f"entry {name} of {origin}", content) for name, content in entries)
    objects = read_objects(files, Budget())
    if not any(helm.is_in_release(obj) for _, obj in objects):
        names = ", ".join(name for name, _ in entries[:3]) + (", ..." if entries[3:] else "")
        raise BadInput(f"{origin} contains no objects in {names}")
    return objects


def read_objects(files: Iterable[tuple[str, bytes]], budget: Budget) -> list[tuple[str, Object]]:
    """Returns each object in these named files with its location. Limits apply to the total."""
    objects: list[tuple[str, Object]] = []
    for origin, content in files:
        unpacked = _unpacked(content, origin, budget)
        documents = located_documents(unpacked, origin, budget, helm.without_pull_messages)
        # An empty file usually comes from a failed pipeline step, and accepting it would prune its
        # objects. A file with only comments is valid: Helm writes those for disabled templates.
        if not documents and b"#" not in unpacked:
            raise BadInput(
                f"{origin} is empty; if it should have no objects, remove it or put a comment in it"
            )
        for place, document in documents:
            for where, obj in _objects(document, place):
                budget.objects -= 1
                if budget.objects < 0:
                    raise BadInput(f"{where}: the input has more than {MAX_OBJECTS:,} objects")
                objects.append((where, obj))
    return objects


def _entries(store: Object, origin: str) -> dict[str, bytes]:
    is_secret = store.get("kind") == "Secret"
    encoded, plain = ("data", "stringData") if is_secret else ("binaryData", "data")
    entries = {}
    for name, value in (store.get(encoded) or {}).items():
        try:
            entries[name] = base64.b64decode(value or "")
        except ValueError:
            raise BadInput(f"entry {name} of {origin} is not base64") from None
    return entries | {
        name: (text or "").encode() for name, text in (store.get(plain) or {}).items()
    }


def _unpacked(content: bytes, origin: str, budget: Budget) -> bytes:
    """Unpacks at most one byte more than the budget has left, which is enough to be refused."""
    if not content.startswith(_GZIP_MAGIC):
        return content
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(content)) as file:
            return file.read(budget.size + 1)
    except (OSError, EOFError, zlib.error):
        raise BadInput(f"{origin}: the gzip data is damaged or cut short") from None


def _objects(document: object, where: str) -> Iterator[tuple[str, Object]]:
    match document:
        case {"kind": str(kind), "items": list() | None as items} if kind.endswith("List"):
            # In a list as the API server sends it, the items do not repeat their type.
            implied = {
                "apiVersion": cast(Object, document).get("apiVersion"),
                "kind": kind.removesuffix("List") or None,
            }
            for number, item in enumerate(items or (), 1):
                typed = implied | item if isinstance(item, dict) else item
                yield from _objects(typed, f"{where}, item {number}")
        case {"apiVersion": _, "kind": _, "metadata": {"name": _} | {"generateName": str()}}:
            obj = cast(Object, document)
            _tidy(obj["metadata"])
            _name_hook(obj, where)
            if fault := next(_faults(obj), None):
                raise BadInput(f"{where}: {fault}")
            yield where, obj
        case {"Pulled": str(), "Digest": str(), **others} if not others:
            pass  # Helm's message about an OCI chart, after an editor or tool has reformatted it.
        case _:
            raise BadInput(f"{where}: an object needs apiVersion, kind and metadata.name")


def _tidy(metadata: Object) -> None:
    """Normalizes blank metadata as Kubernetes does: to a missing field or an empty string."""
    if metadata.get("namespace") in (None, ""):
        metadata.pop("namespace", None)
    for field in ("labels", "annotations"):
        values = metadata.get(field)
        if values is None:
            metadata.pop(field, None)
        elif isinstance(values, dict):
            values |= {name: "" for name, value in values.items() if value is None}


def _name_hook(obj: Object, where: str) -> None:
    """Names a Helm hook that has only `generateName`, and refuses any other such object."""
    match obj["metadata"]:
        case {"name": name} if name not in (None, ""):
            return
        case {"generateName": str(prefix), "annotations": {helm.HOOK: str()}}:
            obj["metadata"]["name"] = helm.generated_name(prefix, obj)
        case {"generateName": str()}:
            raise BadInput(
                f"{where}: an object needs metadata.name; only a Helm hook may use generateName"
            )


def _faults(obj: Object) -> Iterator[str]:
    metadata = obj["metadata"]
    for field, value, pattern, expected in (
        ("apiVersion", obj["apiVersion"], _API_VERSION, "a version such as v1 or apps/v1"),
        ("kind", obj["kind"], _KIND, "a kind such as Deployment"),
        ("metadata.name", metadata["name"], _NAME, "an object's name"),
        (
            "metadata.namespace",
            metadata.get("namespace", "default"),
            _NAMESPACE,
            "a namespace name",
        ),
    ):
        if isinstance(value, int | float):
            yield f"{field} must be a string; quote it"
        elif not (isinstance(value, str) and pattern.fullmatch(value)):
            yield f"{field} must be {expected}"
    for field in ("labels", "annotations"):
        values = metadata.get(field, {})
        if not isinstance(values, dict):
            yield f"metadata.{field} must be a mapping"
        elif not all(isinstance(value, str) for value in values.values()):
            yield f"each value in metadata.{field} must be a string; quote numbers and booleans"
