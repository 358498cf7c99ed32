"""Reconciles a RemoteCluster: its finalizer, its identity, its health and its token."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

from kubeferry.api import marks
from kubeferry.api.digests import digest
from kubeferry.api.errors import KubeferryError
from kubeferry.api.keys import Key, Object
from kubeferry.api.kinds import Verdict, ready_condition
from kubeferry.api.remotecluster import Cluster
from kubeferry.clusters import credentials
from kubeferry.clusters.connections import check_id, first_registration
from kubeferry.clusters.finalizers import set_finalizer
from kubeferry.clusters.hub import cluster_id
from kubeferry.engine.proof import is_api_going
from kubeferry.engine.view import View
from kubeferry.intake.services import Services
from kubeferry.kube.client import Client
from kubeferry.kube.errors import Conflict, NotFound, Unavailable, Unreachable
from kubeferry.queue.lease import WHOLE_KEY, Lease, Report
from workers.conditions import write_status
from workers.fanout import Job

log = logging.getLogger(__name__)

_SOON = 1
# With no pings: how often to try a cluster that is not Ready, and to look at a token.
_PROBE_SECONDS, _TOKEN_SECONDS = 10, 120


class DuplicateCluster(KubeferryError):
    reason = "DuplicateCluster"


def reconcile_cluster(services: Services, view: View, lease: Lease) -> Iterator[Report | Job]:
    key, obj = lease.key, view.client.get(lease.key)
    cluster = Cluster(_settle_finalizer(view, key, obj)) if obj else None
    held = cluster and marks.FINALIZER in cluster.obj["metadata"].get("finalizers", ())
    if cluster is None or (marks.is_terminating(cluster.obj) and not held):
        _publish(services, view, key, None)
        parked = services.queue.recover(key.name)
        yield Report(WHOLE_KEY, after=_SOON if parked else None, summary="gone")
        yield Report(key.name)
        return
    _publish(services, view, key, cluster)
    yield Report(WHOLE_KEY)
    yield Job(key.name, Checkup(services, view, lease, cluster).run, is_ping=True)


def _settle_finalizer(view: View, key: Key, obj: Object) -> Object:
    cluster = Cluster(obj)
    needed = cluster.spec.deletion_policy == "Delete"
    if cluster.leaving and (
        not _holders(view, cluster) or is_api_going(view.client, key.cluster, key.gvr)
    ):
        needed = False
    return set_finalizer(view.client, key, obj, needed)


def _holders(view: View, cluster: Cluster) -> list[str]:
    policies = view.policies.items()
    return sorted(ref for ref, policy in policies if cluster.name in policy.footprint.clusters)


def _publish(services: Services, view: View, key: Key, cluster: Cluster | None) -> None:
    state = None
    if cluster:
        marked = [cluster.labels, cluster.annotations]
        state = digest([cluster.obj["spec"], marked, cluster.id, cluster.leaving])
    services.queue.publish(key, state, (policy.key for policy in view.policies.values()))


@dataclass(frozen=True)
class Checkup:
    services: Services
    view: View
    lease: Lease
    cluster: Cluster

    def run(self) -> Report:
        name, health = self.cluster.name, self.cluster.spec.health
        verdict, failed = Verdict.of(self.cluster.obj), False
        fields: Object = {}
        try:
            secret = credentials.read_secret(self.view.client, self.cluster)
            member = self.view.connections.unverified(self.cluster, secret)
            due = credentials.is_due(secret)
            if health.interval_seconds or not verdict.ready or name in self.lease.sick or due:
                verdict, fields = self._ping(member)
            if due:
                verdict = self._renew(member, secret) or verdict
        except KubeferryError as error:
            if isinstance(error, Unreachable) and error.cluster != name:
                raise
            failed = True
            verdict, fields = self._after_failure(error)
        try:
            self._write(verdict, fields)
        except (Conflict, NotFound):
            return Report(name, after=0.05, summary="it changed meanwhile")
        backlog = not (failed or self.cluster.spec.suspend) and self.services.queue.recover(name)
        suspected = failed and verdict.ready and name in self.lease.sick
        usual = health.interval_seconds or (_TOKEN_SECONDS if verdict.ready else _PROBE_SECONDS)
        after = _SOON if backlog or suspected or self.cluster.leaving else usual
        summary = "no answer" if failed and verdict.ready else verdict.message
        return Report(name, failed=failed, after=after, summary=summary)

    def _ping(self, member: Client) -> tuple[Verdict, Object]:
        timeout = self.cluster.spec.health.timeout_seconds
        seen = cluster_id(member, timeout)
        check_id(self.cluster, seen)
        everyone = {**self.view.clusters, self.cluster.name: self.cluster}.values()
        if first := first_registration(self.cluster.name, seen, everyone):
            raise DuplicateCluster(f"this cluster is already joined as {first.name}")
        fields = {"clusterID": seen, "version": member.version(timeout)}
        return Verdict(True, "Reachable", "the API server answers"), fields

    def _renew(self, member: Client, secret: Object) -> Verdict | None:
        view = self.view
        try:
            credentials.renew(view.client, member, self.cluster, secret, view.hub.id, view.settings)
        except KubeferryError as error:
            return Verdict(True, "TokenNotRenewed", f"its token is due for renewal, but {error}")
        log.info("%s: token renewed", self.cluster.key)
        return None

    def _after_failure(self, error: KubeferryError) -> tuple[Verdict, Object]:
        name, earlier = self.cluster.name, ready_condition(self.cluster.obj)
        tolerated = self.lease.failures(name) + 1 < self.cluster.spec.health.failure_threshold
        may_pass = isinstance(error, Unreachable | Unavailable)
        if earlier.get("status") == "True" and may_pass and tolerated:
            return Verdict(True, earlier["reason"], earlier["message"]), {}
        self.services.queue.declare_sick(name)
        fields = {"clusterID": ""} if isinstance(error, DuplicateCluster) else {}
        return Verdict(False, error.reason, str(error)), fields

    def _write(self, verdict: Verdict, fields: Object) -> None:
        cluster = self.cluster
        if cluster.leaving:
            waiting = f"waiting for the copies of {', '.join(_holders(self.view, cluster)[:5])}"
            cause = "" if verdict.ready else f", but {verdict.message}"
            way_out = f"`kubeferry unjoin {cluster.name} --force` ends the wait"
            verdict = Verdict(False, "Withdrawing", f"{waiting} to go{cause}; {way_out}")
        fields = fields | {"observedGeneration": cluster.obj["metadata"]["generation"]}
        written = write_status(self.view.client, cluster.key, cluster.obj, verdict, fields)
        if Cluster(written).id != cluster.id:
            _publish(self.services, self.view, cluster.key, Cluster(written))
