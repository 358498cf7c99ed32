"""Works out which policies a request may read on the members. The hub is always asked afresh."""

from collections.abc import Collection, Iterable
from functools import cache

from kubeferry.apis.policy import Policy
from kubeferry.apis.roles import Verb
from kubeferry.core.keys import Key
from kubeferry.engine.snapshot.loading import read_policy
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.fleet.policies import parse_ref
from kubeferry.fleet.visibility.ownership import Visibility
from kubeferry.fleet.visibility.snapshots import policies_in, with_policies
from kubeferry.fleet.visibility.withholding import MayRead
from kubeferry.kube.errors import NotFound
from kubeferry.modes.propagation.types import PROPAGATION
from kubeferry.server.backend import Backend
from kubeferry.server.callers import Caller, Right
from kubeferry.server.visibility import right_on


def right_in(verb: Verb, namespace: str) -> Right:
    """The right on every Propagation of a namespace."""
    return Right(verb, PROPAGATION.gvr, namespace)


def permitted(caller: Caller, policies: Iterable[Policy], *verbs: Verb) -> frozenset[str]:
    """Returns the full names of the policies on which the caller has all of the verbs."""
    needs = {each.ref: {right_on(each.key, verb) for verb in verbs} for each in policies}
    granted = caller.allowed(set[Right]().union(*needs.values()), fresh=True)
    return frozenset(ref for ref, rights in needs.items() if rights <= granted)


def secret_access(caller: Caller) -> MayRead:
    """The result asks the hub once about each Secret, so it is for one request."""

    @cache
    def may_get(secret: Key) -> bool:
        return bool(caller.allowed([right_on(secret, Verb.GET)], fresh=True))

    return lambda secrets: all(map(may_get, secrets))


def require_any(
    caller: Caller, refs: Collection[str], namespaces: Collection[str], *verbs: Verb
) -> None:
    """A caller who may see no policy is refused, unless that is only because there is none."""
    for namespace in () if refs else sorted(namespaces) or [""]:
        for verb in verbs:
            caller.require(right_in(verb, namespace), fresh=True)


def visible_in(backend: Backend, caller: Caller, namespace: str) -> Visibility:
    """Returns what the caller may inspect in one namespace or, if that is empty, in any."""
    empty, namespaces = backend.snapshots.without_policies(), [namespace] if namespace else []
    policies = policies_in(empty, namespaces)
    refs = permitted(caller, policies, Verb.INSPECT)
    require_any(caller, refs, namespaces, Verb.INSPECT)
    snapshot = with_policies(empty, (it for it in policies if it.ref in refs))
    return Visibility(snapshot, refs, secret_access(caller))


def visible_of(backend: Backend, caller: Caller, ref: str) -> Visibility:
    """Returns what belongs to one policy. Only those who may inspect it learn whether it exists."""
    kind, key = parse_ref(ref)
    caller.require(right_on(key, Verb.INSPECT), fresh=True)
    if (policy := read_policy(backend.hub, kind, key)) is None:
        raise NotFound(f"there is no {ref}")
    snapshot = with_policies(backend.snapshots.without_policies(), [policy])
    return Visibility(snapshot, [ref], secret_access(caller))


def inspected_namespaces(backend: Backend, caller: Caller) -> set[str]:
    """Returns the namespaces in which the caller may inspect some policy."""
    policies = policies_in(backend.snapshots.without_policies(), ())
    refs = permitted(caller, policies, Verb.INSPECT)
    return {each.source_namespace for each in policies if each.ref in refs} - {""}


def current_snapshot(backend: Backend, namespaces: Collection[str]) -> Snapshot:
    """Returns one for a preview. It has every policy that could compete for these namespaces."""
    empty = backend.snapshots.without_policies(fresh=True)
    return with_policies(empty, policies_in(empty, namespaces))
