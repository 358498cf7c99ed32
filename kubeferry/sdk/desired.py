"""What `Syncer.desired` may return: the copies that should exist, or why there are none."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import partial
from typing import Self

from kubeferry.apis.health import CopyHealth
from kubeferry.core.keys import Key, Object
from kubeferry.kinds import pod_security


@dataclass(frozen=True)
class HealthRule:
    """How a copy's health is assessed."""

    #: Changes when the rule does, so that earlier assessments are dropped.
    id: str = ""
    #: Replaces the kind's built-in rule.
    assess: Callable[[Object], CopyHealth] | None = field(default=None, compare=False)
    #: Remember the status fields that the kind's aggregation needs.
    is_aggregated: bool = False
    #: Look at the Pods of a healthy workload too, because a rollout is waiting on the verdict.
    watches_pods: bool = False

    def watching_pods(self) -> Self:
        return replace(self, id=f"{self.id}+pods", watches_pods=True)


class Meanwhile(Enum):
    """What is done about a copy while it waits."""

    NOTHING = auto()
    #: The copy is read, and counts as in sync if it matches already.
    COMPARE = auto()
    #: Like COMPARE, but a missing copy is also created.
    CREATE = auto()
    #: The copy is still repaired if its content is what was last written.
    REPAIR = auto()
    #: Like REPAIR, and new content is tried in a dry run.
    DRY_RUN = auto()
    #: Like REPAIR if its content is what was last written, and otherwise like COMPARE.
    REPAIR_OR_COMPARE = auto()


@dataclass(frozen=True)
class Wait:
    """Why a copy is not changed now. It counts as pending until its source is planned again."""

    message: str
    meanwhile: Meanwhile = Meanwhile.NOTHING
    #: These are for REPAIR_OR_COMPARE. The source is planned again at `until`, in seconds since
    #: 1970, even if nothing changes.
    reason: str = "Waiting"
    until: float | None = None

    @property
    def due_in(self) -> float | None:
        return None if self.until is None else max(0.1, self.until - time.time())


@dataclass(frozen=True)
class OneOff:
    """One run of a Job or Pod. The object of an earlier run is replaced, and never updated."""

    id: str
    #: A higher attempt also replaces the same run's object, if that has not succeeded.
    attempt: int = 0
    #: An object with the same content counts as this run, whatever created it.
    adopts: bool = False
    #: If the object was created and has been deleted, that counts as success instead of failure.
    may_be_deleted: bool = False
    #: Identifies the hook and its manifests, whatever ran on the cluster before.
    release: str = ""
    #: Rises with each run of hooks on the cluster.
    number: int = 0

    @property
    def annotation(self) -> str:
        return f"{self.id}/{self.attempt}"


@dataclass(frozen=True)
class DesiredCopy:
    """A copy that should exist at `target`, and the rules for writing it."""

    target: Key
    body: Object = field(repr=False)
    #: JSON pointers to fields that are set at creation and left to the member afterwards.
    ignored: tuple[str, ...] = ()
    #: Take over an object that already exists at the target.
    adopt: bool = False
    #: The status to write to the copy. None leaves the status to the member.
    status: Object | None = field(default=None, repr=False)
    #: Read the copy in every reconcile, so that `write_back` sees it.
    reports_back: bool = False


