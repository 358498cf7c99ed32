"""Which of a release's hooks have run on one cluster, and which are due."""

from collections.abc import Sequence
from dataclasses import replace

from kubeferry.apis.health import Health
from kubeferry.apis.records import Outcome, State
from kubeferry.apis.steps import HookRun, Operation, Progress
from kubeferry.core.hashing import digest
from kubeferry.releases.evidence import Evidence
from kubeferry.releases.procedure import HookGroup
from kubeferry.releases.target import Target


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


def new_run(earlier: HookRun | None, target: Target, operation: Operation) -> HookRun:
    # Every process must arrive at the same ID, so it is derived instead of random.
    run_id = digest([earlier and earlier.id, target.manifests, operation])[:10]
    return HookRun(
        id=run_id,
        number=(earlier.number or 0) + 1 if earlier else 1,
        operation=operation,
        manifests=target.manifests,
        request=target.retry,
    )


def retried(run: HookRun, target: Target) -> HookRun:
    return replace(run, started=False, attempt=run.attempt + 1, request=target.retry)


def hooks_left(progress: Progress, target: Target) -> Sequence[HookGroup]:
    return hook_groups(progress, target)[progress.hooks.done :] if progress.hooks else ()
