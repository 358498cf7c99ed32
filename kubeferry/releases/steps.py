"""The steps of a release on one cluster. It does no I/O.

A step ends only on evidence that its own objects are in place. Hooks are counted as they succeed,
so none is run twice.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from kubeferry.apis.health import Health, passes_gate
from kubeferry.apis.records import Cause, Outcome, State
from kubeferry.apis.steps import HookRun, Operation, Progress, Step
from kubeferry.core.hashing import digest
from kubeferry.releases import namespaces
from kubeferry.releases.decisions import ClusterState
from kubeferry.releases.procedure import HookGroup, Procedure


@dataclass(frozen=True)
class Target:
    """What one cluster is to run."""

    cluster: str
    procedure: Procedure
    #: A digest of everything that the cluster gets. When it changes, the steps start again.
    content: str
    #: A digest of the manifests, with the cluster's overrides. When it changes, the hooks run.
    manifests: str
    revision: int | None = None
    is_rollback: bool = False
    #: A digest of the policy's request to retry, if it has one.
    retry: str = ""
    #: A window or a dependency may stop it. It then always takes Preflight, so that the status
    #: records whether it has begun.
    may_wait: bool = False


@dataclass(frozen=True)
class Evidence:
    """What the workers have reported of one cluster, at its current step."""

    cluster: ClusterState
    #: Given a source's ID, returns the outcome of its copies there.
    outcome_of: Callable[[str], Outcome | None]
    is_strict: bool = False
    #: The cluster's target namespaces. None if the policy has none, or has no hooks.
    namespaces: Collection[str] | None = None
    #: The manifests may be the wrong chart, so no hook may start.
    is_in_doubt: bool = False

    def are_in_sync(self, source_ids: Iterable[str]) -> bool:
        outcomes = map(self.outcome_of, source_ids)
        return all(each is not None and _is_in_sync(each) for each in outcomes)

    def are_healthy(self, source_ids: Iterable[str]) -> bool:
        healths = (each.health for each in map(self.outcome_of, source_ids) if each)
        return all(each is None or passes_gate(each.health, self.is_strict) for each in healths)


def _is_in_sync(outcome: Outcome) -> bool:
    """Copies in namespaces that the release drops do not count, as they go at a later step."""
    counts = dict(outcome.counts)
    unwanted = sum(counts.get(each, 0) for each in (Cause.PRUNABLE, Cause.PRUNING, Cause.KEPT))
    others = sum(counts.get(each, 0) for each in State if each is not State.SYNCED)
    return outcome.state is State.SYNCED or (State.SYNCED in counts and others == unwanted)


def current(recorded: Progress | None, target: Target) -> Progress:
    """Returns where the cluster stands. New content starts at the first step.

    Each worker calls this too, so that none writes new content before the controller has seen it.
    """
    if recorded is None or recorded.is_deleting:
        recorded = Progress(name=target.cluster, step=Step.PREFLIGHT)
    if recorded.content == target.content:
        return recorded
    progress = replace(recorded, content=target.content, step=Step.PREFLIGHT, wave=None)
    # A rollback restores what it can, even if some of it is refused.
    is_rollback = target.is_rollback and bool(recorded.manifests)
    if is_rollback and not target.may_wait:
        return _after_preflight(progress, target, Operation.ROLLBACK)
    if target.procedure.needs_preflight or target.may_wait:
        return progress
    return _after_preflight(progress, target, Operation.UPGRADE)


def hook_groups(progress: Progress, target: Target) -> Sequence[HookGroup]:
    """Returns the hooks of this release on the cluster, including those that have run."""
    run = progress.hooks
    is_current = run is not None and run.manifests == progress.manifests == target.manifests
    return target.procedure.groups_of(run) if run and is_current else ()


def due_hooks(progress: Progress, target: Target) -> HookGroup | None:
    """Returns the hooks that are to run now."""
    done = progress.hooks.done if progress.hooks else 0
    following = next(iter(hook_groups(progress, target)[done:]), None)
    return following if following and following.step == progress.step else None


def advance(progress: Progress, target: Target, seen: Evidence) -> Progress:
    """Takes the cluster to its next step, as far as Verify, if the current step has ended."""
    if seen.cluster.unavailable_reason:
        return progress
    procedure, present = target.procedure, seen.namespaces
    if present is not None:
        progress = namespaces.tracked(progress, procedure, present, seen.cluster)
        has_new = not all(namespaces.has_joined(progress, each) for each in present)
        if has_new and progress.has_reached(Step.VERIFY):
            return replace(progress, step=Step.PREFLIGHT)
    if progress.step in (Step.HOOKS, Step.POST_HOOKS):
        progress = _run_hooks(progress, target, seen)
    elif not seen.cluster.is_applied:
        return progress
    elif progress.step == Step.PREFLIGHT:
        progress = _end_preflight(progress, target, seen)
    elif progress.step == Step.PREPARE and seen.are_healthy(procedure.first):
        progress = _at(progress, target, Step.HOOKS)
    elif progress.step == Step.APPLY:
        progress = _end_wave(progress, target, seen)
    is_recorded = progress.installed and progress.revision == target.revision
    if progress.has_reached(Step.VERIFY) and not is_recorded:
        progress = replace(progress, installed=True, revision=target.revision)
    if present is not None:
        return namespaces.tracked(progress, procedure, present, seen.cluster)
    is_tracked = progress.by_namespace is not None or progress.namespaces
    return replace(progress, by_namespace=None, namespaces=()) if is_tracked else progress


def advance_while_blocked(progress: Progress, target: Target, seen: Evidence) -> Progress:
    """Ends Preflight only if there is nothing to write, run or prune."""
    following = advance(progress, target, seen)
    has_no_work = following.has_reached(Step.VERIFY) and not seen.cluster.has_unwanted
    return following if has_no_work else progress


def finish(progress: Progress, cluster: ClusterState, is_verified: bool) -> Progress:
    """Takes the cluster past Verify. `is_verified`: no stage is still judging it."""
    if progress.step == Step.VERIFY and is_verified and cluster.is_done:
        return replace(progress, step=Step.PRUNE if cluster.has_unwanted else Step.DONE)
    if progress.step == Step.PRUNE and not (cluster.has_unwanted or cluster.unavailable_reason):
        return replace(progress, step=Step.DONE)
    if progress.step == Step.DONE and cluster.has_prunable:
        # A worker that had not yet seen the end of Verify has kept a copy.
        return replace(progress, step=Step.PRUNE)
    return progress


def uninstall(progress: Progress | None, target: Target, seen: Evidence) -> Progress | None:
    """Takes a cluster that is to lose the app through its delete hooks.

    They start only once a copy has passed every check before its deletion. So they do not run
    while the prune guard holds a copy, or if the copies are orphaned.
    """
    cluster = seen.cluster
    if progress is None or not progress.is_deleting:
        if cluster.unavailable_reason or cluster.is_held or not cluster.has_prunable:
            return None
        begun = Progress(name=target.cluster, step=Step.HOOKS, manifests=target.manifests)
        run = _new_run(progress.hooks if progress else None, target, Operation.DELETE)
        return _at(replace(begun, hooks=run), target, Step.HOOKS)
    if cluster.unavailable_reason:
        return progress
    if progress.step == Step.PRUNE:
        return progress if cluster.has_unwanted else _at(progress, target, Step.POST_HOOKS)
    return progress if progress.step == Step.DONE else _run_hooks(progress, target, seen)


def failed_hook(progress: Progress, target: Target, seen: Evidence) -> str:
    """Returns which hook has failed and why, or ""."""
    group = due_hooks(progress, target)
    for hook in group.hooks if group else ():
        health = (seen.outcome_of(hook.source_id) or Outcome(State.PENDING)).health
        if group and health and health.health is Health.DEGRADED:
            return (
                f"the {group.event} hook {hook.title} failed on {progress.name}: {health.message}"
            )
    return ""


def describe(progress: Progress, target: Target) -> str:
    """Returns what the cluster's step is, as a phrase that follows "waits for"."""
    if group := due_hooks(progress, target):
        return f"the {group.event} hook {group.hooks[-1].title}"
    if progress.step == Step.APPLY and len(target.procedure.wave_numbers) > 1:
        return f"wave {progress.wave}"
    return _AWAITED[progress.step]


