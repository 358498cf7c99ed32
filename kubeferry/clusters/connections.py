"""Clients for the registered clusters, rebuilt when their credentials change."""

from collections.abc import Iterable

from kubeferry.apis.remotecluster import Cluster
from kubeferry.apis.settings import Settings
from kubeferry.clusters.credentials import BadCredentials, read_secret, stored_kubeconfig
from kubeferry.clusters.hub import cluster_id
from kubeferry.core.errors import BadInput, KubeferryError
from kubeferry.core.keys import Object
from kubeferry.kube.client import Client


class ClusterIDChanged(KubeferryError):
    reason = "ClusterIDChanged"


def check_id(cluster: Cluster, seen: str) -> None:
    """Raises if the credentials reach a different cluster from the one that was registered."""
    if cluster.id and seen != cluster.id:
        flag = " --agent" if cluster.has_agent else ""
        raise ClusterIDChanged(
            f"the credentials of {cluster.name} now lead to cluster {seen}, not {cluster.id}; "
            f"if that is meant, run `kubeferry join {cluster.name}{flag}` again"
        )


def first_registration(name: str, seen_id: str, clusters: Iterable[Cluster]) -> Cluster | None:
    """Returns the oldest registration of the cluster with this ID, unless that is `name` itself."""
    registrations = [cluster for cluster in clusters if cluster.id == seen_id]
    first = min(
        registrations,
        key=lambda each: (each.obj["metadata"]["creationTimestamp"], each.name),
        default=None,
    )
    return first if first and first.name != name else None


class Connections:
    def __init__(self, hub: Client, settings: Settings) -> None:
        self._hub = hub
        self._settings = settings
        self._clients: dict[str, tuple[object, Client]] = {}
        self._verified: dict[str, tuple[object, Client]] = {}

    def verified(self, cluster: Cluster, secret_version: str) -> Client:
        """Returns a client, after checking that it reaches the cluster with the registered ID."""
        version = (cluster.spec.secret_ref, secret_version, cluster.id)
        known = self._verified.get(cluster.name)
        if known is None or known[0] != version:
            client = self.unverified(cluster, read_secret(self._hub, cluster))
            check_id(cluster, cluster_id(client))
            known = self._verified[cluster.name] = (version, client)
        return known[1]

    def unverified(self, cluster: Cluster, secret: Object) -> Client:
        """Returns a client for the Secret's kubeconfig, without checking the cluster's ID."""
        settings = self._settings
        version = (cluster.spec.secret_ref, secret["metadata"]["resourceVersion"])
        known = self._clients.get(cluster.name)
        if known is None or known[0] != version:
            kubeconfig = stored_kubeconfig(secret, cluster.spec.secret_ref.key, settings)
            limits = (settings.request_timeout_seconds, settings.cluster_concurrency + 1)
            try:
                client = Client(kubeconfig, cluster.name, *limits)
            except BadInput as error:
                raise BadCredentials(str(error)) from None
            known = self._clients[cluster.name] = (version, client)
        return known[1]

    def keep_only(self, names: Iterable[str]) -> None:
        for cache in (self._clients, self._verified):
            for name in set(cache.copy()) - set(names):
                cache.pop(name, None)
