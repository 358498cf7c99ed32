"""What a reconcile leaves behind about each copy. Neither holds any of its content."""

from dataclasses import dataclass
from enum import StrEnum


@dataclass(frozen=True, slots=True)
class Record:
    """What is known of a copy. All empty: it was seen, but never examined."""

    policy: str = ""
    #: A keyed hash of what was applied.
    digest: str = ""
    uid: str = ""
    resource_version: str = ""
    #: Of the object that came back. Empty once anything else has been seen there.
    fingerprint: str = ""


class State(StrEnum):
    SYNCED = "synced"
    PENDING = "pending"
    FAILED = "failed"


@dataclass(frozen=True, slots=True)
class Outcome:
    """How one policy's copy of one source stands on one cluster."""

    state: State
    reason: str = ""
    message: str = ""


SYNCED = Outcome(State.SYNCED)
