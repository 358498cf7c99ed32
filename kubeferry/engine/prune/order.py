"""Orders deletions: webhooks and APIServices first, and a dependency after its users."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from kubeferry.apis import marks
from kubeferry.apis.selectors import Scope
from kubeferry.core.errors import NotReadyYet
from kubeferry.core.keys import PODS, Key, Object
from kubeferry.engine.plan.plan import Plan
from kubeferry.engine.plan.reader import Reader
from kubeferry.engine.prune.copies import FoundCopy, copies_scope, list_copies
from kubeferry.engine.prune.errors import Delayed
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.kinds import references
from kubeferry.kinds.rules import rules_for
from kubeferry.kube.errors import Forbidden, NotServed
from kubeferry.sdk.full_syncer import FullSyncer

# A change to the other object does not enqueue this key, so poll.
_POLL_SECONDS = 2


def check_order(
    snapshot: Snapshot, syncer: FullSyncer, target: Key, is_being_removed: bool
) -> None:
    """Raises if the copy may not be deleted yet."""
    for first in () if rules_for(target).comes_last else _to_delete_first(snapshot, syncer, target):
        raise NotReadyYet(f"it is deleted after {first.gvr.type} {first.path}")
    if syncer.declared.keeps_referenced and any(
        target.gvr.type == each.type for each in references.KINDS
    ):
        for key, obj in _possible_users(snapshot, syncer, target, with_pods=not is_being_removed):
            if any(each.id == target.id for each in references.references(key, obj)):
                raise Delayed(f"{key.gvr.type} {key.path} still refers to it", _POLL_SECONDS)


def _to_delete_first(snapshot: Snapshot, syncer: FullSyncer, target: Key) -> Iterator[Key]:
    """Yields the policy's unwanted webhook configurations and APIServices on that cluster."""
    cluster = target.cluster
    for gvr in syncer.policy.footprint.on(cluster):
        if not rules_for(target.served_as(gvr)).comes_last:
            continue
        listing = partial(_copies, snapshot, target.served_as(gvr))
        for copy in snapshot.singleflight.recent(("to go first", cluster, gvr), listing):
            if copy.policy == syncer.policy.ref and not copy.is_abandoned:
                plan = Plan(snapshot, copy.source, Reader(snapshot, only={cluster}))
                if copy.target.id not in plan.copies:
                    yield copy.target


def _copies(snapshot: Snapshot, like: Key) -> list[FoundCopy]:
    return list(list_copies(snapshot, like.cluster, like.gvr))


def _possible_users(
    snapshot: Snapshot, syncer: FullSyncer, target: Key, with_pods: bool
) -> Iterator[tuple[Key, Object]]:
    """Yields the policy's copies in the target's namespace, and the Pods that run there."""
    cluster, member = target.cluster, snapshot.clients.of(target.cluster)
    for gvr in filter(references.may_refer, syncer.policy.footprint.on(cluster)):
        with suppress(Forbidden, NotServed):
            if member.discovery.by_gvr(gvr).namespaced:
                scope = copies_scope(snapshot, cluster, gvr, target.namespace)
                for obj in member.list(scope, metadata_only=False):
                    if marks.annotations(obj).get(marks.POLICY) == syncer.policy.ref:
                        yield Key.of(cluster, gvr, obj), obj
    unfinished = "status.phase!=Succeeded,status.phase!=Failed"
    pods = Scope(cluster, PODS, target.namespace, fields=unfinished)
    with suppress(Forbidden):
        for pod in member.list(pods, metadata_only=False) if with_pods else ():
            yield Key.of(cluster, PODS, pod), pod
