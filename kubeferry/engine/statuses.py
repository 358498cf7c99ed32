"""Carries status between a source and its copy, in either direction."""

from contextlib import suppress

from kubeferry.api.keys import Key, Object
from kubeferry.engine.changes import Action, Change, Mode
from kubeferry.engine.plan import Plan, Wanted
from kubeferry.kube.client import Client
from kubeferry.kube.errors import Conflict, NotFound
from kubeferry.syncers.base import Copy


def carry_status(plan: Plan, wanted: Wanted, copy: Copy, change: Change, mode: Mode) -> Change:
    """Follows the change to the copy's content, and returns the two as one."""
    view, live = plan.view, change.after
    assert live is not None
    if copy.status is not None and not _has(live, copy.status):
        live = _write(view.client_for(copy.address.cluster), copy.address, live, copy.status, mode)
        action = Action.UPDATE if change.action is Action.NONE else change.action
        return Change(action, change.before, live)
    if plan.reporter is wanted and (found := plan.source) and not mode.dry_run:
        key, source = found
        status = view.syncers[wanted.policy.ref].up(source, live)
        if not _has(source, status):
            # If the source has changed meanwhile, that change brings us here again.
            with suppress(Conflict, NotFound):
                _write(view.client_for(key.cluster), key, source, status, mode)
                return Change(change.action, change.before, live, reported=True)
    return change


def _has(obj: Object, status: Object) -> bool:
    return (obj.get("status") or {}) == status


def _write(client: Client, key: Key, obj: Object, status: Object, mode: Mode) -> Object:
    body = {name: obj[name] for name in obj if name != "status"}
    body |= {"status": status} if status else {}
    if mode.dry_run:
        return body
    mode.guard()
    mode.contests.count(f"the status of {key}", status)
    if client.discovery.by_gvr(key.gvr).has_status:
        return client.update_status(key, body)
    return client.update(key, body)
