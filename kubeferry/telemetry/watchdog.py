"""Detects stuck threads for /healthz, without mistaking a slow server for a stuck thread.

Every request has a deadline, so a working thread finishes requests regularly, even if they all
fail. Each finished request counts as progress. A thread that makes no progress is stuck, and only a
restart frees its locks and connections.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

_watchdogs: set["Watchdog"] = set()
_current = threading.local()


class Watchdog:
    """Reports its owner as stuck unless `beat` is called regularly, until `end` is called.

    `pauses` is how many seconds the owner may normally be idle between beats. An owner that
    `is_local` waits for no server, so an outage does not reset its watchdog.
    """

    def __init__(self, name: str, pauses: float = 0, is_local: bool = False) -> None:
        self.name = name
        self.is_local = is_local
        self._pauses = pauses
        self.beat()
        _watchdogs.add(self)

    def beat(self) -> None:
        self.due_at = time.monotonic() + self._pauses

    def end(self) -> None:
        _watchdogs.discard(self)


@contextmanager
def expect_progress(name: str, pauses: float = 0, is_local: bool = False) -> Iterator[None]:
    """Expects this thread to call `progress` during the block. It may idle `pauses` seconds."""
    watchdog = _current.watchdog = Watchdog(name, pauses, is_local)
    try:
        yield
    finally:
        watchdog.end()


def progress() -> None:
    """Resets this thread's watchdog, if it has one."""
    if watchdog := getattr(_current, "watchdog", None):
        watchdog.beat()


def delegate() -> Callable[[], None]:
    """Returns an initializer for other threads, whose progress then counts as this thread's."""
    return partial(setattr, _current, "watchdog", getattr(_current, "watchdog", None))


def reset_all() -> None:
    """Resets every watchdog. Call this when the hub or Redis is unreachable.

    Threads pile up waiting for those two, and restarting the process would not help.
    """
    for watchdog in _watchdogs.copy():
        if not watchdog.is_local:
            watchdog.beat()


def stuck(grace_seconds: float) -> list[str]:
    """Returns the names of the watchdogs that are more than `grace_seconds` overdue."""
    limit = time.monotonic() - grace_seconds
    return sorted({watchdog.name for watchdog in _watchdogs.copy() if watchdog.due_at < limit})
