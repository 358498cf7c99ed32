"""Decides whether policies are in step now, for the commands that wait.

A status may be older than the last edit, and stays as it is while nothing runs. So a status alone
never ends a wait. Ready is confirmed by comparing the sources with their copies, and a fault is
confirmed by a dry run.
"""

import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace

from kubeferry.apis.kinds import ReadyCondition
from kubeferry.apis.peering import phase
from kubeferry.apis.policy import Policy
from kubeferry.apis.records import State
from kubeferry.apis.remotecluster import Cluster
from kubeferry.apis.rollout import FAILED_PHASES
from kubeferry.apis.settings import Settings
from kubeferry.app import open_store, registry
from kubeferry.cli.narrowing import Narrowing
from kubeferry.cli.remote_comparison import RemoteComparison
from kubeferry.clusters.connections import ClusterIDChanged, Connections
from kubeferry.clusters.credentials import BadCredentials
from kubeferry.core.errors import KubeferryError
from kubeferry.core.keys import HUB, Object
from kubeferry.engine.preview.comparison import Comparison
from kubeferry.engine.snapshot.digest import policy_digest
from kubeferry.engine.snapshot.loading import read_snapshot
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.fleet.releases import why_no_revision
from kubeferry.kube.client import Client
from kubeferry.kube.errors import Forbidden, Unreachable
from kubeferry.state.connection import QueueUnavailable

# A fault ends the wait once its status has stood this long. Until then a worker may be acting on
# what was done just before, such as `resync --prune`.
_SETTLE_SECONDS = 3
# A fault that could not be confirmed is examined again after this long.
_RECHECK_SECONDS = 15


class Stuck(KubeferryError):
    """Waiting longer would not help: someone has to act."""


class Readiness:
    def __init__(self, hub: Client, settings: Settings, only: Narrowing | None = None) -> None:
        self._hub = hub
        self._settings = settings
        self._only = only or Narrowing()
        self._connections = Connections(hub, settings)
        self._comparison: Comparison | None = None
        #: Takes its place if this command lacks a route or the rights.
        self._remote: RemoteComparison | None = None
        self._revisions: Mapping[str, str] = {}
        #: By an object's UID and version: when its fault is next to be examined.
        self._due_at: dict[tuple[str, str], float] = {}

    def awaited(self) -> str:
        """Returns what is still awaited, or "" if nothing is. Raises Stuck if it cannot come."""
        snapshot = as_workers_see_it(
            read_snapshot(self._hub, self._settings, registry(), self._connections)
        )
        only = self._only
        only.check_clusters(snapshot.clusters)
        if only.names_policies and not any(map(only.has_name, snapshot.policies)):
            raise Stuck(f"there is no {only.policy or f'policy in namespace {only.namespace}'}")
        refs = sorted(
            ref
            for ref, syncer in snapshot.syncers.items()
            if only.has_policy(syncer.policy, syncer.declared.footprint.clusters)
        )
        return self._not_ready(snapshot, refs) or self._not_in_step(snapshot, refs)

    def _not_ready(self, snapshot: Snapshot, refs: list[str]) -> str:
        behind = []
        only = self._only
        # A policy reports its own clusters, so with policies named no other cluster matters.
        awaited = only.clusters or (() if only.names_policies else snapshot.clusters)
        for name in sorted(snapshot.clusters.keys() & awaited):
            cluster = snapshot.clusters[name]
            ready = ReadyCondition.of(cluster.obj)
            if not (ready.ready or cluster.spec.suspend):
                behind.append((name, ready.message))
                if self._is_due(cluster.obj) and _is_wrongly_joined(snapshot, cluster):
                    raise Stuck(f"{name} is not Ready: {ready.message}")
        for ref in refs:
            policy = snapshot.policies[ref]
            if policy.ready.ready or _waits_to_be_resumed(snapshot, policy):
                continue
            if only.clusters and is_done_on(snapshot, policy, only.clusters):
                continue
            behind.append((ref, policy.ready.message))
            if self._is_due(policy.obj) and (
                fault := lasting_fault(snapshot, policy, only.clusters)
            ):
                raise Stuck(f"{ref} is not Ready: {fault}")
        if not behind:
            return ""
        name, message = behind[0]
        more = f" (and {len(behind) - 1} more)" if behind[1:] else ""
        return f"{name} is not Ready{more}: {message}"

    def _not_in_step(self, snapshot: Snapshot, refs: list[str]) -> str:
        revisions = {ref: policy_digest(snapshot, snapshot.syncers[ref]) for ref in refs}
        try:
            for ref in refs:
                if why := why_no_revision(snapshot, snapshot.syncers[ref]):
                    return f"{ref} is not in step: {why}"
            if self._remote:
                remote, self._remote = self._remote, None
                awaited, self._remote = remote.awaited(snapshot, refs, self._only), remote
                return awaited
            if self._comparison is None or revisions != self._revisions:
                self._comparison = Comparison(snapshot, refs, clusters=self._only.clusters)
                self._revisions = revisions
            differences = self._comparison.next_differences()
        except KubeferryError as error:
            if isinstance(error, Unreachable | Forbidden | BadCredentials):
                with suppress(QueueUnavailable):
                    self._remote = RemoteComparison(open_store(self._settings))
            return f"cannot compare the copies: {error}"
        if not differences:
            return ""
        first = differences[0]
        return f"{first.policy} is not in step: {first}"

    def _is_due(self, obj: Object) -> bool:
        """Whether to examine the fault in this object's status now."""
        version = obj["metadata"]["uid"], obj["metadata"]["resourceVersion"]
        now = time.monotonic()
        if now < self._due_at.setdefault(version, now + _SETTLE_SECONDS):
            return False
        self._due_at[version] = now + _RECHECK_SECONDS
        return True