_AWAITED: dict[str, str] = {
    Step.PREFLIGHT: "the release's dry run to pass",
    Step.PREPARE: "the release's Namespaces, CRDs and what its hooks need",
    Step.HOOKS: "the release's hooks",
    Step.APPLY: "the release to be applied",
    Step.POST_HOOKS: "the release's hooks",
    Step.VERIFY: "the release to be healthy",
    Step.PRUNE: "unwanted copies to be pruned",
    Step.DONE: "",
}


def _end_preflight(progress: Progress, target: Target, seen: Evidence) -> Progress:
    procedure, is_known = target.procedure, bool(progress.manifests)
    waiting = progress
    if procedure.hooks and not is_known:
        # There is no record of the cluster, so go by what is there.
        outcomes = filter(None, map(seen.outcome_of, procedure.signs_of_install))
        is_there = any(each.cause is not Cause.MISSING for each in outcomes)
        progress = replace(progress, installed=is_there)
        if is_there and seen.cluster.is_in_sync:
            return replace(progress, manifests=target.manifests, step=Step.VERIFY)
        if seen.namespaces is not None:
            progress = namespaces.starting_with(progress, seen.namespaces if is_there else ())
    is_installed = bool(progress.namespaces) if progress.by_namespace else progress.installed
    added = namespaces.added(progress, seen.namespaces)
    operation = Operation.UPGRADE if is_installed else Operation.INSTALL
    if target.is_rollback and is_known and progress.manifests != target.manifests:
        operation = Operation.ROLLBACK
    progress = _after_preflight(progress, target, operation, added)
    if seen.is_in_doubt and _hooks_left(progress, target):
        return waiting
    if progress.hooks and not is_known:
        # Manifests that are all hooks leave no other sign that they have run.
        adopts = progress.installed or not procedure.signs_of_install
        progress = replace(progress, hooks=replace(progress.hooks, adopts=adopts or None))
    is_unchanged = seen.cluster.is_in_sync and not _hooks_left(progress, target)
    return replace(progress, step=Step.VERIFY, wave=None) if is_unchanged else progress


