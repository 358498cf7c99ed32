"""Finds where a workload's Pods run: by its selector, and by following sources to their copies."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from kubeferry.apis import marks
from kubeferry.apis.selectors import LabelSelector, Scope
from kubeferry.core.errors import BadInput, KubeferryError
from kubeferry.core.keys import HUB, NODES, PODS, Key, Object
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.fleet.members import Failures, with_role
from kubeferry.fleet.names import ObjectName, UnknownType
from kubeferry.fleet.narrowing import Narrowing
from kubeferry.fleet.visibility.ownership import Owned, Visibility
from kubeferry.fleet.visibility.withholding import may_read_none


@dataclass(frozen=True)
class FoundPod:
    key: Key
    obj: Object
    #: Set if the search is limited to some policies.
    owned: Owned | None = None


class PodSearch:
    def __init__(
        self,
        snapshot: Snapshot,
        named: ObjectName,
        clusters: tuple[str, ...],
        failures: Failures,
        visibility: Visibility | None = None,
    ) -> None:
        """With `clusters`, only the Pods that are found in those, or run on them, count.

        With `visibility`, any other object or Pod is treated as if it did not exist.
        """
        if visibility:
            visibility.check_clusters(clusters)
        self._visibility = visibility
        self.may_read = visibility.may_read if visibility else may_read_none
        self._only = Narrowing(clusters=clusters)
        self._only.check_clusters(snapshot.clusters)
        self.namespace = named.namespace or snapshot.clients.hub.kubeconfig.namespace
        self._snapshot = snapshot
        self._named = named
        self._clusters = set(clusters)
        self._failures = failures
        self._object_exists = self._type_exists = False

    def rounds(self) -> Iterator[set[str]]:
        """Yields the clusters in which to look for the object, one round after the other.

        Tenants come last, because anyone in a tenant can give a workload the name of yours.
        """
        snapshot = self._snapshot
        if self._visibility:
            yield self._clusters or self._visibility.clusters
            return
        first = {HUB, *(self._clusters or with_role(snapshot, "Member"))}
        yield first
        if not self._object_exists:
            senders = {
                scope.cluster
                for syncer in snapshot.syncers.values()
                if not self._clusters or self._clusters & {*syncer.policy.footprint.clusters}
                for scope in syncer.declared.sources
            }
            yield senders.intersection(with_role(snapshot, "Tenant")) - first

    def start_at(self, cluster: str) -> Iterator[FoundPod]:
        """Yields the Pods of the object in this cluster, and of its copies. They may repeat."""
        with self._failures.noting(cluster), suppress(UnknownType):
            client = self._snapshot.clients.of(cluster)
            key = self._named.key(cluster, self._named.type_on(client), self.namespace)
            self._type_exists = True
            if (obj := client.get(key)) and self._is_visible(key, obj):
                is_asked = self._only.has_cluster(cluster)
                self._object_exists |= is_asked
                for found in self._follow(key, obj, is_asked):
                    self._object_exists = True
                    yield found

    def why_none(self) -> str:
        what = f"{self._named.kind}/{self._named.name} in namespace {self.namespace}"
        where = ", ".join(sorted(self._clusters)) or "any cluster"
        if self._object_exists:
            return f"{what} has no Pod that runs on {where}; see `kubeferry get pods`"
        if self._type_exists or self._visibility:
            whose = ", among your policies' objects" if self._visibility else ""
            return f"there is no {what} on {where}{whose}"
        return f"there is no type {self._named.kind!r} on {where}"

    def _is_visible(self, key: Key, obj: Object) -> bool:
        return not self._visibility or bool(self._visibility.owned(key, obj))

    def _follow(self, key: Key, obj: Object, is_asked: bool) -> Iterator[FoundPod]:
        owned = self._visibility.owned(key, obj) if self._visibility else None
        if self._visibility and not owned:
            return
        targets = self._targets(key)
        for target in targets:
            if (is_asked and key.gvr == PODS) or self._only.has_cluster(target.cluster):
                yield from self._follow_copy(key, target)
        if key.gvr != PODS:
            for pod in self._pods_of(key, obj):
                yield from self._follow(Key.of(key.cluster, PODS, pod), pod, is_asked)
        elif is_asked and self._runs_here(key, obj, has_targets=bool(targets)):
            yield FoundPod(key, obj, owned)

    def _follow_copy(self, source: Key, target: Key) -> Iterator[FoundPod]:
        # A copy under the same name is found by the search that starts in its own cluster.
        is_searched = target.path == f"{self.namespace}/{self._named.name}" and target.gvr != PODS
        if is_searched or self._failures.is_unreachable(target.cluster):
            return
        with self._failures.noting(target.cluster):
            copy = self._snapshot.clients.read(target)
            if copy and marks.is_copy_of(copy, self._snapshot.hub.id, source.id):
                yield from self._follow(target, copy, is_asked=True)

    def _targets(self, key: Key) -> list[Key]:
        """Returns where the object's copies may be. A peer does not let us read its Pods."""
        clusters = self._snapshot.destinations
        return sorted(
            {
                target
                for syncer in self._snapshot.index.covering(key)
                for name in clusters.keys() & syncer.policy.footprint.clusters
                for target in syncer.targets(key, name)
                if target.gvr.type == key.gvr.type and syncer.policy.footprint.includes(target)
                if target.id != key.id and not clusters[name].is_peer
            }
        )

    def _pods_of(self, key: Key, workload: Object) -> Iterator[Object]:
        scope = Scope(key.cluster, PODS, key.namespace, selector=_selector(key, workload))
        for pod in self._snapshot.clients.of(key.cluster).list(scope, metadata_only=False):
            if scope.selects(Key.of(key.cluster, PODS, pod), pod):
                yield {"apiVersion": "v1", "kind": "Pod"} | pod

    def _runs_here(self, key: Key, pod: Object, has_targets: bool) -> bool:
        """Whether the Pod is bound to a Node that has a kubelet."""
        name = pod["spec"].get("nodeName")
        if not (name and has_targets):
            return bool(name)
        node = self._snapshot.clients.read(Key(key.cluster, NODES, "", name))
        return node is not None and marks.VIRTUAL_NODE not in marks.labels(node)


def _selector(key: Key, workload: Object) -> LabelSelector:
    """A Service's selector is a plain map of labels."""
    with suppress(KeyError, TypeError, AttributeError, KubeferryError):
        given = workload["spec"]["selector"]
        is_plain = not given.keys() & {"matchLabels", "matchExpressions"}
        selector = LabelSelector.load({"matchLabels": given} if is_plain else given)
        if str(selector) and key.namespace:
            return selector
    raise BadInput(f"{key.gvr.type} {key.path} has no selector of Pods; name a workload or a Pod")
