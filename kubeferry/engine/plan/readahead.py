"""Reads the objects of a batch of keys with one list request, instead of one GET each.

Create a `ReadAhead` only after the batch's keys are locked. It returns each listed object once, so
the object is as fresh as the caller needs. Any other read falls back to a GET, unless it is
`shared`.
"""

import threading
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field

from kubeferry.core.errors import KubeferryError
from kubeferry.core.keys import GVR, Key, Object
from kubeferry.kube.client import Client
from kubeferry.kube.errors import Unreachable

# Unrelated objects may sort between the batch's names, so each list asks for a few more.
_EXTRA_ITEMS = 4
_MAX_LISTS = 2


@dataclass
class _Listing:
    """What has been listed of one type in one namespace of one cluster."""

    unread: set[str]
    lists_left: int = _MAX_LISTS
    #: Objects by name. None means that a list covered the name and did not contain it.
    found: dict[str, Object | None] = field(default_factory=dict)
    error: Unreachable | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)


class ReadAhead:
    def __init__(self, names: Iterable[str] = ()) -> None:
        self._names = frozenset(names)
        self._listings: dict[tuple[str, GVR, str], _Listing] = {}
        self._locks: dict[Hashable, threading.Lock] = {}
        self._done: set[Hashable] = set()
        self._shared: dict[Key, Object] = {}

    @property
    def batch_size(self) -> int:
        return len(self._names)

    def once(self, subject: Hashable, check: Callable[[], None]) -> None:
        """Runs a check that serves the whole batch, unless it has already succeeded."""
        with self._locks.setdefault(subject, threading.Lock()):
            if subject not in self._done:
                check()
                self._done.add(subject)

    def shared(self, client: Client, key: Key) -> Object | None:
        """Reads an object once for the whole batch. A missing object is read again each time."""
        with self._locks.setdefault(("shared", key), threading.Lock()):
            if key not in self._shared and (found := client.get(key)):
                self._shared[key] = found
        return self._shared.get(key)

    def get(self, client: Client, key: Key, must_be_sure: bool = True) -> Object | None:
        """Returns the object, or None if it does not exist.

        Absence from a list is not proof, so a GET confirms it unless `must_be_sure` is False.
        """
        if len(self._names) > 1 and key.name in self._names:
            place = key.cluster, key.gvr, key.namespace
            listing = self._listings.setdefault(place, _Listing(set(self._names)))
            with listing.lock:
                while key.name in listing.unread and listing.lists_left:
                    _read(client, key, listing)
                if listing.error:
                    raise listing.error
                is_known, found = key.name in listing.found, listing.found.pop(key.name, None)
            if found or (is_known and not must_be_sure):
                return found
        return client.get(key)


def _read(client: Client, key: Key, listing: _Listing) -> None:
    """Lists from the first unread name on, and records every name that the list covers."""
    listing.lists_left -= 1
    first = Key(key.cluster, key.gvr, key.namespace, min(listing.unread))
    try:
        objects, is_last = client.list_from(first, len(listing.unread) + _EXTRA_ITEMS)
    except KubeferryError as error:
        listing.lists_left = 0
        listing.error = error if isinstance(error, Unreachable) else None
        return
    by_name = {obj["metadata"]["name"]: obj for obj in objects}
    last_name = max(by_name, default="")
    covered = {name for name in listing.unread if is_last or name <= last_name}
    listing.found |= {name: by_name.get(name) for name in covered}
    listing.unread -= covered
