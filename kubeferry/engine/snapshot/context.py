"""Implements `SyncerContext`.

A syncer outlives the snapshot that it was made for, so it is given only the parts that it may use.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from kubeferry.apis.placement import Placement
from kubeferry.apis.policy import Policy
from kubeferry.apis.remotecluster import Cluster
from kubeferry.apis.selectors import Scope
from kubeferry.apis.settings import Settings
from kubeferry.clusters.hub import Hub
from kubeferry.core.hashing import digest
from kubeferry.core.keys import GVR, HUB, Key, Object, ResourceType
from kubeferry.engine.snapshot.clients import Clients
from kubeferry.engine.snapshot.clusters import ClusterIndex
from kubeferry.kube.client import Client
from kubeferry.plugins.registry import Registry


@dataclass(frozen=True)
class HubReader:
    """Reads the hub as it would be if the `assumed` objects were applied."""

    client: Client
    assumed: Mapping[str, Object]

    def __call__(self, key: Key) -> Object | None:
        return self.assumed.get(key.id) or self.client.get(key)

    def list(self, scope: Scope, metadata_only: bool = True) -> Sequence[Object]:
        listed = self.client.list(scope, metadata_only)
        return selected(scope, listed, self.assumed)


def selected(scope: Scope, listed: Iterable[Object], assumed: Mapping[str, Object]) -> list[Object]:
    """Returns what the scope selects, with `assumed` objects in place of the listed ones."""
    found = {Key.of(scope.cluster, scope.gvr, obj): obj for obj in listed}
    found |= {Key.from_id(key_id, scope.gvr.version): obj for key_id, obj in assumed.items()}
    return [obj for key, obj in found.items() if scope.selects(key, obj)]


@dataclass(frozen=True)
class Context:
    settings: Settings
    policies: Mapping[str, Policy]
    health_rules: Mapping[str, str]
    _hub: Hub
    _clusters: ClusterIndex
    _registry: Registry
    _clients: Clients

    @property
    def hub_id(self) -> str:
        return self._hub.id

    def read(self) -> HubReader:
        return HubReader(self._clients.hub, self._clients.assumed)

    def keyed_digest(self, value: object) -> str:
        return digest(value, self._hub.hash_key)

    def member_type(self, cluster: Cluster, api_version: str, kind: str) -> ResourceType | None:
        return self._clients.for_reading(cluster).discovery.by_kind(api_version, kind)

    @property
    def clusters(self) -> Mapping[str, Cluster]:
        return self._clusters.clusters

    def select(self, placement: Placement) -> Sequence[Cluster]:
        return self._clusters.select(placement)

    def is_same_object(self, first: Key, second: Key) -> bool:
        return self._clusters.is_same_object(first, second)

    def is_own_kind(self, gvr: GVR) -> bool:
        return self._registry.kind_of(Key(HUB, gvr, "", "")) is not None

    def serves_kind(self, kind: str) -> bool:
        """Whether the hub serves a kind of exactly this name, in any API group."""
        return any(each.kind == kind for each in self._clients.hub.discovery.everything())

    def find_type(
        self, api_version: str, test: Callable[[ResourceType], bool]
    ) -> ResourceType | None:
        return self._clients.hub.discovery.look_up(api_version, test)
