"""Reconciles a policy: records its footprint, lists its sources, and writes its status."""

import time

from kubeferry.apis.checks import CHECK_FOOTPRINT
from kubeferry.apis.kinds import Kind, ReadyCondition
from kubeferry.apis.policy import Policy
from kubeferry.apis.steps import Step
from kubeferry.clusters.finalizers import set_finalizer
from kubeferry.core.hashing import digest
from kubeferry.core.keys import Key, Object
from kubeferry.engine.plan.reader import Reader
from kubeferry.engine.prune.definitions import is_crd_deleted
from kubeferry.engine.snapshot.digest import policy_digest
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.fleet import origins
from kubeferry.handlers.services import Services
from kubeferry.modes.propagation import depends_on
from kubeferry.releases.reporting import blocking_reason
from kubeferry.releases.status import STEPS, rollout_phase
from kubeferry.releases.waiting import follows_dependencies
from kubeferry.sdk.full_syncer import FullSyncer
from kubeferry.state.copies.searches import Types
from kubeferry.state.key_state import WHOLE_KEY
from kubeferry.state.queue.report import Report
from kubeferry.state.queue.request import Lane, Request
from kubeferry.state.status.store import StatusCounts
from workers.controllers.checks.controller import CheckController
from workers.controllers.conditions import write_status
from workers.controllers.events import announce_changes
from workers.controllers.manifests import controller as manifests
from workers.controllers.manifests import storage
from workers.controllers.notifications import controller as notifications
from workers.controllers.policy import prune_guard, selectors
from workers.controllers.policy.footprint_cleanup import FootprintCleanup
from workers.controllers.policy.health import FleetHealth
from workers.controllers.policy.listing import list_sources
from workers.controllers.policy.status import StatusWriter
from workers.controllers.release import controller as release
from workers.controllers.release.depends_on import Dependencies, wake_dependants
from workers.controllers.release.observations import Observations
from workers.jobs import patrol
from workers.runtime.work import Work

_TRANSIENT_PROBLEM_SECONDS = 2
_OUTDATED_CRD = ReadyCondition(
    False,
    "OutdatedCRD",
    "the hub's CRDs are from an earlier release; run `kubeferry install`, or upgrade the chart",
)


def reconcile_policy(services: Services, snapshot: Snapshot, request: Request, kind: Kind) -> Work:
    key, statuses = request.key, services.statuses
    policy = _read(snapshot, kind, key)
    if policy is None:
        return _forget(services, snapshot, request)

    syncer = _record_footprint(snapshot, snapshot.interpret(policy))
    if syncer.policy is not policy:
        # Sources were skipped until the footprint was recorded, so list them all again.
        services.changes.add([key])
        statuses.drop_listings(key)
    revision = policy_digest(snapshot, syncer)
    _publish(services, snapshot, syncer.policy, revision)
    manifests.schedule(services, syncer)

    counts = statuses.counts(key)
    if counts.listed != revision:
        if fault := list_sources(services, snapshot, syncer, revision):
            ready = ReadyCondition(False, "ListFailed", fault)
            write_status(snapshot.clients.hub, kind, syncer.policy.obj, ready, {})
            notifications.schedule(services, policy, policy)
            return Work([Report(WHOLE_KEY, failed=True, summary=fault)])
        counts = statuses.counts(key)

    cleanup = FootprintCleanup(services, snapshot, syncer, revision, counts, request.unreachable)
    searches = cleanup.work(request.state)
    report = _report(services, snapshot, syncer, revision, counts, cleanup)
    return Work([*searches.reports, report], searches.jobs)


def _read(snapshot: Snapshot, kind: Kind, key: Key) -> Policy | None:
    """Returns None if the policy is gone, or is terminating without our finalizer."""
    hub, scope = snapshot.clients.hub, snapshot.kinds.get(kind)
    obj = hub.get(key) if scope and scope.covers(key) else None
    if obj is None:
        return None
    policy = Policy(kind, obj)
    # Deleting kubeferry's CRDs deletes every policy. Those policies leave their copies in place.
    if policy.terminating and is_crd_deleted(hub, key.cluster, key.gvr):
        policy = Policy(kind, _remove_finalizers(snapshot, policy))
    return None if policy.terminating and not policy.has_finalizer else policy


