"""Replication: a labelled object goes to the one member or peer that its label names."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from kubeferry.api import marks
from kubeferry.api.footprint import Footprint
from kubeferry.api.keys import GVR, HUB, Key, Object
from kubeferry.api.peering import Admission, is_peer_namespace, may_cross_to_peer, peer_namespace
from kubeferry.api.policy import Policy
from kubeferry.api.records import SYNCED
from kubeferry.api.remotecluster import Cluster
from kubeferry.api.replication import ReplicatedType, ReplicationSpec
from kubeferry.api.selectors import LabelSelector, Scope
from kubeferry.syncers.base import Problem, Read, Surroundings, Syncer
from kubeferry.syncers.portable import STAYS_HOME, portable, rules_for
from kubeferry.syncers.replies import Fate, Reply, SetStatus
from kubeferry.syncers.wishes import NOT_FOUND, Copy, Refusal, Skip

_UNREADABLE = ReplicationSpec(resources=(), clusters=())


class ReplicationSyncer(Syncer):
    def __init__(self, policy: Policy, surroundings: Surroundings) -> None:
        super().__init__(policy, surroundings)
        self._spec = self.read_spec(ReplicationSpec) or _UNREADABLE
        self._types: dict[str, ReplicatedType] = {}
        self.check_names("spec", self._spec)
        self._partners = [
            cluster
            for name, cluster in sorted(surroundings.clusters.items())
            if self._spec.includes(name, cluster.labels) and not self._closed(cluster)
        ]
        for number, entry in enumerate(self._spec.resources):
            self._select(f"spec.resources[{number}]", entry)
        # Any cluster may be named, and the source is told why it does not go there.
        self.premises = {
            name: [each.id, self._closed(each)] for name, each in surroundings.clusters.items()
        }
        self.status_types = {name for name, each in self._types.items() if each.status != "None"}
        self.footprint = Footprint.of(
            (scope.gvr for scope in self.sources), (cluster.name for cluster in self._partners)
        )

    def down(self, key: Key, read: Read) -> Iterator[Copy | Refusal | Skip]:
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
        yield self._wish(key, source, cluster, entry)
        for name in self.surroundings.clusters.keys() - {cluster.name}:
            yield Skip("NotAddressed", f"its remoteID names {cluster.name}", name)

    def up(self, key: Key, read: Read, fates: Sequence[Fate]) -> Iterator[Reply]:
        for fate in fates if self._types[key.gvr.type].status == "Pull" else ():
            if fate.copy and fate.outcome == SYNCED:
                yield SetStatus(fate.copy.get("status") or {})

    def addresses(self, key: Key, cluster: str) -> Iterator[Key]:
        if address := self._address(key, cluster):
            yield address

    def _address(self, key: Key, cluster: str) -> Key | None:
        destination = self.surroundings.clusters.get(cluster)
        if key.cluster != HUB or destination is None:
            return None
        if not destination.is_peer:
            return key.on(cluster)
        remote = destination.peering.remote_namespace
        is_for_peer = remote and key.namespace == peer_namespace(cluster)
        return replace(key, cluster=cluster, namespace=remote) if is_for_peer else None

    def orphans(self, key: Key, address: Key, read: Read) -> bool:
        return self._spec is _UNREADABLE or rules_for(address).precious

    def leaves(self, gvr: GVR) -> bool:
        listed = (entry.gvr.type for entry in self._spec.resources)
        return self._spec is not _UNREADABLE and gvr.type not in listed

    def _label(self, name: str) -> str:
        return f"{self._spec.label_domain}/{name}"

    def _select(self, field: str, entry: ReplicatedType) -> None:
        if entry.gvr.type in self._types:
            self.problems.append(
                Problem("InvalidSpec", f"{field}: {entry.gvr.type} is listed twice")
            )
            return
        found = self.look_up(field, entry.gvr.api_version, resource=entry.resource)
        if found is None:
            return
        self._types[entry.gvr.type] = entry
        selector = LabelSelector(match_labels={self._label("replication"): "true"})
        self.sources.append(Scope(HUB, entry.gvr, selector=selector))
        has_peers = any(cluster.is_peer for cluster in self._partners)
        if has_peers and not (found.namespaced and may_cross_to_peer(entry.gvr)):
            self.warnings.append(f"{field}: {_members_only(entry.gvr)}")

    def _closed(self, cluster: Cluster) -> str:
        """Why this hub sends nothing to a cluster that the policy selects."""
        if cluster.leaving:
            return f"{cluster.name} is being unjoined"
        if cluster.spec.role == "Tenant":
            return f"{cluster.name} is a Tenant"
        if cluster.is_peer and not cluster.sends(self.surroundings.settings):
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
        if rules_for(key).stays_home(key, source):
            return STAYS_HOME
        cluster = self._named(labels.get(self._label("remoteID"), ""))
        if isinstance(cluster, Skip):
            return cluster
        name = cluster.name
        if not self._spec.includes(name, cluster.labels):
            return _notice("ClusterNotSelected", f"{self.policy.ref} does not select {name}")
        if why := self._closed(cluster):
            return _notice("NotSent", why)
        if cluster.is_peer and not (key.namespace and may_cross_to_peer(key.gvr)):
            return _notice("KindNotAllowed", _members_only(key.gvr))
        own = peer_namespace(name) if cluster.is_peer else ""
        if is_peer_namespace(key.namespace) and key.namespace != own:
            return _notice(
                "WrongNamespace", f"it is in a peer's namespace, so {name} cannot get it"
            )
        if own and key.namespace != own:
            return _notice("WrongNamespace", f"to go to peer {name}, it must be in namespace {own}")
        return cluster

    def _named(self, remote_id: str) -> Cluster | Skip:
        clusters, label = self.surroundings.clusters, self._label("remoteID")
        if not remote_id:
            return _notice(
                "UnknownCluster", f"it lacks the label {label}, which says where it goes"
            )
        by_id = (cluster for cluster in clusters.values() if cluster.id == remote_id)
        if cluster := clusters.get(remote_id) or next(by_id, None):
            return cluster
        message = f"{label} is {remote_id!r}, which is no RemoteCluster's name or ID"
        # A restored registration has no ID yet, and its copies must not go for that.
        unsure = any(not each.id for each in self._partners)
        return replace(_notice("UnknownCluster", message), is_proof=not unsure)

    def _wish(
        self, key: Key, source: Object, cluster: Cluster, entry: ReplicatedType
    ) -> Copy | Refusal | Skip:
        address = self._address(key, cluster.name)
        if address is None:
            message = f"{cluster.name} has not been reached yet"
            return Skip("ClusterNotReady", message, is_proof=False)
        if cluster.is_peer and cluster.peering.remote_incoming != Admission.OPEN:
            return Refusal(address, "PeerRefuses", f"{cluster.name} has incoming peering disabled")
        body = portable(address, source)
        body["metadata"]["labels"] |= {
            self._label("replication"): "false",
            self._label("replicated"): "true",
            self._label("originID"): self.surroundings.hub_id,
        }
        return Copy(
            address,
            body,
            rules_for(key).members_own,
            exact=True,
            status=(source.get("status") or {}) if entry.status == "Push" else None,
            reports_back=entry.status == "Pull",
        )


def _notice(reason: str, message: str) -> Skip:
    return Skip(reason, message, announce=True)


def _members_only(gvr: GVR) -> str:
    return f"{gvr.type} goes only to members; peers get namespaced custom resources and ConfigMaps"
