"""Limits the bulk keys in one worker to about two batches, and their tasks to half its threads.

That is enough to keep the clusters busy, and leaves threads free for live edits.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from kubeferry.state.queue.request import Lane, Request

_BATCHES = 2
_JOBS_IN_A_BATCH = 1024


class BatchLimiter:
    def __init__(self, requests_in_flight: int, threads: int) -> None:
        self._most_tasks = max(1, threads // 2)
        self._largest = 2 * requests_in_flight
        self._batch_size = self._largest
        self._lock = threading.Lock()
        self._bulk_keys = self._bulk_tasks = 0
        #: The sizes given to tasks that are still asking Redis for their keys.
        self._reserved: list[int] = []

    def resize(self, jobs_per_key: int) -> None:
        """Keys that go to many clusters make smaller batches."""
        self._batch_size = max(1, min(self._largest, _JOBS_IN_A_BATCH // max(1, jobs_per_key)))

    @contextmanager
    def taking(self, acquire: Callable[[int], list[Request]]) -> Iterator[list[Request]]:
        """Calls `acquire` with the number of bulk keys that it may take, and counts those."""
        with self._lock:
            size = self._next_size()
            self._reserved.append(size)
        taken = 0
        try:
            requests = acquire(size)
            taken = sum(request.lane is Lane.BULK for request in requests)
        finally:
            with self._lock:
                self._reserved.remove(size)
                self._bulk_keys += taken
                self._bulk_tasks += bool(taken)
        try:
            yield requests
        finally:
            with self._lock:
                self._bulk_keys -= taken
                self._bulk_tasks -= bool(taken)

    def _next_size(self) -> int:
        if self._bulk_tasks >= self._most_tasks:
            return 0
        spare = self._batch_size * (_BATCHES - 1) - self._bulk_keys
        if spare >= sum(self._reserved):
            return self._batch_size
        # A task reserves a batch before it knows its lane, and most turn out to be live. So count
        # each reservation as one key, and allow one more key if it fits.
        return 1 if spare >= len(self._reserved) else 0
