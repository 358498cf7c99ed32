"""What a worker is handed when it takes a key from the queue."""

from dataclasses import dataclass
from enum import StrEnum

from kubeferry.core.keys import Key
from kubeferry.state.key_state import KeyState
from kubeferry.state.queue.lease import Lease


class Lane(StrEnum):
    #: Changes that a watch has just seen, reruns, and policies and clusters. They go first.
    LIVE = "live"
    #: Listings, resyncs and the retries of sources.
    BULK = "bulk"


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
