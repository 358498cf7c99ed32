"""Peers two hubs, in both directions."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from kubeferry.apis.kinds import Kind
from kubeferry.apis.peering import Admission, peer_namespace, phase
from kubeferry.apis.policy import Policy
from kubeferry.apis.selectors import Scope
from kubeferry.apis.settings import Settings
from kubeferry.clusters import credentials
from kubeferry.clusters.hub import Hub, NotInstalled, read_hub
from kubeferry.clusters.join.joining import JoinRequest, reached_at
from kubeferry.clusters.join.registration import Registration, registered
from kubeferry.clusters.peering import handover
from kubeferry.clusters.peering.access import PeerAccess, exchanged_types
from kubeferry.core.errors import BadInput
from kubeferry.core.hashing import digest
from kubeferry.core.keys import HUB
from kubeferry.kube.client import Client

_SPEC = {"role": "Peer", "peering": {"outgoing": "Enabled", "incoming": "Enabled"}}


@dataclass(frozen=True)
class _Side:
    """One hub, with its registration of the other."""

    registration: Registration
    hub: Hub
    #: The address at which the other hub reaches this one, if it differs from the kubeconfig's.
    server: str
    labels: Mapping[str, str]
    origin: Mapping[str, str]


def join_peer(
    hub: Client,
    settings: Settings,
    request: JoinRequest,
    kinds: Collection[Kind],
    known_as: str,
    hub_server: str,
) -> tuple[str, str]:
    """Peers the hubs. Returns the peer's cluster ID, and the peer's name for this hub."""
    peer = Client(request.kubeconfig, request.name, settings.request_timeout_seconds)
    ours = read_hub(hub)
    try:
        theirs = read_hub(peer)
    except NotInstalled:
        raise BadInput(f"{request.name} is not a hub; run `kubeferry install` there") from None
    if ours.cluster_id == theirs.cluster_id or ours.id == theirs.id:
        raise BadInput(f"{request.name} has this hub's own ID; a hub cannot be its own peer")
    known_as = known_as or _default_name(peer, ours)
    here = Registration(hub, settings, request.name)
    there = Registration(peer, settings, known_as)
    sides = (
        _Side(here, ours, hub_server, request.labels, request.origin),
        _Side(there, theirs, request.server, {}, {credentials.JOINED_FROM: ""}),
    )
    pairs = (sides, sides[::-1])
    for side, other in pairs:
        client = side.registration.hub
        stored = replace(reached_at(client.kubeconfig, side.server), user={})
        stored.check_storable(f"the kubeconfig of {client.name}", ())
        side.registration.check(other.hub.cluster_id, "Peer", side.labels)
    # Grant access on both sides first, so that a worker's first ping finds it complete.
    for side, other in pairs:
        _admit(side, other, kinds)
    handover.prepare((here, there))
    for side, other in pairs:
        _register(side, other)
    return theirs.cluster_id, known_as


def _default_name(peer: Client, ours: Hub) -> str:
    names = (each.name for each in registered(peer) if each.id == ours.cluster_id)
    return next(names, f"hub-{digest(ours.id)[:6]}")


def _admit(host: _Side, guest: _Side, kinds: Collection[Kind]) -> None:
    """Gives the guest an identity and roles on the host, and stores its token on the guest."""
    client, cluster = host.registration.hub, host.registration.cluster
    access = PeerAccess(client, host.registration.name)
    labels = {**(cluster.labels if cluster else {}), **host.labels}
    policies = (
        Policy(kind, obj)
        for kind in kinds
        if kind.peer_types
        for obj in client.list(Scope(HUB, kind.gvr), metadata_only=False)
    )
    types = exchanged_types(client, policies, host.registration.name, labels)
    if not cluster or cluster.id != guest.hub.cluster_id:
        # An earlier peer of this name may still have a token.
        access.revoke()
    access.unlock()
    access.set_incoming(types)
    access.set_outgoing(types)
    # The context's namespace tells the guest where it may write.
    kubeconfig = reached_at(client.kubeconfig, host.server, access.namespace.name)
    guest.registration.store_token(client, access.account, kubeconfig, guest.origin)


def _register(side: _Side, other: _Side) -> None:
    status = {
        "clusterID": other.hub.cluster_id,
        "version": other.registration.hub.version(),
        "peering": {
            "phase": phase(outgoing=True, incoming=True),
            "namespace": peer_namespace(side.registration.name),
            "remoteNamespace": peer_namespace(other.registration.name),
            "remoteIncoming": Admission.OPEN,
        },
    }
    side.registration.register(_SPEC, side.labels, status)
