"""Makes the snapshots that previews plan from: as it would be after some change."""

from collections.abc import Mapping
from dataclasses import replace

from kubeferry.apis.policy import Policy
from kubeferry.apis.remotecluster import REMOTE_CLUSTER, Cluster
from kubeferry.core.keys import Key, Object
from kubeferry.engine.snapshot.snapshot import Snapshot


def assuming(snapshot: Snapshot, objects: Mapping[Key, Object]) -> Snapshot:
    """Returns the snapshot as it would be if these objects were applied."""
    clusters, policies = dict(snapshot.clusters), dict(snapshot.policies)
    for key, obj in objects.items():
        if (kind := snapshot.registry.kind_of(key)) is REMOTE_CLUSTER:
            clusters[key.name] = Cluster(obj)
        elif kind:
            policy = Policy(kind, obj)
            policies[policy.ref] = policy
    assumed = {key.id: obj for key, obj in objects.items()}
    return replace(snapshot, clusters=clusters, policies=policies, assumed=assumed)


def resumed(snapshot: Snapshot) -> Snapshot:
    """Returns the snapshot as it would be if no cluster were suspended."""
    clusters = {
        name: Cluster(each.obj | {"spec": each.obj["spec"] | {"suspend": False}})
        for name, each in snapshot.clusters.items()
    }
    return replace(snapshot, clusters=clusters)
