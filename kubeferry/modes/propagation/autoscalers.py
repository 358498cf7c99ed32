"""Reads and sets the bounds of the objects that scale a workload: HPAs and KEDA's ScaledObjects."""

from collections.abc import Iterable
from dataclasses import dataclass

from jsonpointer import resolve_pointer

from kubeferry.apis.split import Share
from kubeferry.core.errors import BadInput
from kubeferry.core.keys import HUB, Key, Object, ResourceType
from kubeferry.modes.propagation.sources import Source
from kubeferry.releases.apportion import MAX_REPLICAS


@dataclass(frozen=True)
class Autoscaler:
    min_field: str
    max_field: str
    #: The default minimum, which is also the lowest.
    lowest: int
    default_max: int | None = None
    #: The annotation that holds the workload at a count. An HPA needs none to stay at 0 replicas.
    pause: str = ""

    def bounds(self, body: Object) -> tuple[int, int]:
        least = count_at(body, f"/spec/{self.min_field}") or self.lowest
        most = count_at(body, f"/spec/{self.max_field}") or self.default_max
        if most is None or most < least:
            raise BadInput(f"to be split, {self.max_field} must be at least {max(least, 1)}")
        return least, most

    def patch(self, share: Share) -> Object:
        """Returns a merge patch that sets a cluster's bounds. No maximum may be 0."""
        least = max(share.min_replicas or 0, self.lowest)
        patch: Object = {"spec": {self.min_field: least, self.max_field: max(share.replicas, 1)}}
        if self.pause and not share.replicas:
            patch["metadata"] = {"annotations": {self.pause: "0"}}
        return patch


#: By type.
AUTOSCALERS = {
    "horizontalpodautoscalers.autoscaling": Autoscaler("minReplicas", "maxReplicas", lowest=1),
    "scaledobjects.keda.sh": Autoscaler(
        "minReplicaCount",
        "maxReplicaCount",
        lowest=0,
        default_max=100,
        pause="autoscaling.keda.sh/paused-replicas",
    ),
}


def workload_of(source: Source, types: Iterable[ResourceType]) -> Key | None:
    """Returns what an autoscaler scales, if that has one of these types."""
    reference = resolve_pointer(source.body, "/spec/scaleTargetRef", None)
    if not (isinstance(reference, dict) and isinstance(reference.get("name"), str)):
        return None
    # Only a ScaledObject may leave the kind out.
    kind = reference.get("kind") or "Deployment"
    group = str(reference.get("apiVersion") or "apps/v1").rpartition("/")[0]
    gvrs = (each.gvr for each in types if (each.gvr.group, each.kind) == (group, kind))
    return next((Key(HUB, gvr, source.key.namespace, reference["name"]) for gvr in gvrs), None)


def count_at(body: Object, pointer: str) -> int | None:
    count = resolve_pointer(body, pointer, None)
    if count is not None and (type(count) is not int or not 0 <= count <= MAX_REPLICAS):
        raise BadInput(f"to be split, {pointer} must be a number from 0 to {MAX_REPLICAS}")
    return count if count is None else int(count)
