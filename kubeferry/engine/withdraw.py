"""Lets go of a copy: by deleting it, by orphaning it, or by leaving it to another policy."""

from kubeferry.api import marks, times
from kubeferry.api.keys import Key, Object
from kubeferry.engine.changes import Action, Change, Mode
from kubeferry.engine.plan import Plan, Wanted
from kubeferry.engine.proof import is_stray, owner_of, prove_stray, prove_unwanted
from kubeferry.engine.view import View
from kubeferry.kube.client import unchanged
from kubeferry.kube.errors import Forbidden, NotServed
from kubeferry.syncers.base import Syncer
from kubeferry.syncers.patches import merge_patch
from kubeferry.syncers.portable import rules_for


def find_copy(plan: Plan, address: Key) -> tuple[Key, Object] | None:
    """The copy at this address, if there is one and it is this hub's copy of this key."""
    view, member = plan.view, plan.view.client_for(address.cluster)
    try:
        address = address.served_as(member.discovery.any_version(address.gvr).gvr)
    except NotServed:
        return None
    try:
        live = member.get(address)
    except Forbidden as error:
        if view.is_out_of_reach(address.cluster, error):
            return None
        raise
    return (address, live) if live and source_of(view, address, live) == plan.key.id else None


def source_of(view: View, address: Key, live: Object) -> str | None:
    """The ID of the source that a copy's marks name, unless they cannot be true."""
    source = marks.source_key(live, address.gvr.version)
    if source is None or not marks.is_copy(live, view.hub.id):
        return None
    syncer = view.syncers.get(marks.annotations(live).get(marks.POLICY, ""))
    if syncer is None:
        return source.id
    # Controllers pass marks on to objects of their own, and people can forge them.
    within_reach = address.cluster in syncer.policy.footprint.clusters
    return source.id if within_reach and syncer.may_be_copy(source, address) else None


def withdraw(plan: Plan, address: Key, live: Object, mode: Mode) -> Change:
    view, member = plan.view, plan.view.client_for(address.cluster)
    _, removal = plan.removals.get(address.id, (None, None))
    grace = removal.grace_seconds if removal else None
    if _is_going(live, grace):
        return Change(Action.NONE, live, live)
    policy = marks.annotations(live).get(marks.POLICY, "")
    if address.cluster in mode.strays and is_stray(view, policy):
        prove_stray(plan, address, policy)
        stays, own_labels = rules_for(address).precious, Syncer.own_labels
    else:
        syncer = owner_of(plan, live, address, mode)
        if waiting := _linger(view, syncer, address, live, mode):
            return waiting
        if not mode.dry_run:
            plan, syncer = prove_unwanted(plan, address, live, mode)
        stays, own_labels = syncer.orphans(plan.key, address, plan.read), syncer.own_labels
    if stays:
        labels = dict.fromkeys((*marks.ALL, *own_labels))
        annotations = dict.fromkeys(marks.ALL) | {marks.ORPHANED_FROM: view.hub.id}
        change = {"labels": labels, "annotations": annotations}
        return Change(Action.ORPHAN, live, _remark(view, address, live, change, mode))
    if not mode.dry_run:
        mode.guard()
        member.delete(address, unchanged(live), grace)
    return Change(Action.DELETE, live)


def hand_over(plan: Plan, wanted: Wanted, address: Key, live: Object, mode: Mode) -> Object:
    """Put a copy in the name of the policy that wants it but cannot write it just now.

    Otherwise the policy that has let go of it could never finish being deleted.
    """
    named = marks.annotations(live).get(marks.POLICY, "")
    contenders = {policy.ref for policy in (wanted.policy, *wanted.losers)}
    earlier = plan.view.policies.get(named)
    if named in contenders or earlier is None or earlier.suspended:
        return live
    change = {"annotations": {marks.POLICY: wanted.policy.ref}}
    return _remark(plan.view, address, live, change, mode)


def _is_going(live: Object, grace: int | None) -> bool:
    granted = live["metadata"].get("deletionGracePeriodSeconds", 0)
    return marks.is_terminating(live) and (grace is None or granted <= grace)


def _linger(view: View, syncer: Syncer, address: Key, live: Object, mode: Mode) -> Change | None:
    """The time is kept on the copy, so that it outlasts Redis. Applying it again removes it."""
    seconds = 0 if syncer.policy.terminating else syncer.lingers(address)
    if not seconds:
        return None
    passed = times.seconds_since(marks.annotations(live).get(marks.UNWANTED_SINCE, ""))
    if passed is None or passed < 0:
        change = {"annotations": {marks.UNWANTED_SINCE: times.now()}}
        return Change(Action.NONE, live, _remark(view, address, live, change, mode), seconds)
    return Change(Action.NONE, live, live, seconds - passed) if passed < seconds else None


def _remark(view: View, address: Key, live: Object, metadata: Object, mode: Mode) -> Object:
    patch = {"metadata": unchanged(live) | metadata}
    if mode.dry_run:
        return dict(merge_patch(live, patch))
    mode.guard()
    return view.client_for(address.cluster).patch(address, patch)
