"""Repeats a check until it passes or the time is up."""

import time
from collections.abc import Callable

from kubeferry.core.errors import KubeferryError
from kubeferry.telemetry.redaction import mask

_POLL_SECONDS = 0.2

#: Returns what is still awaited, or "" if nothing is. Raises if waiting longer would not help.
Check = Callable[[], str]
#: `poll`, or a wrapper that shows its progress.
Wait = Callable[[Check, float], None]


class TimedOut(KubeferryError):
    reason = "TimedOut"

    def __init__(self, timeout: float, awaited: str) -> None:
        super().__init__(f"gave up after {timeout:g} s: {awaited}")


def poll(check: Check, timeout: float, on_progress: Callable[[str], None] = lambda _: None) -> None:
    """Runs the check at least once."""
    deadline = time.monotonic() + timeout
    while awaited := " ".join(mask(check()).split()):
        if time.monotonic() > deadline:
            raise TimedOut(timeout, awaited)
        on_progress(awaited)
        time.sleep(_POLL_SECONDS)