def _report(
    services: Services,
    snapshot: Snapshot,
    syncer: FullSyncer,
    revision: str,
    counts: StatusCounts,
    cleanup: FootprintCleanup,
) -> Report:
    """Writes the policy's status, or removes its finalizer once its copies are pruned."""
    policy = syncer.policy
    announce_changes(snapshot.clients.hub, policy, services.statuses.take_changes(policy.key))
    # After Redis is flushed, the counts restart at zero. Keep the status until they are rebuilt.
    if counts.listed != revision or (counts.repeat and counts.pending_keys):
        return Report(WHOLE_KEY, summary=f"checking {counts.pending_keys} sources")
    if counts.repeat:
        services.statuses.end_repeat(policy.key)
    has_objects = cleanup.footprint.clusters or policy.status.get(CHECK_FOOTPRINT)
    if policy.terminating and not policy.suspended and not has_objects:
        release.delete_revisions(snapshot.clients.hub, policy)
        storage.finalize(snapshot.clients.hub, syncer)
        _remove_finalizers(snapshot, policy)
        return Report(WHOLE_KEY, summary="its copies are pruned")

    unreachable = services.queue.unreachable_clusters()
    health = FleetHealth(snapshot, counts, unreachable, syncer.declared.has_strict_health)
    checks = CheckController(services, syncer)
    seen = Observations(services.statuses, snapshot, syncer, counts, health, checks.measurements)
    dependencies = Dependencies(services, snapshot, policy, unreachable)
    read = Reader(snapshot)
    decision = release.decide(snapshot, syncer, read, seen, dependencies, time.time())
    decision |= checks.decide(decision, time.time())
    is_final = not (decision.obstacle or decision.awaited)
    pruning = prune_guard.judge(services, snapshot, syncer, counts, is_final)
    status = StatusWriter(
        snapshot, syncer, read, services.statuses, counts, cleanup, pruning, health, decision
    )
    written = status.write(revision)
    if any(value and name not in written.status for name, value in decision.status.items()):
        # The API server has dropped the decision, so acting on it would loop.
        write_status(snapshot.clients.hub, policy.kind, written.obj, _OUTDATED_CRD, {})
        return Report(WHOLE_KEY, failed=True, summary=_OUTDATED_CRD.message)
    has_new_manifests = pruning.manifests != syncer.declared.manifests
    is_under_way = decision.changes_copies and not (has_new_manifests or status.ready.ready)
    if not (is_under_way and _start_changed_copies(services, snapshot, syncer, written)):
        _publish(services, snapshot, written, revision)
        if decision.changes_copies or has_new_manifests:
            services.queue.enqueue([policy.key], Lane.LIVE)
    wake_dependants(services, snapshot, written)
    # Only now, so that a watch finds each change in Redis or in its snapshot of the status.
    services.index.keep_changes.forget(policy.key, pruning.keep_changes)
    release.finish(snapshot.clients.hub, policy, written, decision, seen)
    checks.schedule()
    due = [patrol.start_if_due(services, syncer), decision.due_in]
    due.append(notifications.schedule(services, policy, written))
    if pruning.fault:
        return Report(WHOLE_KEY, failed=True, summary=pruning.fault)
    if (
        pruning.is_counting
        or (pruning.held_on and not counts.has_held)
        or any(problem.transient for problem in syncer.checks.problems)
        # Nothing enqueues the policy when a cluster that stayed Ready becomes reachable again.
        or health.has_briefly_unreachable
    ):
        due.append(_TRANSIENT_PROBLEM_SECONDS)
    after = min((each for each in due if each is not None), default=None)
    return Report(WHOLE_KEY, after=after, summary=status.ready.message)


