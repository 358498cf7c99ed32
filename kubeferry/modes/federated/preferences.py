"""KubeFed's ReplicaSchedulingPreference: divides a federated workload's replicas."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from marshmallow import fields

from kubeferry.apis import marks
from kubeferry.apis.model import Model, Nested, declare, integer
from kubeferry.apis.remotecluster import Cluster
from kubeferry.core.errors import BadInput
from kubeferry.core.keys import CRDS, GVR, HUB, Key, Object, ResourceType
from kubeferry.modes.federated.placement import Unplaceable, placed
from kubeferry.releases.apportion import MAX_REPLICAS, Candidate, apportion
from kubeferry.sdk.context import HubRead

PREFERENCES = ResourceType(
    GVR("scheduling.kubefed.io", "v1alpha1", "replicaschedulingpreferences"),
    "ReplicaSchedulingPreference",
    True,
    aliases=("rsp",),
)
DEFINITION = Key(HUB, CRDS, "", PREFERENCES.gvr.type)
#: A label on that CRD. Preferences are ignored without it, so that migrating moves no replicas.
ENABLED = f"{marks.DOMAIN}/enabled"
KINDS = ("FederatedDeployment", "FederatedReplicaSet")


@dataclass(frozen=True, kw_only=True)
class ClusterPreference(Model):
    weight: int = declare(integer(), "Its part of the replicas. 0: it is a standby.", 0)
    min_replicas: int = declare(integer(), "The least that it gets.", 0)
    max_replicas: int | None = declare(integer(), "The most that it gets. Unset: no limit.", None)


@dataclass(frozen=True, kw_only=True)
class PreferenceSpec(Model):
    target_kind: str = declare(fields.String(), "The kind of the object that has this name.")
    total_replicas: int = declare(integer(), "The replicas on all clusters together.")
    clusters: Mapping[str, ClusterPreference] = declare(
        fields.Dict(keys=fields.String(), values=Nested(ClusterPreference)),
        "By cluster, or `*` for any other. Unset: all weigh the same.",
        {},
    )
    intersect_with_cluster_selector: bool = declare(
        fields.Boolean(), "Uses only the clusters of the object's own placement.", False
    )
    rebalance: bool = declare(
        fields.Boolean(), "Accepted. Shares always follow the weights.", False
    )

    def placed(self, source: Object, members: Mapping[str, Cluster]) -> set[str] | Unplaceable:
        """Returns the clusters to use. As in KubeFed, this overrides the source's own placement."""
        own = placed(source, members) if self.intersect_with_cluster_selector else set(members)
        return own if isinstance(own, Unplaceable) else {name for name in own if self._entry(name)}

    def shares(self, key: Key, clusters: Mapping[str, Cluster]) -> dict[str, int]:
        candidates = (
            Candidate(
                name,
                it.weight,
                it.min_replicas,
                it.max_replicas,
                cluster.spec.scheduling == "Drained",
            )
            for name, cluster in sorted(clusters.items())
            if (it := self._entry(name))
        )
        return apportion(self.total_replicas, tuple(candidates), key.id)

    def _entry(self, cluster: str) -> ClusterPreference | None:
        entries = self.clusters or {"*": ClusterPreference(weight=1)}
        return entries.get(cluster) or entries.get("*")


def are_enabled(read: Callable[[Key], Object | None]) -> bool:
    definition = read(DEFINITION)
    return definition is not None and marks.labels(definition).get(ENABLED) == "true"


def find(key: Key, kind: str, read: HubRead) -> PreferenceSpec | Unplaceable | None:
    """Returns the preference for a federated object, if it has one."""
    obj = read(key.served_as(PREFERENCES.gvr))
    if obj is None or (obj.get("spec") or {}).get("targetKind") != kind:
        return None
    try:
        spec = PreferenceSpec.load(obj["spec"], "spec")
        if spec.total_replicas > MAX_REPLICAS:
            raise BadInput(f"spec.totalReplicas: must be at most {MAX_REPLICAS}")
    except BadInput as error:
        return Unplaceable("ComputePlacementFailed", f"{PREFERENCES.kind} {key.path}: {error}")
    return spec
