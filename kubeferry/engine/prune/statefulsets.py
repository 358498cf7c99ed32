"""Detaches a StatefulSet's PVCs, so that they stay when the StatefulSet is deleted."""

from kubeferry.apis.selectors import Scope
from kubeferry.core.keys import CLAIMS, Key, Object
from kubeferry.engine.changes import WriteOptions
from kubeferry.engine.prune.errors import Delayed
from kubeferry.kube.client import Client, unchanged

TYPE = "statefulsets.apps"
_RETENTION = "persistentVolumeClaimRetentionPolicy"
_POLL_SECONDS = 0.5


def is_owner(statefulset: Object, claim: Object) -> bool:
    owners = claim["metadata"].get("ownerReferences", ())
    return any(each["uid"] == statefulset["metadata"]["uid"] for each in owners)


def detach_claims(member: Client, target: Key, live: Object, options: WriteOptions) -> Object:
    """Returns the StatefulSet as it is afterwards. Raises Delayed until its controller is ready."""
    if (live["spec"].get(_RETENTION) or {}).get("whenDeleted") == "Delete":
        options.check_lease()
        retain = {"metadata": unchanged(live), "spec": {_RETENTION: {"whenDeleted": "Retain"}}}
        live = member.patch(target, retain)
    claims = [
        each
        for each in member.list(Scope(target.cluster, CLAIMS, target.namespace))
        if is_owner(live, each)
    ]
    # Until the controller has seen `Retain`, it would make the StatefulSet their owner again.
    observed = (live.get("status") or {}).get("observedGeneration")
    if observed is not None and observed < live["metadata"]["generation"]:
        raise Delayed("its controller has yet to see that its PVCs are to stay", _POLL_SECONDS)
    for claim in claims:
        options.check_lease()
        detached = unchanged(claim) | {"ownerReferences": _other_owners(live, claim) or None}
        member.patch(Key.of(target.cluster, CLAIMS, claim), {"metadata": detached})
    return live


def _other_owners(statefulset: Object, claim: Object) -> list[Object]:
    owners = claim["metadata"].get("ownerReferences", [])
    return [each for each in owners if each["uid"] != statefulset["metadata"]["uid"]]
