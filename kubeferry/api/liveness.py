"""Tells a process that is stuck from one that only waits for a server.

Every request has a deadline, so a thread at work ends one now and then even if all of them fail.
One that does not is stuck, and only a restart frees what it holds.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_pulses: set["Pulse"] = set()
_current = threading.local()


class Pulse:
    """Must beat from its creation until it is ended."""

    def __init__(self, name: str, pauses: float = 0) -> None:
        self.name = name
        self._pauses = pauses
        self.beat()
        _pulses.add(self)

    def beat(self) -> None:
        self.due_at = time.monotonic() + self._pauses

    def end(self) -> None:
        _pulses.discard(self)


@contextmanager
def at_work(name: str, pauses: float = 0) -> Iterator[None]:
    """This thread must make `progress` within the block. It may rest for `pauses` seconds."""
    pulse = _current.pulse = Pulse(name, pauses)
    try:
        yield
    finally:
        pulse.end()


def progress() -> None:
    if pulse := getattr(_current, "pulse", None):
        pulse.beat()


def excuse_all() -> None:
    """The hub or Redis has failed. Threads queue up behind those, and no restart would help."""
    for pulse in _pulses.copy():
        pulse.beat()


def stuck(patience: float) -> list[str]:
    limit = time.monotonic() - patience
    return sorted({pulse.name for pulse in _pulses.copy() if pulse.due_at < limit})
