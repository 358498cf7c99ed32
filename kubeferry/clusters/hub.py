"""The hub: connecting to it, installing into it, and its ID."""

import re
import time
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self

from kubeferry.apis.crds import crd
from kubeferry.apis.health import HEALTH_RULES
from kubeferry.apis.kinds import Kind
from kubeferry.apis.remotecluster import REMOTE_CLUSTER
from kubeferry.apis.selectors import LABEL_WORD, Scope
from kubeferry.apis.settings import Settings
from kubeferry.core.errors import BadInput, KubeferryError
from kubeferry.core.keys import (
    CONFIGMAPS,
    CRDS,
    GVR,
    HUB,
    NAMESPACES,
    SYSTEM_NAMESPACE,
    Key,
    Object,
)
from kubeferry.kube.client import Client
from kubeferry.kube.errors import Conflict, NotServed, Unavailable
from kubeferry.kube.kubeconfig import Kubeconfig
from kubeferry.telemetry.redaction import mask

HUB_CONFIG = Key(HUB, CONFIGMAPS, SYSTEM_NAMESPACE, "kubeferry-hub")
#: Enables other projects' kinds. Each entry maps a kind to the namespace to read it from.
FOREIGN_KINDS = Key(HUB, CONFIGMAPS, SYSTEM_NAMESPACE, "kubeferry-kinds")

_SERVED_SECONDS = 60


class NotInstalled(KubeferryError):
    reason = "NotInstalled"

    def __init__(self) -> None:
        super().__init__("kubeferry is not installed on the hub; run `kubeferry install`")


@dataclass(frozen=True)
class Hub:
    id: str
    #: The UID of kube-system, used to tell whether a member is the hub itself. `id` cannot tell
    #: that, because it may have been carried over from another cluster.
    cluster_id: str
    #: The key for the hashes in Redis, so that they cannot be used to test guesses at a Secret.
    hash_key: bytes = field(repr=False)

    @classmethod
    def read(cls, client: Client) -> Self:
        config = client.get(HUB_CONFIG)
        if config is None or not config.get("data", {}).get("id"):
            raise NotInstalled
        return cls(config["data"]["id"], cluster_id(client), config["metadata"]["uid"].encode())

    def describe(self, client: Client) -> str:
        """Describes this hub, for messages that another hub's operators read."""
        return f"hub {self.id} (cluster {self.cluster_id}, at {mask(client.kubeconfig.server)})"


def connect_hub(settings: Settings) -> Client:
    kubeconfig = Kubeconfig.find(settings.kubeconfig, settings.context)
    return Client(kubeconfig, "the hub", settings.request_timeout_seconds, 2 * settings.concurrency)


def cluster_id(client: Client, timeout: float | None = None) -> str:
    """Returns the UID of the kube-system namespace, which identifies a cluster."""
    namespace = client.get(Key(client.name, NAMESPACES, "", "kube-system"), timeout)
    if namespace is None:
        raise Unavailable(f"{client.name} has no kube-system namespace")
    return str(namespace["metadata"]["uid"])


def ensure_system_namespace(client: Client) -> None:
    key = Key(client.name, NAMESPACES, "", SYSTEM_NAMESPACE)
    if client.get(key) is None:
        with suppress(Conflict):
            client.create(key, new_object(key, "Namespace"))


def new_object(key: Key, kind: str, **content: object) -> Object:
    metadata = {"name": key.name, **({"namespace": key.namespace} if key.namespace else {})}
    return {"apiVersion": key.gvr.api_version, "kind": kind, "metadata": metadata, **content}


def manifests(kinds: Iterable[Kind], hub_id: str) -> list[Object]:
    """Returns all that `install` applies. If `hub_id` is empty, the first worker creates an ID."""
    namespace = new_object(Key(HUB, NAMESPACES, "", SYSTEM_NAMESPACE), "Namespace")
    return [namespace, *([_config(hub_id)] if hub_id else []), *map(crd, kinds)]


def ensure_hub_id(client: Client, wanted: str = "") -> str:
    if client.get(HUB_CONFIG) is None:
        config = _config(wanted or cluster_id(client))
        ensure_system_namespace(client)
        with suppress(Conflict):
            client.create(HUB_CONFIG, config)
    present = Hub.read(client).id
    if wanted and wanted != present:
        raise BadInput(
            f"this hub's ID is already {present}, and its copies carry it; "
            f"to change it all the same, delete ConfigMap {HUB_CONFIG.path} first"
        )
    return present


def install(client: Client, kinds: Collection[Kind], hub_id: str = "") -> str:
    """Applies the CRDs, waits until they are served, and returns the hub's ID."""
    present = ensure_hub_id(client, hub_id)
    for kind in kinds:
        key = Key(HUB, CRDS, "", kind.gvr.type)
        live = client.get(key) if kind.plugin_gvr else None
        if live and "kubeferry" not in live["spec"]["names"].get("categories", ()):
            raise BadInput(f"a plug-in claims {key.name}, but another project has defined that CRD")
        client.apply(key, crd(kind))
    await_served(client, [kind.gvr for kind in kinds])
    return present


def await_served(client: Client, gvrs: list[GVR]) -> None:
    deadline = time.monotonic() + _SERVED_SECONDS
    while not is_served(client, gvrs):
        if time.monotonic() > deadline:
            raise KubeferryError("the hub does not serve the CRDs; see `kubectl describe crd`")
        time.sleep(0.1)


def foreign_kinds(client: Client) -> Mapping[str, str]:
    return (client.get(FOREIGN_KINDS) or {}).get("data") or {}


def health_rules(client: Client) -> Mapping[str, str]:
    return (client.get(HEALTH_RULES) or {}).get("data") or {}


def is_served(client: Client, gvrs: Iterable[GVR]) -> bool:
    try:
        for gvr in gvrs:
            client.discovery.by_gvr(gvr)
            next(client.pages(Scope(HUB, gvr)))
    except (NotServed, Unavailable):
        return False
    return True


def read_hub(client: Client) -> Hub:
    """Returns the hub's identity. Creates the ID if the manifests were applied without one."""
    try:
        return Hub.read(client)
    except NotInstalled:
        if not is_served(client, [REMOTE_CLUSTER.gvr]):
            raise
    ensure_hub_id(client)
    return Hub.read(client)


def _config(hub_id: str) -> Object:
    if not re.fullmatch(LABEL_WORD, hub_id) or len(hub_id) > 63:
        raise BadInput(
            f"{hub_id!r} cannot be a hub's ID; use up to 63 letters, digits, dashes and dots"
        )
    return new_object(HUB_CONFIG, "ConfigMap", data={"id": hub_id})
