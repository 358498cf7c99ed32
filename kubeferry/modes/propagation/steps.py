"""Renders each cluster's step: which copies are written now, which wait, and which hooks run."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property, partial

from kubeferry.apis import marks
from kubeferry.apis.steps import Operation, Progress, Step
from kubeferry.core.hashing import digest
from kubeferry.core.keys import HUB, NAMESPACES, Key
from kubeferry.kinds import health
from kubeferry.kinds.rules import rules_for
from kubeferry.modes.propagation.contents import Contents
from kubeferry.modes.propagation.procedure import Ordering
from kubeferry.modes.propagation.release import Release
from kubeferry.modes.propagation.sources import Source
from kubeferry.modes.propagation.targets import Targets
from kubeferry.modes.propagation.types import PropagationSpec
from kubeferry.modes.propagation.waits import ClusterWaits
from kubeferry.releases import hook_runs, namespaces, steps
from kubeferry.releases.assignments import UNASSIGNED, Assignment
from kubeferry.releases.status import recorded_steps
from kubeferry.releases.target import Target
from kubeferry.sdk.checks import Checks
from kubeferry.sdk.desired import (
    DeleteCopy,
    FullCopy,
    HealthRule,
    IgnoredCopy,
    Meanwhile,
    OneOff,
    Wait,
)
from kubeferry.sdk.full_syncer import PruneWait

_BLOCKED = Wait("a release with hooks does not go on while its policy is invalid", Meanwhile.REPAIR)
_NEW_NAMESPACE = Wait("it waits for its namespace's install hooks", Meanwhile.REPAIR)
_OUTDATED = Wait("it waits for the manifests to be rendered", Meanwhile.REPAIR)
# A hook is judged in the same way whatever the policy's `health` says.
_JOB_HOOK, _POD_HOOK = HealthRule("hook"), HealthRule("hook", health.finished_pod)


class Steps:
    def __init__(
        self,
        checks: Checks,
        spec: PropagationSpec,
        release: Release,
        waits: ClusterWaits,
        has_typo: bool,
    ) -> None:
        policy, live = checks.policy, release.live
        self._release = release
        self.waits = waits
        self.is_used = bool(spec.manifests or release.rollout)
        is_on = self.is_used and not policy.skips_steps
        is_partial = live.manifests.is_incomplete and not release.rollout
        is_invalid = (has_typo or is_partial) and live.manifests.may_have_hooks
        # One edit may change both values and overrides, and must not be applied in two halves.
        is_outdated = live.manifests.remote.is_outdated and not (
            release.rollout or policy.terminating
        )
        #: Hooks must not run for content that is known to be wrong, so no cluster takes a step.
        self.is_blocked = is_on and (is_invalid or is_outdated)
        self._blocked = _OUTDATED if is_outdated else _BLOCKED
        self.recorded = recorded_steps(policy.status, release.replaced) if is_on else {}
        finder = self._finder = Targets(checks, spec, release, waits, self.recorded)
        placed = {} if policy.terminating else release.placed
        #: By cluster: what it is to run. A cluster whose copies stay as they are has no entry.
        self.targets = finder.of(placed.values() if is_on and not self.is_blocked else ())
        self.progress = {
            name: steps.current(self.recorded.get(name), each)
            for name, each in self.targets.items()
        }
        may_delete = is_on and not (release.orphans_copies or self.is_blocked)
        left = finder.of(finder.departing(placed) if may_delete else ())
        #: The same for the clusters that are to lose the app, if it has delete hooks.
        self.departing = {
            name: each for name, each in left.items() if each.procedure.groups(Operation.DELETE)
        }
        for name in self.departing.keys() & self.recorded.keys():
            if self.recorded[name].is_deleting:
                self.progress[name] = self.recorded[name]

    def ordering(self, contents: Contents) -> Ordering:
        return self._finder.ordering(contents)

    def is_hook(self, key: Key, contents: Contents) -> bool:
        """Whether the source is a hook, and not also an ordinary object."""
        return self.is_used and key.id in self.ordering(contents).hook_ids

    def due_hook(self, key: Key, cluster: str, contents: Contents) -> Source | None:
        """Returns the source as a hook, if it is to be written on this cluster now."""
        progress = self.progress.get(cluster)
        group = progress and hook_runs.due_hooks(progress, self._target_of(cluster))
        found = [each for each in group.hooks if each.source_id == key.id] if group else []
        return self.ordering(contents).hook_sources[found[-1].position].load() if found else None

    def gets_hook(self, target: Key) -> bool:
        """Whether the hooks that are due on the target's cluster are for its namespace."""
        progress = self.progress[target.cluster]
        group = hook_runs.due_hooks(progress, self._target_of(target.cluster))
        return group is not None and namespaces.gets_hooks(progress, group, target.namespace)

    def is_left_out(self, target: Key) -> bool:
        """Whether the target's namespace is too new for the release that is under way.

        Its copies must not count meanwhile, or a wave would wait for them to be healthy.
        """
        progress = self.progress.get(target.cluster)
        if progress is None or namespaces.has_joined(progress, target.namespace):
            return False
        return progress.has_reached(Step.PREPARE) and not progress.has_reached(Step.VERIFY)

    def as_hook(self, copy: FullCopy) -> FullCopy:
        run, rules = self.progress[copy.target.cluster].hooks, rules_for(copy.target)
        if run is None or not rules.runs_once:
            return replace(copy, recreate=not rules.holds_data)
        is_deletion = run.operation == Operation.DELETE
        one_off = OneOff(f"{run.id}-{run.done}", run.attempt, bool(run.adopts), is_deletion)
        annotations = marks.annotations(copy.body) | {marks.HOOK_RUN: one_off.annotation}
        if run.number:
            release = f"{run.manifests}-{run.operation}-{run.done}"
            one_off = replace(one_off, release=release, number=run.number)
            annotations[marks.HOOK_RELEASE] = f"{release}/{run.number}"
        return replace(
            copy,
            body=copy.body | {"metadata": copy.body["metadata"] | {"annotations": annotations}},
            one_off=one_off,
            create=not run.started,
            health=_POD_HOOK if copy.body["kind"] == "Pod" else _JOB_HOOK,
        )

    def idle_hook(self, key: Key, target: Key) -> Iterator[IgnoredCopy | DeleteCopy]:
        """A hook that is not due stays as it is, unless it is deleted on success."""
        if not self.is_spent(key, target.cluster):
            yield IgnoredCopy(target, "Hook", "it is a hook, and is written only when it is due")
        elif not self.progress[target.cluster].has_reached(Step.PRUNE):
            yield DeleteCopy(target)

    def is_spent(self, key: Key, cluster: str) -> bool:
        """Whether the hook is deleted on success, and all hooks of its events have succeeded."""
        if (progress := self.progress.get(cluster)) is None:
            return False
        groups = hook_runs.hook_groups(progress, self._target_of(cluster))
        done = progress.hooks.done if progress.hooks else 0
        open_events = {each.event for each in groups[done:]}
        own = [(it.event, hook) for it in groups for hook in it.hooks if hook.source_id == key.id]
        is_needed = any(event in open_events for event, _ in own)
        return bool(own) and not is_needed and own[-1][1].is_deleted_on_success

    def has_begun(self, cluster: str) -> bool:
        """Whether no window or dependency stops the cluster's release any more."""
        if (target := self.targets.get(cluster)) is None:
            return False
        return not target.may_wait or self.progress[cluster].has_reached(Step.PREPARE)

    def is_under_way(self, cluster: str) -> bool:
        return self.has_begun(cluster) and self.progress[cluster].step != Step.DONE

    def gates_new_namespaces(self, cluster: str) -> bool:
        """Whether a namespace that starts to match the selector may have to wait, without steps.

        With hooks, a new namespace takes the cluster back to Preflight instead.
        """
        target, progress = self.targets.get(cluster), self.progress.get(cluster)
        if not (target and progress and target.may_wait) or progress.by_namespace:
            return False
        contents = self._release.contents_on(cluster)
        wanted = contents and contents.target_namespaces
        return bool(wanted and wanted.selector) and progress.step == Step.DONE

    def ordered(self, key: Key, copy: FullCopy, contents: Contents) -> FullCopy:
        """Returns an ordinary copy, with a wait if its cluster may not get it yet."""
        copy = self._at_step(key, copy, contents)
        cluster = copy.target.cluster
        has_begun = key.id in contents.stored and self.has_begun(cluster)
        may_be_new = copy.target.namespace and self.gates_new_namespaces(cluster)
        return copy if has_begun and not may_be_new else self.waits.applied_to(copy)

    def _at_step(self, key: Key, copy: FullCopy, contents: Contents) -> FullCopy:
        if not self.is_used or key.id not in contents.stored:
            return copy
        if self.is_blocked:
            return replace(copy, wait=self._blocked) if not copy.waits(Meanwhile.NOTHING) else copy
        progress = self.progress.get(copy.target.cluster)
        if progress is None or copy.wait:
            return copy
        if progress.has_reached(Step.POST_HOOKS):
            has_joined = namespaces.has_joined(progress, copy.target.namespace)
            return copy if has_joined else replace(copy, wait=_NEW_NAMESPACE)
        ordering = self.ordering(contents)
        if self._is_due(key.id, progress):
            return replace(
                copy, may_be_lifted=partial(self._may_be_lifted, ordering, progress.name)
            )
        awaited = steps.describe(progress, self.targets[progress.name])
        crd = ordering.crd_of(key)
        has_namespace = (
            Key(HUB, NAMESPACES, "", copy.target.namespace).id in ordering.procedure.first
        )
        # What depends on the release's CRDs or Namespaces is tried again once those are there.
        is_tried = progress.step == Step.PREFLIGHT or (
            progress.step == Step.PREPARE and bool(crd or has_namespace)
        )
        is_early = bool(crd) and not self._is_due(crd, progress)
        return replace(
            copy,
            wait=Wait(
                f"it waits for {awaited}", Meanwhile.DRY_RUN if is_tried else Meanwhile.REPAIR
            ),
            may_be_lifted=(lambda _: True) if is_early else ordering.is_own_refusal,
        )

    @cached_property
    def prune_waits(self) -> dict[str, PruneWait]:
        waits = {}
        for name in self.targets:
            progress, assignment = self.progress[name], self._assignment(name)
            step = Step.PRUNE if progress.step == Step.DONE else Step(progress.step)
            if step is not Step.PRUNE or assignment.keeps_data:
                waits[name] = PruneWait(
                    step,
                    "it stays until the release is healthy there",
                    only_workloads=assignment.rolled_back and not step.is_before(Step.APPLY),
                    is_ungated=self._release.rollout is None,
                    keeps_data=assignment.keeps_data,
                )
        return waits

    @property
    def deletion_waits(self) -> dict[str, str]:
        at = {name: self.progress[name].step for name in self.departing if name in self.progress}
        waiting = (name for name in self.departing if at.get(name) not in (Step.PRUNE, Step.DONE))
        return dict.fromkeys(waiting, "the release's delete hooks run first")

    @cached_property
    def uninstalling(self) -> dict[str, str]:
        return {
            name: steps.describe(self.progress[name], target)
            for name, target in self.departing.items()
            if name in self.progress and self.progress[name].step != Step.DONE
        }

    @property
    def cluster_digests(self) -> dict[str, str]:
        return {name: digest(rendered(each)) for name, each in self.progress.items()}

    def unfinished(self, excused: Iterable[str] = ()) -> str:
        """Returns what some cluster's release waits for before it can be verified, or ""."""
        for name in sorted(self.targets.keys() - set(excused)):
            if not self.progress[name].has_reached(Step.VERIFY):
                return f"{name} waits for {steps.describe(self.progress[name], self.targets[name])}"
        return ""

    def _may_be_lifted(self, ordering: Ordering, cluster: str, refusal: str) -> bool:
        """A rollback may also be refused by an object of the failed revision, until that goes."""
        failed = self._release.latest if self._assignment(cluster).rolled_back else None
        orderings = (ordering, self.ordering(failed)) if failed else (ordering,)
        return any(each.is_own_refusal(refusal) for each in orderings)

    def _assignment(self, cluster: str) -> Assignment:
        return self._release.assignments.get(cluster, UNASSIGNED)

    def _target_of(self, cluster: str) -> Target:
        return self.targets.get(cluster) or self.departing[cluster]

    def _is_due(self, source_id: str, progress: Progress) -> bool:
        procedure = self.targets[progress.name].procedure
        if source_id in procedure.first:
            return progress.has_reached(Step.PREPARE)
        return progress.step == Step.APPLY and procedure.waves[source_id] <= (progress.wave or 0)


def rendered(progress: Progress) -> object:
    """Returns the parts of a cluster's progress whose change has it planned again.

    With nothing to prune, Done follows Verify and changes no plan, so Ready does not flap.
    """
    is_over = progress.step == Step.DONE and not progress.is_deleting
    return (
        progress.content,
        Step.VERIFY if is_over else progress.step,
        progress.wave,
        progress.hooks,
        progress.by_namespace and progress.namespaces,
    )
