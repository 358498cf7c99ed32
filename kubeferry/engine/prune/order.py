"""Orders deletions: webhooks and APIServices first, and a dependency after its users."""

from collections.abc import Iterator
from functools import partial

from kubeferry.core.errors import NotReadyYet
from kubeferry.core.keys import Key, Object
from kubeferry.engine.changes import WriteOptions
from kubeferry.engine.plan.plan import Plan
from kubeferry.engine.plan.reader import Reader
from kubeferry.engine.prune.copies import FoundCopy, list_copies
from kubeferry.engine.prune.errors import Delayed
from kubeferry.engine.prune.proof import is_being_removed
from kubeferry.engine.prune.pruning import remaining_delay
from kubeferry.engine.prune.users import user_of
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.kinds import references
from kubeferry.kinds.rules import rules_for
from kubeferry.sdk.full_syncer import FullSyncer

# A change to the user does not enqueue this key, so poll: the longer the wait, the less often.
_SHORTEST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 2, 60
_POLLS_PER_WAIT = 4


def check_order(
    plan: Plan, syncer: FullSyncer, target: Key, live: Object, options: WriteOptions
) -> None:
    """Raises if the copy may not be deleted yet."""
    snapshot, declared = plan.snapshot, syncer.declared
    for first in () if rules_for(target).comes_last else _to_delete_first(snapshot, syncer, target):
        raise NotReadyYet(f"it is deleted after {first.gvr.type} {first.path}")
    # Nothing that outlives the policy may keep its finalizer, or the cluster's, waiting.
    is_removal = is_being_removed(snapshot, syncer, target.cluster)
    is_spared = declared.keeps_referenced or (declared.spares_used and not is_removal)
    if not is_spared or target.gvr not in references.KINDS or target.id in plan.deletions:
        return
    if user := user_of(snapshot, syncer, target, is_removal, options.enqueued_at):
        longest = _LONGEST_POLL_SECONDS * _POLLS_PER_WAIT
        waited = longest - remaining_delay(plan, target, live, longest, options)
        due_in = max(_SHORTEST_POLL_SECONDS, waited / _POLLS_PER_WAIT)
        raise Delayed(f"{user.gvr.type} {user.path} still refers to it", due_in)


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
