"""Reconciles a RemoteCluster: its finalizer and a peer's rights here, and then a checkup there."""

from collections.abc import Iterator

from kubeferry.api import marks
from kubeferry.api.remotecluster import Cluster
from kubeferry.clusters.finalizers import set_finalizer
from kubeferry.clusters.peers.access import PeerAccess
from kubeferry.engine.definitions import is_api_going
from kubeferry.engine.view import View
from kubeferry.intake.services import Services
from kubeferry.queue.lease import WHOLE_KEY, Lease, Report
from workers import peers
from workers.checkup import SOON, Checkup, publish
from workers.fanout import Job


def reconcile_cluster(services: Services, view: View, lease: Lease) -> Iterator[Report | Job]:
    key, obj = lease.key, view.client.get(lease.key)
    cluster = _settle_finalizer(view, Cluster(obj)) if obj else None
    publish(services, view, key, cluster)
    if cluster is None:
        parked = services.queue.recover(key.name)
        yield Report(WHOLE_KEY, after=SOON if parked else None, summary="gone")
        yield from map(Report, {key.name} - lease.busy)
        return
    granted = peers.grant(view, cluster) if cluster.is_peer else None
    yield Report(WHOLE_KEY)
    yield Job(key.name, Checkup(services, view, lease, cluster, granted).run, is_ping=True)


def _settle_finalizer(view: View, cluster: Cluster) -> Cluster | None:
    """None once nothing is left to do for a deleted registration."""
    key, hub = cluster.key, view.client
    waits = cluster.leaving and view.holders(cluster.name)
    is_done = marks.is_terminating(cluster.obj) and (
        not waits or is_api_going(hub, key.cluster, key.gvr)
    )
    was_peer = cluster.is_peer or cluster.peering.namespace
    if was_peer and (is_done or not cluster.is_peer):
        PeerAccess(hub, cluster.name).revoke()
    needed = not is_done and (cluster.is_peer or cluster.spec.deletion_policy == "Delete")
    obj = set_finalizer(hub, key, cluster.obj, needed)
    return None if is_done else Cluster(obj)
