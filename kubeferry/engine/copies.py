"""Finds this hub's copies on a cluster by their label."""

from collections.abc import Iterator
from dataclasses import dataclass

from kubeferry.api import marks
from kubeferry.api.keys import GVR, Key
from kubeferry.api.peering import Admission, may_cross_to_peer
from kubeferry.api.selectors import LabelSelector, Scope
from kubeferry.engine.definitions import made_at
from kubeferry.engine.view import View
from kubeferry.engine.withdraw import source_of
from kubeferry.kube.errors import NotServed


@dataclass(frozen=True, slots=True)
class FoundCopy:
    address: Key
    source: Key
    policy: str
    made_at: str
    #: A controller's own object may have been handed a copy's marks.
    has_owner: bool


def copies_scope(view: View, cluster: str, gvr: GVR, namespace: str = "") -> Scope:
    ours = LabelSelector(match_labels={marks.HUB_LABEL: view.hub.id})
    confined_to = view.destinations[cluster].peering.remote_namespace
    return Scope(cluster, gvr, confined_to or namespace, selector=ours)


def recorded_scopes(view: View) -> set[tuple[str, GVR]]:
    """Each cluster and type that may hold copies, in one version of the type."""
    versions = {
        (cluster, gvr.type): gvr
        for _, policy in sorted(view.policies.items())
        for cluster in policy.footprint.clusters
        for gvr in policy.footprint.on(cluster)
        if _may_hold(view, cluster, gvr)
    }
    return {(cluster, gvr) for (cluster, _), gvr in versions.items()}


def list_copies(view: View, cluster: str, gvr: GVR, namespace: str = "") -> Iterator[FoundCopy]:
    """The living copies of this type."""
    member = view.client_for(cluster)
    try:
        served = member.discovery.any_version(gvr)
    except NotServed:
        return
    scope = copies_scope(view, cluster, served.gvr, namespace)
    is_peer = view.destinations[cluster].is_peer
    if (scope.namespace and not served.namespaced) or (is_peer and not may_cross_to_peer(gvr)):
        return
    for obj in member.list(scope):
        address = Key.of(cluster, served.gvr, obj)
        if not marks.is_terminating(obj) and (source_id := source_of(view, address, obj)):
            policy = marks.annotations(obj).get(marks.POLICY, "")
            source, owners = (
                Key.from_id(source_id, gvr.version),
                obj["metadata"].get("ownerReferences"),
            )
            yield FoundCopy(address, source, policy, made_at(obj), bool(owners))


def _may_hold(view: View, name: str, gvr: GVR) -> bool:
    cluster = view.destinations.get(name)
    if cluster is None or not cluster.id:
        return False
    is_open = cluster.peering.remote_incoming != Admission.CLOSED
    return not cluster.is_peer or (is_open and may_cross_to_peer(gvr))
