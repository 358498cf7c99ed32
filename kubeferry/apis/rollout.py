"""The `rollout` fields of a policy, and the state of its rollout in its status."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum

from marshmallow import fields

from kubeferry.apis.checks import MAX_CHECKS, Check, CheckResult
from kubeferry.apis.history import Approval, RequestRecord, StageRecord
from kubeferry.apis.manifests import Provenance
from kubeferry.apis.model import (
    CountOrPercent,
    ListOf,
    Model,
    Nested,
    at_most_one,
    declare,
    integer,
    one_of,
    text,
    unique_names,
)
from kubeferry.apis.placement import Placement
from kubeferry.apis.windows import Window, window_list
from kubeferry.core.keys import DNS_LABEL


class Phase(StrEnum):
    PROGRESSING = "Progressing"
    SOAKING = "Soaking"
    AWAITING_APPROVAL = "AwaitingApproval"
    PAUSED = "Paused"
    ROLLING_BACK = "RollingBack"
    ROLLED_BACK = "RolledBack"
    ROLLBACK_FAILED = "RollbackFailed"
    COMPLETE = "Complete"


ROLLBACK_PHASES = (Phase.ROLLING_BACK, Phase.ROLLED_BACK, Phase.ROLLBACK_FAILED)
FAILED_PHASES = (Phase.PAUSED, *ROLLBACK_PHASES)
ACTIVE_PHASES = (Phase.PROGRESSING, Phase.SOAKING, Phase.AWAITING_APPROVAL)


@dataclass(frozen=True, kw_only=True)
class Stage(Placement):
    name: str = declare(text(DNS_LABEL, "a name in lower case", longest=63), "Such as canary.")
    max_concurrent: int | str | None = declare(
        CountOrPercent(),
        "How many of its clusters move at once, or a percentage. Unset: all.",
        None,
    )
    soak_seconds: int = declare(integer(), "How long it must be healthy without a break.", 0)
    approval: bool = declare(fields.Boolean(), "It waits for `kubeferry rollout approve`.", False)
    allow_empty: bool = declare(
        fields.Boolean(),
        "It is skipped if it has no cluster, instead of stopping the rollout.",
        False,
    )
    max_unavailable: int | str = declare(
        CountOrPercent(least=0),
        "How many of its clusters may be unreachable or suspended, or a percentage. "
        "They catch up later.",
        0,
    )
    windows: tuple[Window, ...] = declare(
        window_list(), "When its clusters may get new content, and prune. Unset: always.", ()
    )
    checks: tuple[Check, ...] = declare(
        ListOf(Nested(Check), most=MAX_CHECKS), "What each of its clusters must also pass.", ()
    )

    rules = (at_most_one("clusters", "clusterSelector"), unique_names("checks"))


#: The clusters that no stage names or matches.
LAST_STAGE = Stage(name="(rest)")


@dataclass(frozen=True, kw_only=True)
class RolloutSpec(Model):
    stages: tuple[Stage, ...] = declare(
        ListOf(Nested(Stage), most=32),
        "A cluster is in the first that names or matches it. The rest form a last stage.",
        (),
    )
    progress_deadline_seconds: int = declare(
        integer(1), "How long a cluster may take to be in sync and healthy.", 600
    )
    on_failure: str = declare(one_of("Rollback", "Pause"), "What follows a failure.", "Rollback")
    restart_on_config_change: bool = declare(
        fields.Boolean(), "A changed ConfigMap or Secret restarts the workloads that use it.", False
    )
    revision_history_limit: int = declare(
        integer(), "How many revisions are kept, beside those in use.", 10
    )

    rules = (unique_names("stages"),)

    def members(self, labels: dict[str, dict[str, str]]) -> list[tuple[Stage, list[str]]]:
        """Returns each stage with its clusters, given every cluster's labels by its name."""
        left, found = sorted(labels), []
        for stage in (*self.stages, LAST_STAGE):
            own = {name for name in left if stage.includes(name, labels[name])}
            left = [name for name in left if name not in own]
            found.append((stage, sorted(own)))
        return found


