"""Puts a cluster's share into the copy of a workload, or of its autoscaler."""

from dataclasses import replace
from functools import partial

from jsonpointer import resolve_pointer

from kubeferry.apis.split import Share, Shares
from kubeferry.core.keys import Key, Object
from kubeferry.kinds.patches import merge_patch
from kubeferry.modes.propagation.autoscalers import AUTOSCALERS
from kubeferry.modes.propagation.splitting import patch_of
from kubeferry.sdk.desired import FullCopy, Scale


def with_share(copy: FullCopy, shares: Shares, deletes_data: bool) -> FullCopy:
    share = shares.by_cluster[copy.target.cluster]
    if autoscaler := AUTOSCALERS.get(copy.target.gvr.type):
        return replace(copy, body=merge_patch(copy.body, autoscaler.patch(share)))
    is_autoscaled = bool(shares.scales and share.replicas)
    count = (share.min_replicas or 0) if is_autoscaled else share.replicas
    body = merge_patch(copy.body, patch_of(shares.path, count))
    body = body if deletes_data else _retaining_pvcs(body)
    if is_autoscaled:
        copy = replace(copy, body_for=partial(_at_least, body, shares.path, _floor(shares, share)))
    return replace(copy, body=body, has_share=True)


def scale_of(target: Key, shares: Shares) -> Scale | None:
    """Returns the share alone, for a copy that cannot get the rest of its content."""
    if (share := shares.by_cluster.get(target.cluster)) is None:
        return None
    if autoscaler := AUTOSCALERS.get(target.gvr.type):
        resumed = {"metadata": {"annotations": {autoscaler.pause: None}}}
        return Scale(target, (resumed if autoscaler.pause else {}) | autoscaler.patch(share))
    if shares.scales and share.replicas:
        return Scale(target, patch_of(shares.path, _floor(shares, share)), raises=shares.path)
    return Scale(target, patch_of(shares.path, share.replicas))


def _floor(shares: Shares, share: Share) -> int:
    """An HPA does not scale up from 0 replicas. KEDA does, and may idle below its minimum."""
    autoscaler = AUTOSCALERS[Key.from_id(shares.source, "v1").gvr.type]
    return (share.min_replicas or 0) if autoscaler.lowest else 0


def _at_least(body: Object, pointer: str, floor: int, live: Object) -> Object:
    count = max(resolve_pointer(live, pointer, None) or 0, floor)
    return dict(merge_patch(body, patch_of(pointer, count)))


def _retaining_pvcs(body: Object) -> Object:
    """Moving a StatefulSet's share to another cluster must not delete its PVCs."""
    field = "persistentVolumeClaimRetentionPolicy"
    if resolve_pointer(body, f"/spec/{field}/whenScaled", None) != "Delete":
        return body
    return dict(merge_patch(body, {"spec": {field: {"whenScaled": "Retain"}}}))
