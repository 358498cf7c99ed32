"""The proof that deleting needs. Each function raises unless it has it."""

from functools import partial

from kubeferry.api import marks
from kubeferry.api.errors import KubeferryError
from kubeferry.api.keys import CRDS, GVR, Key, Object
from kubeferry.engine.plan import Plan, Wanted
from kubeferry.engine.view import View
from kubeferry.kube.client import Client
from kubeferry.syncers.base import Syncer
from kubeferry.syncers.wishes import Copy

_API_SERVICES = GVR("apiregistration.k8s.io", "v1", "apiservices")
_AUTOMANAGED = "kube-aggregator.kubernetes.io/automanaged"


class Unproven(KubeferryError):
    """The copy stays for now, and the key is planned again."""

    reason = "DeletionUnproven"


class Kept(KubeferryError):
    """The copy stays until its policy changes."""

    reason = "Kept"
    retryable = False


class Left(Kept):
    """The copy stays, and is no longer its policy's concern."""


def is_api_going(client: Client, cluster: str, gvr: GVR) -> bool:
    """Whether objects of this type are being deleted only because their CRD is."""
    if "." not in gvr.group:
        return False
    if crd := client.get(Key(cluster, CRDS, "", gvr.type)):
        return marks.is_terminating(crd)
    # With no CRD the type is built in or aggregated, or else its CRD has only just gone.
    service = client.get(Key(cluster, _API_SERVICES, "", f"{gvr.version}.{gvr.group}"))
    return service is None or marks.labels(service).get(_AUTOMANAGED) == "true"


def owner_of(plan: Plan, live: Object, address: Key) -> Syncer:
    """The policy that a copy names, provided that it may let this copy go."""
    view, ref = plan.view, marks.annotations(live).get(marks.POLICY, "")
    syncer, cluster, asked = view.syncers.get(ref), address.cluster, address.id in plan.removals
    if syncer is None:
        raise Kept("its policy is unknown")
    if syncer.leaves(address.gvr):
        raise Left(f"{ref} is done with its type")
    if problem := syncer.off_limits(live):
        raise Left(problem.message)
    if syncer.policy.suspended:
        raise Kept(f"{ref} is suspended")
    if cluster not in view.destinations or view.hold(cluster):
        raise Unproven(f"{cluster} is no longer open to writes")
    if not (asked or may_withdraw(view, syncer, cluster)):
        raise Kept(f"{ref} deletes nothing until this is mended: {syncer.problems[0].message}")
    if not asked and (doubt := plan.doubt(address)):
        raise Kept(doubt.message)
    return syncer


def may_withdraw(view: View, syncer: Syncer, cluster: str) -> bool:
    """A mistake in a policy must not cost copies. Deleting it, or the cluster, is no mistake."""
    asked = syncer.policy.terminating or view.destinations[cluster].leaving
    return not syncer.policy.suspended and (asked or not syncer.problems)


def prove_unwanted(plan: Plan, address: Key, live: Object) -> tuple[Plan, Syncer]:
    """Plans again from live reads. Returns that plan, and the copy's policy as it is now."""
    view = plan.view.reread(plan.key)
    again = Plan(view, plan.key)
    if address.id in again.wanted:
        raise Unproven("a policy wants the copy after all")
    syncer = owner_of(again, live, address)
    cluster, source = view.destinations[address.cluster], again.source
    suspects = [
        again.missing_source,
        source[0] if source and marks.is_terminating(source[1]) else None,
        syncer.policy.key if syncer.policy.terminating else None,
        cluster.key if cluster.leaving else None,
    ]
    for key in filter(None, suspects):
        ask = partial(is_api_going, view.client_for(key.cluster), key.cluster, key.gvr)
        if view.shared.get((key.cluster, key.gvr), ask):
            raise Unproven(f"the CRD {key.gvr.type} is being deleted, so the copy stays")
    return again, syncer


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
