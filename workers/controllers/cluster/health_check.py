"""Pings a cluster, checks its ID and its Lease, renews its token, and writes its status."""

import logging
from contextlib import suppress
from dataclasses import dataclass

from kubeferry.apis.kinds import ReadyCondition, ready_condition
from kubeferry.apis.remotecluster import REMOTE_CLUSTER, Cluster
from kubeferry.clusters import credentials
from kubeferry.clusters.agents.record import AgentRecord, Entry
from kubeferry.clusters.claims import UNPINGED_SECONDS, ManagedElsewhere
from kubeferry.clusters.connections import check_id, first_registration
from kubeferry.clusters.hub import cluster_id
from kubeferry.clusters.peering import handover
from kubeferry.core.errors import KubeferryError
from kubeferry.core.keys import Key, Object
from kubeferry.engine.snapshot.refresh import dependants_of
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.handlers.services import Services
from kubeferry.kube.client import Client
from kubeferry.kube.errors import (
    AgentNotConnected,
    Conflict,
    KubeError,
    NotFound,
    Unauthorized,
    Unavailable,
    Unreachable,
)
from kubeferry.state.agents.directory import AgentDirectory
from kubeferry.state.queue.report import Report
from kubeferry.state.queue.request import Request
from workers.controllers.cluster import agents
from workers.controllers.cluster.peers import Granted, peering_status, unreached_status
from workers.controllers.cluster.windows import announce_windows, window_conditions
from workers.controllers.conditions import retry_after_conflict, write_status
from workers.jobs import ownerless

log = logging.getLogger(__name__)

SOON = 1
# With pings off, a peer or a cluster that is not Ready is still tried.
_PROBE_SECONDS = 10
_RECONNECT_SECONDS = 5
_LONGEST_SILENCE_SECONDS = 20
_UNCHANGED_SECONDS = 3600


class DuplicateCluster(KubeferryError):
    reason = "DuplicateCluster"


def publish(services: Services, key: Key, cluster: Cluster | None) -> None:
    """Tells all processes if the cluster has changed, and enqueues the policies concerned."""
    state = cluster.digest if cluster else None
    if services.changes.is_published(key, state):
        return
    # Log the change first, so that a policy that is created meanwhile sees it.
    services.changes.add([key])
    snapshot = services.snapshot()
    refs = {*dependants_of(snapshot, key.name, cluster), *snapshot.index.with_problems}
    # Policies with warnings are enqueued too, because a warning may be about this cluster.
    refs.update(ref for ref, each in snapshot.policies.items() if each.status.get("warnings"))
    services.changes.publish(key, state, (snapshot.policies[ref].key for ref in refs))


