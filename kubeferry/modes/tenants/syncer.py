"""Declares what a Tenant watches and writes, and hands each key to the rules for its type."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from kubeferry.apis import marks
from kubeferry.apis.footprint import Footprint
from kubeferry.apis.kubelet import KUBELET_CONFIG, KUBELET_CONFIG_SCOPE
from kubeferry.apis.policy import Policy
from kubeferry.apis.remotecluster import Cluster
from kubeferry.apis.selectors import LabelSelector, Scope
from kubeferry.core import keys
from kubeferry.core.errors import KubeferryError
from kubeferry.core.hashing import digest
from kubeferry.core.keys import GVR, HUB, SYSTEM_NAMESPACE, Key, Object
from kubeferry.modes.tenants import dns, extras, guards, host, network, objects, pods, storage
from kubeferry.modes.tenants.corefile import needs_own_rule
from kubeferry.modes.tenants.identity import token_target
from kubeferry.modes.tenants.tenancy import PUBLIC, Tenancy, is_public
from kubeferry.modes.tenants.types import LONGEST_NAME, TENANT, TenantSpec
from kubeferry.modes.workloads import events
from kubeferry.modes.workloads.services import SERVICE_NAME
from kubeferry.sdk.context import Read, SyncerContext
from kubeferry.sdk.desired import CLUSTER_LOCAL, NOT_FOUND, Desired, Skip, Warn
from kubeferry.sdk.full_syncer import FullDeclaration, FullSyncer
from kubeferry.sdk.write_back import CopyObservation, Enqueue, SetStatus, SourceAction

#: By kind: the types whose status and Events come back.
_REPORTING = {
    "Pod": keys.PODS,
    "Service": keys.SERVICES,
    "Ingress": keys.INGRESSES,
    "PersistentVolumeClaim": keys.CLAIMS,
}
_ENDPOINTS = (keys.ENDPOINTS, keys.ENDPOINT_SLICES)
_PLAIN = (keys.NAMESPACES, keys.CONFIGMAPS, keys.SECRETS, keys.SERVICE_ACCOUNTS)
#: The types that take up room on the host, and so wait for a namespace's guards.
_WORKLOADS = (keys.PODS, keys.CLAIMS, keys.SERVICES)
_STORAGE = (keys.VOLUMES, keys.STORAGE_CLASSES)
_PUBLIC = (keys.PRIORITY_CLASSES, keys.CRDS)

_TO_HOST = {gvr.type: gvr for gvr in (*_PLAIN, *_ENDPOINTS, *_REPORTING.values())}
_TO_TENANT = {gvr.type: gvr for gvr in (keys.NODES, keys.EVENTS, *_STORAGE, *_PUBLIC)}

_API_SERVICE = {(gvr.type, "default/kubernetes") for gvr in (keys.SERVICES, *_ENDPOINTS)}


class TenantSyncer(FullSyncer):
    sees_other_policies = True

    def __init__(self, policy: Policy, context: SyncerContext) -> None:
        super().__init__(policy, context)
        self._spec = self.checks.read_spec(TenantSpec) or TenantSpec(cluster="")
        self._tenancy = Tenancy(policy.key.name, self._spec, context.hub_id)
        self._is_active = self._check() and not policy.terminating
        #: By kind: the types of `spec.extraResources`.
        self._extras: dict[str, GVR] = {}
        self._to_host = dict(_TO_HOST)
        self._is_sound = not self.checks.problems
        if self._is_sound:
            # An invalid entry does not stop the tenant's other types.
            self._select_extras()

    def declare(self) -> FullDeclaration:
        if not self._is_sound:
            return FullDeclaration(dependency_hash=digest(self._rivals))
        spec, public = self._spec, LabelSelector(match_labels={PUBLIC: "true"})
        own = LabelSelector(match_labels=self._tenancy.labels)
        followed = (*_REPORTING.values(), *filter(self._is_extra, self._to_host.values()))
        on_host = [*self._to_host.values(), *guards.types(self._tenancy)]
        on_host += [keys.DEPLOYMENTS] if spec.dns == "Tenant" else []
        types = {spec.host: on_host, spec.cluster: [*_TO_TENANT.values()]}
        return FullDeclaration(
            sources=[
                *(Scope(spec.cluster, gvr) for gvr in self._to_host.values()),
                *(Scope(spec.host, gvr) for gvr in (keys.NODES, *_STORAGE)),
                *(Scope(spec.host, gvr, selector=public) for gvr in _PUBLIC),
                Scope(spec.host, keys.EVENTS, namespace_selector=own),
            ],
            footprint=Footprint.by_cluster(types if self._is_active else {}),
            secondary_watches=[Scope(spec.cluster, keys.SERVICES), KUBELET_CONFIG_SCOPE],
            status_types={gvr.type for gvr in (*followed, keys.NODES)},
            dependency_hash=digest(self._rivals),
            patrol_seconds=spec.patrol_seconds if self._is_active else None,
            patrol_cluster=spec.cluster,
            patrol_labels=self._tenancy.labels,
        )

    def desired(self, key: Key, read: Read) -> Iterator[Desired]:
        key = key.served_as(self._to_host.get(key.gvr.type) or _TO_TENANT[key.gvr.type])
        if not self._is_active:
            yield Skip("ClusterLeaving", "the tenant or its host is being unjoined")
        elif key.gvr == keys.EVENTS:
            yield events.event_copy(self, key, read, self._extras | _REPORTING)
        elif key == dns.source(self._tenancy) and self._spec.dns == "Tenant":
            yield from dns.desired(self._tenancy, read)
        elif (source := self._read_source(key, read)) is None:
            yield NOT_FOUND
        elif key.cluster == self._spec.cluster:
            yield from self._from_tenant(key, source, read)
        elif key.gvr == keys.NODES:
            yield from host.node_copy(self._tenancy, key, source, read)
        elif key.gvr == keys.VOLUMES:
            yield storage.volume_copy(self, self._tenancy, key, source, read)
        elif key.gvr == keys.STORAGE_CLASSES and not is_public(source):
            yield storage.class_copy(self._tenancy, key, source, read)
        else:
            yield host.public_copy(self._tenancy, key, source)

    def write_back(
        self, key: Key, read: Read, observations: Sequence[CopyObservation]
    ) -> Iterator[SourceAction]:
        if not self._is_active or key.cluster != self._spec.cluster:
            return
        key = key.served_as(self._to_host[key.gvr.type])
        source, target = read(key), self._tenancy.target(key)
        yield from events.warnings(observations)
        is_in_corefile = key.gvr == keys.NAMESPACES and needs_own_rule(self._tenancy, key.name)
        if is_in_corefile and self._spec.dns == "Tenant":
            yield Enqueue(dns.source(self._tenancy))
        for observed in (each for each in observations if each.target.id == target.id):
            if key.gvr == keys.PODS:
                yield from pods.write_back(self._tenancy, source, observed)
            elif key.gvr == keys.CLAIMS:
                yield from storage.pvc_write_back(key, source, observed, read)
            elif observed.copy and not observed.failure and key.gvr in _REPORTING.values():
                yield SetStatus(observed.copy["status"])
            elif observed.copy and not observed.failure and source and self._is_extra(key.gvr):
                yield SetStatus(extras.reported_status(source, observed.copy))

    def targets(self, key: Key, cluster: str) -> Iterator[Key]:
        way, tenant, shared = (key.cluster, cluster), self._spec.cluster, self._spec.host
        if way == (tenant, shared) and key.id == dns.source(self._tenancy).id:
            yield from dns.targets(self._tenancy)
        elif way == (tenant, shared) and (key.namespace or key.gvr.type == keys.NAMESPACES.type):
            # Any namespaced type may once have been in `spec.extraResources`.
            yield (target := self._tenancy.target(key))
            if key.gvr.type == keys.PODS.type:
                yield token_target(target)
            elif key.gvr.type == keys.NAMESPACES.type:
                yield from guards.targets(target)
        elif way == (shared, tenant) and key.gvr.type in _TO_TENANT and not key.namespace:
            yield key.on(tenant)

    def depends_on(self, name: str, cluster: Cluster | None) -> bool:
        return name in (self._spec.cluster, self._spec.host)

    def may_be_copy(self, key: Key, target: Key) -> bool:
        if (key.gvr.type, target.cluster) == (keys.EVENTS.type, self._spec.cluster):
            return key.id == self._tenancy.target(target).id
        return super().may_be_copy(key, target)

    def covers(self, key: Key) -> bool:
        if key.cluster == self._spec.cluster:
            # A tenant can define an extra type as it likes, even without a namespace.
            if not key.namespace and key.gvr.type != keys.NAMESPACES.type:
                return False
            # Skip the tenant's system namespace, which contains kubeferry's own ServiceAccount.
            return (key.namespace or key.name) != SYSTEM_NAMESPACE
        return not key.namespace or self._tenancy.has_namespace(key.namespace)

    def map_to_sources(self, changed: Key) -> Iterator[Scope]:
        if changed == KUBELET_CONFIG:
            yield Scope(self._spec.host, keys.NODES)
            return
        slices = LabelSelector(match_labels={SERVICE_NAME: changed.name})
        yield Scope(changed.cluster, keys.ENDPOINTS, changed.namespace, changed.name)
        yield Scope(changed.cluster, keys.ENDPOINT_SLICES, changed.namespace, selector=slices)

    def orphans(self, key: Key, target: Key, read: Read) -> bool:
        """Orphans CRDs, and PVCs that the tenant has not deleted.

        The engine calls this just before each deletion, so a guard also waits for its Pods here.
        """
        if self._is_active:
            guards.wait_for_pods(self._tenancy, target, read)
        if target.gvr.type == keys.CLAIMS.type:
            return not self.follows_deletion(key, target, read)
        return target.gvr.type == keys.CRDS.type

    def follows_deletion(self, key: Key, target: Key, read: Read) -> bool:
        gvr = self._to_host.get(key.gvr.type)
        if not self._is_active or gvr is None:
            return False
        source = read(key.served_as(gvr))
        return source is None or marks.is_terminating(source)

    def find_warnings(self, read: Read) -> Iterator[str]:
        # A cluster that cannot be read is reported by the Ready condition.
        with suppress(KubeferryError):
            for part in (dns, network) if self._is_active else ():
                yield from part.find_warnings(self._tenancy, read)

    def prune_delay(self, target: Key) -> float:
        is_node = target.gvr.type == keys.NODES.type
        return self._spec.node_grace_seconds if is_node and self._is_active else 0

    def abandons_type(self, gvr: GVR) -> bool:
        """Leaves the copies in a deleted Tenant's control plane, which may be gone already."""
        return self.policy.terminating and gvr.type in _TO_TENANT

    def _check(self) -> bool:
        """Records the spec's problems. Returns True if it has none and no cluster is leaving."""
        spec, policies = self._spec, self.context.policies.values()
        self._rivals = sorted(
            other.ref
            for other in policies
            if other.kind is TENANT
            and other.obj["spec"].get("cluster") == spec.cluster
            and other.precedence < self.precedence
        )
        clusters = [self.checks.find_cluster("spec.cluster", spec.cluster, "Tenant")]
        if spec.host != HUB:
            clusters.append(self.checks.find_cluster("spec.host", spec.host, "Member"))
        probe = Key(spec.cluster, keys.NAMESPACES, "", "kube-system")
        if all(clusters) and self.context.is_same_object(probe, probe.on(spec.host)):
            self.checks.add_problem("InvalidSpec", "spec.host: it is the tenant itself")
        if self._rivals:
            message = f"spec.cluster: {self._rivals[0]} has {spec.cluster} already"
            self.checks.add_problem("PolicyConflict", message)
        if len(self._tenancy.name) > LONGEST_NAME:
            message = f"metadata.name: it may have {LONGEST_NAME} characters at most"
            self.checks.add_problem("InvalidSpec", message)
        self.checks.problems += network.problems(spec)
        return not self.checks.problems and not any(each and each.leaving for each in clusters)

    def _select_extras(self) -> None:
        for number, entry in enumerate(self._spec.extra_resources):
            field = f"spec.extraResources[{number}]"
            found = self.checks.look_up(field, entry.api_version, kind=entry.kind)
            if found and (why := extras.refusal(found)):
                self.checks.add_problem("KindNotAllowed", f"{field}: {found.kind} {why}")
            elif found and found.gvr.type not in self._to_host:
                self._extras[found.kind] = self._to_host[found.gvr.type] = found.gvr

    def _is_extra(self, gvr: GVR) -> bool:
        return gvr.type not in _TO_HOST

    def _read_source(self, key: Key, read: Read) -> Object | None:
        is_namespace = key.gvr == keys.NAMESPACES
        return guards.read_namespace(self._tenancy, key, read) if is_namespace else read(key)

    def _from_tenant(self, key: Key, source: Object, read: Read) -> Iterator[Desired]:
        if forged := marks.ALL & {*marks.labels(source), *marks.annotations(source)}:
            yield Warn("MarkNotAllowed", f"only kubeferry may set {', '.join(sorted(forged))}")
        desires = self._translate(key, source, read)
        if key.gvr in _WORKLOADS or self._is_extra(key.gvr):
            target = self._tenancy.target(key)
            desires = guards.only_once_guarded(self._tenancy, target, desires, read)
        yield from desires

    def _translate(self, key: Key, source: Object, read: Read) -> Iterator[Desired]:
        if (key.gvr.type, key.path) in _API_SERVICE:
            yield CLUSTER_LOCAL
        elif key.gvr == keys.PODS:
            yield from pods.desired(self._tenancy, key, source, read)
        elif key.gvr == keys.CLAIMS:
            yield from storage.pvc_copy(self._tenancy, key, source, read)
        else:
            yield from objects.desired(self._tenancy, key, source, read)
