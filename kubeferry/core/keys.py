"""Keys, which identify an object in tasks, in locks and in the annotations on a copy."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

from kubeferry.core.errors import BadInput

Object = dict[str, Any]

HUB = "hub"
SYSTEM_NAMESPACE = "kubeferry-system"

DNS_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
DNS_NAME = rf"{DNS_LABEL}(\.{DNS_LABEL})*"

_CLUSTER = re.compile(DNS_NAME)
_GVR = re.compile(rf"({DNS_NAME}/)?{DNS_LABEL}/{DNS_LABEL}")
_NAME = re.compile(rf"({DNS_LABEL}/)?(?!\.\.?\Z)[^/%]+")


@dataclass(frozen=True, order=True, slots=True)
class GVR:
    """The group, version and resource that name an API type."""

    group: str
    version: str
    resource: str

    @classmethod
    @lru_cache(maxsize=4096)
    def parse(cls, text: str) -> Self:
        if not _GVR.fullmatch(text):
            raise BadInput(
                f"{text!r} is not a GVR; write it as apps/v1/deployments or v1/configmaps"
            )
        *group, version, resource = text.split("/")
        return cls("".join(group), version, resource)

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    @property
    def type(self) -> str:
        """The type's name without its version, as kubectl spells it: `deployments.apps`."""
        return f"{self.resource}.{self.group}" if self.group else self.resource

    def __str__(self) -> str:
        return f"{self.api_version}/{self.resource}"


CLAIMS = GVR("", "v1", "persistentvolumeclaims")
CONFIGMAPS = GVR("", "v1", "configmaps")
ENDPOINTS = GVR("", "v1", "endpoints")
EVENTS = GVR("", "v1", "events")
NAMESPACES = GVR("", "v1", "namespaces")
NODES = GVR("", "v1", "nodes")
PODS = GVR("", "v1", "pods")
QUOTAS = GVR("", "v1", "resourcequotas")
SECRETS = GVR("", "v1", "secrets")
SERVICES = GVR("", "v1", "services")
SERVICE_ACCOUNTS = GVR("", "v1", "serviceaccounts")
VOLUMES = GVR("", "v1", "persistentvolumes")
DEPLOYMENTS = GVR("apps", "v1", "deployments")
ENDPOINT_SLICES = GVR("discovery.k8s.io", "v1", "endpointslices")
INGRESSES = GVR("networking.k8s.io", "v1", "ingresses")
NETWORK_POLICIES = GVR("networking.k8s.io", "v1", "networkpolicies")
PRIORITY_CLASSES = GVR("scheduling.k8s.io", "v1", "priorityclasses")
RUNTIME_CLASSES = GVR("node.k8s.io", "v1", "runtimeclasses")
STORAGE_CLASSES = GVR("storage.k8s.io", "v1", "storageclasses")
CRDS = GVR("apiextensions.k8s.io", "v1", "customresourcedefinitions")


@dataclass(frozen=True, order=True, slots=True)
class Key:
    """Identifies one object on one cluster: a source, or the target at which a copy lives."""

    cluster: str
    gvr: GVR
    namespace: str
    name: str

    @classmethod
    def parse(cls, cluster: str, gvr: GVR, path: str) -> Self:
        if not _NAME.fullmatch(path):
            raise BadInput(f"{path!r} is not a name; write it as NAMESPACE/NAME, or NAME alone")
        namespace, _, name = path.rpartition("/")
        return cls(cluster, gvr, namespace, name)

    @classmethod
    def from_id(cls, key_id: str, version: str) -> Self:
        """Parses a key's `id`. An ID has no API version, so the caller supplies one."""
        parts = key_id.split(":", 2)
        if len(parts) != 3 or not _CLUSTER.fullmatch(parts[0]):
            raise BadInput(f"{key_id!r} is not a key")
        resource, _, group = parts[1].partition(".")
        return cls.parse(parts[0], GVR.parse(str(GVR(group, version, resource))), parts[2])

    @classmethod
    def of(cls, cluster: str, gvr: GVR, obj: Object) -> Self:
        metadata = obj["metadata"]
        return cls(cluster, gvr, metadata.get("namespace", ""), metadata["name"])

    @property
    def path(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name

    @property
    def id(self) -> str:
        """The key without its API version. Locks and ownership use this, so all versions match."""
        return f"{self.cluster}:{self.gvr.type}:{self.path}"

    def on(self, cluster: str) -> Self:
        return type(self)(cluster, self.gvr, self.namespace, self.name)

    def served_as(self, gvr: GVR) -> Self:
        return type(self)(self.cluster, gvr, self.namespace, self.name)

    def __str__(self) -> str:
        return self.id


@dataclass(frozen=True, slots=True)
class ResourceType:
    """What discovery says about a GVR."""

    gvr: GVR
    kind: str
    namespaced: bool
    has_status: bool = False
    aliases: tuple[str, ...] = ()
    watchable: bool = True


def is_secret(obj: Object) -> bool:
    return (obj.get("apiVersion"), obj.get("kind")) == ("v1", "Secret")


def check_cluster_name(name: str) -> None:
    if not _CLUSTER.fullmatch(name):
        raise BadInput(f"{name!r} cannot name a cluster; use a-z, 0-9, dashes and dots")
