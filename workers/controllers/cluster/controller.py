"""Reconciles a RemoteCluster: its finalizer and a peer's rights, and then a health check."""

from kubeferry.apis import marks
from kubeferry.apis.kinds import ReadyCondition
from kubeferry.apis.remotecluster import REMOTE_CLUSTER, Cluster
from kubeferry.clusters.finalizers import set_finalizer
from kubeferry.clusters.peering.access import PeerAccess
from kubeferry.core.keys import Object
from kubeferry.engine.prune.definitions import is_crd_deleted
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.handlers.services import Services
from kubeferry.kube.client import Client
from kubeferry.state.key_state import WHOLE_KEY
from kubeferry.state.queue.report import Report
from kubeferry.state.queue.request import Request
from workers.controllers.cluster import peers
from workers.controllers.cluster.health_check import SOON, HealthCheck, publish
from workers.controllers.conditions import write_status
from workers.runtime.work import Job, Work


def reconcile_cluster(services: Services, snapshot: Snapshot, request: Request) -> Work:
    key, obj = request.key, snapshot.clients.hub.get(request.key)
    cluster, is_done = _update_finalizer(snapshot, Cluster(obj)) if obj else (None, True)
    # While another finalizer keeps it, snapshots still have it, so its deletion is yet to be told.
    is_kept = cluster and cluster.leaving and cluster.obj["metadata"].get("finalizers")
    publish(services, key, cluster if is_kept or not is_done else None)
    if cluster is None or is_done:
        # Keys that waited for the cluster run again, to forget it.
        has_more = services.queue.recover(key.name)
        report = Report(WHOLE_KEY, after=SOON if has_more else None, summary="not registered")
        return Work([report, *map(Report, {key.name} - request.state.busy)])
    granted = peers.grant(snapshot, cluster) if cluster.is_peer else None
    check = HealthCheck(services, snapshot, request, cluster, granted)
    return Work([Report(WHOLE_KEY)], [Job(key.name, check.run, is_ping=True)])


def _update_finalizer(snapshot: Snapshot, cluster: Cluster) -> tuple[Cluster, bool]:
    """Also returns whether the registration is deleted, and waits for nothing of ours."""
    key, hub = cluster.key, snapshot.clients.hub
    waits = cluster.leaving and snapshot.index.policies_on(cluster.name)
    is_done = marks.is_terminating(cluster.obj) and (
        not waits or is_crd_deleted(hub, key.cluster, key.gvr)
    )
    was_peer = cluster.is_peer or cluster.peering.namespace
    if was_peer and (is_done or not cluster.is_peer):
        PeerAccess(hub, cluster.name).revoke()
    needed = not is_done and (cluster.is_peer or cluster.spec.deletion_policy == "Delete")
    obj = _report_pruned(hub, cluster) if cluster.leaving and not waits else cluster.obj
    obj = set_finalizer(hub, key, obj, needed)
    return Cluster(obj), is_done


def _report_pruned(hub: Client, cluster: Cluster) -> Object:
    """Names what else keeps the RemoteCluster, as no health check writes its status again."""
    finalizers = cluster.obj["metadata"].get("finalizers", ())
    others = [each for each in finalizers if each != marks.FINALIZER]
    if not others or marks.FINALIZER not in finalizers:
        return cluster.obj
    rest = f"it still has the finalizer {', '.join(others)}"
    if marks.AGENT_FINALIZER in others:
        rest = f"`kubeferry unjoin {cluster.name} --withdraw` goes on to remove its agent"
    ready = ReadyCondition(False, "Withdrawing", f"its copies are pruned; {rest}")
    return write_status(hub, REMOTE_CLUSTER, cluster.obj, ready, {}, {})
