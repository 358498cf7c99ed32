"""Pings a cluster, checks that it is who it was, renews its token, and writes its status."""

import logging
from dataclasses import dataclass

from kubeferry.api.digests import digest
from kubeferry.api.errors import KubeferryError
from kubeferry.api.keys import Key, Object
from kubeferry.api.kinds import Verdict, ready_condition
from kubeferry.api.remotecluster import Cluster
from kubeferry.clusters import credentials
from kubeferry.clusters.connections import check_id, first_registration
from kubeferry.clusters.hub import cluster_id
from kubeferry.clusters.peers import handover
from kubeferry.engine.view import View
from kubeferry.intake.services import Services
from kubeferry.kube.client import Client
from kubeferry.kube.errors import Conflict, NotFound, Unauthorized, Unavailable, Unreachable
from kubeferry.queue.lease import Lease, Report
from workers.conditions import write_status
from workers.peers import Granted, peering_status, unreached_status

log = logging.getLogger(__name__)

SOON = 1
# With no pings: how often to try a peer or a cluster that is not Ready, and to look at a token.
_PROBE_SECONDS, _TOKEN_SECONDS = 10, 120


class DuplicateCluster(KubeferryError):
    reason = "DuplicateCluster"


def publish(services: Services, view: View, key: Key, cluster: Cluster | None) -> None:
    state = digest(_published(cluster)) if cluster else None
    services.queue.publish(key, state, (policy.key for policy in view.policies.values()))


def _published(cluster: Cluster) -> list[object]:
    return [cluster.obj["spec"], cluster.traits, cluster.leaving, cluster.is_ready]


@dataclass(frozen=True)
class Checkup:
    services: Services
    view: View
    lease: Lease
    cluster: Cluster
    #: None unless it is a peer.
    granted: Granted | None

    def run(self) -> Report:
        name, failed = self.cluster.name, False
        try:
            verdict, fields = self._examine()
        except KubeferryError as error:
            if isinstance(error, Unreachable) and error.cluster != name:
                raise
            failed = True
            verdict, fields = self._after_failure(error)
        try:
            written = self._write(verdict, fields)
        except (Conflict, NotFound):
            return Report(name, after=0.05, summary="it changed meanwhile")
        backlog = not (failed or self.cluster.spec.suspend) and self.services.queue.recover(name)
        suspected = failed and verdict.ready and name in self.lease.sick
        changing = self.granted and (self.granted.ending or written.id != self.cluster.id)
        hurry = backlog or suspected or changing or self.cluster.leaving
        usual = _TOKEN_SECONDS if verdict.ready and not self.granted else _PROBE_SECONDS
        after = SOON if hurry else self.cluster.spec.health.interval_seconds or usual
        summary = "no answer" if failed and verdict.ready else verdict.message
        return Report(name, failed=failed, after=after, summary=summary)

    def _examine(self) -> tuple[Verdict, Object]:
        cluster, verdict = self.cluster, Verdict.of(self.cluster.obj)
        secret = credentials.read_secret(self.view.client, cluster)
        member = self.view.connections.unverified(cluster, secret)
        due = credentials.is_due(secret)
        in_doubt = not verdict.ready or cluster.name in self.lease.sick
        # Only asking tells what a peer allows, so it is asked even with pings off.
        if not (cluster.spec.health.interval_seconds or in_doubt or due or self.granted):
            return verdict, {}
        try:
            fields = self._ping(member)
        except Unauthorized:
            if self.granted and handover.receive(self.view.client, member, cluster, secret):
                log.info("%s: new token received", cluster.key)
            raise
        verdict = Verdict(True, "Reachable", "the API server answers")
        if due:
            verdict = self._renew(member, secret) or verdict
        elif self.granted:
            verdict = self._hand_over_token(member, secret) or verdict
        if self.granted and (fault := self.granted.fault):
            verdict = Verdict(False, fault.reason, f"its rights on this hub are not set: {fault}")
        return verdict, fields

    def _ping(self, member: Client) -> Object:
        cluster, timeout = self.cluster, self.cluster.spec.health.timeout_seconds
        seen = cluster_id(member, timeout)
        check_id(cluster, seen)
        everyone = {**self.view.clusters, cluster.name: cluster}.values()
        if first := first_registration(cluster.name, seen, everyone):
            raise DuplicateCluster(f"this cluster is already joined as {first.name}")
        if cluster.is_peer and seen == self.view.hub.cluster_id:
            raise DuplicateCluster("this cluster is the hub itself, which cannot be its own peer")
        peering = self.granted and peering_status(cluster, self.granted, member)
        return {"clusterID": seen, "version": member.version(timeout), "peering": peering}

    def _renew(self, member: Client, secret: Object) -> Verdict | None:
        view = self.view
        try:
            credentials.renew(view.client, member, self.cluster, secret, view.hub.id, view.settings)
        except KubeferryError as error:
            return Verdict(True, "TokenNotRenewed", f"its token is due for renewal, but {error}")
        log.info("%s: token renewed", self.cluster.key)
        return None

    def _hand_over_token(self, peer: Client, secret: Object) -> Verdict | None:
        try:
            if handover.send(self.view.client, peer, self.cluster, secret, self.view.settings):
                log.info("%s: new token handed over", self.cluster.key)
        except KubeferryError as error:
            return Verdict(
                True, "TokenNotRenewed", f"it needs a new token for this hub, but {error}"
            )
        return None

    def _after_failure(self, error: KubeferryError) -> tuple[Verdict, Object]:
        name, earlier = self.cluster.name, ready_condition(self.cluster.obj)
        tolerated = self.lease.failures(name) + 1 < self.cluster.spec.health.failure_threshold
        may_pass = isinstance(error, Unreachable | Unavailable)
        if earlier.get("status") == "True" and may_pass and tolerated:
            return Verdict(True, earlier["reason"], earlier["message"]), {}
        self.services.queue.declare_sick(name)
        fields: Object = {"peering": self.granted and unreached_status(self.cluster)}
        if isinstance(error, DuplicateCluster):
            fields["clusterID"] = ""
        return Verdict(False, error.reason, str(error)), fields

    def _write(self, verdict: Verdict, fields: Object) -> Cluster:
        cluster, view = self.cluster, self.view
        if cluster.leaving:
            waiting = f"waiting for the copies of {', '.join(view.holders(cluster.name)[:5])}"
            cause = "" if verdict.ready else f", but {verdict.message}"
            way_out = f"`kubeferry unjoin {cluster.name} --force` ends the wait"
            verdict = Verdict(False, "Withdrawing", f"{waiting} to go{cause}; {way_out}")
        fields = fields | {"observedGeneration": cluster.obj["metadata"]["generation"]}
        written = Cluster(write_status(view.client, cluster.key, cluster.obj, verdict, fields))
        if _published(written) != _published(cluster):
            publish(self.services, view, cluster.key, written)
        return written