def _start_changed_copies(
    services: Services, snapshot: Snapshot, before: FullSyncer, written: Policy
) -> bool:
    """Enqueues the copies that a decision has changed, unless they need a new footprint.

    That saves a reconcile and a status write. The copies' reports wake the policy again.
    """
    after = snapshot.interpret(written)
    revision = policy_digest(snapshot, after)
    has_same_footprint = after.declared.footprint == before.declared.footprint
    if revision == written.status["revision"] or not (after.declared.stored and has_same_footprint):
        return False
    _publish(services, snapshot, written, revision)
    return not list_sources(services, snapshot, after, revision)


def _remove_finalizers(snapshot: Snapshot, policy: Policy) -> Object:
    obj = policy.obj
    if foreign := policy.kind.foreign:
        obj = set_finalizer(snapshot.clients.hub, policy.key, obj, False, foreign.finalizer)
    return set_finalizer(snapshot.clients.hub, policy.key, obj, False)


def _record_footprint(snapshot: Snapshot, syncer: FullSyncer) -> FullSyncer:
    """Stores where copies may be, and accepts the new selectors that match something.

    No copy is written before its type and cluster are stored, so none can be forgotten.
    """
    policy = syncer.policy
    if policy.terminating:
        return syncer
    obj = set_finalizer(snapshot.clients.hub, policy.key, policy.obj, True)
    known = (name for name in syncer.declared.footprint.clusters if snapshot.destinations[name].id)
    footprint = policy.footprint | syncer.declared.footprint.within(known)
    matching = selectors.matching(snapshot, syncer)
    if footprint != policy.footprint or matching:
        ready = ReadyCondition(False, "Progressing", "listing the sources")
        digests, recorded = selectors.accepted(syncer, matching), syncer.declared.manifests
        accepted = prune_guard.dump_accepted(digests, recorded)
        fields = {"footprint": footprint.dump(), "accepted": accepted}
        obj = write_status(snapshot.clients.hub, policy.kind, obj, ready, fields)
    return syncer if obj is policy.obj else snapshot.interpret(Policy(policy.kind, obj))


def _publish(services: Services, snapshot: Snapshot, policy: Policy, revision: str) -> None:
    # The watch process reports these as metrics.
    phase = rollout_phase(policy.status) + blocking_reason(policy.status)
    phase += "ManifestsFailing" if origins.failure(policy.status) else ""
    phase += notifications.metrics_digest(policy)
    guarded = [policy.status.get(name) for name in ("accepted", "keptSources")]
    # A cluster that is done may prune, although that does not change the policy's digest.
    done = [each["name"] for each in policy.status.get(STEPS, ()) if each["step"] == Step.DONE]
    waits = follows_dependencies(policy.status)
    services.changes.publish(
        policy.key,
        digest([revision, policy.footprint.dump(), guarded, phase, done, waits]),
        _dependants(snapshot, policy.key),
    )


def _dependants(snapshot: Snapshot, changed: Key) -> list[Key]:
    """Returns the keys that depend on a policy: peers, and related or dependent policies."""
    kind = snapshot.registry.kind_of(changed)
    keys = [cluster.key for cluster in snapshot.cluster_index.peers]
    if kind is None:
        return keys
    keys += (
        it.key for it in depends_on.dependants(f"{kind.name}/{changed.path}", snapshot.policies)
    )
    if not snapshot.registry.has_siblings(kind):
        return keys
    others = (each.key for each in snapshot.policies.values() if each.kind is kind)
    return keys + [key for key in others if key != changed]


def _forget(services: Services, snapshot: Snapshot, request: Request) -> Work:
    """Enqueues a deleted policy's sources, to drop its outcomes and let others take over."""
    key, state = request.key, request.state
    services.changes.publish(key, None, _dependants(snapshot, key))
    # If the policy was removed without pruning its copies, they are now ownerless.
    left_on = {name for name, _ in services.statuses.counts(key).copies} - {WHOLE_KEY}
    services.searches.request(left_on, Types.ALL)
    services.statuses.drop_listings(key)
    services.index.keep_changes.forget(key, services.index.keep_changes.read(key))
    services.statuses.enqueue_known_keys(key, pending=False)
    resets = map(Report, state.clusters - state.busy)
    return Work([Report(WHOLE_KEY, summary="deleted"), *resets])
