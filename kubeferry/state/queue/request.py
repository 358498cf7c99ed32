"""What a worker is handed when it takes a key from the queue."""

import time
from dataclasses import dataclass
from enum import StrEnum

from kubeferry.core.errors import KubeferryError
from kubeferry.core.keys import Key
from kubeferry.state.key_state import KeyState


class Lane(StrEnum):
    #: Changes that a watch has just seen, reruns, and policies and clusters. They go first.
    LIVE = "live"
    #: Listings, resyncs and the retries of sources.
    BULK = "bulk"


class LeaseLost(KubeferryError):
    reason = "LeaseLost"


@dataclass(eq=False)
class Lease:
    """The lock on a key. It expires unless renewed, so that a dead worker's keys are released."""

    key: Key
    token: str
    #: By this process's monotonic clock.
    valid_until: float

    def check(self) -> None:
        """Raises if the lease has expired. Call it before each write."""
        if time.monotonic() > self.valid_until:
            raise LeaseLost(f"the lease on {self.key} ran out")


@dataclass(frozen=True, eq=False)
class Request:
    """A request to reconcile one key."""

    lease: Lease
    state: KeyState
    #: The clusters that made the key dirty. None: all of them are to be reconciled.
    only: frozenset[str] | None
    lane: Lane
    #: When the key was enqueued, and when it was taken, by this process's monotonic clock.
    enqueued_at: float
    started_at: float
    #: The key must be planned from a snapshot that is at least this new.
    snapshot_version: str
    #: The clusters that get no work until a ping succeeds.
    unreachable: frozenset[str]
    #: The clusters on which this key has failed, and whose retry is not due yet.
    backing_off: frozenset[str]
    #: The policy whose patrol found this key out of sync, if one did.
    patrol: str

    @property
    def key(self) -> Key:
        return self.lease.key
