"""The policies and clusters at one moment.

Only `clients` reaches the live clusters.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from kubeferry.apis.kinds import Kind
from kubeferry.apis.policy import Policy
from kubeferry.apis.remotecluster import Cluster
from kubeferry.apis.selectors import Scope
from kubeferry.apis.settings import Settings
from kubeferry.clusters.hub import Hub
from kubeferry.core.keys import Object
from kubeferry.engine.snapshot.clients import Clients, Connectors
from kubeferry.engine.snapshot.clusters import ClusterIndex
from kubeferry.engine.snapshot.context import Context
from kubeferry.engine.snapshot.index import PolicyIndex
from kubeferry.engine.snapshot.singleflight import SingleFlight
from kubeferry.plugins.registry import Registry
from kubeferry.sdk.full_syncer import FullSyncer


@dataclass(frozen=True)
class Snapshot:
    connectors: Connectors
    settings: Settings
    registry: Registry
    hub: Hub
    clusters: Mapping[str, Cluster]
    policies: Mapping[str, Policy]
    #: The resourceVersion of each Secret in kubeferry's namespace, by name.
    secret_versions: Mapping[str, str]
    #: Where to list and watch each of kubeferry's own kinds.
    kinds: Mapping[Kind, Scope]
    #: The data of the ConfigMap with the hub's health rules.
    health_rules: Mapping[str, str] = field(default_factory=dict)
    #: Objects, by ID, that a preview treats as already applied.
    assumed: Mapping[str, Object] = field(default_factory=dict, repr=False)
    singleflight: SingleFlight = field(default_factory=SingleFlight)

    @cached_property
    def clients(self) -> Clients:
        return Clients(self.connectors, self.hub, self.clusters, self.secret_versions, self.assumed)

    @cached_property
    def cluster_index(self) -> ClusterIndex:
        return ClusterIndex(self.clusters, self.hub.cluster_id)

    @cached_property
    def index(self) -> PolicyIndex:
        compiled = {ref: self.interpret(policy) for ref, policy in self.policies.items()}
        return PolicyIndex().updated(compiled)

    @property
    def destinations(self) -> Mapping[str, Cluster]:
        """The registered clusters, and the hub under its reserved name."""
        return self.cluster_index.destinations

    @property
    def syncers(self) -> Mapping[str, FullSyncer]:
        return self.index.syncers

    def interpret(self, policy: Policy) -> FullSyncer:
        others = self.policies.items() if self.registry.has_siblings(policy.kind) else ()
        siblings = {ref: each for ref, each in others if each.kind is policy.kind}
        context = Context(
            self.settings,
            siblings,
            self.health_rules,
            self.hub,
            self.cluster_index,
            self.registry,
            self.clients,
        )
        return self.registry.interpret(policy, context)
