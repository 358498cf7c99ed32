"""Finds the policies and RemoteClusters on the hub."""

from collections.abc import Mapping
from dataclasses import replace

from kubeferry.api.errors import BadInput
from kubeferry.api.keys import HUB, Key, Object
from kubeferry.api.kinds import Kind
from kubeferry.api.policy import Policy
from kubeferry.api.remotecluster import REMOTE_CLUSTER, Cluster
from kubeferry.api.selectors import Scope
from kubeferry.clusters.hub import NotInstalled, foreign_kinds
from kubeferry.kube.client import Client
from kubeferry.kube.errors import NotServed
from kubeferry.syncers.registry import SYNCERS


def kind_of(key: Key) -> Kind | None:
    """The kind, if the key is that of a policy or a RemoteCluster."""
    kinds = (kind for kind in (REMOTE_CLUSTER, *SYNCERS) if kind.gvr.type == key.gvr.type)
    return next(kinds, None) if key.cluster == HUB else None


def policy_key(ref: str) -> Key | None:
    """What a copy's policy mark names, if it makes sense."""
    name, _, path = ref.partition("/")
    kind = next((each for each in SYNCERS if each.name == name), None)
    try:
        return Key.parse(HUB, kind.gvr, path) if kind else None
    except BadInput:
        return None


def kind_scopes(client: Client) -> dict[Kind, Scope]:
    namespaces = foreign_kinds(client)
    return {
        kind: Scope(HUB, kind.gvr, namespaces[kind.name] if kind.foreign else "")
        for kind in (REMOTE_CLUSTER, *SYNCERS)
        if not kind.foreign or namespaces.get(kind.name)
    }


def read_kinds(
    client: Client, scopes: Mapping[Kind, Scope], namespace: str = ""
) -> tuple[dict[str, Cluster], dict[str, Policy]]:
    """With `namespace`, policies that cannot reach into it are left out."""

    def objects(kind: Kind) -> list[Object]:
        scope = scopes[kind]
        if kind.namespaced and not kind.foreign:
            scope = replace(scope, namespace=namespace)
        try:
            return list(client.list(scope, metadata_only=False))
        except NotServed:
            if kind.foreign:
                return []
            raise NotInstalled from None

    clusters = [Cluster(obj) for obj in objects(REMOTE_CLUSTER)]
    policies = [Policy(kind, obj) for kind in scopes if kind in SYNCERS for obj in objects(kind)]
    return (
        {cluster.name: cluster for cluster in clusters if not cluster.abandoned},
        {policy.ref: policy for policy in policies},
    )