@dataclass(frozen=True)
class HealthCheck:
    services: Services
    snapshot: Snapshot
    request: Request
    cluster: Cluster
    #: None unless it is a peer.
    granted: Granted | None

    def run(self) -> Report:
        name, failed = self.cluster.name, False
        secret: Object = {}
        try:
            secret = self._read_secret()
            agents.check_joined(self.cluster, secret)
            ready, fields = self._examine(secret)
        except KubeferryError as error:
            if isinstance(error, Unreachable) and error.unreachable != name:
                raise
            failed = True
            ready, fields = self._after_failure(error, secret)
        try:
            written = self._write(ready, fields)
        except (Conflict, NotFound):
            return retry_after_conflict(name)
        if written.is_ready and not failed:
            ownerless.ensure_planned(self.services, written, was_ready=self.cluster.is_ready)
        # Ping again soon if any work is waiting for the result.
        backlog = not (failed or self.cluster.spec.suspend) and self.services.queue.recover(name)
        suspected = failed and ready.ready and name in self.request.unreachable
        changing = self.granted and (self.granted.ending or written.id != self.cluster.id)
        hurry = backlog or suspected or changing or self.cluster.leaving
        usual = UNPINGED_SECONDS if ready.ready and not self.granted else _PROBE_SECONDS
        after: float = SOON if hurry else self.cluster.spec.health.interval_seconds or usual
        if failed and self.cluster.has_agent:
            # An agent's pings are minutes apart, and it may only be reconnecting.
            after = _RECONNECT_SECONDS if ready.ready else _PROBE_SECONDS
        if written.is_pinged_by_watch and not (hurry or failed):
            # The `watch` process enqueues the cluster as soon as its ping result changes.
            renewal = credentials.seconds_until_renewal(secret)
            after = max(after, min(renewal, _UNCHANGED_SECONDS))
        summary = "no answer" if failed and ready.ready else ready.message
        return Report(name, failed=failed, after=after, summary=summary)

    def _read_secret(self) -> Object:
        hub, cluster = self.snapshot.clients.hub, self.cluster
        if cluster.has_agent:
            return hub.get(cluster.secret_key) or {}
        return credentials.read_secret(hub, cluster)

    def _examine(self, secret: Object) -> tuple[ReadyCondition, Object]:
        cluster, ready = self.cluster, ReadyCondition.of(self.cluster.obj)
        hub, members = self.snapshot.clients.hub, self.snapshot.connectors.members
        member = members.unverified(cluster, secret)
        due = credentials.is_renewal_due(secret)
        in_doubt = not ready.ready or cluster.name in self.request.unreachable
        # A peer is pinged even with pings off, because nothing else tells what it allows.
        if not (cluster.spec.health.interval_seconds or in_doubt or due or self.granted):
            # With pings off, an unreachable member stays Ready.
            with suppress(KubeError):
                version = secret["metadata"]["resourceVersion"]
                member = members.verified(cluster, version)
                ready = self._attend_to_lease(member) or ready
            return ready, {}
        try:
            fields = self._ping(member, secret)
        except Unauthorized:
            if self.granted and handover.receive(hub, member, cluster, secret):
                log.info("%s: new token received", cluster.key)
            agents.ask_for_token(hub, secret)
            raise
        ready = ReadyCondition(True, "Reachable", f"the API server answers{agents.route(secret)}")
        if not due:
            agents.follow_ca(hub, member, cluster, secret)
        if due or self.granted:
            ready = self._renew_token(member, secret, is_due=due) or ready
        if not self.granted:
            ready = self._attend_to_lease(member) or ready
        if self.granted and (fault := self.granted.fault):
            ready = ReadyCondition(
                False, fault.reason, f"its rights on this hub are not set: {fault}"
            )
        return ready, fields

    def _ping(self, member: Client, secret: Object) -> Object:
        cluster, timeout = self.cluster, self.cluster.spec.health.timeout_seconds
        seen = cluster_id(member, timeout)
        # An agent that has enrolled with a new join token may be in a rebuilt cluster.
        if seen != AgentRecord(secret)[Entry.CLUSTER_ID]:
            check_id(cluster, seen)
        others = (
            each for each in self.snapshot.cluster_index.with_id(seen) if each.name != cluster.name
        )
        everyone = [*others, cluster]
        if first := first_registration(cluster.name, seen, everyone):
            raise DuplicateCluster(f"this cluster is already joined as {first.name}")
        if cluster.is_peer and seen == self.snapshot.hub.cluster_id:
            raise DuplicateCluster("this cluster is the hub itself, which cannot be its own peer")
        peering = self.granted and peering_status(cluster, self.granted, member)
        fields = {"clusterID": seen, "version": member.version(timeout), "peering": peering}
        fields["agent"] = agents.status(secret)
        # The ID changed, so the ownerless copies on record were found on a different cluster.
        return fields if seen == cluster.id else fields | {"ownerless": None}

    def _attend_to_lease(self, member: Client) -> ReadyCondition | None:
        """Returns the condition to report if another hub has the member's Lease."""
        claim = self.services.snapshots.claims.on(member, self.snapshot.hub)
        has_failed = self.request.state.failures(self.cluster.name)
        try:
            claim.attend(self.cluster, was_reachable=not has_failed)
        except ManagedElsewhere as error:
            return ReadyCondition(False, error.reason, str(error))
        return None

    def _renew_token(self, member: Client, secret: Object, is_due: bool) -> ReadyCondition | None:
        """Renews this hub's token if that is due, or else the token that a peer has for the hub."""
        snapshot, cluster, hub = self.snapshot, self.cluster, self.snapshot.clients.hub
        try:
            if is_due:
                credentials.renew(hub, member, cluster, secret, snapshot.hub.id, snapshot.settings)
                log.info("%s: token renewed", cluster.key)
            elif handover.send(hub, member, cluster, secret, snapshot.settings):
                log.info("%s: new token handed over", cluster.key)
        except KubeferryError as error:
            need = "its token is due for renewal" if is_due else "it needs a new token for this hub"
            return ReadyCondition(True, "TokenNotRenewed", f"{need}, but {error}")
        return None

    def _after_failure(
        self, error: KubeferryError, secret: Object
    ) -> tuple[ReadyCondition, Object]:
        name, earlier = self.cluster.name, ready_condition(self.cluster.obj)
        tolerated = (
            self.request.state.failures(name) + 1 < self.cluster.spec.health.failure_threshold
        )
        silent_seconds = 0.0
        if isinstance(error, AgentNotConnected):
            silent_seconds = AgentDirectory(self.services.store).locate(name).silent_seconds
        is_transient = isinstance(error, Unreachable | Unavailable)
        # A link that died silently has had its time to recover while nobody could tell.
        is_transient &= silent_seconds < _LONGEST_SILENCE_SECONDS
        if earlier.get("status") == "True" and is_transient and tolerated:
            return ReadyCondition(True, earlier["reason"], earlier["message"]), {}
        self.services.queue.declare_unreachable(name)
        fields: Object = {"peering": self.granted and unreached_status(self.cluster)}
        if isinstance(error, DuplicateCluster):
            fields["clusterID"] = ""
        ready, fields["agent"] = agents.explain(self.cluster, secret, error, silent_seconds)
        return ready, fields

    def _write(self, ready: ReadyCondition, fields: Object) -> Cluster:
        cluster, snapshot = self.cluster, self.snapshot
        if cluster.leaving:
            policies = snapshot.index.policies_on(cluster.name)
            waiting = f"waiting for the copies of {', '.join(policies[:5])}"
            cause = "" if ready.ready else f", but {ready.message}"
            way_out = f"`kubeferry unjoin {cluster.name} --force` ends the wait"
            ready = ReadyCondition(False, "Withdrawing", f"{waiting} to go{cause}; {way_out}")
        fields = fields | {"observedGeneration": cluster.obj["metadata"]["generation"]}
        hub, others = snapshot.clients.hub, window_conditions(cluster)
        written = Cluster(write_status(hub, REMOTE_CLUSTER, cluster.obj, ready, fields, others))
        announce_windows(hub, cluster, written)
        if written.digest != cluster.digest:
            publish(self.services, cluster.key, written)
        return written
