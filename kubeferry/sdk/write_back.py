"""What `Syncer.write_back` is told about the copies, and what it may do to the source."""

from dataclasses import dataclass, field

from kubeferry.apis.records import Assessment, Outcome, State
from kubeferry.core.keys import Key, Object
from kubeferry.sdk.desired import RequeueAfter, Warn


@dataclass(frozen=True)
class CopyObservation:
    """What one reconcile saw of one copy."""

    target: Key
    #: The copy's outcome. None if no copy is wanted and there is nothing to report.
    outcome: Outcome | None
    #: Whether this reconcile read the target. If not, a `copy` of None proves nothing.
    seen: bool = False
    #: The live copy. None if the object at the target is missing or is not this source's copy.
    copy: Object | None = field(default=None, repr=False)
    #: Whether any object, ours or not, was at the target before this reconcile.
    occupied: bool = False
    #: The copy as it was before this reconcile deleted it. None if it was not deleted.
    earlier: Object | None = field(default=None, repr=False)
    #: The copy's last health assessment, if it is in sync and its health is assessed.
    assessment: Assessment | None = None

    @property
    def is_gone(self) -> bool:
        return self.seen and self.copy is None

    @property
    def failure(self) -> Outcome | None:
        return self.outcome if self.outcome and self.outcome.state is State.FAILED else None


@dataclass(frozen=True)
class SetStatus:
    """Replaces the source's status."""

    status: Object = field(repr=False)


@dataclass(frozen=True)
class Patch:
    """Applies a JSON merge patch to the source."""

    change: Object = field(repr=False)


@dataclass(frozen=True)
class Bind:
    """Binds the source, a Pod, to a Node."""

    node: str


@dataclass(frozen=True)
class Delete:
    """Deletes the source."""

    grace_seconds: int


@dataclass(frozen=True)
class DropFinalizer:
    """Removes a finalizer from the source."""

    name: str


@dataclass(frozen=True)
class Enqueue:
    """Enqueues a key that depends on this one, for all of its clusters."""

    key: Key
    #: Seconds to wait. All requests within that time make one reconcile.
    after: float = 0


#: Actions run in order. All except `Enqueue` and `RequeueAfter` need the source to exist.
SourceAction = SetStatus | Patch | Bind | Delete | DropFinalizer | Warn | Enqueue | RequeueAfter
