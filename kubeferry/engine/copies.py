"""Finds this hub's copies on a cluster by their label."""

from collections.abc import Iterable, Iterator

from kubeferry.api import marks
from kubeferry.api.keys import GVR, Key
from kubeferry.api.selectors import LabelSelector, Scope
from kubeferry.engine.view import View
from kubeferry.engine.withdraw import source_of
from kubeferry.kube.errors import NotServed


def copies_scope(view: View, cluster: str, gvr: GVR, namespace: str = "") -> Scope:
    ours = LabelSelector(match_labels={marks.HUB_LABEL: view.hub.id})
    return Scope(cluster, gvr, namespace, selector=ours)


def recorded_scopes(view: View) -> set[tuple[str, GVR]]:
    """Each cluster and type that may hold copies, in one version of the type."""
    versions = {
        (cluster, gvr.type): gvr
        for _, policy in sorted(view.policies.items())
        for cluster in policy.footprint.clusters
        if cluster in view.clusters and view.clusters[cluster].id
        for gvr in policy.footprint.gvrs
    }
    return {(cluster, gvr) for (cluster, _), gvr in versions.items()}


def list_copies(
    view: View, cluster: str, types: Iterable[GVR], namespace: str = ""
) -> Iterator[tuple[Key, Key, str]]:
    """The address, source and policy of each living copy."""
    member = view.client_for(cluster)
    for wanted in types:
        try:
            gvr = member.discovery.any_version(wanted).gvr
        except NotServed:
            continue
        for obj in member.list(copies_scope(view, cluster, gvr, namespace)):
            address = Key.of(cluster, gvr, obj)
            if source_id := source_of(view, address, obj):
                policy = marks.annotations(obj).get(marks.POLICY, "")
                yield address, Key.from_id(source_id, wanted.version), policy
