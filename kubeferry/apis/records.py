"""What a reconcile records about each copy. None of the copy's content is recorded."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from kubeferry.apis.health import CopyHealth
from kubeferry.core.keys import Object


@dataclass(frozen=True, slots=True)
class Repairs:
    """The recent repairs of a copy's drift. Workers share the counts, to detect a write loop."""

    #: How often each field was repaired, by JSON pointer. An empty pointer is the whole copy.
    counts: Mapping[str, int] = field(default_factory=dict)
    #: When the last repair was, in seconds since 1970.
    last_at: int = 0


@dataclass(frozen=True, slots=True)
class Assessment:
    """What a copy's status said when it was last read."""

    #: The `id` of the health rule that was applied.
    rule: str
    health: CopyHealth
    #: Whether the copy's controller had observed the copy's generation.
    is_current: bool
    #: The few fields of the status that are aggregated.
    fields: Object = field(default_factory=dict)
    #: When the copy is to be assessed again in any case, in seconds since 1970.
    expires_at: float | None = None


@dataclass(frozen=True, slots=True)
class Record:
    """What is known of a copy. An empty record means that it was seen but never examined."""

    policy: str = ""
    #: A keyed hash of what was applied.
    digest: str = ""
    uid: str = ""
    resource_version: str = ""
    #: The fingerprint of the copy after the apply. Cleared when the copy is seen to differ.
    fingerprint: str = ""
    #: The copy's status is watched, and has not changed since `resource_version`.
    is_observed: bool = False
    #: The UID of the source that the copy was last in sync with.
    source_uid: str = ""
    repairs: Repairs | None = None
    #: JSON pointers to the fields that the member's own controllers manage.
    members_fields: tuple[str, ...] = ()
    assessment: Assessment | None = None
    #: The policy's `request_digest` when the copy was last read or written.
    request: str = ""


class State(StrEnum):
    SYNCED = "synced"
    PENDING = "pending"
    #: The prune guard keeps the copy instead of deleting it. Status counts it as pending.
    HELD = "held"
    FAILED = "failed"


class Cause(StrEnum):
    """What a release needs to know about a copy that is out of sync. Copies are counted by it."""

    #: The copy is wanted, and is written at a later step.
    WAITING = "waiting"
    #: Like WAITING, and a dry run has shown that the copy does not exist yet.
    MISSING = "missing"
    #: The copy is unwanted, and is pruned at a later step.
    PRUNABLE = "prunable"
    #: The copy is unwanted, and pruning it has been held, has failed or is in doubt.
    PRUNING = "pruning"
    #: The copy is unwanted, and stays for a reason that no release waits for.
    KEPT = "kept"


@dataclass(frozen=True, slots=True)
class Outcome:
    """The state of one policy's copy of one source on one cluster."""

    state: State
    reason: str = ""
    message: str = ""
    #: None if the policy does not assess health, or the copy is not wanted.
    health: CopyHealth | None = None
    #: Set if this outcome summarizes several copies: their count by state, health and cause.
    counts: tuple[tuple[str, int], ...] = ()
    cause: Cause | None = None

    @property
    def counted_as(self) -> list[str]:
        """The names under which a single copy is counted."""
        return [
            each for each in (self.state, self.health and self.health.health, self.cause) if each
        ]


SYNCED = Outcome(State.SYNCED)
#: For a copy that is not counted, such as an idle hook. It is stored so that the source is
#: reconciled, and its copy pruned, once the policy no longer has it.
IGNORED = Outcome(State.SYNCED, counts=(("ignored", 1),))
NOT_RECORDED = Outcome(State.PENDING, "Progressing", "the policy is being read")
CLUSTER_NOT_READY = "ClusterNotReady"


def not_ready(cluster: str) -> Outcome:
    message = f"{cluster} is not ready; see `kubectl describe remotecluster {cluster}`"
    return Outcome(State.PENDING, CLUSTER_NOT_READY, message)


@dataclass(frozen=True)
class Permits:
    """What a worker may delete for one source, although the prune guard would hold it."""

    #: The clusters on which a copy may be deleted although its source is missing.
    source_missing: frozenset[str] = frozenset()
    #: The clusters on which the guard has counted no more than `pruning.confirmAbove` copies.
    counted: frozenset[str] = frozenset()
    #: The clusters for which a user has confirmed the deletion.
    pruned: frozenset[str] = frozenset()
    #: A watch saw the source being deleted, and not because its time to live had passed.
    source_deleted: bool = False
    #: The UIDs under which a watch has recently seen the source being deleted.
    deleted_uids: frozenset[str] = frozenset()
    #: The source's keep annotation when it was last seen. No permit overrides it.
    keep_annotation: str = ""


class CopyChange(NamedTuple):
    """A prune or a drift repair. Equal changes are aggregated into one Event on the policy."""

    cluster: str
    action: str
    cause: str
