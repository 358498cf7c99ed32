"""Registers a member or a tenant."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from kubeferry.apis.remotecluster import AGENT_PINGS
from kubeferry.apis.settings import Settings
from kubeferry.clusters import credentials
from kubeferry.clusters.agents.removal import remove_agent
from kubeferry.clusters.hub import cluster_id, read_hub
from kubeferry.clusters.identity import ensure_identity, service_account
from kubeferry.clusters.join.registration import Registration
from kubeferry.clusters.join.trial import try_credentials
from kubeferry.core.errors import BadInput
from kubeferry.core.keys import Object
from kubeferry.kube.client import Client
from kubeferry.kube.kubeconfig import Kubeconfig


@dataclass(frozen=True)
class JoinRequest:
    name: str
    kubeconfig: Kubeconfig
    context: str
    labels: Mapping[str, str] = field(default_factory=dict)
    #: The address at which the hub reaches the cluster, if it differs from the kubeconfig's.
    server: str = ""
    use_credentials: bool = False
    #: The file that `context` is in, if it is not the hub's.
    kubeconfig_path: str = ""

    @property
    def origin(self) -> dict[str, str]:
        """Annotations that let `unjoin` find the kubeconfig context that `join` used."""
        annotations = {credentials.JOINED_FROM: self.context}
        if self.kubeconfig_path:
            path = Path(self.kubeconfig_path).expanduser().absolute()
            annotations[credentials.JOINED_WITH] = str(path)
        return annotations


def reached_at(kubeconfig: Kubeconfig, server: str, namespace: str = "default") -> Kubeconfig:
    """Returns the kubeconfig with this namespace and, if `server` is given, that address."""
    if server and not re.match(r"https?://[^/]", server):
        raise BadInput(f"{server!r} is not a server's address; write https://HOST:PORT")
    cluster = kubeconfig.cluster | {"server": server or kubeconfig.server}
    return Kubeconfig(cluster, kubeconfig.user, namespace)


def join(hub: Client, settings: Settings, request: JoinRequest, role: str = "Member") -> str:
    """Stores credentials for the cluster, registers it, and returns its ID."""
    stored = reached_at(request.kubeconfig, request.server)
    kept = stored if request.use_credentials else replace(stored, user={})
    kept.check_storable(f"context {request.context}", settings.exec_commands)
    hub_id = read_hub(hub).id
    registration = Registration(hub, settings, request.name)
    member = Client(request.kubeconfig, request.name, settings.request_timeout_seconds)
    member_id = cluster_id(member)
    registration.check(member_id, role, request.labels)

    if request.use_credentials:
        try_credentials(member, stored, is_issued=False)
        registration.store(stored, request.origin)
    else:
        ensure_identity(member, hub_id)
        account = service_account(request.name, hub_id)
        registration.store_token(member, account, stored, request.origin)
    spec: Object = {"role": role}
    if registration.cluster and registration.cluster.has_agent:
        spec["connection"] = "Direct"
        spec |= {"health": None} if registration.cluster.spec.health == AGENT_PINGS else {}
    remove_agent(registration, member, hub_id)
    status = {"clusterID": member_id, "version": member.version()}
    registration.register(spec, request.labels, status)
    return member_id
