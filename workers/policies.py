"""Reconciles a policy: records its footprint, lists its sources, and writes its status."""

from collections.abc import Iterator

from kubeferry.api.digests import digest
from kubeferry.api.errors import KubeferryError
from kubeferry.api.keys import Key
from kubeferry.api.kinds import Kind, Verdict
from kubeferry.api.policy import Footprint, Policy
from kubeferry.clusters.finalizers import set_finalizer
from kubeferry.engine.proof import is_api_going
from kubeferry.engine.view import View
from kubeferry.intake.services import Services
from kubeferry.intake.sources import mark_selected
from kubeferry.queue.lease import WHOLE_KEY, Lease, Report
from kubeferry.syncers.base import Syncer
from workers.conditions import write_status
from workers.fanout import Job
from workers.leftovers import Leftovers
from workers.status import PolicyStatus

_PASSING_PROBLEM_SECONDS = 2


def reconcile_policy(
    services: Services, view: View, lease: Lease, kind: Kind
) -> Iterator[Report | Job]:
    key, hub, ledger = lease.key, view.client, services.ledger
    obj = hub.get(key)
    policy = Policy(kind, obj) if obj else None
    # Removing kubeferry's CRDs deletes every policy, and must not take the copies along.
    if policy and policy.terminating and is_api_going(hub, key.cluster, key.gvr):
        policy = Policy(kind, set_finalizer(hub, key, policy.obj, False))
    if policy is None or (policy.terminating and not policy.has_finalizer):
        yield from _forget(services, view, lease)
        return

    syncer = _record_footprint(view, view.interpret(policy))
    if syncer.policy is not policy:
        # Keys were held back while this was not on record.
        services.queue.outdate_views()
        ledger.drop_listings(key)
    revision = view.revision(syncer)
    _publish(services, view, syncer.policy, revision)
    if ledger.tally(key).listed != revision and (fault := _list(services, view, syncer, revision)):
        write_status(hub, key, syncer.policy.obj, Verdict(False, "ListFailed", fault), {})
        yield Report(WHOLE_KEY, failed=True, summary=fault)
        return

    tally = ledger.tally(key)
    leftovers = Leftovers(services, view, syncer, revision, tally)
    yield from leftovers.steps(lease)
    if tally.listed != revision or (tally.repeat and tally.unsettled):
        yield Report(WHOLE_KEY, summary=f"checking {tally.unsettled} sources")
        return
    if tally.repeat:
        ledger.end_repeat(key)
    if policy.terminating and not policy.suspended and not leftovers.footprint.clusters:
        set_finalizer(hub, key, policy.obj, False)
        yield Report(WHOLE_KEY, summary="its copies are withdrawn")
        return
    status = PolicyStatus(view, syncer, tally, leftovers)
    _publish(services, view, status.write(revision), revision)
    passing = any(problem.passing for problem in syncer.problems)
    after = _PASSING_PROBLEM_SECONDS if passing else None
    yield Report(WHOLE_KEY, after=after, summary=status.verdict.message)


def _record_footprint(view: View, syncer: Syncer) -> Syncer:
    """No copy is written until this is stored, so none can be forgotten."""
    policy = syncer.policy
    if policy.terminating:
        return syncer
    obj = set_finalizer(view.client, policy.key, policy.obj, True)
    known = (name for name in syncer.footprint.clusters if view.clusters[name].id)
    footprint = policy.footprint | Footprint.of(syncer.footprint.gvrs, known)
    if footprint != policy.footprint:
        verdict = Verdict(False, "Progressing", "listing the sources")
        obj = write_status(view.client, policy.key, obj, verdict, {"footprint": footprint.dump()})
    return syncer if obj is policy.obj else view.interpret(Policy(policy.kind, obj))


def _publish(services: Services, view: View, policy: Policy, revision: str) -> None:
    services.queue.publish(policy.key, digest([revision, policy.footprint.dump()]), _peers(view))


def _peers(view: View) -> list[Key]:
    """Their rights follow the policies."""
    return [cluster.key for cluster in view.clusters.values() if cluster.is_peer]


def _list(services: Services, view: View, syncer: Syncer, revision: str) -> str:
    """Mark all that the policy selects or used to. Returns the first fault, if any."""
    policy, ledger = syncer.policy, services.ledger
    ledger.begin_listing(policy.key)
    marked: set[str] = set()
    faults = []
    for scope in syncer.sources:
        try:
            marked |= mark_selected(services, view, policy.key, scope)
        except KubeferryError as error:
            faults.append(f"cannot list {scope.gvr.type}: {error}")
    # What a deleted policy selects no longer matters: its copies are found on the members.
    if faults and not policy.terminating:
        return faults[0]
    ledger.revisit(policy.key, except_for=marked)
    ledger.end_listing(policy.key, revision, repeat=policy.status.get("revision") == revision)
    return ""


def _forget(services: Services, view: View, lease: Lease) -> Iterator[Report]:
    services.queue.publish(lease.key, None, _peers(view))
    services.ledger.drop_listings(lease.key)
    services.ledger.revisit(lease.key, awaited=False)
    yield Report(WHOLE_KEY, summary="gone")
    yield from map(Report, lease.destinations - lease.busy)
