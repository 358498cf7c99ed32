"""The `rollout` fields of a policy, and the state of its rollout in its status."""

from dataclasses import dataclass
from enum import StrEnum

from marshmallow import fields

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
from kubeferry.core.keys import DNS_LABEL


class Phase(StrEnum):
    PROGRESSING = "Progressing"
    SOAKING = "Soaking"
    AWAITING_APPROVAL = "AwaitingApproval"
    PAUSED = "Paused"
    ROLLING_BACK = "RollingBack"
    ROLLED_BACK = "RolledBack"
    COMPLETE = "Complete"


FAILED_PHASES = (Phase.PAUSED, Phase.ROLLING_BACK, Phase.ROLLED_BACK)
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

    rules = (at_most_one("clusters", "clusterSelector"),)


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
    since: str = declare(fields.String(), "When its progress deadline began.", "")
    passed: bool = declare(fields.Boolean(), "It has passed its stage at this revision.", False)
    rolled_back: bool = declare(fields.Boolean(), "It has had a later revision.", False)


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
class HistoryEntry(Model):
    revision: int = declare(integer(), "Its number.")
    id: str = declare(fields.String(), "It is stored in the Secrets revision-ID-*.")
    digest: str = declare(fields.String(), "A keyed hash of its content.")
    created: str = declare(fields.String(), "When it was created.")
    change: str = declare(fields.String(), "How it differs from the one before.", "")
    outcome: str = declare(
        one_of("Complete", "RolledBack", "Paused", "Replaced"), "Unset: it is under way.", ""
    )
    failure: Failure | None = declare(Nested(Failure), "Why it failed.", None)


@dataclass(frozen=True, kw_only=True)
class RolloutStatus(Model):
    phase: str = declare(one_of(*map(str, Phase)), "Where the rollout stands.", "Progressing")
    revision: int = declare(integer(), "The latest revision.", 0)
    stable_revision: int | None = declare(integer(), "The one that a failure goes back to.", None)
    stage: str = declare(fields.String(), "The stage that is under way, or that failed.", "")
    message: str = declare(fields.String(), "What it waits for, or why it failed.", "")
    healthy_since: str = declare(fields.String(), "When the stage began to soak.", "")
    approved: tuple[str, ...] = declare(
        ListOf(fields.String()), "The stages that are approved for this revision.", ()
    )
    handled_request: str = declare(fields.String(), "The last undo or retry that was acted on.", "")
    pins: tuple[Pin, ...] = declare(ListOf(Nested(Pin)), "Each cluster's revision.", ())
    history: tuple[HistoryEntry, ...] = declare(
        ListOf(Nested(HistoryEntry)), "The revisions that are kept, oldest first.", ()
    )

    def entry(self, revision: int | None) -> HistoryEntry | None:
        return next((each for each in self.history if each.revision == revision), None)

    def undo_target(self) -> int | None:
        """Returns the revision that `undo` rolls back to by default."""
        stable = self.stable_revision or 0
        if any(pin.revision != stable for pin in self.pins) or self.phase in ACTIVE_PHASES:
            return self.stable_revision
        complete = (each.revision for each in self.history if each.outcome == Phase.COMPLETE)
        return max((each for each in complete if each < stable), default=None)

    def why_not_undo(self, revision: int | None) -> str:
        if revision is None:
            return "no earlier revision has passed every stage"
        if (entry := self.entry(revision)) is None:
            return f"revision {revision} is not in the history"
        if entry.outcome != Phase.COMPLETE:
            return f"revision {revision} has not passed every stage"
        return ""
