"""Registers a member."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from kubeferry.api import marks
from kubeferry.api.errors import BadInput, KubeferryError
from kubeferry.api.keys import DNS_NAME, HUB, SECRETS, SYSTEM_NAMESPACE, Key, Object
from kubeferry.api.remotecluster import REMOTE_CLUSTER, Cluster
from kubeferry.api.selectors import Scope
from kubeferry.api.settings import Settings
from kubeferry.clusters import credentials
from kubeferry.clusters.connections import first_registration
from kubeferry.clusters.hub import cluster_id, new_object, read_hub
from kubeferry.clusters.identity import ensure_identity
from kubeferry.kube.client import Client
from kubeferry.kube.kubeconfig import Kubeconfig


@dataclass(frozen=True)
class Joining:
    name: str
    kubeconfig: Kubeconfig
    context: str
    labels: Mapping[str, str] = field(default_factory=dict)
    #: The member's address as the hub reaches it, if that is another.
    server: str = ""
    use_credentials: bool = False


def join(hub: Client, settings: Settings, request: Joining) -> str:
    """Returns the member's ID. All that can be refused is refused before anything is written."""
    name, key = request.name, REMOTE_CLUSTER.key(request.name)
    _check_request(request, settings)
    hub_id = read_hub(hub).id
    member = Client(request.kubeconfig, name, settings.request_timeout_seconds)
    member_id = cluster_id(member)
    clusters = [Cluster(obj) for obj in hub.list(Scope(HUB, key.gvr), metadata_only=False)]
    if first := first_registration(name, member_id, clusters):
        raise BadInput(f"this cluster is already joined as {first.name}; unjoin that first")
    existing = next((cluster for cluster in clusters if cluster.name == name), None)
    if existing and marks.is_terminating(existing.obj):
        raise BadInput(f"{name} is being unjoined; finish that with `kubeferry unjoin {name}`")
    secret_key = Key(HUB, SECRETS, SYSTEM_NAMESPACE, name)
    secret = hub.get(secret_key)
    if secret and credentials.JOINED_FROM not in marks.annotations(secret):
        raise BadInput(f"Secret {secret_key.path} was not made by `join`; choose another name")
    registration = new_object(key, REMOTE_CLUSTER.name)
    registration["spec"] = {"secretRef": {"name": name, "key": "kubeconfig"}}
    registration["metadata"]["labels"] = dict(request.labels)
    if not existing:
        hub.create(key, registration, dry_run=True)

    if not request.use_credentials:
        ensure_identity(member, hub_id)
    if not (secret and _still_serves(secret, request, settings)):
        hub.apply(secret_key, _secret(secret_key, request, member, hub_id, settings))
    stored = hub.patch(key, registration) if existing else hub.create(key, registration)
    if Cluster(stored).id != member_id:
        hub.patch_status(key, {"status": {"clusterID": member_id, "version": member.version()}})
    return member_id


def _check_request(request: Joining, settings: Settings) -> None:
    if request.name == HUB:
        raise BadInput(f"the name {HUB} is reserved; choose another")
    if not re.fullmatch(DNS_NAME, request.name):
        raise BadInput(f"{request.name!r} cannot name a cluster; use a-z, 0-9, dashes and dots")
    if request.server and not re.match(r"https?://[^/]", request.server):
        raise BadInput(f"{request.server!r} is not a server's address; write https://HOST:PORT")
    if request.use_credentials:
        request.kubeconfig.check_storable(f"context {request.context}", settings.exec_commands)


def _to_store(request: Joining) -> Kubeconfig:
    server = request.server or request.kubeconfig.server
    return Kubeconfig(request.kubeconfig.cluster | {"server": server}, request.kubeconfig.user)


def _still_serves(secret: Object, request: Joining, settings: Settings) -> bool:
    """Whether an earlier join stored the same address, with a token that is still good."""
    if request.use_credentials or credentials.RENEW_AFTER not in marks.annotations(secret):
        return False
    with suppress(KubeferryError):
        stored = credentials.stored_kubeconfig(secret, "kubeconfig", settings)
        cluster_id(Client(replace(request.kubeconfig, user=stored.user), request.name))
        return stored.cluster == _to_store(request).cluster and not credentials.is_due(secret)
    return False


def _secret(key: Key, request: Joining, member: Client, hub_id: str, settings: Settings) -> Object:
    kubeconfig, annotations = _to_store(request), {credentials.JOINED_FROM: request.context}
    if not request.use_credentials:
        user, annotations[credentials.RENEW_AFTER] = credentials.issue_token(
            member, hub_id, settings
        )
        kubeconfig = replace(kubeconfig, user=user)
    secret = new_object(key, "Secret", data={"kubeconfig": credentials.encoded(kubeconfig)})
    secret["metadata"]["annotations"] = annotations
    return secret