@dataclass(frozen=True)
class FullCopy(DesiredCopy):
    """A copy as the engine sees it, with the options that only the built-in modes have."""

    #: Pointers to fields within `ignored` that keep following the source.
    mutable: tuple[str, ...] = ()
    #: Given the existing copy, returns the body to write. If None, `body` is written.
    body_for: Callable[[Object], Object] | None = field(default=None, repr=False, compare=False)
    #: For a Pod: the part of its spec that is written through the `resize` subresource.
    resize: Object | None = None
    #: The replicas are the cluster's share of a total, so no HPA takes precedence.
    has_share: bool = False
    #: Remove fields that users or their tools add, except finalizers, owners and status.
    exact: bool = False
    #: Drop fields that the member does not know, as a plain create does, instead of failing.
    lenient: bool = False

    #: A label of the tool that managed the object before. If set, adoption takes over only the
    #: annotations of the field manager that wrote this label, and other annotations stay.
    successor_to: str = ""
    #: If someone else's object is at the target, leave it alone and report no conflict.
    optional: bool = False
    #: Skip clusters that also get this object's owner.
    unless_derived: bool = False
    #: All policies that want this target want the same content, so none reports a conflict.
    shared: bool = False

    #: Create the copy if it is missing. False when that would repeat work that must run once.
    create: bool = True
    #: Create the copy's namespace if it is missing. If False, the copy waits for the namespace.
    makes_namespace: bool = True
    #: Delete and recreate the copy if the member refuses a change to an immutable field.
    recreate: bool = False
    recreate_if_source_uid_changes: bool = False
    one_off: OneOff | None = None
    #: Ends the error message when the member refuses a change to an immutable field.
    immutable_advice: str = ""
    #: Given the text of a refusal, whether another of the policy's objects may yet lift it.
    may_be_lifted: Callable[[str], bool] | None = field(default=None, repr=False, compare=False)

    #: Keep the fields of the live status that `status` does not name.
    status_is_partial: bool = False
    #: None: the copy's health is not assessed.
    health: HealthRule | None = None
    #: Returns the objects to wait for before a write, if the policy places them too.
    needs: Callable[[], Iterable[Key]] | None = field(default=None, repr=False, compare=False)
    #: Copies that must be in sync first, because the write restarts Pods for them.
    restarts_for: tuple[Key, ...] = ()
    wait: Wait | None = None
    #: An override has made the body differ from the source's.
    is_overridden: bool = False
    #: The source is a manifest. It is on no cluster, so the copy may be on any.
    is_stored: bool = False

    def with_pod_security_of(self, on_hub: Object | None) -> Self:
        """Returns a Namespace's copy with the Pod Security labels of the hub's namespace."""
        body_for = partial(pod_security.inheriting, self.body, on_hub)
        body = body_for()
        return self if body is self.body else replace(self, body=body, body_for=body_for)

    def waits(self, meanwhile: Meanwhile) -> bool:
        return self.wait is not None and self.wait.meanwhile is meanwhile

    @property
    def waits_for_step(self) -> bool:
        return self.waits(Meanwhile.REPAIR) or self.waits(Meanwhile.DRY_RUN)

    @property
    def involves_status(self) -> bool:
        return self.reports_back or self.status is not None


@dataclass(frozen=True)
class RenderError:
    """A copy that is wanted but cannot be rendered. Whatever is at its target stays."""

    target: Key
    reason: str
    message: str
    #: If set, the copy counts in the policy's health.
    health: HealthRule | None = None


@dataclass(frozen=True)
class IgnoredCopy(RenderError):
    """A copy that is neither written, pruned nor counted, such as a hook that has run."""


@dataclass(frozen=True)
class Skip:
    """Why no copy is wanted on a cluster, or on any if `cluster` is empty."""

    reason: str
    message: str
    cluster: str = ""
    #: Record an Event on the source, which asked for a copy and should learn why it has none.
    announce: bool = False
    #: Whether this skip justifies deleting existing copies. If False, they stay.
    allows_deletion: bool = True
    #: Existing copies are orphaned, whatever the policy would do with an unwanted copy.
    orphans: bool = False
    #: The policy has nothing to do with the source, so `trace` leaves it out.
    is_unrelated: bool = False


@dataclass(frozen=True)
class DeleteCopy:
    """Asks for a copy to be deleted. `write_back` sees the copy until it is gone."""

    target: Key
    grace_seconds: int | None = None
    #: What becomes of the objects that the copy owns: Background, Foreground or Orphan.
    propagation: str = "Background"


@dataclass(frozen=True)
class Scale:
    """A cluster's share, to patch into an existing copy while the rest of it cannot be written."""

    target: Key
    #: A merge patch.
    patch: Object
    #: If set, the patch only ever raises the number at this JSON pointer.
    raises: str = ""


@dataclass(frozen=True)
class Finalizer:
    """A finalizer to put on the source before any copy is written."""

    name: str


@dataclass(frozen=True)
class RequeueAfter:
    """Asks for this key to be planned again within `seconds`, even if nothing changes."""

    seconds: float


@dataclass(frozen=True)
class Warn:
    """A warning to record once, as an Event on the source."""

    reason: str
    message: str


@dataclass(frozen=True)
class PlanFailed:
    """The policy cannot say what it wants for this key. Its copies stay, and the key is retried."""

    reason: str
    message: str


Desired = (
    PlanFailed
    | DesiredCopy
    | RenderError
    | Skip
    | DeleteCopy
    | Scale
    | Finalizer
    | RequeueAfter
    | Warn
)

NOT_FOUND = Skip("SourceNotFound", "the source does not exist")
CLUSTER_LOCAL = Skip("NeverCopied", "it belongs to its own cluster, and is never copied")
