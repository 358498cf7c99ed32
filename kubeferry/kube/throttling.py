"""Waits to repeat a request after a 429 or 5xx with Retry-After, as client-go does."""

import threading
import time

from kubeferry.telemetry import watchdog

# The total wait of one request, as a multiple of its timeout.
_DEADLINES_TO_WAIT = 6
# A 5xx is retried at most this often. A 429 is limited only by the total wait.
_MOST_FAILURES = 10

_waits = True
_thread = threading.local()


def never_wait() -> None:
    """Makes this process's requests fail at once when throttled.

    Commands wait. The long-running processes do not, because their threads serve many clusters.
    """
    global _waits
    _waits = False


def wait_in_this_thread() -> None:
    """Lifts `never_wait` for a thread that serves one cluster."""
    _thread.waits = True


class RetryBudget:
    """How much longer one request may wait."""

    def __init__(self, timeout: float) -> None:
        self._seconds_left = _DEADLINES_TO_WAIT * timeout
        self._failures = 0

    def wait(self, status: int, retry_after: int) -> bool:
        """Waits as long as a response asks, if that is allowed. Returns whether it waited."""
        self._failures += status >= 500
        may_repeat = status == 429 or (status >= 500 and self._failures <= _MOST_FAILURES)
        may_wait = getattr(_thread, "waits", _waits)
        if not (may_repeat and may_wait and 0 < retry_after <= self._seconds_left):
            return False
        self._seconds_left -= retry_after
        for _ in range(retry_after):
            time.sleep(1)
            watchdog.progress()
        return True
