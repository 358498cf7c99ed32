"""The policies and clusters as they stood at one moment."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from kubeferry.api.crds import KINDS
from kubeferry.api.digests import digest
from kubeferry.api.errors import BadInput, KubeferryError
from kubeferry.api.keys import GVR, HUB, SECRETS, SYSTEM_NAMESPACE, Key, Object, ResourceType
from kubeferry.api.kinds import Kind
from kubeferry.api.policy import Policy
from kubeferry.api.records import Outcome, State
from kubeferry.api.remotecluster import REMOTE_CLUSTER, Cluster
from kubeferry.api.selectors import Scope
from kubeferry.api.settings import Settings
from kubeferry.clusters.connections import Connections, first_registration
from kubeferry.clusters.hub import Hub, NotInstalled, read_hub
from kubeferry.kube.client import Client
from kubeferry.kube.errors import Forbidden, NotServed
from kubeferry.syncers.base import Syncer
from kubeferry.syncers.registry import SYNCERS

CREDENTIALS = Scope(HUB, SECRETS, SYSTEM_NAMESPACE)


def kind_of(key: Key) -> Kind | None:
    """The kind, if the key is that of a policy or a RemoteCluster."""
    kinds = (kind for kind in KINDS if kind.gvr.type == key.gvr.type and key.cluster == HUB)
    return next(kinds, None)


@dataclass(frozen=True)
class View:
    client: Client
    settings: Settings
    connections: Connections
    hub: Hub
    clusters: Mapping[str, Cluster]
    policies: Mapping[str, Policy]
    secret_versions: Mapping[str, str]
    #: Objects to take as if they had been applied, by ID, for a preview.
    pretended: Mapping[str, Object] = field(default_factory=dict, repr=False)

    @classmethod
    def load(
        cls, client: Client, settings: Settings, connections: Connections | None = None
    ) -> Self:
        hub = read_hub(client)
        clusters, policies = read_kinds(client)
        versions = {
            secret["metadata"]["name"]: secret["metadata"]["resourceVersion"]
            for secret in client.list(CREDENTIALS)
        }
        connections = connections or Connections(client, settings)
        connections.keep_only(clusters)
        return cls(client, settings, connections, hub, clusters, policies, versions)

    def reread(self, key: Key) -> Self:
        """The clusters, and the policies that could want this key, read live."""
        clusters, policies = read_kinds(self.client, key.namespace)
        return replace(self, clusters=clusters, policies=policies)

    def pretending(self, objects: Mapping[Key, Object]) -> Self:
        clusters, policies = dict(self.clusters), dict(self.policies)
        for key, obj in objects.items():
            if (kind := kind_of(key)) is REMOTE_CLUSTER:
                clusters[key.name] = Cluster(obj)
            elif kind:
                policy = Policy(kind, obj)
                policies[policy.ref] = policy
        pretended = {key.id: obj for key, obj in objects.items()}
        return replace(self, clusters=clusters, policies=policies, pretended=pretended)

    @cached_property
    def syncers(self) -> Mapping[str, Syncer]:
        return {ref: self.interpret(policy) for ref, policy in self.policies.items()}

    def interpret(self, policy: Policy) -> Syncer:
        return SYNCERS[policy.kind](policy, self)

    @cached_property
    def has_passing_problems(self) -> bool:
        return any(each.passing for syncer in self.syncers.values() for each in syncer.problems)

    @cached_property
    def incomplete(self) -> list[Syncer]:
        """Policies that may select more than they could tell."""
        syncers = self.syncers.values()
        return [each for each in syncers if each.unresolved and not each.policy.terminating]

    def covering(self, key: Key) -> list[Syncer]:
        """The policies that could select this key, the winner first."""
        found = {
            syncer
            for namespace in {key.namespace, ""}
            for name in (key.name, "")
            for syncer in self._by_scope.get((key.cluster, key.gvr.type, namespace, name), ())
        }
        return sorted(found, key=lambda syncer: syncer.precedence)

    def revision(self, syncer: Syncer) -> str:
        """Changes whenever the policy's sources have to be planned again."""
        policy = syncer.policy
        wanted = [self.clusters[name] for name in syncer.footprint.clusters]
        used = {*syncer.footprint.clusters, *policy.footprint.clusters} & self.clusters.keys()
        return digest(
            [
                [policy.obj["metadata"].get(name) for name in ("uid", "generation")],
                policy.terminating,
                [str(scope.gvr) for scope in syncer.sources],
                [problem.reason for problem in syncer.problems],
                [each.traits for each in wanted],
                syncer.premises,
                {name: hold.reason for name in used if (hold := self.hold(name))},
                [name for name in sorted(used) if syncer.problems and self.clusters[name].leaving],
            ]
        )

    def hold(self, name: str) -> Outcome | None:
        """Why nothing may be written to this cluster, or deleted from it."""
        return self._holds[name]

    def client_for(self, name: str) -> Client:
        if name == HUB:
            return self.client
        if name not in self.clusters:
            raise BadInput(f"there is no RemoteCluster {name!r}")
        cluster = self.clusters[name]
        secret_version = self.secret_versions.get(cluster.spec.secret_ref.name, "")
        return self.connections.verified(cluster, secret_version)

    @property
    def hub_id(self) -> str:
        return self.hub.id

    def find_type(
        self, api_version: str, test: Callable[[ResourceType], bool]
    ) -> ResourceType | None:
        return self.client.discovery.look_up(api_version, test)

    def follows_status(self, gvr: GVR) -> bool:
        return gvr.type in self._status_types

    def holders(self, cluster: str) -> list[str]:
        """The policies that may have copies on this cluster."""
        policies = self.policies.items()
        return sorted(ref for ref, policy in policies if cluster in policy.footprint.clusters)

    def is_out_of_reach(self, cluster: str, error: KubeferryError) -> bool:
        """Whether this error says that the cluster has no copies of a type for us to mind."""
        is_peer = cluster in self.clusters and self.clusters[cluster].is_peer
        return isinstance(error, NotServed) or (is_peer and isinstance(error, Forbidden))

    def read(self, key: Key) -> Object | None:
        return self.pretended.get(key.id) or self.client_for(key.cluster).get(key)

    def is_same_object(self, first: Key, second: Key) -> bool:
        def identity(key: Key) -> tuple[str, str, str]:
            is_hub = key.cluster == HUB
            cluster_id = self.hub.cluster_id if is_hub else self.clusters[key.cluster].id
            return cluster_id, key.gvr.type, key.path

        return identity(first) == identity(second)

    @cached_property
    def _status_types(self) -> set[str]:
        return {name for syncer in self.syncers.values() for name in syncer.status_types}

    @cached_property
    def _holds(self) -> Mapping[str, Outcome | None]:
        return {name: self._hold(cluster) for name, cluster in self.clusters.items()}

    def _hold(self, cluster: Cluster) -> Outcome | None:
        if cluster.spec.suspend:
            return Outcome(State.PENDING, "ClusterSuspended", f"{cluster.name} is suspended")
        if not cluster.id or first_registration(cluster.name, cluster.id, self.clusters.values()):
            return not_ready(cluster)
        return None

    @cached_property
    def _by_scope(self) -> Mapping[tuple[str, str, str, str], list[Syncer]]:
        index = defaultdict(list)
        for syncer in self.syncers.values():
            for scope in syncer.sources:
                index[scope.cluster, scope.gvr.type, scope.namespace, scope.name].append(syncer)
        return dict(index)


def not_ready(cluster: Cluster) -> Outcome:
    message = f"{cluster.name} is not ready; see `kubectl describe remotecluster {cluster.name}`"
    return Outcome(State.PENDING, "ClusterNotReady", message)


def read_kinds(client: Client, namespace: str = "") -> tuple[dict[str, Cluster], dict[str, Policy]]:
    def objects(kind: Kind) -> Iterator[Object]:
        scope = Scope(HUB, kind.gvr, namespace if kind.namespaced else "")
        return client.list(scope, metadata_only=False)

    try:
        clusters = [Cluster(obj) for obj in objects(REMOTE_CLUSTER)]
        policies = [Policy(kind, obj) for kind in SYNCERS for obj in objects(kind)]
    except NotServed:
        raise NotInstalled from None
    return (
        {cluster.name: cluster for cluster in clusters if not cluster.abandoned},
        {policy.ref: policy for policy in policies},
    )
