"""One policy and its release."""

from typing import Any, Literal

from pydantic import Field

from kubeferry.fleet.views.replies.base import Cell, PolicySummary, Polled, Reply
from kubeferry.fleet.views.replies.cluster import ReplicaShare


class Condition(Reply):
    type: str
    status: str
    reason: str
    message: str
    last_transition_time: str


class Origin(Reply):
    entry: int
    """Its place in `spec.manifests`."""
    origin: str = ""
    subject: str = ""
    author: str = ""
    message: str = ""
    """Why nothing newer is in use."""


class PolicyCluster(Cell):
    name: str
    stage: str
    message: str
    """The cause of its worst copy, or what it waits for."""


class CheckView(Reply):
    name: str
    stage: str
    type: str = ""
    """prometheus, job or helmTests. Empty in the history."""
    state: str = ""
    """Failed, Unknown, Pending or Passed. Empty until it has run."""
    cluster: str = ""
    """Where it stands worst. The values are from there."""
    value: str = ""
    bounds: str = ""
    min: float | None = None
    max: float | None = None
    recent: list[float | None] = Field(default_factory=list)
    """Oldest first. Null for a value that is not a finite number."""
    measured: str = ""
    message: str = ""
    passed_on: int = 0
    clusters: int = 0


class StageView(Reply):
    name: str
    state: str
    """Passed, Waiting, Skipped, Empty, CatchingUp, NotReached, or the rollout's phase."""
    clusters: list[str]
    """Names in the policy's `clusters`, trouble first."""
    needs_approval: bool
    approved: bool
    soak_seconds: int
    soak_ends: str
    """While it soaks."""
    started: str
    ended: str
    checks: list[CheckView]


class RevisionFailure(Reply):
    cluster: str
    kind: str = ""
    namespace: str = ""
    name: str = ""
    message: str


class StageRun(Reply):
    name: str
    started: str
    ended: str = ""
    result: str = ""


class UserAction(Reply):
    action: Literal["Approve", "Undo", "Retry"]
    time: str
    user: str
    user_verified: bool
    description: str
    """Such as `stage prod was approved by ada`."""


class Revision(Reply):
    revision: int
    version: str
    created: str
    outcome: str
    """Complete, RolledBack, Paused or Replaced. Empty while it is under way."""
    change: str
    change_cause: str
    origin: str
    subject: str
    author: str
    packed_by: str
    note: str
    failure: RevisionFailure | None
    stages: list[StageRun]
    checks: list[CheckView]
    actions: list[UserAction]
    """Oldest first."""
    clusters: int
    """How many clusters run it now."""
    can_undo_to: bool


class RolloutView(Reply):
    phase: str
    revision: int
    stable_revision: int | None
    stage: str
    message: str
    stages: list[StageView]
    history: list[Revision]
    """Newest first."""
    failure: RevisionFailure | None
    """Why the latest revision failed."""
    unavailable: list[str]
    undo_to: int | None
    """Where an undo goes by default. Null if there is nothing to go back to."""


class Problem(Reply):
    """One copy that has failed, is unhealthy or is held."""

    cluster: str
    kind: str
    namespace: str = ""
    name: str
    reason: str
    message: str


class Held(Reply):
    count: int
    digest: str
    """What `prune` must be given. Empty while more copies may be found."""
    copies: list[Problem]


class Wait(Reply):
    """Clusters that wait for a window or a dependency."""

    reason: str
    waits_for: str
    opens_at: str = ""
    clusters: list[str]


class PolicyRights(Reply):
    inspect: bool
    release: bool
    approve: bool
    update: bool


class PolicyView(PolicySummary, Polled):
    uid: str
    labels: dict[str, str]
    conditions: list[Condition]
    origins: list[Origin]
    clusters: list[PolicyCluster]
    """All of them, trouble first."""
    rollout: RolloutView | None
    can_approve: bool
    """A stage awaits approval, and the policy is neither suspended nor invalid."""
    can_retry: bool
    """A revision or a hook has failed, or was undone."""
    problems: list[Problem]
    warnings: list[str]
    held: Held | None
    waits: list[Wait]
    shares: list[ReplicaShare]
    details: dict[str, Any]
    """Status fields that only this kind has, such as a Reflection's `namespaces`."""
    may: PolicyRights


class ObjectDiff(Reply):
    kind: str
    namespace: str
    name: str
    action: Literal["Added", "Changed", "Removed"]
    lines: list[str]
    """A unified diff of the YAML, without file headers. Secret values are masked."""
    truncated: bool


class DiffGroup(Reply):
    """Clusters that would get the same changes."""

    clusters: list[str]
    from_revision: int | None
    """Null if they have had no revision yet."""
    from_version: str
    objects: list[ObjectDiff]


class PendingDiff(Reply):
    policy: str
    revision: int
    version: str
    groups: list[DiffGroup]
    """For the clusters that do not have the revision yet, in the order of their stages."""
    notes: list[str]
    """What could not be compared."""
