"""Finds this hub's copies on a cluster by their label."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from kubeferry.apis import marks
from kubeferry.apis.peering import Admission, may_cross_to_peer
from kubeferry.apis.selectors import LabelSelector, Scope
from kubeferry.core.keys import EVENTS, GVR, Key, Object
from kubeferry.engine.prune.definitions import made_at
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.kube.errors import Forbidden, NotServed, Unavailable


@dataclass(frozen=True, slots=True)
class FoundCopy:
    target: Key
    source: Key
    policy: str
    uid: str
    made_at: str
    #: The object has ownerReferences, so it may have inherited a copy's ownership labels.
    has_owner: bool
    #: The policy no longer manages this copy, and would never delete it.
    is_abandoned: bool


def source_of(snapshot: Snapshot, target: Key, live: Object) -> str | None:
    """Returns the source ID in a copy's annotation. None: it is invalid, inherited or forged."""
    source = marks.source_key(live, target.gvr.version)
    if source is None or not marks.is_copy(live, snapshot.hub.id):
        return None
    syncer = snapshot.syncers.get(marks.annotations(live).get(marks.POLICY, ""))
    if syncer is None:
        return source.id
    is_on_record = syncer.policy.footprint.has_cluster(target.cluster)
    if not (is_on_record or is_ownerless(snapshot, syncer.policy.ref, target)):
        return None
    was_moved = marks.annotations(live).get(marks.TARGET_NAMESPACE) == target.namespace
    if was_moved and not syncer.declared.copy_namespace:
        target = replace(target, namespace=source.namespace)
    # Controllers copy labels and annotations to the objects that they create, and users can forge
    # them.
    return source.id if syncer.may_be_copy(source, target) else None


def is_guarded(gvr: GVR) -> bool:
    """Whether the prune guard covers this type. Events are exempt, as they often expire in bulk."""
    return gvr.type != EVENTS.type


def is_ownerless(snapshot: Snapshot, ref: str, target: Key) -> bool:
    """Whether the copy at this target has lost the policy in its ownership annotation.

    Either the policy no longer exists, or it has no record of the copy, as after an unjoin. A copy
    is not ownerless if its policy left it on purpose: if the policy's CRD need not be installed, or
    the policy no longer manages the type.
    """
    kind, syncer = snapshot.registry.policy_kind(ref), snapshot.syncers.get(ref)
    if kind is None or kind.is_optional:
        return False
    if syncer is None:
        return True
    recorded, wanted = syncer.policy.footprint, syncer.declared.footprint
    is_known = recorded.includes(target) or wanted.includes(target)
    return not (is_known or syncer.abandons_type(target.gvr))


def copies_scope(snapshot: Snapshot, cluster: str, gvr: GVR, namespace: str = "") -> Scope:
    ours = LabelSelector(match_labels={marks.HUB_LABEL: snapshot.hub.id})
    confined_to = snapshot.destinations[cluster].peering.remote_namespace
    return Scope(cluster, gvr, confined_to or namespace, selector=ours)


def recorded_scopes(snapshot: Snapshot) -> set[tuple[str, GVR]]:
    """Returns each cluster and type in the policies' footprints, in one API version per type."""
    versions = {
        (cluster, gvr.type): gvr
        for cluster, gvr in sorted(snapshot.index.recorded)
        if _may_have_copies(snapshot, cluster, gvr)
    }
    return {(cluster, gvr) for (cluster, _), gvr in versions.items()}


def list_copies(
    snapshot: Snapshot, cluster: str, gvr: GVR, namespace: str = ""
) -> Iterator[FoundCopy]:
    """Yields this hub's copies of one type, except those that are being deleted."""
    for target, obj in list_labelled(snapshot, cluster, gvr, namespace):
        if source_id := source_of(snapshot, target, obj):
            policy = marks.annotations(obj).get(marks.POLICY, "")
            source, syncer = Key.from_id(source_id, gvr.version), snapshot.syncers.get(policy)
            has_owner = bool(obj["metadata"].get("ownerReferences"))
            is_abandoned = syncer is not None and bool(
                syncer.abandons_type(gvr)
                or syncer.unmanaged_reason(obj)
                or is_ownerless(snapshot, policy, target)
            )
            uid = obj["metadata"]["uid"]
            yield FoundCopy(target, source, policy, uid, made_at(obj), has_owner, is_abandoned)


def find_ownerless(
    snapshot: Snapshot, cluster: str, types: Iterable[GVR] | None = None
) -> Iterator[FoundCopy]:
    """Yields a cluster's ownerless copies, which only `resync --prune` removes.

    Without `types`, it searches every served type.
    """
    if types is None:
        served = snapshot.clients.of(cluster).discovery.everything()
        types = (each.gvr for each in served if each.watchable)
    for gvr in types:
        try:
            yield from (
                each
                for each in list_copies(snapshot, cluster, gvr)
                if is_ownerless(snapshot, each.policy, each.target) and not each.has_owner
            )
        except (Forbidden, Unavailable):
            # Skip a type that is unavailable or forbidden. kubeferry is unlikely to have written a
            # type that it may not list.
            continue


def list_labelled(
    snapshot: Snapshot, cluster: str, gvr: GVR, namespace: str = ""
) -> Iterator[tuple[Key, Object]]:
    """Yields the metadata of the objects with this hub's label, unless they are being deleted."""
    member = snapshot.clients.of(cluster)
    try:
        served = member.discovery.any_version(gvr)
    except NotServed:
        return
    scope = copies_scope(snapshot, cluster, served.gvr, namespace)
    is_peer = snapshot.destinations[cluster].is_peer
    if (scope.namespace and not served.namespaced) or (is_peer and not may_cross_to_peer(gvr)):
        return
    for obj in member.list(scope):
        if not marks.is_terminating(obj):
            yield Key.of(cluster, served.gvr, obj), obj


def _may_have_copies(snapshot: Snapshot, name: str, gvr: GVR) -> bool:
    cluster = snapshot.destinations.get(name)
    if cluster is None or not cluster.id:
        return False
    is_open = cluster.peering.remote_incoming != Admission.CLOSED
    return not cluster.is_peer or (is_open and may_cross_to_peer(gvr))
