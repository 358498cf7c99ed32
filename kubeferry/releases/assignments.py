"""Turns the recorded state of a rollout into what each cluster is to run."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

from kubeferry.apis.rollout import ACTIVE_PHASES, Phase, Pin, RolloutSpec, RolloutStatus


@dataclass(frozen=True)
class Assignment:
    """What the release controller has decided for one cluster. The syncer renders it."""

    #: None until the cluster's stage has reached it for the first time.
    revision: int | None = None
    #: The revision's Secrets are missing or damaged.
    is_lost: bool = False
    #: The cluster has had a later revision, so its data may have changed since this one.
    rolled_back: bool = False
    #: Why the cluster lacks the latest revision, or "" if it has it.
    waits_for: str = ""
    #: The cluster has the revision of a rollout that is under way, and that its health can fail.
    is_gated: bool = False
    #: Why what holds data may not be pruned from the cluster yet, or "".
    keeps_data: str = ""

    @property
    def is_frozen(self) -> bool:
        """Whether the cluster has no revision to render, so that its copies stay as they are."""
        return self.revision is None or self.is_lost


UNASSIGNED = Assignment()


@dataclass(frozen=True)
class Rollout:
    """A policy's rollout: its spec, and the state in its status."""

    spec: RolloutSpec
    state: RolloutStatus
    #: The labels of each placed cluster, by its name.
    labels: dict[str, dict[str, str]]
    #: The revisions in use that are missing or damaged.
    lost: Collection[int] = ()

    @cached_property
    def assignments(self) -> Mapping[str, Assignment]:
        """By cluster: the placed clusters, and those that have left but still have copies."""
        pins = {pin.name: pin for pin in self.state.pins}
        stage_of = {name: it.name for it, names in self.spec.members(self.labels) for name in names}
        return {
            name: self._assignment(pins.get(name), stage_of.get(name, ""))
            for name in (*self.labels, *pins)
        }

    def _assignment(self, pin: Pin | None, stage: str) -> Assignment:
        waits_for = self._waits_for(pin, stage)
        if pin is None:
            return Assignment(waits_for=waits_for)
        is_gated = pin.revision == self.state.revision and self.state.phase in ACTIVE_PHASES
        is_lost = pin.revision in self.lost
        is_final = pin.revision == self.state.stable_revision or pin.rolled_back
        keeps_data = "" if is_final else "it stays until the rollout is complete"
        return Assignment(pin.revision, is_lost, pin.rolled_back, waits_for, is_gated, keeps_data)

    def _waits_for(self, pin: Pin | None, stage: str) -> str:
        state = self.state
        if pin and pin.revision in self.lost:
            return f"revision {pin.revision} is lost or damaged"
        if pin and pin.revision == state.revision:
            return ""
        if not state.revision:
            return "it waits for the rollout's first revision"
        if pin and state.phase == Phase.COMPLETE:
            return f"it has yet to catch up with revision {state.revision}"
        if pin and state.phase not in ACTIVE_PHASES:
            return state.message
        return f"revision {state.revision} waits for stage {stage}"


def revisions_in_use(state: RolloutStatus) -> set[int]:
    """Returns the revisions that some cluster has, or may be rolled back to."""
    pinned = (each for pin in state.pins for each in (pin.revision, pin.rollback_to or 0))
    undone = (state.undone.revision, state.undone.to) if state.undone else ()
    return {state.revision, state.stable_revision or 0, *pinned, *undone} - {0}
