"""Lets go of a copy: by deleting it, by orphaning it, or by leaving it to another policy."""

from kubeferry.api import marks
from kubeferry.api.keys import Key, Object
from kubeferry.engine.changes import Action, Change, Mode
from kubeferry.engine.plan import Plan, Wanted
from kubeferry.engine.proof import owner_of, prove_unwanted
from kubeferry.engine.view import View
from kubeferry.kube.client import unchanged
from kubeferry.kube.errors import Forbidden, NotServed
from kubeferry.syncers.patches import merge_patch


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
    """The ID of the source that a living copy's marks name, unless they cannot be true."""
    if not marks.is_copy(live, view.hub.id) or marks.is_terminating(live):
        return None
    source = marks.source_key(live, address.gvr.version)
    syncer = view.syncers.get(marks.annotations(live).get(marks.POLICY, ""))
    if source and syncer:
        # Controllers pass marks on to objects of their own, and people can forge them.
        expected = syncer.address(source, address.cluster)
        return source.id if expected and expected.id == address.id else None
    return source.id if source else None


def withdraw(plan: Plan, address: Key, live: Object, mode: Mode) -> Change:
    view = plan.view
    syncer = owner_of(view, live, address)
    if not mode.dry_run:
        syncer = prove_unwanted(plan, address, live)
    if syncer.orphans(address):
        traded = {marks.SOURCE: None, marks.POLICY: None, marks.ORPHANED_FROM: view.hub.id}
        change = {"labels": {marks.HUB_LABEL: None}, "annotations": traded}
        return Change(Action.ORPHAN, live, _remark(view, address, live, change, mode))
    if not mode.dry_run:
        mode.guard()
        view.client_for(address.cluster).delete(address, unchanged(live))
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


def _remark(view: View, address: Key, live: Object, metadata: Object, mode: Mode) -> Object:
    patch = {"metadata": unchanged(live) | metadata}
    if mode.dry_run:
        return dict(merge_patch(live, patch))
    mode.guard()
    return view.client_for(address.cluster).patch(address, patch)
