"""Removes a registration, and what `join` made for it. It can be repeated after a break."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from kubeferry.api import marks
from kubeferry.api.errors import BadInput, KubeferryError
from kubeferry.api.keys import HUB, SECRETS, SYSTEM_NAMESPACE, Key, Object
from kubeferry.api.kinds import Verdict
from kubeferry.api.remotecluster import REMOTE_CLUSTER, Cluster
from kubeferry.api.selectors import Scope
from kubeferry.api.settings import Settings
from kubeferry.clusters import credentials
from kubeferry.clusters.finalizers import set_finalizer
from kubeferry.clusters.hub import cluster_id, read_hub
from kubeferry.clusters.identity import remove_identity
from kubeferry.kube.client import Client
from kubeferry.kube.errors import Conflict, NotFound
from kubeferry.kube.kubeconfig import Kubeconfig

#: Blocks until its argument, which says what is awaited, returns an empty string.
Wait = Callable[[Callable[[], str]], None]


@dataclass(frozen=True)
class Unjoining:
    name: str
    withdraw: bool = False
    force: bool = False
    #: The user's own way into the member. Unset: the context that `join` used, if it is at hand.
    kubeconfig: Kubeconfig | None = None


def unjoin(hub: Client, settings: Settings, request: Unjoining, wait: Wait) -> list[str]:
    """Returns what had to be left behind."""
    name, key = request.name, REMOTE_CLUSTER.key(request.name)
    hub_id = read_hub(hub).id
    obj = hub.get(key)
    cluster = Cluster(obj) if obj else None
    secret_key = cluster.secret_key if cluster else Key(HUB, SECRETS, SYSTEM_NAMESPACE, name)
    secret = hub.get(secret_key)
    made_by_join = secret is not None and _is_ours(hub, secret, name)
    if not cluster and not made_by_join:
        raise BadInput(f"there is no RemoteCluster {name!r}; see `kubeferry status`")
    has_identity = secret and made_by_join and credentials.RENEW_AFTER in marks.annotations(secret)

    left_behind, way_in = [], None
    if has_identity or request.withdraw:
        try:
            way_in = _reach(request, cluster, secret, settings)
        except KubeferryError as error:
            if not request.force:
                raise KubeferryError(f"{error}; use --force to unjoin without it") from None
            left_behind = [f"its copies and kubeferry's identity stay in {name}: {error}"]
    if cluster:
        _deregister(hub, key, withdraw=request.withdraw and way_in is not None)
        wait(lambda: _awaited(hub, key))
    if has_identity and way_in:
        remove_identity(way_in[0], hub_id, as_itself=way_in[1])
    if secret and made_by_join:
        hub.delete(secret_key, {"uid": secret["metadata"]["uid"]})
    return left_behind


def _is_ours(hub: Client, secret: Object, name: str) -> bool:
    """Made by `join`, and not needed by another registration."""
    clusters = map(Cluster, hub.list(Scope(HUB, REMOTE_CLUSTER.gvr), metadata_only=False))
    return credentials.JOINED_FROM in marks.annotations(secret) and not any(
        each.name != name and each.secret_key.name == secret["metadata"]["name"] and each.id
        for each in clusters
    )


def _reach(
    request: Unjoining, cluster: Cluster | None, secret: Object | None, settings: Settings
) -> tuple[Client, bool]:
    """A client for the member, and whether it uses the stored credentials."""
    known_id = cluster.id if cluster else ""

    def checked(kubeconfig: Kubeconfig) -> Client:
        client = Client(kubeconfig, request.name, settings.request_timeout_seconds)
        if cluster_id(client, timeout=3) != known_id and known_id:
            raise BadInput(f"{kubeconfig.server} is not the cluster joined as {request.name}")
        return client

    if request.kubeconfig:
        return checked(request.kubeconfig), False
    if secret is None:
        raise BadInput(f"{request.name} has no stored credentials")
    context = marks.annotations(secret).get(credentials.JOINED_FROM)
    if context and known_id:
        with suppress(KubeferryError):
            return checked(Kubeconfig.find(settings.kubeconfig, context)), False
    entry = cluster.spec.secret_ref.key if cluster else "kubeconfig"
    return checked(credentials.stored_kubeconfig(secret, entry, settings)), True


def _deregister(hub: Client, key: Key, withdraw: bool) -> None:
    change = {"spec": {"deletionPolicy": "Delete" if withdraw else "Orphan"}}
    while True:
        # A worker may set or remove the same finalizer at the same moment.
        with suppress(Conflict):
            with suppress(NotFound):
                obj = set_finalizer(hub, key, hub.patch(key, change), withdraw)
                hub.delete(key, {"uid": obj["metadata"]["uid"]})
            return


def _awaited(hub: Client, key: Key) -> str:
    obj = hub.get(key)
    if obj is None or marks.FINALIZER not in obj["metadata"].get("finalizers", ()):
        return ""
    return Verdict.of(obj).message
