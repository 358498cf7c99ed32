"""Works out which clusters a federated object is placed on."""

from collections.abc import Mapping
from dataclasses import dataclass

from kubeferry.apis import marks
from kubeferry.apis.placement import Placement
from kubeferry.apis.remotecluster import Cluster
from kubeferry.core.errors import BadInput
from kubeferry.core.keys import CRDS, GVR, HUB, Key, Object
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
    selector = placement.cluster_selector if placement.clusters is None else None
    return Placement(cluster_selector=selector).why_not(cluster.labels)


def allowed_in(
    name: str, gvr: GVR, is_home: bool, members: Mapping[str, Cluster], read: Read
) -> set[str] | Unplaceable:
    """Returns the clusters on which a namespace's FederatedNamespace allows its objects.

    `gvr` is the type of FederatedNamespaces. `is_home`: the FederatedTypeConfig is in `name`.
    """
    namespace = read(Key(HUB, gvr, name, name))
    if namespace is None and is_home and _is_confined_to(name, read):
        return set(members)
    # A missing FederatedNamespace deletes no copies: a restore may bring it back after its objects.
    if namespace is None or is_orphaning(namespace):
        return Unplaceable("NamespaceNotFederated", f"there is no FederatedNamespace {name}/{name}")
    if marks.is_terminating(namespace) and not is_crd_going(gvr, read):
        # Prune these copies first. The namespace's own copies are deleted after them.
        return set()
    return placed(namespace, members)


def is_crd_going(gvr: GVR, read: Read) -> bool:
    crd = read(Key(HUB, CRDS, "", gvr.type))
    return crd is not None and marks.is_terminating(crd)


def _is_confined_to(namespace: str, read: Read) -> bool:
    """Whether KubeFed served this namespace alone. Its objects then need no FederatedNamespace."""
    if read(Key(HUB, CRDS, "", KUBEFED_CONFIGS.type)) is None:
        return False
    config = read(Key(HUB, KUBEFED_CONFIGS, namespace, "kubefed")) or {}
    return bool(config.get("spec", {}).get("scope") == "Namespaced")