def is_done_on(snapshot: Snapshot, policy: Policy, clusters: Collection[str]) -> bool:
    """Whether only other clusters keep this policy from being Ready."""
    syncer, rollout = snapshot.syncers[policy.ref], policy.status.get("rollout") or {}
    if (
        policy.ready.reason == "Pending"
        or syncer.checks.problems
        or rollout.get("phase") in FAILED_PHASES
    ):
        return False
    # A cluster that awaits its stage of a rollout is in step too, but with an earlier revision.
    behind = {
        each["name"]
        for each in policy.status.get("clusters", ())
        if each["pending"] or each["failed"] or each.get("revision") != rollout.get("revision")
    }
    if not behind or behind & set(clusters):
        return False
    # Ready gives only its first cause, so another cluster's trouble can hide a missing source.
    named = (scope for scope in syncer.declared.sources if scope.name and scope.cluster == HUB)
    return all(scope.is_optional or any(snapshot.clients.hub.list(scope)) for scope in named)


def lasting_fault(snapshot: Snapshot, policy: Policy, clusters: Collection[str] = ()) -> str:
    """Returns the fault in a policy's status that still holds and cannot mend itself, or "".

    With `clusters`, a copy on any other cluster is left out.
    """
    ready = policy.ready
    if ready.reason in FAILED_PHASES:
        return "" if why_no_revision(snapshot, snapshot.syncers[policy.ref]) else ready.message
    if ready.reason == "PruneHeld":
        return "" if _holds_nothing(snapshot, policy, clusters) else ready.message
    # What the workers refuse for want of a setting is a problem only under the strictest settings.
    strict = replace(snapshot, settings=_allowing(snapshot.settings, False))
    problems = strict.interpret(policy).checks.problems
    if any(each.reason == ready.reason for each in problems):
        mistakes = (each for each in problems if not each.transient)
        return next((each.message for each in mistakes if each.message in ready.message), "")
    failures = {
        (each["cluster"], each.get("namespace", ""), each["name"], each["reason"])
        for each in policy.status.get("failures", ())
    }
    names = {name for _, _, name, _ in failures}
    try:
        if failures:
            comparison = Comparison(
                snapshot, [policy.ref], lambda key: key.name in names, clusters=clusters
            )
            for each in comparison.all_differences():
                source, cluster = each.source, each.target.cluster
                failure = (cluster, source.namespace, source.name, each.outcome.reason)
                if each.is_final and failure in failures:
                    return f"{source.gvr.type} {source.path} on {cluster}: {each.outcome.message}"
    except KubeferryError:
        # A fault that cannot be confirmed may have been mended.
        return ""
    return ""


def _holds_nothing(snapshot: Snapshot, policy: Policy, clusters: Collection[str]) -> bool:
    try:
        differences = Comparison(snapshot, [policy.ref], clusters=clusters).all_differences()
        return all(each.is_wanted and each.outcome.state is not State.HELD for each in differences)
    except KubeferryError:
        return False


def _is_wrongly_joined(snapshot: Snapshot, cluster: Cluster) -> bool:
    reason = ReadyCondition.of(cluster.obj).reason
    if reason == ClusterIDChanged.reason:
        try:
            snapshot.clients.of(cluster.name)
        except KubeferryError as error:
            return isinstance(error, ClusterIDChanged)
    return reason == "DuplicateCluster"


def _waits_to_be_resumed(snapshot: Snapshot, policy: Policy) -> bool:
    """Whether the policy is suspended, or may be held up by nothing but a suspended cluster."""
    if policy.suspended:
        return True
    sources = snapshot.syncers[policy.ref].declared.sources
    used = {*policy.footprint.clusters, *(scope.cluster for scope in sources)}
    return policy.ready.reason in ("ClusterSuspended", "Withdrawing") and any(
        cluster.spec.suspend for name, cluster in snapshot.clusters.items() if name in used
    )


def as_workers_see_it(snapshot: Snapshot) -> Snapshot:
    """Replaces the settings that decide which copies are wanted, as a command seldom has them.

    A policy that is Ready was allowed all that it asks for, and a peer's status says whether the
    workers send to it.
    """
    sending = {phase(outgoing=True, incoming=incoming) for incoming in (True, False)}
    auto_peering = any(
        each.spec.peering.outgoing == "Auto" and each.peering.phase in sending
        for each in snapshot.clusters.values()
    )
    settings = replace(_allowing(snapshot.settings, True), auto_peering=auto_peering)
    return replace(snapshot, settings=settings)


def _allowing(settings: Settings, allowed: bool) -> Settings:
    return replace(settings, allow_namespaced_adopt=allowed, allow_namespaced_rbac=allowed)
