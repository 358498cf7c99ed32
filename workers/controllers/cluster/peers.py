"""The part of a RemoteCluster's reconcile that is only for peers."""

from dataclasses import dataclass

from kubeferry.apis.peering import NO_PHASE, Admission, peer_namespace, phase
from kubeferry.apis.remotecluster import Cluster
from kubeferry.clusters.peering.access import PeerAccess, exchanged_types
from kubeferry.clusters.peering.levels import Level, sees
from kubeferry.core.errors import KubeferryError
from kubeferry.core.keys import Object
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.kube.client import Client
from kubeferry.kube.errors import Forbidden, Invalid, Unavailable


@dataclass(frozen=True)
class Granted:
    """What this hub allows the peer now."""

    outgoing: bool = False
    incoming: bool = False
    #: A direction or a type is ending, and waits for copies to be pruned.
    ending: bool = False
    fault: KubeferryError | None = None


def grant(snapshot: Snapshot, cluster: Cluster) -> Granted:
    access, settings = PeerAccess(snapshot.clients.hub, cluster.name), snapshot.settings
    sends, accepts = cluster.sends(settings), cluster.accepts(settings)
    # Rights are always revoked, but are granted only once the cluster's ID is known.
    known, ending, withdrawing = bool(cluster.id), False, False
    try:
        if not accepts:
            ending = access.set_incoming(None)
        types = exchanged_types(
            snapshot.clients.hub, snapshot.policies.values(), cluster.name, cluster.labels
        )
        if not sends:
            withdrawing = access.end_outgoing(types, bool(snapshot.index.policies_on(cluster.name)))
        access.ensure_identity()
        if accepts:
            ending = access.set_incoming(types, widen=known)
        if sends:
            access.set_outgoing(types, widen=known)
    except (Forbidden, Invalid, Unavailable) as error:
        return Granted(fault=error)
    return Granted(sends or withdrawing, accepts, ending or withdrawing)


def peering_status(cluster: Cluster, granted: Granted, peer: Client) -> Object:
    """Returns the peering status, after asking the peer what it allows this hub."""
    remote, timeout = peer.kubeconfig.namespace, cluster.spec.health.timeout_seconds
    admission = Admission.OPEN
    if not sees(peer, remote, Level.INCOMING, timeout):
        admission = (
            Admission.ENDING if sees(peer, remote, Level.ENDING, timeout) else Admission.CLOSED
        )
    return {
        "phase": phase(
            outgoing=granted.outgoing and admission is Admission.OPEN,
            incoming=granted.incoming and sees(peer, remote, Level.OUTGOING, timeout),
        ),
        "namespace": peer_namespace(cluster.name),
        "remoteNamespace": remote,
        "remoteIncoming": admission,
    }


def unreached_status(cluster: Cluster) -> Object:
    """Keeps the peer's last known permissions, so that an unreachable peer loses no copies."""
    earlier = cluster.obj.get("status", {}).get("peering", {})
    return {**earlier, "phase": NO_PHASE, "namespace": peer_namespace(cluster.name)}
