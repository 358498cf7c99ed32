"""Lets threads share one live read, without giving any thread a result that is too old."""

import math
import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast
from weakref import WeakValueDictionary

Value = TypeVar("Value")


@dataclass
class _Reading:
    lock: threading.Lock = field(default_factory=threading.Lock)
    began_at: float = -1
    value: Any = None


class SingleFlight:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._readings: WeakValueDictionary[Hashable, _Reading] = WeakValueDictionary()
        #: For `since`: when each result's read began, when the result expires, and the result.
        self._recent: dict[Hashable, tuple[float, float, object]] = {}

    def recent(self, subject: Hashable, read: Callable[[], Value]) -> Value:
        """Like `get`, but a result is reused for ten times as long as it took to read.

        However often it is asked for, the read then takes up at most a tenth of the time.
        """
        return self.since(subject, -math.inf, read)

    def since(
        self, subject: Hashable, start: float, read: Callable[[], Value], at_least: float = 0
    ) -> Value:
        """Like `recent`, but only if that read began after `start`, by the monotonic clock.

        A result is kept for `at_least` seconds, however quick the read was.
        """
        asked_at = time.monotonic()
        with self._lock:
            reading = self._readings.setdefault(subject, _Reading())
        with reading.lock:
            began_at, expires_at, known = self._recent.get(subject, (0, 0, None))
            if began_at > min(start, asked_at) and asked_at < expires_at:
                return cast(Value, known)
            began_at, value = time.monotonic(), read()
            with self._lock:
                now = time.monotonic()
                self._recent = {key: each for key, each in self._recent.items() if each[1] > now}
                expires_at = began_at + max(at_least, 10 * (now - began_at))
                self._recent[subject] = began_at, expires_at, value
            return value

    def get(self, subject: Hashable, read: Callable[[], Value]) -> Value:
        """Returns the result of a read of `subject` that began after this call did."""
        asked_at = time.monotonic()
        with self._lock:
            reading = self._readings.setdefault(subject, _Reading())
        with reading.lock:
            if reading.began_at <= asked_at:
                began_at = time.monotonic()
                reading.value, reading.began_at = read(), began_at
            value: Value = reading.value
            return value
