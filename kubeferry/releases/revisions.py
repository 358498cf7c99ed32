"""The stored form of a revision: Secrets in kubeferry's namespace.

A revision is gzipped JSON, cut into parts that fit a Secret. Its ID is random and its Secrets are
immutable, so a name always stands for the same content.
"""

import base64
import gzip
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakValueDictionary

import orjson

from kubeferry.apis import marks
from kubeferry.apis.rollout import HistoryEntry
from kubeferry.apis.selectors import LabelSelector, Requirement, Scope
from kubeferry.core.hashing import digest
from kubeferry.core.keys import HUB, SECRETS, SYSTEM_NAMESPACE, Key, Object
from kubeferry.sdk.context import HubRead

_OF_POLICY = f"{marks.DOMAIN}/revision-of"
_NUMBER = f"{marks.DOMAIN}/revision"
_ID = f"{marks.DOMAIN}/revision-id"
_PART_BYTES = 900_000


@dataclass(eq=False)
class Revision:
    """The content of a stored revision. A process caches it for as long as a syncer uses it."""

    content: Mapping[str, Any] = field(repr=False)
    #: By name: the versions of the Secrets that it was read from.
    versions: Mapping[str, str] = field(default_factory=dict)


#: By policy and ID.
_loaded: WeakValueDictionary[tuple[str, str], Revision] = WeakValueDictionary()


def scope_of(policy: str) -> Scope:
    ours = LabelSelector(match_labels={_OF_POLICY: digest(policy)})
    return Scope(HUB, SECRETS, SYSTEM_NAMESPACE, selector=ours)


def scope_with(policy: str, ids: Collection[str]) -> Scope:
    """Returns the scope of these revisions' Secrets alone."""
    among = Requirement(key=_ID, operator="In", values=tuple(ids))
    ours = LabelSelector(match_labels={_OF_POLICY: digest(policy)}, match_expressions=(among,))
    return Scope(HUB, SECRETS, SYSTEM_NAMESPACE, selector=ours)


def key_of(secret: Object) -> Key:
    return Key.of(HUB, SECRETS, secret)


def number_and_id(secret: Object) -> tuple[int, str] | None:
    labels = marks.labels(secret)
    number = labels.get(_NUMBER, "")
    return (int(number), labels.get(_ID, "")) if number.isdecimal() else None


def as_secrets(policy: str, entry: HistoryEntry, content: Object) -> Iterator[Object]:
    data = gzip.compress(orjson.dumps([policy, entry.id, content]), 6)
    labels = {_OF_POLICY: digest(policy), _NUMBER: str(entry.revision), _ID: entry.id}
    for number, start in enumerate(range(0, len(data), _PART_BYTES)):
        yield {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {
                "name": _name(entry.id, number),
                "namespace": SYSTEM_NAMESPACE,
                "labels": labels,
                "annotations": {marks.POLICY: policy},
            },
            "type": _NUMBER,
            "immutable": True,
            "data": {"part": base64.b64encode(data[start : start + _PART_BYTES]).decode()},
        }


def load(read: HubRead, policy: str, ids: Collection[str]) -> dict[str, Revision]:
    """Returns the revisions by ID, without those that are missing or damaged.

    It reads by name, because a list by label would have the hub look at every cluster's Secret.
    """
    found = {}
    for wanted in ids:
        cached = _loaded.get((policy, wanted))
        is_current = cached and _is_unchanged(read, cached)
        if revision := cached if is_current else _read(read, policy, wanted):
            found[wanted] = _loaded[policy, wanted] = revision
    return found


def _name(revision_id: str, part: int) -> str:
    return f"revision-{revision_id}-{part:03}"


def _is_unchanged(read: HubRead, revision: Revision) -> bool:
    return all(
        [*map(_version, read.list(Scope(HUB, SECRETS, SYSTEM_NAMESPACE, name)))] == [version]
        for name, version in revision.versions.items()
    )


def _version(secret: Object) -> str:
    # A Secret that `diff -f` assumes to exist has no version.
    return digest([secret["metadata"].get(each) for each in ("uid", "resourceVersion")])


def _read(read: HubRead, policy: str, revision_id: str) -> Revision | None:
    parts: list[Object] = []
    while part := read(Key(HUB, SECRETS, SYSTEM_NAMESPACE, _name(revision_id, len(parts)))):
        parts.append(part)
    # gzip's checksum fails if a part is missing or changed.
    with suppress(EOFError, OSError, LookupError, ValueError, TypeError, zlib.error):
        data = b"".join(base64.b64decode(each["data"]["part"]) for each in parts)
        *named, content = orjson.loads(gzip.decompress(data))
        versions = {each["metadata"]["name"]: _version(each) for each in parts}
        return Revision(content, versions) if named == [policy, revision_id] else None
    return None
