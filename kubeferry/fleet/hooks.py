"""Finds the hooks that a policy's current manifests would run on each cluster, for `diff`."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from kubeferry.apis.policy import Policy
from kubeferry.apis.steps import Operation, Step
from kubeferry.core.errors import KubeferryError
from kubeferry.core.keys import Object
from kubeferry.engine.plan.reader import Reader
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.modes.propagation import namespaces
from kubeferry.modes.propagation.syncer import PropagationSyncer
from kubeferry.releases.namespaces import has_joined
from kubeferry.releases.procedure import HookGroup
from kubeferry.releases.status import without_rollout
from kubeferry.releases.target import Target


def hooks_to_run(
    snapshot: Snapshot, policy: Policy, clusters: Collection[str], changed: Collection[str]
) -> Iterator[Object]:
    """`changed` names the clusters on which some copy of the policy would change."""
    syncer = snapshot.interpret(replace(without_rollout(policy), skips_steps=False))
    if not isinstance(syncer, PropagationSyncer) or policy.suspended:
        return
    for name, target in sorted((syncer.steps.targets | syncer.steps.departing).items()):
        if name in clusters and target.procedure.hooks:
            groups = list(_groups(snapshot, syncer, target, name in changed))
            if _has_new_namespace(snapshot, syncer, name):
                installs = target.procedure.groups(Operation.INSTALL)
                groups += [each for each in installs if each not in groups]
            for group in sorted(groups, key=lambda each: each.step is Step.POST_HOOKS):
                where = {"cluster": name, "policy": policy.ref, "event": group.event}
                yield from (where | {"hook": each.title} for each in group.hooks)


def _groups(
    snapshot: Snapshot, syncer: PropagationSyncer, target: Target, is_changed: bool
) -> Sequence[HookGroup]:
    progress, groups = syncer.steps.recorded.get(target.cluster), target.procedure.groups
    run, is_leaving = progress.hooks if progress else None, target.cluster in syncer.steps.departing
    is_deleting = run is not None and run.operation == Operation.DELETE
    if run and run.manifests == target.manifests and is_deleting == is_leaving:
        return target.procedure.groups_of(run)[run.done :]
    if is_leaving:
        return groups(Operation.DELETE) if is_changed else ()
    if progress and progress.manifests and not is_deleting:
        is_new, is_installed = progress.manifests != target.manifests, progress.installed
    else:
        is_new, is_installed = is_changed, _is_installed(snapshot, syncer, target)
    return groups(Operation.UPGRADE if is_installed else Operation.INSTALL) if is_new else ()


def _has_new_namespace(snapshot: Snapshot, syncer: PropagationSyncer, cluster: str) -> bool:
    progress, wanted = syncer.steps.recorded.get(cluster), syncer.release.live.target_namespaces
    if progress and wanted and cluster in syncer.steps.targets:
        with suppress(KubeferryError):
            present = namespaces.on(cluster, wanted, Reader(snapshot))
            return not all(has_joined(progress, each) for each in present)
    return False


def _is_installed(snapshot: Snapshot, syncer: PropagationSyncer, target: Target) -> bool:
    keys = (syncer.release.stored[each].key for each in target.procedure.signs_of_install)
    # The diff itself reports a cluster that cannot be read.
    with suppress(KubeferryError):
        return any(snapshot.clients.read(key.on(target.cluster)) for key in keys)
    return False
