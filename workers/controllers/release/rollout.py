"""Decides a rollout's next step: a new revision, or the stage machine's next move."""

import secrets
from dataclasses import dataclass, replace

from propcache.api import cached_property

from kubeferry.apis import marks
from kubeferry.apis.health import Health
from kubeferry.apis.kinds import ReadyCondition
from kubeferry.apis.rollout import ACTIVE_PHASES, FAILED_PHASES, HistoryEntry, Phase, RolloutStatus
from kubeferry.apis.steps import Step
from kubeferry.core import times
from kubeferry.core.keys import HUB
from kubeferry.core.words import some
from kubeferry.kinds import references
from kubeferry.kube.client import Client
from kubeferry.modes.propagation import differences
from kubeferry.modes.propagation.capture import Capture
from kubeferry.modes.propagation.contents import RevisionContents
from kubeferry.modes.propagation.inputs import values_in
from kubeferry.modes.propagation.release import Release
from kubeferry.modes.propagation.syncer import PropagationSyncer
from kubeferry.releases import gates, history, revisions, rollouts, stages
from kubeferry.releases.assignments import Rollout
from kubeferry.releases.decisions import ClusterState, Decision, Notice
from kubeferry.releases.situation import Situation
from kubeferry.releases.status import has_rollout
from kubeferry.sdk.context import Read
from workers.controllers.release.observations import Observations
from workers.controllers.release.steps import StepDecider

#: A revision is created once the sources have not changed for this long.
_QUIET_SECONDS = 2
_EDITING = "the sources have changed, and a revision is created once the edits end"