@dataclass(frozen=True, kw_only=True)
class Pin(Model):
    name: str = declare(fields.String(), "The cluster.")
    revision: int = declare(integer(), "The revision that its copies are kept at.")
    rollback_to: int | None = declare(integer(), "The revision that was last healthy there.", None)
    verified: bool = declare(fields.Boolean(), "This revision has been healthy there.", False)
    passed: bool = declare(fields.Boolean(), "It has passed its stage at this revision.", False)
    rolled_back: bool = declare(fields.Boolean(), "It has had a later revision.", False)
    failed_revision: int | None = declare(integer(), "It failed to catch up with this one.", None)
    since: str = declare(fields.String(), "Since when its progress deadline has been running.", "")
    spent: float | None = declare(
        fields.Float(), "The seconds of its deadline that it had used before that.", None
    )
    healthy_since: str = declare(fields.String(), "When it began to soak.", "")
    was_unhealthy: bool | None = declare(
        fields.Boolean(), "It was not healthy before it got this revision.", None
    )
    checks: Mapping[str, str] = declare(
        fields.Dict(keys=fields.String(), values=fields.String()),
        "Until it is verified, by a hash of each check: its failures, and the objects it has run.",
        {},
    )
    unknown_since: str = declare(fields.String(), "Since when a check has had no answer.", "")
    jobs_since: str = declare(fields.String(), "Since when a check's Job has been running.", "")

    @property
    def healthy_revision(self) -> int | None:
        return self.revision if self.verified else self.rollback_to


@dataclass(frozen=True, kw_only=True)
class Departed(Model):
    name: str = declare(fields.String(), "The cluster.")
    cluster_id: str = declare(fields.String(data_key="clusterID"), "The start of its ID.")
    revision: int = declare(integer(), "The revision that it was pinned to.")
    rolling_back: bool = declare(fields.Boolean(), "Its rollback to that had not ended.", False)


@dataclass(frozen=True, kw_only=True)
class Failure(Model):
    cluster: str = declare(fields.String(), "The cluster on which the revision failed.")
    kind: str = declare(fields.String(), "The kind of the least healthy copy there.", "")
    namespace: str = declare(fields.String(), "Its source's namespace.", "")
    name: str = declare(fields.String(), "Its source's name.", "")
    message: str = declare(fields.String(), "The cause, as a sentence.")

    @property
    def object(self) -> str:
        """Such as `Deployment shop/web`. Empty if no copy is known to be the cause."""
        return self.name and f"{self.kind} {'/'.join(filter(None, (self.namespace, self.name)))}"

    @property
    def cause(self) -> str:
        return f"{self.object}: {self.message}" if self.name else self.message


@dataclass(frozen=True, kw_only=True)
class HistoryEntry(Provenance):
    revision: int = declare(integer(), "Its number.")
    id: str = declare(fields.String(), "It is stored in the Secrets revision-ID-*.")
    digest: str = declare(fields.String(), "A keyed hash of its content.")
    rendered: str = declare(fields.String(), "The same for manifests that vary by cluster.", "")
    created: str = declare(fields.String(), "When it was created.")
    version: str = declare(fields.String(), "Its tag, chart version or commit, in short.", "")
    change: str = declare(fields.String(), "How it differs from the one before.", "")
    outcome: str = declare(
        one_of("Complete", "RolledBack", "Paused", "Replaced"), "Unset: it is under way.", ""
    )
    failure: Failure | None = declare(Nested(Failure), "Why it failed.", None)
    note: str = declare(fields.String(), "What its rollout does not prove.", "")
    change_cause: str = declare(fields.String(), "Its kubernetes.io/change-cause.", "")
    packed_by: str = declare(fields.String(), "Who ran `pack`. It is not verified.", "")
    stages: tuple[StageRecord, ...] = declare(
        ListOf(Nested(StageRecord)), "The stages that have started, since the last retry.", ()
    )
    checks: tuple[CheckResult, ...] = declare(
        ListOf(Nested(CheckResult)), "The last result of each check of those stages.", ()
    )
    approvals: tuple[Approval, ...] = declare(
        ListOf(Nested(Approval)), "The last approval of each stage.", ()
    )
    requests: tuple[RequestRecord, ...] = declare(
        ListOf(Nested(RequestRecord)), "Its last ten undos and retries.", ()
    )
    truncated: bool | None = declare(
        fields.Boolean(), "Those four lists were dropped, to keep the status small.", None
    )


@dataclass(frozen=True, kw_only=True)
class Undo(Model):
    revision: int = declare(integer(), "The revision that was undone.")
    to: int = declare(integer(), "The revision that was returned to.")


