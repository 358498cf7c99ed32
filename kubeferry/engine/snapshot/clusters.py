"""Indexes the registered clusters: by placement, by ID, and by whether they may be written to."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property

from kubeferry.apis.placement import Placement
from kubeferry.apis.records import Outcome, State, not_ready
from kubeferry.apis.remotecluster import MANAGED_ELSEWHERE, REMOTE_CLUSTER, Cluster
from kubeferry.clusters.connections import first_registration
from kubeferry.core.keys import HUB, Key


class ClusterIndex:
    def __init__(self, clusters: Mapping[str, Cluster], hub_cluster_id: str) -> None:
        self.clusters = clusters
        hub = {
            "apiVersion": REMOTE_CLUSTER.gvr.api_version,
            "metadata": {"name": HUB},
            "spec": {"secretRef": {"name": HUB}},
            "status": {
                "clusterID": hub_cluster_id,
                "conditions": [{"type": "Ready", "status": "True"}],
            },
        }
        #: The registered clusters, and the hub under its reserved name.
        self.destinations: Mapping[str, Cluster] = {**clusters, HUB: Cluster(hub)}
        self._selected: dict[str, list[Cluster]] = {}
        self._blocked: dict[str, Outcome | None] = {}

    @cached_property
    def peers(self) -> list[Cluster]:
        return [cluster for cluster in self.clusters.values() if cluster.is_peer]

    def select(self, placement: Placement) -> Sequence[Cluster]:
        """Returns the clusters in a placement, sorted. Each selector is matched only once."""
        if placement.clusters is not None:
            return [
                self.clusters[name] for name in sorted(self.clusters.keys() & placement.clusters)
            ]
        selector = str(placement.cluster_selector or "")
        if selector not in self._selected:
            found = (each for each in self.clusters.values() if placement.includes("", each.labels))
            self._selected[selector] = sorted(found, key=lambda each: each.name)
        return self._selected[selector]

    def with_id(self, cluster_id: str) -> Sequence[Cluster]:
        return self._by_id.get(cluster_id, ())

    def blocked_reason(self, name: str) -> Outcome | None:
        """Returns why nothing may be written to this cluster or deleted from it, or None."""
        if name not in self._blocked:
            self._blocked[name] = self._why_blocked(name)
        return self._blocked[name]

    def is_readable(self, name: str) -> bool:
        """Whether this cluster is ready and not blocked, so that its objects may be listed."""
        return self.destinations[name].is_ready and not self.blocked_reason(name)

    def is_same_object(self, first: Key, second: Key) -> bool:
        """Whether two keys name one object, even through two names for the same cluster."""
        ids = {self.destinations[key.cluster].id or key.cluster for key in (first, second)}
        return len(ids) == 1 and (first.gvr.type, first.path) == (second.gvr.type, second.path)

    def _why_blocked(self, name: str) -> Outcome | None:
        if (cluster := self.clusters.get(name)) is None:
            return None
        if cluster.spec.suspend:
            return Outcome(State.PENDING, "ClusterSuspended", f"{name} is suspended")
        if cluster.managed_elsewhere:
            return Outcome(State.PENDING, MANAGED_ELSEWHERE, cluster.managed_elsewhere)
        if not cluster.id or first_registration(name, cluster.id, self.with_id(cluster.id)):
            return not_ready(name)
        return None

    @cached_property
    def _by_id(self) -> Mapping[str, list[Cluster]]:
        found = defaultdict(list)
        for cluster in self.clusters.values():
            found[cluster.id].append(cluster)
        return dict(found)
