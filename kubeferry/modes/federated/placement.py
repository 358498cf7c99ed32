"""Works out which clusters a federated object is placed on."""

from collections.abc import Mapping
from dataclasses import dataclass

from kubeferry.apis import marks
from kubeferry.apis.remotecluster import Cluster
from kubeferry.core.errors import BadInput
from kubeferry.core.keys import CRDS, HUB, Key, Object
from kubeferry.modes.federated.types import KUBEFED_CONFIGS, ORPHAN, FederatedPlacement
from kubeferry.sdk.context import Read


@dataclass(frozen=True)
class Unplaceable:
    """Why a placement cannot be computed. Existing copies are kept until it is fixed."""

    reason: str
    message: str


def is_orphaning(obj: Object) -> bool:
    return marks.is_terminating(obj) and marks.annotations(obj).get(ORPHAN) == "true"


def placed(obj: Object, members: Mapping[str, Cluster]) -> set[str] | Unplaceable:
    try:
        given = (obj.get("spec") or {}).get("placement") or {}
        placement = FederatedPlacement.load(given, "spec.placement")
    except BadInput as error:
        return Unplaceable("ComputePlacementFailed", f"{obj['kind']}: {error}")
    return {name for name, cluster in members.items() if placement.includes(name, cluster.labels)}


def why_not_placed(obj: Object, cluster: Cluster) -> str:
    """Explains why an object whose placement is valid has no copy on this cluster."""
    placement = FederatedPlacement.load((obj.get("spec") or {}).get("placement") or {})
    if placement.includes(cluster.name, cluster.labels):
        return "it is not in the placement of the object's FederatedNamespace"
    if placement.clusters is None and (selector := placement.cluster_selector):
        return (
            f"it is not in the placement: the clusterSelector {selector.mismatch(cluster.labels)}"
        )
    return "it is not in the placement"


def is_confined_to(namespace: str, read: Read) -> bool:
    """Whether KubeFed served this namespace alone. Its objects then need no FederatedNamespace."""
    if read(Key(HUB, CRDS, "", KUBEFED_CONFIGS.type)) is None:
        return False
    config = read(Key(HUB, KUBEFED_CONFIGS, namespace, "kubefed")) or {}
    return bool(config.get("spec", {}).get("scope") == "Namespaced")


def allowed_by(
    namespace: Object | None, name: str, members: Mapping[str, Cluster]
) -> set[str] | Unplaceable:
    """Returns the clusters on which a FederatedNamespace allows its objects to be placed."""
    # A missing FederatedNamespace deletes no copies: a restore may bring it back after its objects.
    if namespace is None or is_orphaning(namespace):
        return Unplaceable("NamespaceNotFederated", f"there is no FederatedNamespace {name}/{name}")
    return placed(namespace, members)
