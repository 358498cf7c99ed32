"""Decides whether a Reflection covers a key, and hands the key to the rules for its type."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from kubeferry.apis import marks
from kubeferry.apis.footprint import Footprint
from kubeferry.apis.kubelet import KUBELET_CONFIG, KUBELET_CONFIG_SCOPE
from kubeferry.apis.policy import Policy
from kubeferry.apis.remotecluster import Cluster
from kubeferry.apis.selectors import LabelSelector, Scope
from kubeferry.core.errors import KubeferryError, NotReadyYet
from kubeferry.core.hashing import digest
from kubeferry.core.keys import (
    ENDPOINT_SLICES,
    EVENTS,
    GVR,
    HUB,
    NAMESPACES,
    NODES,
    PODS,
    SERVICE_ACCOUNTS,
    SERVICES,
    Key,
    Object,
)
from kubeferry.kinds.rules import rules_for
from kubeferry.modes.reflection import pods
from kubeferry.modes.reflection.lists import SKIP, left_out
from kubeferry.modes.reflection.namespaces import (
    Namespaces,
    contains_others_objects,
    namespace_copy,
)
from kubeferry.modes.reflection.node import node_copy, node_name, node_source, node_target
from kubeferry.modes.reflection.overlapping import OverlappingReflections
from kubeferry.modes.reflection.translation import reflected
from kubeferry.modes.reflection.types import ReflectedType, ReflectionSpec
from kubeferry.modes.workloads import events
from kubeferry.modes.workloads.services import SERVICE_NAME
from kubeferry.sdk.context import Read, SyncerContext
from kubeferry.sdk.desired import CLUSTER_LOCAL, NOT_FOUND, Desired, FullCopy, RenderError, Skip
from kubeferry.sdk.full_syncer import FullDeclaration, FullSyncer
from kubeferry.sdk.write_back import CopyObservation, Enqueue, SourceAction

# Stands in for a spec that cannot be parsed. It selects nothing.
_INVALID_SPEC = ReflectionSpec(cluster="", namespaces=(), resources=())
_NOT_SELECTED = Skip("NotSelected", "its namespace is not reflected", is_unrelated=True)


class ReflectionSyncer(FullSyncer):
    sees_other_policies = True

    def __init__(self, policy: Policy, context: SyncerContext) -> None:
        super().__init__(policy, context)
        self._spec = spec = self.checks.read_spec(ReflectionSpec) or _INVALID_SPEC
        self._namespaces = Namespaces(spec, context.hub_id)
        self._kinds: dict[str, GVR] = {"Pod": PODS}
        self._types: dict[str, GVR] = {}
        self._list_kinds: dict[str, str] = {}
        self._overlapping = OverlappingReflections(self, self._namespaces)
        self._cluster = self.checks.find_cluster("spec.cluster", spec.cluster, "Member")
        self._is_active = bool(
            self._cluster and not self._cluster.leaving and not policy.terminating
        )
        if self._namespaces.all_map_to_one:
            message = "spec.remoteNamespace: without ${namespace}, two namespaces would map to one"
            self.checks.add_problem("NamespaceConflict", message)
        for number, entry in enumerate(spec.resources):
            self._select(f"spec.resources[{number}]", entry)
        self._declare_selectors()

    def declare(self) -> FullDeclaration:
        rivals = digest([(other.ref, each.spec) for other, each in self._overlapping.others])
        if self._cluster is None:
            return FullDeclaration(dependency_hash=rivals)
        sources: list[Scope] = []
        watches: list[Scope] = []
        spec, member = self._spec, self._spec.cluster
        there, here = [NAMESPACES, *self._types.values()], [EVENTS]
        if spec.namespaces is None:
            sources.append(Scope(HUB, NAMESPACES, selector=spec.namespace_selector))
        for name in ("",) if spec.namespaces is None else spec.namespaces:
            sources += [Scope(HUB, NAMESPACES, name=name)] if name else []
            sources += [Scope(HUB, gvr, name) for gvr in self._types.values()]
            sources.append(Scope(member, EVENTS, name and self._namespaces.remote(name)))
        if any(
            each.namespaces is None
            for each in (spec, *(n.spec for _, n in self._overlapping.others))
        ):
            watches.append(Scope(HUB, NAMESPACES))
        if ENDPOINT_SLICES.type in self._types:
            watches.append(Scope(HUB, SERVICES))
        # Keep watching Pods after `pods` is unset, so that those still running can be halted.
        has_pods = spec.pods or self.policy.footprint.has(member, PODS)
        if has_pods:
            sources.append(Scope(HUB, PODS, fields=f"spec.nodeName={node_name(member)}"))
        if spec.pods:
            name = node_source(member).name
            sources.append(Scope(member, NAMESPACES, name=name, fields=f"metadata.name={name}"))
            watches += [Scope(member, NODES), KUBELET_CONFIG_SCOPE]
            there, here = [*there, PODS], [*here, NODES]
        return FullDeclaration(
            sources=sources,
            footprint=Footprint.by_cluster({member: there, HUB: here} if self._is_active else {}),
            secondary_watches=watches,
            status_types={PODS.type, NODES.type} if has_pods else (),
            dependency_hash=rivals,
            conflict_advice=f"remove it, or annotate the source with {SKIP}",
        )

    def desired(self, key: Key, read: Read) -> Iterator[Desired]:
        if not self._is_active or self._cluster is None:
            yield Skip("ClusterLeaving", f"{self._spec.cluster} is being unjoined")
        elif key.id == node_source(self._spec.cluster).id:
            yield node_copy(self._cluster, read)
        elif key.cluster != HUB:
            desired = events.event_copy(self, key, read, self._kinds)
            is_stopped = isinstance(desired, FullCopy) and not self._runs(
                desired.target.namespace, read
            )
            yield _NOT_SELECTED if is_stopped else desired
        else:
            yield self._reflect(key, read)

    def write_back(
        self, key: Key, read: Read, observations: Sequence[CopyObservation]
    ) -> Iterator[SourceAction]:
        if key.cluster != HUB:
            return
        yield from events.warnings(observations)
        if key.namespace and any(
            each.outcome and each.outcome.reason == NotReadyYet.reason for each in observations
        ):
            # Check the namespace again. Someone else's remote namespace is not watched, and may
            # have been deleted.
            yield Enqueue(Key(HUB, NAMESPACES, "", key.namespace))
        if key.gvr.type != PODS.type or not (source := self._pod(key, read)):
            return
        pod_policy = self._pod_policy(source, read)
        if pod_policy is self.policy:
            yield from (
                action for observed in observations for action in pods.write_back(source, observed)
            )
        elif pod_policy is None and (self.policy.terminating or not self.checks.problems):
            yield from pods.fall_back(source)

    def targets(self, key: Key, cluster: str) -> Iterator[Key]:
        member, remote = self._spec.cluster, self._namespaces.remote
        if key.cluster == HUB and cluster == member and key.namespace:
            yield replace(key, cluster=cluster, namespace=remote(key.namespace))
        elif key.cluster == HUB and cluster == member and key.gvr.type == NAMESPACES.type:
            yield Key(cluster, NAMESPACES, "", remote(key.name))
        elif key.id == node_source(member).id and cluster == HUB:
            yield node_target(member)

    def depends_on(self, name: str, cluster: Cluster | None) -> bool:
        return name == self._spec.cluster

    def may_be_copy(self, key: Key, target: Key) -> bool:
        if (key.cluster, key.gvr.type) != (self._spec.cluster, EVENTS.type):
            return super().may_be_copy(key, target)
        remote = self._namespaces.remote(target.namespace)
        return (
            target.cluster == HUB and key.id == replace(target.on(key.cluster), namespace=remote).id
        )

    def covers(self, key: Key) -> bool:
        is_event = key.cluster != HUB and key.gvr.type == EVENTS.type
        return not is_event or bool(self._namespaces.hub_namespaces(key.namespace))

    def map_to_sources(self, changed: Key) -> Iterator[Scope]:
        if changed.cluster != HUB or changed == KUBELET_CONFIG:
            member = self._spec.cluster
            yield Scope(member, NAMESPACES, name=node_source(member).name)
        elif changed.gvr.type == SERVICES.type:
            if self._spec.namespaces is None or changed.namespace in self._spec.namespaces:
                selector = LabelSelector(match_labels={SERVICE_NAME: changed.name})
                yield Scope(HUB, ENDPOINT_SLICES, changed.namespace, selector=selector)
        else:
            for name in {changed.name, *self._overlapping.contenders(changed.name)}:
                yield from self._scopes_in(name)

    def orphans(self, key: Key, target: Key, read: Read) -> bool:
        if target.gvr.type == NAMESPACES.type:
            return contains_others_objects(self, target, read)
        rules = rules_for(target)
        keeps_data = rules.holds_data and not self.follows_deletion(key, target, read)
        return rules.orphan_reflected or keeps_data

    def follows_deletion(self, key: Key, target: Key, read: Read) -> bool:
        # A Pod must not keep running once the hub no longer shows it.
        if target.gvr.type == PODS.type:
            return True
        gvr = self._types.get(key.gvr.type)
        if gvr is None or not self._runs(key.namespace, read):
            return False
        # Deleting a namespace also deletes its PVCs. That is not a request to delete their data.
        namespace = read(Key(HUB, NAMESPACES, "", key.namespace))
        is_namespace_going = namespace is None or marks.is_terminating(namespace)
        return not is_namespace_going and read(key.served_as(gvr)) is None

    def describe(self, read: Read) -> Object:
        names = sorted(each["metadata"]["name"] for each in read.list(Scope(HUB, NAMESPACES)))
        running = (
            name
            for name in names
            if self._runs(name, read) and not self._overlapping.clash(name, read)
        )
        return {"namespaces": [{"name": n, "remote": self._namespaces.remote(n)} for n in running]}

    def _select(self, field: str, entry: ReflectedType) -> None:
        found = self.checks.look_up(field, entry.api_version, kind=entry.kind)
        if found is None:
            return
        if not found.namespaced or found.gvr.resource in (PODS.resource, EVENTS.resource):
            why = "is reflected by `pods: true`" if found.kind == "Pod" else "cannot be reflected"
            self.checks.add_problem("KindNotAllowed", f"{field}: {found.kind} {why}")
            return
        self._kinds[found.kind] = found.gvr
        self._types[found.gvr.type] = found.gvr
        self._list_kinds[found.gvr.type] = entry.mode or self._spec.mode

    def _declare_selectors(self) -> None:
        def declare(message: str, scope: Scope) -> None:
            value = [scope.name, scope.selector]
            self.checks.add_selector(
                value, f"{message} matches no namespace", lambda read: any(read.find(scope))
            )

        for name in self._spec.namespaces or ():
            declare(f"spec.namespaces ({name})", Scope(HUB, NAMESPACES, name=name))
        if selector := self._spec.namespace_selector:
            declare(
                f"spec.namespaceSelector ({selector})", Scope(HUB, NAMESPACES, selector=selector)
            )

    def _scopes_in(self, namespace: str) -> Iterator[Scope]:
        yield Scope(HUB, NAMESPACES, name=namespace)
        for scope in self.declared.sources:
            is_namespaced = scope.cluster == HUB and scope.gvr != NAMESPACES
            if is_namespaced and scope.namespace in ("", namespace):
                yield replace(scope, namespace=namespace)

    def _runs(self, namespace: str, read: Read) -> bool:
        return self._is_active and self._namespaces.selects(namespace, read)

    def _reflect(self, key: Key, read: Read) -> Desired:
        namespace = key.namespace or key.name
        if not self._runs(namespace, read):
            return _NOT_SELECTED
        gvr = self._types.get(key.gvr.type) or (PODS if key.namespace else NAMESPACES)
        key = key.served_as(gvr)
        source = read(key)
        if source is None:
            return NOT_FOUND
        if skip := self._skip_reason(key, source, read):
            return skip
        (target,) = self.targets(key, self._spec.cluster)
        if clash := self._overlapping.clash(namespace, read):
            return RenderError(target, "NamespaceConflict", clash)
        if gvr == PODS:
            return pods.desired(target, source, self._namespaces)
        if gvr == NAMESPACES:
            return namespace_copy(target, source)
        # The member creates a default ServiceAccount too, and either one will do for Pods.
        is_standard = (gvr, key.name) == (SERVICE_ACCOUNTS, "default")
        rules = rules_for(key)
        try:
            made = rules.reflect(reflected(target, source, self._spec))
        except KubeferryError as error:
            return RenderError(target, error.reason, str(error))
        if made is None:
            return Skip("Skipped", "the rules for its kind leave it out")
        return FullCopy(
            target, made, rules.retained_fields, optional=is_standard, makes_namespace=False
        )

    def _skip_reason(self, key: Key, source: Object, read: Read) -> Skip | None:
        if key.gvr == PODS:
            if not self._pod(key, read):
                return Skip("NotSelected", f"it is not bound to {node_name(self._spec.cluster)}")
            if self._pod_policy(source, read) is not self.policy:
                message = "it belongs to a DaemonSet, or this Reflection does not run it"
                return Skip("NotOffloaded", message)
        if rules_for(key).cluster_local(key, source):
            return CLUSTER_LOCAL
        return left_out(key, source, self._list_kinds, read)

    def _pod(self, key: Key, read: Read) -> Object | None:
        pod = read(key.served_as(PODS))
        return pod if pod and pod["spec"].get("nodeName") == node_name(self._spec.cluster) else None

    def _pod_policy(self, pod: Object, read: Read) -> Policy | None:
        if pods.is_daemon(pod) or not self._cluster or self._cluster.leaving:
            return None
        return self._overlapping.pod_policy(pod["metadata"]["namespace"], read)