def _after_preflight(
    progress: Progress, target: Target, operation: Operation, added: tuple[str, ...] = ()
) -> Progress:
    """Decides which hooks the new content runs. `added` are the target namespaces that are new."""
    run = progress.hooks
    is_same = run is not None and run.manifests == target.manifests
    is_new = not is_same and progress.manifests != target.manifests
    if run and is_same and run.done < len(target.procedure.groups_of(run)):
        # These manifests were here before. Their hooks go on from the one that had not succeeded.
        run = _retried(run, target)
    elif added:
        run = _new_run(run, target, operation if is_new else Operation.INSTALL)
        is_upgrade = run.operation == Operation.UPGRADE
        run = replace(run, installs=added, also_installs=is_upgrade or None)
    elif is_new:
        # A rollback without hooks keeps the run, so that a retry does not repeat it.
        kept = run if operation is Operation.ROLLBACK else None
        run = _new_run(run, target, operation) if target.procedure.groups(operation) else kept
    progress = replace(progress, manifests=target.manifests, hooks=run)
    if target.procedure.first and target.procedure.needs_preflight:
        return replace(progress, step=Step.PREPARE)
    return _at(progress, target, Step.HOOKS)


def _new_run(earlier: HookRun | None, target: Target, operation: Operation) -> HookRun:
    # Every process must arrive at the same ID, so it is derived instead of random.
    run_id = digest([earlier and earlier.id, target.manifests, operation])[:10]
    return HookRun(
        id=run_id,
        number=(earlier.number or 0) + 1 if earlier else 1,
        operation=operation,
        manifests=target.manifests,
        request=target.retry,
    )


def _retried(run: HookRun, target: Target) -> HookRun:
    return replace(run, started=False, attempt=run.attempt + 1, request=target.retry)


def _hooks_left(progress: Progress, target: Target) -> Sequence[HookGroup]:
    return hook_groups(progress, target)[progress.hooks.done :] if progress.hooks else ()


def _at(progress: Progress, target: Target, step: Step) -> Progress:
    """Enters a step of hooks, or the step after it if none of its hooks is left."""
    progress = replace(progress, step=step, wave=None)
    if due_hooks(progress, target):
        return progress
    if progress.is_deleting:
        return replace(progress, step=Step.PRUNE if step is Step.HOOKS else Step.DONE)
    if step is Step.HOOKS:
        return replace(progress, step=Step.APPLY, wave=target.procedure.wave_numbers[0])
    return replace(progress, step=Step.VERIFY)


def _run_hooks(progress: Progress, target: Target, seen: Evidence) -> Progress:
    run, group, step = progress.hooks, due_hooks(progress, target), Step(progress.step)
    if run is None or group is None:
        return _at(progress, target, step)
    hooks = [each.source_id for each in group.hooks]
    if seen.are_in_sync(hooks) and (not group.hooks[0].runs or seen.are_healthy(hooks)):
        following = replace(run, done=run.done + 1, started=False, attempt=0, request=target.retry)
        return _at(replace(progress, hooks=following), target, step)
    if target.retry not in ("", run.request):
        return replace(progress, hooks=_retried(run, target))
    return replace(progress, hooks=replace(run, started=run.started or seen.are_in_sync(hooks)))


def _end_wave(progress: Progress, target: Target, seen: Evidence) -> Progress:
    procedure, wave = target.procedure, progress.wave or 0
    following = next((each for each in procedure.wave_numbers if each > wave), None)
    if following is None:
        # As in Helm, post hooks do not wait for health: the app may need them to become healthy.
        return _at(progress, target, Step.POST_HOOKS)
    applied = (name for name, its_wave in procedure.waves.items() if its_wave <= wave)
    return replace(progress, wave=following) if seen.are_healthy(applied) else progress
