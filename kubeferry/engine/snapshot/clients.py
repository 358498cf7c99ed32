"""Reaches the hub and the registered clusters, with the credentials that a snapshot knows."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from kubeferry.apis.remotecluster import Cluster
from kubeferry.clusters.claims import MemberClaims
from kubeferry.clusters.connections import Connections
from kubeferry.clusters.hub import Hub
from kubeferry.core.errors import BadInput, KubeferryError
from kubeferry.core.keys import HUB, Key, Object
from kubeferry.kube.client import Client
from kubeferry.kube.errors import Forbidden, NotServed


@dataclass(frozen=True)
class Connectors:
    """A process's connections, which outlive its snapshots."""

    hub: Client
    members: Connections
    #: Refuses writes to a member that another hub manages. None in a command, which never writes.
    claims: MemberClaims | None = None


@dataclass(frozen=True)
class Clients:
    _connectors: Connectors
    _hub: Hub
    _clusters: Mapping[str, Cluster]
    _secret_versions: Mapping[str, str]
    #: Objects, by ID, that reads return in place of the live ones.
    assumed: Mapping[str, Object] = field(repr=False)

    @property
    def hub(self) -> Client:
        return self._connectors.hub

    def of(self, name: str) -> Client:
        if name == HUB:
            return self.hub
        if name not in self._clusters:
            raise BadInput(f"there is no RemoteCluster {name!r}")
        cluster, claims = self._clusters[name], self._connectors.claims
        client = self.for_reading(cluster)
        # A peer gives each hub a namespace of its own, and no rights to a Lease.
        if claims is None or cluster.is_peer:
            return client
        return claims.on(client, self._hub).guarded(cluster)

    def for_reading(self, cluster: Cluster) -> Client:
        """Returns a client that does not check whether another hub manages the cluster."""
        secret_version = self._secret_versions.get(cluster.spec.secret_ref.name, "")
        return self._connectors.members.verified(cluster, secret_version)

    def read(self, key: Key) -> Object | None:
        return self.assumed.get(key.id) or self.of(key.cluster).get(key)

    def means_no_copies(self, cluster: str, error: KubeferryError) -> bool:
        """Whether this error means that the cluster has no copies of a type for us to manage.

        It does if the cluster does not serve the type, or is a peer that denies us access.
        """
        is_peer = cluster in self._clusters and self._clusters[cluster].is_peer
        return isinstance(error, NotServed) or (is_peer and isinstance(error, Forbidden))
