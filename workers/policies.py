"""Reconciles a policy: records its footprint, lists its sources, and writes its status."""

from collections.abc import Iterator

from kubeferry.api.digests import digest
from kubeferry.api.errors import KubeferryError
from kubeferry.api.keys import Key, Object
from kubeferry.api.kinds import Kind, Verdict
from kubeferry.api.policy import Policy
from kubeferry.clusters.finalizers import set_finalizer
from kubeferry.engine.definitions import is_api_going
from kubeferry.engine.view import View
from kubeferry.intake.services import Services
from kubeferry.intake.sources import mark_selected
from kubeferry.kube.errors import Unreachable
from kubeferry.queue.lease import WHOLE_KEY, Lease, Report
from kubeferry.syncers.base import Syncer
from workers import brake, patrol
from workers.conditions import write_status
from workers.fanout import Job
from workers.leftovers import Leftovers
from workers.status import PolicyStatus

_PASSING_PROBLEM_SECONDS = 2


def reconcile_policy(
    services: Services, view: View, lease: Lease, kind: Kind
) -> Iterator[Report | Job]:
    key, hub, ledger = lease.key, view.client, services.ledger
    obj = hub.get(key) if kind in view.kinds and view.kinds[kind].covers(key) else None
    policy = Policy(kind, obj) if obj else None
    # Removing kubeferry's CRDs deletes every policy, and must not take the copies along.
    if policy and policy.terminating and is_api_going(hub, key.cluster, key.gvr):
        policy = Policy(kind, _release(view, policy))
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
        _release(view, policy)
        yield Report(WHOLE_KEY, summary="its copies are withdrawn")
        return
    status = PolicyStatus(
        view, syncer, tally, leftovers, brake.judge(services, view, syncer, tally)
    )
    _publish(services, view, status.write(revision), revision)
    passing = status.awaits_count or any(problem.passing for problem in syncer.problems)
    after = _PASSING_PROBLEM_SECONDS if passing else patrol.start_if_due(services, syncer)
    yield Report(WHOLE_KEY, after=after, summary=status.verdict.message)


def _release(view: View, policy: Policy) -> Object:
    obj = policy.obj
    if foreign := policy.kind.foreign:
        obj = set_finalizer(view.client, policy.key, obj, False, foreign.finalizer)
    return set_finalizer(view.client, policy.key, obj, False)


def _record_footprint(view: View, syncer: Syncer) -> Syncer:
    """No copy is written until this is stored, so none can be forgotten."""
    policy = syncer.policy
    if policy.terminating:
        return syncer
    obj = set_finalizer(view.client, policy.key, policy.obj, True)
    known = (name for name in syncer.footprint.clusters if view.destinations[name].id)
    footprint = policy.footprint | syncer.footprint.within(known)
    if footprint != policy.footprint:
        verdict = Verdict(False, "Progressing", "listing the sources")
        obj = write_status(view.client, policy.key, obj, verdict, {"footprint": footprint.dump()})
    return syncer if obj is policy.obj else view.interpret(Policy(policy.kind, obj))


def _publish(services: Services, view: View, policy: Policy, revision: str) -> None:
    services.queue.publish(
        policy.key, digest([revision, policy.footprint.dump()]), _dependants(view, policy.key)
    )


def _dependants(view: View, changed: Key) -> list[Key]:
    """A peer's rights follow the policies, and a policy's premises may be others of its kind."""
    peers = [cluster.key for cluster in view.clusters.values() if cluster.is_peer]
    others = (each.policy.key for each in view.syncers.values() if each.premises is not None)
    return peers + [key for key in others if key.gvr == changed.gvr and key != changed]


def _list(services: Services, view: View, syncer: Syncer, revision: str) -> str:
    """Mark all that the policy selects or used to. Returns the first fault, if any."""
    policy, ledger = syncer.policy, services.ledger
    ledger.begin_listing(policy.key)
    marked: set[str] = set()
    faults, silent = [], services.queue.sick_clusters()
    for scope in syncer.sources:
        # The revision changes when a cluster can be read again, and so brings us back here.
        if not view.is_readable(scope.cluster):
            continue
        if scope.cluster in silent:
            faults.append(f"{scope.cluster} does not answer")
            continue
        try:
            marked |= mark_selected(services, view, syncer, scope)
        except KubeferryError as error:
            silent |= {scope.cluster} if isinstance(error, Unreachable) else set()
            faults.append(f"cannot list {scope.gvr.type}: {error}")
    # What a deleted policy selects no longer matters: its copies are found on the members.
    if faults and not policy.terminating:
        return faults[0]
    ledger.revisit(policy.key, except_for=marked)
    ledger.end_listing(policy.key, revision, repeat=policy.status.get("revision") == revision)
    return ""


def _forget(services: Services, view: View, lease: Lease) -> Iterator[Report]:
    services.queue.publish(lease.key, None, _dependants(view, lease.key))
    services.ledger.drop_listings(lease.key)
    services.ledger.revisit(lease.key, awaited=False)
    yield Report(WHOLE_KEY, summary="gone")
    yield from map(Report, lease.destinations - lease.busy)
