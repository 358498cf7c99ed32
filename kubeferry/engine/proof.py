"""The proof that deleting needs. Each function raises unless it has it."""

from functools import partial

from kubeferry.api import marks
from kubeferry.api.errors import KubeferryError
from kubeferry.api.keys import EVENTS, GVR, Key, Object
from kubeferry.engine.changes import Mode
from kubeferry.engine.definitions import is_api_going
from kubeferry.engine.plan import Plan, Wanted
from kubeferry.engine.view import View
from kubeferry.syncers.base import Syncer
from kubeferry.syncers.registry import SYNCERS
from kubeferry.syncers.wishes import Copy


class Unproven(KubeferryError):
    """The copy stays for now, and the key is planned again."""

    reason = "DeletionUnproven"


class Kept(KubeferryError):
    """The copy stays until its policy changes."""

    reason = "Kept"
    retryable = False


class Left(Kept):
    """The copy stays, and is no longer its policy's concern."""


class Held(Kept):
    """The copy stays until the brake on mass deletion clears it."""

    reason = "SourceGone"


def owner_of(plan: Plan, live: Object, address: Key, mode: Mode) -> Syncer:
    """The policy that a copy names, provided that it may let this copy go."""
    view, ref = plan.view, marks.annotations(live).get(marks.POLICY, "")
    syncer, cluster, asked = view.syncers.get(ref), address.cluster, address.id in plan.removals
    if syncer is None:
        advice = "; `kubeferry resync --prune` removes it" if is_stray(view, ref) else ""
        raise Kept(f"its policy is unknown{advice}")
    if syncer.leaves(address.gvr):
        raise Left(f"{ref} is done with its type")
    if problem := syncer.off_limits(live):
        raise Left(problem.message)
    if syncer.policy.suspended:
        raise Kept(f"{ref} is suspended")
    if cluster not in view.destinations or view.hold(cluster):
        raise Unproven(f"{cluster} is no longer open to writes")
    is_sourceless = not asked and _is_sourceless(plan, syncer, address)
    # A type whose CRD has gone is a problem for its policy, and the very one that pruning is for.
    is_typeless = is_sourceless and syncer not in plan.syncers
    if not (asked or is_typeless or may_withdraw(view, syncer, cluster)):
        raise Kept(f"{ref} deletes nothing until this is mended: {syncer.problems[0].message}")
    if not asked and (doubt := plan.doubt(address)):
        raise Kept(doubt.message)
    # A preview cannot count, so it goes by what the policy has counted.
    is_cleared = not syncer.policy.held_on if mode.dry_run else cluster in mode.cleared
    if is_sourceless and not is_cleared:
        raise Held("nobody saw its source being deleted")
    return syncer


def _is_sourceless(plan: Plan, syncer: Syncer, address: Key) -> bool:
    """Whether nothing but the lack of its source speaks against this copy."""
    view, key = plan.view, plan.key
    if syncer.policy.terminating or view.destinations[address.cluster].leaving:
        return False
    if syncer not in plan.syncers:
        return bool(syncer.problems) and _is_api_going(view, key)
    if not (is_braked(address.gvr) and syncer.footprint.has(address.cluster, address.gvr)):
        return False
    if plan.source or plan.missing_source:
        return not plan.source
    scope = next(each for each in syncer.sources if each.gvr.type == key.gvr.type)
    return view.read(key.served_as(scope.gvr)) is None


def is_braked(gvr: GVR) -> bool:
    """Events expire by themselves, and often all together."""
    return gvr.type != EVENTS.type


def is_stray(view: View, policy: str) -> bool:
    """Whether a copy's policy has vanished. Those of a foreign kind leave theirs on purpose."""
    kinds = {kind.name for kind in SYNCERS if not kind.foreign}
    return policy not in view.policies and policy.partition("/")[0] in kinds


def prove_stray(plan: Plan, address: Key, policy: str) -> None:
    view = plan.view.reread(plan.key)
    if not is_stray(view, policy) or address.id in Plan(view, plan.key).wanted:
        raise Unproven("the copy has a policy after all")
    if view.hold(address.cluster):
        raise Unproven(f"{address.cluster} is no longer open to writes")


def may_withdraw(view: View, syncer: Syncer, cluster: str) -> bool:
    """A mistake in a policy must not cost copies. Deleting it, or the cluster, is no mistake."""
    asked = syncer.policy.terminating or view.destinations[cluster].leaving
    return not syncer.policy.suspended and (asked or not syncer.problems)


def prove_unwanted(plan: Plan, address: Key, live: Object, mode: Mode) -> tuple[Plan, Syncer]:
    """Plans again from live reads. Returns that plan, and the copy's policy as it is now."""
    view = plan.view.reread(plan.key)
    again = Plan(view, plan.key)
    if address.id in again.wanted:
        raise Unproven("a policy wants the copy after all")
    syncer = owner_of(again, live, address, mode)
    cluster, source = view.destinations[address.cluster], again.source
    suspects = [
        again.missing_source if address.cluster not in mode.cleared else None,
        source[0] if source and marks.is_terminating(source[1]) else None,
        syncer.policy.key if syncer.policy.terminating else None,
        cluster.key if cluster.leaving else None,
    ]
    for key in filter(None, suspects):
        if _is_api_going(view, key):
            raise Unproven(f"the CRD {key.gvr.type} is being deleted, so the copy stays")
    return again, syncer


def _is_api_going(view: View, key: Key) -> bool:
    ask = partial(is_api_going, view.client_for(key.cluster), key.cluster, key.gvr)
    return view.shared.get((key.cluster, key.gvr), ask)


def prove_recreation(plan: Plan, wanted: Wanted) -> None:
    address = wanted.wish.address
    view = plan.view.reread(plan.key)
    again = Plan(view, plan.key).wanted.get(address.id)
    if not (
        again
        and again.digest == wanted.digest
        and isinstance(again.wish, Copy)
        and (again.wish.recreate or again.wish.pinned)
        and not again.policy.suspended
        and not view.hold(address.cluster)
    ):
        raise Unproven("the source or the policy has changed again")
    if problems := view.syncers[again.policy.ref].problems:
        raise Kept(f"the copy is not recreated until this is mended: {problems[0].message}")
