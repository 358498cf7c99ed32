"""How many bulk keys a worker takes on: enough to keep the clusters busy, and so few that a live
edit finds a free thread and a short line.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from kubeferry.queue.lease import Lane, Lease

_PAGES = 2


class Room:
    def __init__(self, requests_in_flight: int) -> None:
        self._page_size = 2 * requests_in_flight
        self._lock = threading.Lock()
        self._held = self._promised = 0

    @contextmanager
    def filled_by(self, acquire: Callable[[int], list[Lease]]) -> Iterator[list[Lease]]:
        """`acquire` is told how many bulk keys it may take."""
        with self._lock:
            spare = self._page_size * (_PAGES - 1) - self._held
            size = self._page_size if spare >= self._promised else int(spare >= 0)
            self._promised += size
        leases = []
        try:
            leases = acquire(size)
        finally:
            bulk = sum(lease.lane is Lane.BULK for lease in leases)
            self._count(bulk, promised=-size)
        try:
            yield leases
        finally:
            self._count(-bulk)

    def _count(self, held: int, promised: int = 0) -> None:
        with self._lock:
            self._held += held
            self._promised += promised
