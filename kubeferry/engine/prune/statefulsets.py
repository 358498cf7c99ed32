"""Detaches a StatefulSet's PVCs, so that they stay when the StatefulSet is deleted."""

from kubeferry.apis.selectors import Scope
from kubeferry.core.keys import CLAIMS, Key, Object
from kubeferry.engine.changes import WriteOptions
from kubeferry.engine.prune.errors import Delayed
from kubeferry.kube.client import Client, unchanged

TYPE = "statefulsets.apps"
_RETENTION = "persistentVolumeClaimRetentionPolicy"
_POLL_SECONDS = 0.5


def is_owner(statefulset: Object, pvc: Object) -> bool:
    owners = pvc["metadata"].get("ownerReferences", ())
    return any(each["uid"] == statefulset["metadata"]["uid"] for each in owners)


def detach_pvcs(member: Client, target: Key, live: Object, options: WriteOptions) -> Object:
    """Returns the updated StatefulSet. Raises Delayed until its controller has seen the update."""
    if (live["spec"].get(_RETENTION) or {}).get("whenDeleted") == "Delete":
        options.check_lease()
        retain = {"metadata": unchanged(live), "spec": {_RETENTION: {"whenDeleted": "Retain"}}}
        live = member.patch(target, retain)
    pvcs = [
        each
        for each in member.list(Scope(target.cluster, CLAIMS, target.namespace))
        if is_owner(live, each)
    ]
    # Until the controller has seen `Retain`, it would make the StatefulSet their owner again.
    observed = (live.get("status") or {}).get("observedGeneration")
    if observed is not None and observed < live["metadata"]["generation"]:
        raise Delayed("its controller has yet to observe whenDeleted: Retain", _POLL_SECONDS)
    for pvc in pvcs:
        options.check_lease()
        owners = pvc["metadata"]["ownerReferences"]
        others = [each for each in owners if each["uid"] != live["metadata"]["uid"]]
        detached = unchanged(pvc) | {"ownerReferences": others or None}
        member.patch(Key.of(target.cluster, CLAIMS, pvc), {"metadata": detached})
    return live
