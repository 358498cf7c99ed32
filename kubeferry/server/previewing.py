"""Checks the objects that a caller wants previewed, before the server acts on any of them.

A preview reads Secrets and fetches URLs as if the objects were applied. So each object takes the
role that could bring about the same change.
"""

from collections.abc import Mapping, Sequence

from kubeferry.apis.manifests import Git
from kubeferry.apis.roles import Verb
from kubeferry.core import nesting
from kubeferry.core.budget import Budget
from kubeferry.core.keys import HUB, SECRETS, Key, Object
from kubeferry.core.manifests import read_objects
from kubeferry.engine.preview.dry_run import as_applied, by_key
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.fleet.packing.secret import SECRET_TYPE
from kubeferry.kube.errors import Forbidden
from kubeferry.modes.propagation.remote import store_key
from kubeferry.modes.propagation.syncer import PropagationSyncer
from kubeferry.modes.propagation.types import CLUSTER_PROPAGATION
from kubeferry.server.callers import Caller, Right
from kubeferry.server.inspection import permitted, right_in
from kubeferry.server.visibility import right_on


def parsed(objects: Sequence[Object]) -> list[Object]:
    """Puts the objects through the checks and limits of a file."""
    listed = nesting.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
    return [obj for _, obj in read_objects([("objects", listed)], Budget())] if objects else []


def assumed_for(
    caller: Caller, snapshot: Snapshot, objects: Sequence[Object], namespace: str
) -> dict[Key, Object]:
    """Returns the objects as the hub would store them, or raises Forbidden."""
    given = by_key(snapshot, HUB, objects, namespace)
    if not given:
        return {}
    _require(caller, {_right_for(snapshot, key) for key in given})
    needs = {key: _source_right(Verb.UPDATE, key) for key in _sensitive(snapshot, given)}
    granted = caller.allowed(set(needs.values()), fresh=True)
    for key in sorted(needs):
        if needs[key] not in granted:
            raise Forbidden(
                f"{caller.name} may not preview {given[key]['kind']} {key.path}: a Secret or a "
                "chart's values need the verb update, as in the role kubeferry-edit. To preview "
                "manifests for `pack`, pipe `pack --print` into `diff -f -`"
            )
    refs = permitted(caller, snapshot.policies.values(), Verb.INSPECT)
    declared = [snapshot.syncers[ref].declared for ref in refs]
    scopes = [scope for each in declared for scope in (*each.sources, *each.inputs)]

    def is_the_callers(key: Key, live: Object) -> bool:
        return bool(snapshot.registry.kind_of(key)) or any(it.selects(key, live) for it in scopes)

    return as_applied(snapshot, HUB, objects, namespace, is_the_callers)


def require_for_ref(caller: Caller, snapshot: Snapshot, policy: str) -> None:
    """Raises Forbidden if another ref's chart would get a Secret that the caller may not learn.

    The chart could spell out the values where nothing is withheld: in an object's name or an error.
    """
    syncer = snapshot.syncers.get(policy)
    if not isinstance(syncer, PropagationSyncer):
        return
    in_git = (it for it in syncer.render_state.remote.entries if isinstance(it.remote, Git))
    secrets = [it.name for entry in in_git for it in entry.helm.values_from if it.kind == "Secret"]
    if secrets and not permitted(caller, [syncer.policy], Verb.UPDATE):
        raise Forbidden(
            f"{caller.name} may not preview another ref of {policy}: its chart gets values from "
            f"Secret {secrets[0]}, so that needs the verb update, as in the role kubeferry-edit"
        )


def _require(caller: Caller, rights: set[Right]) -> None:
    for right in sorted(rights - caller.allowed(rights, fresh=True)):
        caller.require(right, fresh=True)


def _right_for(snapshot: Snapshot, key: Key) -> Right:
    """A policy takes `update`, as it could send any Secret of its namespace to any URL."""
    is_own_kind = snapshot.registry.kind_of(key)
    return right_on(key, Verb.UPDATE) if is_own_kind else _source_right(Verb.RELEASE, key)


def _source_right(verb: Verb, key: Key) -> Right:
    return right_in(verb, key.namespace) if key.namespace else Right(verb, CLUSTER_PROPAGATION.gvr)


def _sensitive(snapshot: Snapshot, given: Mapping[Key, Object]) -> set[Key]:
    """Returns the sources that take more than `release`.

    Previewing a Secret would confirm a guess at its values, unless `pack` could replace it anyway.
    A chart may run its values as a template, which can spell out the values from a Secret.
    """
    entries = (
        entry
        for syncer in snapshot.syncers.values()
        if isinstance(syncer, PropagationSyncer)
        for entry in syncer.render_state.remote.entries
    )
    values = {
        store_key(each.kind, entry.namespace, each.name)
        for entry in entries
        for each in entry.helm.values_from
    }
    secrets = {key: obj for key, obj in given.items() if key.gvr == SECRETS}
    return (values & given.keys()) | {
        key
        for key, obj in secrets.items()
        if any(it.get("type") != SECRET_TYPE for it in (obj, snapshot.clients.read(key) or obj))
    }
