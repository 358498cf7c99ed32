"""Decides each cluster's next step of a release."""

from dataclasses import replace
from functools import cached_property, partial

from kubeferry.apis.kinds import ReadyCondition
from kubeferry.apis.records import SYNCED, Cause, Outcome, State
from kubeferry.apis.rollout import Phase, RolloutStatus
from kubeferry.apis.steps import Progress, Step
from kubeferry.core.errors import KubeferryError
from kubeferry.core.keys import Key
from kubeferry.modes.propagation.namespaces import on
from kubeferry.modes.propagation.steps import rendered
from kubeferry.modes.propagation.syncer import PropagationSyncer
from kubeferry.releases import hook_runs, steps
from kubeferry.releases.decisions import ClusterState, Decision
from kubeferry.releases.evidence import Evidence
from kubeferry.releases.namespaces import gets_hooks
from kubeferry.releases.rollback import missed_revisions
from kubeferry.releases.status import STEPS
from kubeferry.releases.target import Target
from kubeferry.releases.waiting import Blocker
from kubeferry.sdk.context import Read
from workers.controllers.release.observations import Observations
from workers.controllers.release.waits import WaitDecider

# The copies are about to be planned again. Ready must not turn True before that.
_NEXT_STEP = ReadyCondition(False, Phase.PROGRESSING, "a cluster is taking its next step")
_RETRY_SECONDS = 2


