"""Decides which clusters have failed. The times come from their Ready conditions on the hub."""

from collections.abc import Mapping
from dataclasses import replace

from kubeferry.apis.kinds import ready_condition
from kubeferry.apis.remotecluster import Cluster
from kubeferry.apis.split import Failover, Share, Shares
from kubeferry.core import times

# A cluster's failback delay doubles with each failure, up to this many times.
_MAX_DOUBLINGS = 5
_FORGET_SECONDS = 24 * 3600


def judge(
    shares: Shares, failover: Failover | None, clusters: Mapping[str, Cluster], now: float
) -> tuple[Shares, float | None]:
    """Returns the shares with `failed_over` updated, and the seconds until the next update."""
    if failover is None:
        cleared = (replace(each, failed_over=False) for each in shares.clusters)
        return replace(shares, clusters=tuple(cleared), cut_off=False), None
    present = [each for each in shares.clusters if each.name in clusters]
    not_ready = [each for each in present if not (each.failed_over or clusters[each.name].is_ready)]
    is_cut_off = len(present) >= 3 and len(not_ready) > len(present) / 2
    if shares.cut_off and not is_cut_off:
        # Clusters reconnect one by one, so restart the timers or the last one would fail over.
        shares = replace(shares, reconnected_at=times.at(now))
    counts_from = times.parse(shares.reconnected_at) if shares.reconnected_at else 0
    updated, waits = {}, []
    for share in present:
        cluster = clusters[share.name]
        changed_at = ready_condition(cluster.obj).get("lastTransitionTime")
        if not changed_at or cluster.spec.suspend or (is_cut_off and not share.failed_over):
            continue
        updated[share.name], due_at = _update_share(
            share, failover, cluster.is_ready, changed_at, counts_from, now
        )
        waits += [due_at - now] if due_at > now else []
    marked = tuple(updated.get(each.name, each) for each in shares.clusters)
    return replace(shares, clusters=marked, cut_off=is_cut_off), min(waits, default=None)


def _update_share(
    share: Share,
    failover: Failover,
    is_ready: bool,
    changed_at: str,
    counts_from: float,
    now: float,
) -> tuple[Share, float]:
    # The condition's time is rounded down to the second.
    since = times.parse(changed_at) + 1
    if is_ready and share.failed_over:
        due_at = since + failover.failback_after_seconds * 2 ** min(
            share.failures - 1, _MAX_DOUBLINGS
        )
        return replace(share, failed_over=now < due_at), due_at
    if is_ready or (share.failed_over and share.failed_at == changed_at):
        return share, 0
    due_at = max(since, counts_from) + failover.after_seconds
    if now < due_at and not share.failed_over:
        return share, due_at
    is_recent = share.failed_at and now - times.parse(share.failed_at) < _FORGET_SECONDS
    failures = share.failures + 1 if is_recent else 1
    return replace(share, failed_over=True, failures=failures, failed_at=changed_at), 0
