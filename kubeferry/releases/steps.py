"""The steps of a release on one cluster. It does no I/O.

A step ends only on evidence that its own objects are in place. Hooks are counted as they succeed,
so none is run twice.
"""

from dataclasses import replace

from kubeferry.apis.records import Cause
from kubeferry.apis.steps import Operation, Progress, Step
from kubeferry.releases import namespaces
from kubeferry.releases.decisions import ClusterState
from kubeferry.releases.evidence import Evidence
from kubeferry.releases.hook_runs import due_hooks, hooks_left, new_run, retried
from kubeferry.releases.target import Target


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
        run = new_run(progress.hooks if progress else None, target, Operation.DELETE)
        return _at(replace(begun, hooks=run), target, Step.HOOKS)
    if cluster.unavailable_reason:
        return progress
    if progress.step == Step.PRUNE:
        return progress if cluster.has_unwanted else _at(progress, target, Step.POST_HOOKS)
    return progress if progress.step == Step.DONE else _run_hooks(progress, target, seen)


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
    if target.is_rollback and (is_known or is_installed) and progress.manifests != target.manifests:
        operation = Operation.ROLLBACK
    progress = _after_preflight(progress, target, operation, added)
    if seen.is_in_doubt and hooks_left(progress, target):
        return waiting
    if progress.hooks and not is_known:
        # Manifests that are all hooks leave no other sign that they have run.
        adopts = progress.installed or not procedure.signs_of_install
        progress = replace(progress, hooks=replace(progress.hooks, adopts=adopts or None))
    is_unchanged = seen.cluster.is_in_sync and not hooks_left(progress, target)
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
        run = retried(run, target)
    elif added:
        run = new_run(run, target, operation if is_new else Operation.INSTALL)
        is_upgrade = run.operation == Operation.UPGRADE
        run = replace(run, installs=added, also_installs=is_upgrade or None)
    elif is_new:
        # A rollback without hooks keeps the run, so that a retry does not repeat it.
        kept = run if operation is Operation.ROLLBACK else None
        run = new_run(run, target, operation) if target.procedure.groups(operation) else kept
    progress = replace(progress, manifests=target.manifests, hooks=run)
    if target.procedure.first and target.procedure.needs_preflight:
        return replace(progress, step=Step.PREPARE)
    return _at(progress, target, Step.HOOKS)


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
        return replace(progress, hooks=retried(run, target))
    return replace(progress, hooks=replace(run, started=run.started or seen.are_in_sync(hooks)))


def _end_wave(progress: Progress, target: Target, seen: Evidence) -> Progress:
    procedure, wave = target.procedure, progress.wave or 0
    following = next((each for each in procedure.wave_numbers if each > wave), None)
    if following is None:
        # As in Helm, post hooks do not wait for health: the app may need them to become healthy.
        return _at(progress, target, Step.POST_HOOKS)
    applied = (name for name, its_wave in procedure.waves.items() if its_wave <= wave)
    return replace(progress, wave=following) if seen.are_healthy(applied) else progress