class StepDecider:
    """Takes the clusters as far as Verify when it is created, so that a stage can judge them."""

    def __init__(
        self, syncer: PropagationSyncer, seen: Observations, read: Read, waits: WaitDecider
    ) -> None:
        self.waits = waits
        self._syncer = syncer
        self._steps = syncer.steps
        self._seen = seen
        self._read = read
        self._due_in: float | None = None
        self._may_move = seen.is_settled and not syncer.policy.suspended
        self.progress = dict(self._steps.progress)
        for name, target in self._steps.targets.items() if self._may_move else ():
            self.progress[name] = self._advanced(target)
        for name, target in self._steps.departing.items() if self._may_move else ():
            earlier = self._steps.recorded.get(name)
            if not (earlier and earlier.is_deleting) and waits.blocker(name):
                continue
            if found := steps.uninstall(earlier, target, seen.evidence(name)):
                self.progress[name] = found

    def cluster_state(self, name: str) -> ClusterState:
        """A cluster is in sync only once it has taken every step before Verify."""
        found, progress = self._seen.on(name), self.progress.get(name)
        is_waiting = self._steps.is_blocked or name in self._syncer.release.unrendered
        is_under_way = is_waiting or (progress and not progress.has_reached(Step.VERIFY))
        if not is_under_way:
            may_wait = not (found.is_in_sync or found.is_degraded)
            if may_wait and self._steps.gates_new_namespaces(name) and self.waits.blocker(name):
                return replace(found, is_blocked=True)
            return found
        return replace(found, is_in_sync=False, is_blocked=self._blocker(name) is not None)

    @property
    def at_preflight(self) -> set[str]:
        return {
            it
            for it in self.progress
            if self.progress[it].step == Step.PREFLIGHT and not self._steps.has_begun(it)
        }

    def decide(self, rollout: RolloutStatus | None) -> Decision:
        """`rollout` is the rollout's next state, which says which clusters may prune."""
        if not self._steps.is_used:
            return Decision({STEPS: None})
        if self._steps.is_blocked or self._syncer.policy.suspended:
            # A replaced cluster's record goes together with its pin.
            recorded = [each.dump() for each in self._steps.recorded.values()]
            return Decision({STEPS: recorded} if self._syncer.release.replaced else {})
        verified = (
            {(pin.name, pin.revision) for pin in rollout.pins if pin.verified} if rollout else None
        )
        for name, target in self._steps.targets.items() if self._may_move else ():
            is_verified = verified is None or (name, target.revision) in verified
            self.progress[name] = steps.finish(
                self.progress[name], self._seen.on(name), is_verified
            )
        before = self._steps.progress
        kept = {name: each for name, each in self._steps.recorded.items() if self._stays(name)}
        stored = {name: self._stored(it, rollout) for name, it in (kept | self.progress).items()}
        has_moved = any(
            name not in before or rendered(each) != rendered(before[name])
            for name, each in self.progress.items()
        )
        return Decision(
            {STEPS: [stored[name].dump() for name in sorted(stored)]},
            self._failed_hook(rollout),
            self._awaited(rollout) or (_NEXT_STEP if has_moved else None),
            changes_copies=has_moved,
            due_in=self._due_in,
        )

    def naming_hook(self, staged: Decision) -> Decision:
        """Adds the hook that a stage waits for to the rollout's message, which names clusters."""
        obstacle = staged.obstacle
        if obstacle is None or obstacle.reason != Phase.PROGRESSING:
            return staged
        for name, target in sorted(self._steps.targets.items()):
            if hook_runs.due_hooks(progress := self.progress[name], target):
                message = f"{obstacle.message}; {name} waits for {steps.describe(progress, target)}"
                return replace(staged, obstacle=ReadyCondition(False, obstacle.reason, message))
        return staged

    def _stored(self, progress: Progress, rollout: RolloutStatus | None) -> Progress:
        missed = missed_revisions(progress, rollout)
        cluster = self._syncer.context.clusters.get(progress.name)
        cluster_id = progress.cluster_id or (cluster.short_id if cluster else "")
        is_same = (missed, cluster_id) == (progress.missed, progress.cluster_id)
        return progress if is_same else replace(progress, missed=missed, cluster_id=cluster_id)

    def _blocker(self, cluster: str) -> Blocker | None:
        return None if self._steps.has_begun(cluster) else self.waits.blocker(cluster)

    def _stays(self, cluster: str) -> bool:
        """Whether a cluster keeps its record even if it has no target.

        It may be waiting for its stage. After a typo in the placement its copies are not pruned,
        and it must go on from the hook that it was at.
        """
        syncer, seen = self._syncer, self._seen
        may_return = not seen.is_settled or syncer.checks.problems or seen.on(cluster).is_held
        is_listed = syncer.policy.footprint.has_cluster(cluster)
        return cluster in syncer.release.placed or bool(may_return and is_listed)

    def _advanced(self, target: Target) -> Progress:
        progress, seen = self.progress[target.cluster], self._evidence(target)
        contents = self._syncer.release.contents_on(target.cluster)
        wanted = contents and target.procedure.hooks and contents.target_namespaces
        if wanted and not seen.cluster.unavailable_reason:
            try:
                present = sorted(on(target.cluster, wanted, self._read))
            except KubeferryError:
                self._due_in = _RETRY_SECONDS
                return progress
            seen = replace(seen, namespaces=present)
            group = hook_runs.due_hooks(progress, target)
            if group and not any(gets_hooks(progress, group, each) for each in present):
                # No namespace is left for these hooks, so no worker will report on them.
                seen = replace(seen, outcome_of=partial(_if_cluster_scoped, seen))
        if progress.step == Step.PREFLIGHT and target.procedure.hooks:
            seen = replace(seen, is_in_doubt=self._is_in_doubt(target))
        is_early = self.waits.is_preparing(target.cluster) and not self._steps.has_begun(
            target.cluster
        )
        if is_early or self._blocker(target.cluster):
            return steps.advance_while_blocked(progress, target, seen)
        return steps.advance(progress, target, seen)

    def _is_in_doubt(self, target: Target) -> bool:
        """Whether a large removal is held, or the cluster's revision has been superseded.

        Reverting a wrong chart ends the hold a moment before a new revision replaces that chart.
        """
        if self._syncer.declared.manifests.held and self._seen.has_held:
            return True
        rollout = self._syncer.release.rollout
        if rollout is None or target.revision == rollout.state.stable_revision:
            return False
        if target.revision == rollout.state.revision:
            return self._is_edited
        return self.progress[target.cluster].manifests not in ("", target.manifests)

    @cached_property
    def _is_edited(self) -> bool:
        release = self._syncer.release
        if release.rollout is None or self._syncer.checks.problems:
            return False
        entry = release.rollout.state.entry(release.rollout.state.revision)
        return not release.capture(self._read).is_stored_as(entry, release.latest)

    def _evidence(self, target: Target) -> Evidence:
        seen = self._seen.evidence(target.cluster)
        has_hub_objects = self._syncer.declared.sources and not self._syncer.release.rollout
        is_waiting = not self.progress[target.cluster].has_reached(Step.VERIFY)
        if not (has_hub_objects and is_waiting) or seen.cluster.is_in_sync:
            return seen
        # Objects on the hub take no steps, and may themselves be waiting for the manifests.
        outcomes = filter(None, map(seen.outcome_of, target.procedure.waves))
        causes = {each.cause for each in outcomes if each.state is not State.SYNCED}
        is_applied = causes <= {Cause.WAITING, Cause.MISSING}
        return replace(
            seen, cluster=replace(seen.cluster, is_in_sync=not causes, is_applied=is_applied)
        )

    def _failed_hook(self, rollout: RolloutStatus | None) -> ReadyCondition | None:
        """A rollout reports the hooks of the clusters that it judges."""
        is_judged = rollout is not None and rollout.phase != Phase.COMPLETE
        targets = self._steps.departing | ({} if is_judged else self._steps.targets)
        for name in sorted(targets.keys() & self._steps.progress.keys()) if self._may_move else ():
            progress, seen = self.progress[name], self._seen.evidence(name)
            is_current = rendered(progress) == rendered(self._steps.progress[name])
            if is_current and (why := hook_runs.failed_hook(progress, targets[name], seen)):
                return ReadyCondition(False, "HookFailed", f"{why}; {_advice(progress)}")
        return None

    def _awaited(self, rollout: RolloutStatus | None) -> ReadyCondition | None:
        excused = rollout.unavailable if rollout else ()
        for name, target in sorted(self._steps.targets.items()):
            progress = self.progress[name]
            if not (progress.has_reached(Step.VERIFY) or name in excused):
                if blocker := self._blocker(name):
                    message = f"{name} waits for {blocker.awaited}"
                    return ReadyCondition(False, blocker.reason, message)
                message = f"{name} waits for {steps.describe(progress, target)}"
                return ReadyCondition(False, Phase.PROGRESSING, message)
        return None


def _if_cluster_scoped(seen: Evidence, source_id: str) -> Outcome | None:
    return SYNCED if Key.from_id(source_id, "v1").namespace else seen.outcome_of(source_id)


def _advice(progress: Progress) -> str:
    if progress.is_deleting:
        return "delete the hook there to go on without it, or run `kubeferry rollout retry`"
    return "release a fix, or run `kubeferry rollout retry`"