@dataclass(frozen=True, kw_only=True)
class RolloutStatus(Model):
    phase: str = declare(one_of(*map(str, Phase)), "Where the rollout stands.", "Progressing")
    revision: int = declare(integer(), "The latest revision.", 0)
    stable_revision: int | None = declare(integer(), "The one that a failure goes back to.", None)
    stage: str = declare(fields.String(), "The stage that is under way, or that failed.", "")
    message: str = declare(fields.String(), "What it waits for, or why it failed.", "")
    healthy_since: str = declare(fields.String(), "When the stage began to soak.", "")
    soak_began: str = declare(fields.String(), "When it first began to, before any lapse.", "")
    approved: tuple[str, ...] = declare(
        ListOf(fields.String()), "The stages that are approved for this revision.", ()
    )
    handled_request: str = declare(fields.String(), "The last undo or retry that was acted on.", "")
    handled_approval: str = declare(fields.String(), "The last approval that was seen.", "")
    undone: Undo | None = declare(Nested(Undo), "Its changes wait for a retry.", None)
    unavailable: tuple[str, ...] = declare(
        ListOf(fields.String()), "Clusters that maxUnavailable lets the rollout do without.", ()
    )
    inputs: Mapping[str, dict[str, str]] = declare(
        fields.Dict(keys=fields.String(), values=fields.Dict(fields.String(), fields.String())),
        "By cluster: what overrides read of it, if the revisions were created without it.",
        {},
    )
    retries: int | None = declare(integer(), "How many retries there have been, in all.", None)
    checks: tuple[CheckResult, ...] = declare(
        ListOf(Nested(CheckResult)), "The checks that have run for the latest revision.", ()
    )
    change_causes: Mapping[str, str] = declare(
        fields.Dict(keys=fields.String(), values=fields.String()),
        "By the hash of a change-cause: when it was first seen, or that a revision has used it.",
        {},
    )
    pins: tuple[Pin, ...] = declare(ListOf(Nested(Pin)), "Each cluster's revision.", ())
    departed: tuple[Departed, ...] = declare(
        ListOf(Nested(Departed)), "Clusters that left with a revision after the stable one.", ()
    )
    history: tuple[HistoryEntry, ...] = declare(
        ListOf(Nested(HistoryEntry)), "The revisions that are kept, oldest first.", ()
    )

    def entry(self, revision: int | None) -> HistoryEntry | None:
        return next((each for each in self.history if each.revision == revision), None)

    def with_pins(self, *pins: Pin) -> "RolloutStatus":
        """Returns the state with these pins added or replaced."""
        named = {pin.name: pin for pin in (*self.pins, *pins)}
        return replace(self, pins=tuple(named[name] for name in sorted(named)))

    def without(self, clusters: Collection[str]) -> "RolloutStatus":
        """Returns the state as if these clusters had never been placed."""
        pins = tuple(pin for pin in self.pins if pin.name not in clusters)
        inputs = {name: each for name, each in self.inputs.items() if name not in clusters}
        return replace(self, pins=pins, inputs=inputs)

    def was_complete(self, revision: int) -> bool:
        return (entry := self.entry(revision)) is not None and entry.outcome == Phase.COMPLETE

    def undo_target(self) -> int | None:
        """Returns the revision that `undo` rolls back to by default."""
        stable = self.stable_revision or 0
        ahead = [pin for pin in self.pins if pin.revision > stable]
        if ahead or self.phase in ACTIVE_PHASES:
            newest = max((pin.revision for pin in ahead), default=0)
            earlier = (pin.rollback_to or 0 for pin in ahead if pin.revision == newest)
            return max(earlier, default=0) or self.stable_revision
        complete = (each.revision for each in self.history if each.outcome == Phase.COMPLETE)
        return max((each for each in complete if each < stable), default=None)

    def undo_targets(self, revision: int) -> dict[str, int | None]:
        """Returns each cluster's revision after an undo, or None if it has none to go back to.

        A revision that has not passed every stage goes only to clusters where it was healthy.
        """

        def target(pin: Pin) -> int | None:
            known = (pin.revision, pin.rollback_to, self.stable_revision)
            return next((each for each in known if each and each <= revision), None)

        is_complete = self.was_complete(revision)
        return {pin.name: revision if is_complete else target(pin) for pin in self.pins}

    def why_not_undo(self, revision: int | None) -> str:
        if revision is None:
            return "no earlier revision has been healthy"
        if self.entry(revision) is None:
            return f"revision {revision} is not in the history"
        if self.was_complete(revision):
            return ""
        if all(revision not in (pin.rollback_to, pin.healthy_revision) for pin in self.pins):
            return (
                f"revision {revision} has not passed every stage, "
                "and is not the last healthy revision of any cluster"
            )
        stranded = (name for name, target in self.undo_targets(revision).items() if not target)
        return next(
            (f"{name} has had no healthy revision up to {revision}" for name in stranded), ""
        )
