"""Sets an unjoined cluster's generated values aside, and gives them back if it joins again.

Revisions have those values in their objects. With new values, the cluster would start a release
just by joining, and a rollback would change its passwords.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace

from kubeferry.apis.remotecluster import Cluster
from kubeferry.sources.results import ClusterResult, Results, Unjoined


def for_registered(
    results: Results, registered: Mapping[str, Cluster], history: Collection[str]
) -> Results:
    """`history` has the IDs of the policy's revisions. Values go with the last that had them."""
    clusters, unjoined = {}, list(results.unjoined)
    for name, each in results.clusters.items():
        cluster = registered.get(name)
        if cluster and not cluster.differs_from(each.cluster_id):
            clusters[name] = replace(each, cluster_id=each.cluster_id or cluster.id)
        elif each.memory:
            unjoined.append(Unjoined(name, each.cluster_id, each.memory, sorted(history)))
    kept = []
    for left in (each for each in unjoined if any(id in history for id in each.revisions)):
        cluster = registered.get(left.name)
        if cluster and cluster.id and not cluster.differs_from(left.cluster_id):
            clusters[left.name] = ClusterResult(memory=left.memory, cluster_id=cluster.id)
        else:
            kept.append(left)
    return replace(results, clusters=clusters, unjoined=kept)
