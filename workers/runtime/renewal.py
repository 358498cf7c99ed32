"""Renews the leases of all of this worker's work, in one call to Redis."""

import threading
import time
from collections import Counter
from contextlib import suppress

from kubeferry.core.errors import KubeferryError
from kubeferry.state.queue.request import Lease
from kubeferry.state.queue.workqueue import WorkQueue
from kubeferry.telemetry.watchdog import Watchdog


class LeaseRenewer:
    def __init__(self, queue: WorkQueue, lease_seconds: float) -> None:
        self._queue = queue
        self._interval = lease_seconds / 4
        self._users: Counter[Lease] = Counter()
        self._lock = threading.Lock()
        threading.Thread(target=self._renew, name="leases", daemon=True).start()

    def add(self, lease: Lease) -> None:
        """The lease is renewed until `remove` has been called as often as this."""
        with self._lock:
            self._users[lease] += 1

    def remove(self, lease: Lease) -> None:
        with self._lock:
            self._users[lease] -= 1
            if not self._users[lease]:
                del self._users[lease]

    def _renew(self) -> None:
        # This watchdog is never ended, so that the liveness probe fails if the thread dies.
        watchdog = Watchdog("lease renewal", pauses=self._interval)
        while True:
            watchdog.beat()
            time.sleep(self._interval)
            with self._lock:
                leases = list(self._users)
            # A lease that cannot be renewed expires, and its holder stops before the next write.
            with suppress(KubeferryError):
                if leases:
                    self._queue.renew(leases)