@dataclass(frozen=True)
class RolloutDecider:
    _hub: Client
    _syncer: PropagationSyncer
    _rollout: Rollout
    _seen: Observations
    _steps: StepDecider
    _now: float

    @property
    def _release(self) -> Release:
        return self._syncer.release

    def decide(self, read: Read) -> tuple[RolloutStatus | None, Decision]:
        """Returns the next state with its decision. The state is None if the rollout is over."""
        policy, rollout = self._syncer.policy, self._rollout
        annotations = marks.annotations(policy.obj)
        state, notices = gates.after_approval(rollout.state, annotations.get(marks.APPROVE, ""))
        if policy.suspended or policy.terminating or self._release.is_unread:
            state = rollouts.with_timers_stopped(state, self._now)
            return state, rollouts.decision(rollout, state) | Decision(notices=notices)
        request = annotations.get(marks.ROLLOUT_REQUEST, "")
        state, refusals = rollouts.after_request(state, request, self._is_stored)
        state, before = self._with_inputs(state), Decision(notices=[*notices, *refusals])
        # An invalid policy may place less than it should, so no revision is created for it.
        capture = None if self._syncer.checks.problems else self._release.capture(read)
        state = self._migrated(state, capture) if capture else state
        is_edited = capture is not None and self._needs_revision(state, capture)
        if not has_rollout(policy) and (is_edited or state.phase not in FAILED_PHASES):
            return None, before
        if capture and is_edited:
            if self._have_edits_ended(state, capture):
                state, created = self._create_revision(state, capture)
                return state, before | created | rollouts.decision(rollout, state)
            # The current revision is still judged meanwhile, so that edits extend no deadline.
            obstacle = ReadyCondition(False, Phase.PROGRESSING, _EDITING)
            before |= Decision(obstacle=obstacle, awaits_revision=True, due_in=0.5)
        state, moved = self._move_stages(state)
        return state, before | moved | rollouts.decision(rollout, state)

    def _is_stored(self, number: int) -> bool:
        return bool(self._release.load(self._rollout.state, [number]))

    def _with_inputs(self, state: RolloutStatus) -> RolloutStatus:
        """Records the inputs of each cluster that some revision was created without."""
        inputs, in_use = {}, [it for it in self._release.revisions.values() if it.inputs.names]
        for name, cluster in self._release.placed.items() if in_use else ():
            if lacking := [each for each in in_use if name not in each.stored_inputs]:
                names = set[str]().union(*(each.inputs.names for each in lacking))
                inputs[name] = state.inputs.get(name) or values_in(cluster, names)
        return replace(state, inputs=inputs)

    def _migrated(self, state: RolloutStatus, capture: Capture) -> RolloutStatus:
        """Recomputes digests in the older format, so that an upgrade creates no new revision."""
        entry, contents = state.entry(state.revision), self._release.latest
        is_old_format = contents and not contents.has_target_namespaces
        if is_old_format and entry and entry.digest != capture.digest:
            return history.with_digest(state, capture.digest_at_35b0c74, capture.digest)
        return state

    def _needs_revision(self, state: RolloutStatus, capture: Capture) -> bool:
        if self._replaces_lost(state):
            return True
        if latest := state.entry(state.revision):
            return not capture.is_stored_as(latest, self._release.latest)
        return bool(capture.sources)

    def _replaces_lost(self, state: RolloutStatus) -> bool:
        request = state.handled_request
        is_retried = request != self._rollout.state.handled_request and request.startswith("retry")
        return is_retried and state.revision in self._rollout.lost

    def _have_edits_ended(self, state: RolloutStatus, capture: Capture) -> bool:
        is_asked = self._replaces_lost(state)
        return is_asked or self._seen.have_edits_ended(capture.stamp, _QUIET_SECONDS)

    def _create_revision(
        self, state: RolloutStatus, capture: Capture
    ) -> tuple[RolloutStatus, Decision]:
        new, policy = capture.as_revision, self._syncer.policy
        entry = HistoryEntry(
            revision=state.revision + 1,
            id=secrets.token_hex(8),
            digest=capture.digest,
            created=times.now(),
            change=differences.describe(self._release.latest, new),
        )
        # The revision has to exist before a status names it.
        for secret in revisions.as_secrets(policy.ref, entry, capture.content):
            self._hub.create(revisions.key_of(secret), secret)
        self._seen.forget_edits()
        notices = [Notice("RevisionCreated", f"revision {entry.revision}: {entry.change}")]
        state = stages.start(state, entry, self._now, self._unfixed(state, new))
        if not (repeated := self._still_undone(state, new)):
            return replace(state, undone=None), Decision(notices=notices)
        why = f"it has changes to {some(repeated)} that were undone; revert them"
        state = stages.pause(state, f"{why}, or run `kubeferry rollout retry`")
        return state, Decision(notices=[*notices, Notice(state.phase, state.message, True)])

    def _still_undone(self, state: RolloutStatus, new: RevisionContents) -> list[str]:
        if state.undone is None:
            return []
        kept, undone = map(self._release.revisions.get, (state.undone.to, state.undone.revision))
        if not (kept and undone):
            return ["its objects"]
        return differences.repeated(kept, undone, new, self._release.splitting.without_replicas)

    def _unfixed(self, state: RolloutStatus, new: RevisionContents) -> list[str]:
        """Returns the clusters whose unhealthy copies the new revision leaves as they are."""
        latest, names = self._release.latest, []
        if latest is None or state.phase not in ACTIVE_PHASES:
            return []
        changed = differences.changed_sources(latest, new)
        for pin in (each for each in state.pins if each.since or each.spent):
            progress = self._steps.progress.get(pin.name)
            if progress and progress.step in (Step.APPLY, Step.VERIFY):
                ailing = {each.source_id for each in self._seen.unhealthy_on(pin.name)}
                is_untouched = changed.isdisjoint(_with_references(ailing, latest))
                if (
                    ailing
                    and is_untouched
                    and differences.has_same_overrides(latest, new, pin.name)
                ):
                    names.append(pin.name)
        return names

    def _move_stages(self, state: RolloutStatus) -> tuple[RolloutStatus, Decision]:
        if not state.revision:
            return replace(state, message="there is nothing to place yet"), Decision()
        rollout, clusters = self._rollout, self._syncer.context.clusters
        # An approval changes no plan, so the copies' reports still stand.
        approval = {"approved": state.approved, "handled_approval": state.handled_approval}
        situation = Situation(
            rollout.spec,
            self._now,
            rollout.labels,
            {name: self._cluster_state(name) for name in rollout.labels},
            is_settled=self._seen.is_settled and state == replace(rollout.state, **approval),  # type: ignore[arg-type]
            lost=rollout.lost,
            departing=set(self._syncer.policy.footprint.clusters) & clusters.keys(),
            registered=clusters.keys(),
            repeats_stable=self._repeats_stable(state),
            worst_on=self._seen.worst_on,
            runs_pods=lambda name: self._release.runs_pods(name, self._changed_since_stable),
        )
        state = stages.step(state, situation)
        empty = (
            gates.empty_stage(situation)
            if state.phase in ACTIVE_PHASES and rollout.labels
            else None
        )
        obstacle = ReadyCondition(False, "EmptyStage", empty[1]) if empty else None
        return state, Decision(obstacle=obstacle, due_in=stages.due_in(state, situation))

    def _repeats_stable(self, state: RolloutStatus) -> bool:
        entry, earlier = state.entry(state.revision), state.entry(state.stable_revision)
        if not (entry and earlier and entry is not earlier and entry.digest == earlier.digest):
            return False
        latest, stable = self._release.latest, self._release.revisions.get(earlier.revision)
        if not (latest and stable):
            return True
        effect_on = latest.inputs.effect_on
        clusters = self._release.placed.values()
        return all(
            effect_on(latest.view_of(it)) == effect_on(stable.view_of(it)) for it in clusters
        )

    def _cluster_state(self, name: str) -> ClusterState:
        found = self._steps.cluster_state(name)
        if self._rollout.assignments[name].is_lost:
            return replace(found, is_in_sync=False)
        if found.is_degraded and name in self._were_unhealthy and self._is_inherited(name):
            return replace(found, is_degraded=False)
        return found

    def _is_inherited(self, cluster: str) -> bool:
        """Whether the latest revision leaves the Degraded copies as they were.

        It may fix them in another way, such as by adding a ConfigMap, so it gets its deadline.
        """
        before, latest = self._previous, self._release.latest
        if not (before and latest and differences.has_same_overrides(before, latest, cluster)):
            return False
        unhealthy = self._seen.unhealthy_on(cluster)
        degraded = {it.source_id for it in unhealthy if it.health.health is Health.DEGRADED}
        hooks = self._syncer.steps.ordering(latest).hook_ids
        return degraded.isdisjoint(differences.changed_sources(before, latest) | hooks)

    @cached_property
    def _were_unhealthy(self) -> set[str]:
        return {pin.name for pin in self._rollout.state.pins if pin.was_unhealthy}

    @cached_property
    def _previous(self) -> RevisionContents | None:
        state = self._rollout.state
        return self._release.load(state, [state.revision - 1]).get(state.revision - 1)

    @cached_property
    def _changed_since_stable(self) -> set[str]:
        latest = self._release.latest
        stable = self._release.revisions.get(self._rollout.state.stable_revision or 0)
        return differences.changed_sources(stable, latest) if stable and latest else set()


def _with_references(source_ids: set[str], contents: RevisionContents) -> set[str]:
    sources = (contents.stored[each].load() for each in source_ids & contents.stored.keys())
    needed = (key for each in sources for key in references.references(each.key, each.body))
    return source_ids | {key.on(HUB).id for key in needed}
