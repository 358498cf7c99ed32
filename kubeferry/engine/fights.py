"""Stops a write loop with a controller that keeps undoing what kubeferry writes.

There are two limits, because only a copy has a record in which workers can share a count:

- After `_MAX_REPAIRS` repairs of one field, the copy is reported as `Contested`, and is repaired
  only once every `_PAUSE_SECONDS`. The counts are in the copy's record.
- `RepeatLimiter` caps identical writes in one worker. It covers the writes that leave no record:
  a source's status, and a write to a copy that fails halfway or is not recognized as a repair.
"""

import threading
import time
from collections.abc import Callable, Mapping, Sequence

from kubeferry.apis.records import Repairs
from kubeferry.core.errors import KubeferryError
from kubeferry.core.hashing import digest

_MAX_REPAIRS = 8
_PAUSE_SECONDS = 120
#: The counts are reset once no repair has been needed for this long.
_RESET_SECONDS = 300

_MAX_REPEATS = 100
_WINDOW_SECONDS = 60


class Contested(KubeferryError):
    reason = "Contested"


class RepairPaused(Contested):
    retryable = False

    def __init__(self, message: str, due_in: float) -> None:
        super().__init__(message)
        self.due_in = due_in


def recent_counts(repairs: Repairs | None) -> Mapping[str, int]:
    return repairs.counts if repairs and time.time() - repairs.last_at < _RESET_SECONDS else {}


def count_repair(repairs: Repairs | None, fields: Sequence[str]) -> Repairs:
    counts = recent_counts(repairs)
    increased = {field: counts.get(field, 0) + 1 for field in fields}
    return Repairs({**counts, **increased}, int(time.time()))


def pause_left(repairs: Repairs | None) -> float:
    """Returns the seconds until a contested field may be repaired again."""
    if repairs is None or max(repairs.counts.values(), default=0) < _MAX_REPAIRS:
        return 0
    return max(0, repairs.last_at + _PAUSE_SECONDS - time.time())


def check_repair(repairs: Repairs | None, fields: Sequence[str], managers: Sequence[str]) -> None:
    """Raises RepairPaused if any of these fields has been repaired too often."""
    counts = recent_counts(repairs)
    contested = [field for field in fields if counts.get(field, 0) >= _MAX_REPAIRS]
    if not contested:
        return
    who = ", ".join(managers) or "something"
    if contested == [""]:
        message = f"{who} keeps deleting the copy"
    else:
        message = f"{who} keeps changing {', '.join(contested[:3])}; stop that, or ignore the field"
    raise RepairPaused(message, pause_left(repairs) + 1)


class RepeatLimiter:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._began = clock()
        self._repeats: dict[str, tuple[str, int]] = {}
        self._lock = threading.Lock()

    def count(self, subject: str, content: object) -> None:
        """Call before a write. Raises if the same write was repeated too often in this window."""
        written = digest(content)
        with self._lock:
            if self._clock() - self._began > _WINDOW_SECONDS:
                self._began, self._repeats = self._clock(), {}
            earlier, repeats = self._repeats.get(subject, (written, 0))
            repeats = repeats + 1 if earlier == written else 1
            self._repeats[subject] = written, repeats
        if repeats > _MAX_REPEATS:
            raise Contested(f"something keeps undoing what kubeferry writes to {subject}")
