"""An API server's clock, which wrote the times in its objects and may differ from ours."""

import math
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime

_REFRESH_SECONDS = 60
# The Date header has whole seconds, so a smaller difference says nothing.
_RESOLUTION_SECONDS = 2


class ServerClock:
    def __init__(self) -> None:
        self._ahead_by = 0.0
        self._read_at = -math.inf

    def now(self) -> float:
        """Returns the server's time in seconds since 1970, or ours if the server has not said."""
        return time.time() + self._ahead_by

    @property
    def is_stale(self) -> bool:
        return time.monotonic() - self._read_at > _REFRESH_SECONDS

    def read_header(self, line: bytes) -> None:
        name, _, value = line.partition(b":")
        if name.lower() == b"date":
            with suppress(ValueError, OverflowError):
                ahead_by = parsedate_to_datetime(value.decode()).timestamp() - time.time()
                self._ahead_by = ahead_by if abs(ahead_by) > _RESOLUTION_SECONDS else 0
                self._read_at = time.monotonic()
