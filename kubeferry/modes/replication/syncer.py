"""Decides which cluster a labelled object goes to, and writes the copy's status back."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from kubeferry.apis import marks
from kubeferry.apis.footprint import Footprint
from kubeferry.apis.peering import Admission, is_peer_namespace, may_cross_to_peer, peer_namespace
from kubeferry.apis.policy import Policy
from kubeferry.apis.records import SYNCED
from kubeferry.apis.remotecluster import Cluster
from kubeferry.apis.selectors import LabelSelector, Scope
from kubeferry.core.hashing import digest
from kubeferry.core.keys import GVR, HUB, Key, Object
from kubeferry.kinds.portable import portable
from kubeferry.kinds.rules import rules_for
from kubeferry.modes.replication.types import ReplicatedType, ReplicationSpec
from kubeferry.sdk.context import Read, SyncerContext
from kubeferry.sdk.desired import CLUSTER_LOCAL, NOT_FOUND, FullCopy, RenderError, Skip
from kubeferry.sdk.full_syncer import FullDeclaration, FullSyncer
from kubeferry.sdk.write_back import CopyObservation, SetStatus, SourceAction

# Stands in for a spec that cannot be parsed. It selects nothing and deletes nothing.
_INVALID_SPEC = ReplicationSpec(resources=(), clusters=())


class ReplicationSyncer(FullSyncer):
    def __init__(self, policy: Policy, context: SyncerContext) -> None:
        super().__init__(policy, context)
        self._spec = self.checks.read_spec(ReplicationSpec) or _INVALID_SPEC
        self._types: dict[str, ReplicatedType] = {}
        self.checks.check_names("spec", self._spec)
        self._destinations = [
            cluster
            for name, cluster in sorted(context.clusters.items())
            if self._spec.includes(name, cluster.labels) and not self._why_not_sent(cluster)
        ]
        self._sources: list[Scope] = []
        for number, entry in enumerate(self._spec.resources):
            self._select(f"spec.resources[{number}]", entry)
        self.checks.add_cluster_selector("spec", self._spec, self._destinations)
        self.checks.add_selector(
            ["labelDomain", self._spec.label_domain],
            f"spec.labelDomain ({self._spec.label_domain}) matches no object's labels",
            lambda read: any(any(read.find(scope)) for scope in self._sources),
        )

    def declare(self) -> FullDeclaration:
        clusters = self.context.clusters.items()
        return FullDeclaration(
            sources=self._sources,
            footprint=Footprint.of(
                (scope.gvr for scope in self._sources), (each.name for each in self._destinations)
            ),
            status_types={name for name, each in self._types.items() if each.status != "None"},
            # A source may name any cluster, and is told why it is not sent there.
            dependency_hash=digest(
                {name: [each.id, self._why_not_sent(each)] for name, each in clusters}
            ),
        )

    def desired(self, key: Key, read: Read) -> Iterator[FullCopy | RenderError | Skip]:
        entry = self._types[key.gvr.type]
        key = key.served_as(entry.gvr)
        source = read(key)
        if source is None:
            yield NOT_FOUND
            return
        cluster = self._destination(key, source)
        if isinstance(cluster, Skip):
            yield cluster
            return
        yield self._desired(key, source, cluster, entry)
        for name in self.context.clusters.keys() - {cluster.name} if read.explains else ():
            yield Skip("NotAddressed", f"its remoteID names {cluster.name}", name)

    def write_back(
        self, key: Key, read: Read, observations: Sequence[CopyObservation]
    ) -> Iterator[SourceAction]:
        for observed in observations if self._types[key.gvr.type].status == "Pull" else ():
            if observed.copy and observed.outcome == SYNCED:
                yield SetStatus(observed.copy.get("status") or {})

    def targets(self, key: Key, cluster: str) -> Iterator[Key]:
        destination = self.context.clusters.get(cluster)
        if key.cluster != HUB or destination is None:
            return
        if not destination.is_peer:
            yield key.on(cluster)
        elif destination.peering.remote_namespace and key.namespace == peer_namespace(cluster):
            yield replace(key, cluster=cluster, namespace=destination.peering.remote_namespace)

    def orphans(self, key: Key, target: Key, read: Read) -> bool:
        return self._spec is _INVALID_SPEC or rules_for(target).holds_data

    def abandons_type(self, gvr: GVR) -> bool:
        listed = (entry.gvr.type for entry in self._spec.resources)
        return self._spec is not _INVALID_SPEC and gvr.type not in listed

    def _label(self, name: str) -> str:
        return f"{self._spec.label_domain}/{name}"

    def _select(self, field: str, entry: ReplicatedType) -> None:
        if entry.gvr.type in self._types:
            self.checks.add_problem("InvalidSpec", f"{field}: {entry.gvr.type} is listed twice")
            return
        found = self.checks.look_up(field, entry.gvr.api_version, resource=entry.resource)
        if found is None:
            return
        self._types[entry.gvr.type] = entry
        selector = LabelSelector(match_labels={self._label("replication"): "true"})
        self._sources.append(Scope(HUB, entry.gvr, selector=selector))
        has_peers = any(cluster.is_peer for cluster in self._destinations)
        if has_peers and not (found.namespaced and may_cross_to_peer(entry.gvr)):
            self.checks.warnings.append(f"{field}: {_members_only(entry.gvr)}")

    def _why_not_sent(self, cluster: Cluster) -> str:
        """Returns why this hub sends nothing to the cluster, or "" if it may send."""
        if cluster.leaving:
            return f"{cluster.name} is being unjoined"
        if cluster.spec.role == "Tenant":
            return f"{cluster.name} is a Tenant"
        if cluster.is_peer and not cluster.sends(self.context.settings):
            return f"outgoing peering with {cluster.name} is not enabled"
        if cluster.is_peer and cluster.peering.remote_incoming == Admission.ENDING:
            return f"{cluster.name} has ended its incoming peering"
        return ""

    def _destination(self, key: Key, source: Object) -> Cluster | Skip:
        labels = marks.labels(source)
        if labels.get(self._label("replication")) != "true":
            return Skip("NotSelected", f"it lacks the label {self._label('replication')}=true")
        if marks.HUB_LABEL in labels or labels.get(self._label("replicated")) == "true":
            return Skip("IsACopy", "it is a copy, and a copy is never replicated onward")
        if rules_for(key).cluster_local(key, source):
            return CLUSTER_LOCAL
        cluster = self._named(labels.get(self._label("remoteID"), ""))
        if isinstance(cluster, Skip):
            return cluster
        name = cluster.name
        if not self._spec.includes(name, cluster.labels):
            return _announced_skip(
                "ClusterNotSelected", f"{self.policy.ref} does not select {name}"
            )
        if why := self._why_not_sent(cluster):
            return _announced_skip("NotSent", why)
        if cluster.is_peer and not (key.namespace and may_cross_to_peer(key.gvr)):
            return _announced_skip("KindNotAllowed", _members_only(key.gvr))
        own = peer_namespace(name) if cluster.is_peer else ""
        if is_peer_namespace(key.namespace) and key.namespace != own:
            return _announced_skip(
                "WrongNamespace", f"it is in a peer's namespace, so {name} cannot get it"
            )
        if own and key.namespace != own:
            return _announced_skip(
                "WrongNamespace", f"to go to peer {name}, it must be in namespace {own}"
            )
        return cluster

    def _named(self, remote_id: str) -> Cluster | Skip:
        clusters, label = self.context.clusters, self._label("remoteID")
        by_id = (cluster for cluster in clusters.values() if remote_id and cluster.id == remote_id)
        if cluster := clusters.get(remote_id) or next(by_id, None):
            return cluster
        message = (
            f"{label} is {remote_id!r}, which is no RemoteCluster's name or ID"
            if remote_id
            else f"it lacks the label {label}, which says where it goes"
        )
        # This may be a typo, or a restored RemoteCluster that has no ID yet, so the copy stays.
        return replace(_announced_skip("UnknownCluster", message), allows_deletion=False)

    def _desired(
        self, key: Key, source: Object, cluster: Cluster, entry: ReplicatedType
    ) -> FullCopy | RenderError | Skip:
        target = next(self.targets(key, cluster.name), None)
        if target is None:
            message = f"{cluster.name} has not been reached yet"
            return Skip("ClusterNotReady", message, allows_deletion=False)
        if cluster.is_peer and cluster.peering.remote_incoming != Admission.OPEN:
            return RenderError(
                target, "PeerRefuses", f"{cluster.name} has incoming peering disabled"
            )
        body = portable(target, source)
        body["metadata"]["labels"] |= {
            self._label("replication"): "false",
            self._label("replicated"): "true",
            self._label("originID"): self.context.hub_id,
        }
        return FullCopy(
            target,
            body,
            rules_for(key).retained_fields,
            unless_derived=True,
            exact=True,
            status=(source.get("status") or {}) if entry.status == "Push" else None,
            reports_back=entry.status == "Pull",
        )


def _announced_skip(reason: str, message: str) -> Skip:
    """Returns a Skip that is also reported as an Event on the source."""
    return Skip(reason, message, announce=True)


def _members_only(gvr: GVR) -> str:
    return f"{gvr.type} goes only to members; peers get namespaced custom resources and ConfigMaps"
