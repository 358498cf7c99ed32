"""Decides the shares of each of a policy's split sources."""

from collections.abc import Mapping
from functools import partial

from kubeferry.apis.kinds import ReadyCondition
from kubeferry.apis.remotecluster import Cluster
from kubeferry.apis.split import Shares
from kubeferry.core.errors import BadInput
from kubeferry.core.keys import Key
from kubeferry.modes.propagation.division import Division
from kubeferry.modes.propagation.syncer import PropagationSyncer
from kubeferry.releases import rebalancing
from kubeferry.releases.decisions import Decision
from kubeferry.sdk.context import Read
from workers.controllers.release.observations import Observations
from workers.controllers.release.replicas import Replicas


def decide_shares(
    syncer: PropagationSyncer, read: Read, seen: Observations, now: float
) -> Decision:
    splitting = syncer.release.splitting
    if not splitting.is_used:
        return Decision({"shares": []})
    if syncer.policy.suspended or syncer.policy.terminating:
        return Decision()
    division, replicas = syncer.division(read), Replicas(syncer, read, seen, now)
    decision, decided = Decision(), {}
    for key in division.sources():
        shares, is_unknown = None, division.keeps_records
        try:
            shares, step = _decide(syncer, division, replicas, key, seen.is_settled, now)
            decision |= step
        except BadInput:
            # The copies report that the replicas are not a count.
            is_unknown = True
        if shares := shares or (splitting.recorded.get(key.id) if is_unknown else None):
            decided[key.id] = shares
    for name in _growing(splitting.recorded, decided) & splitting.clusters.keys():
        # A stored share outlasts a cordon, so one that came just before this edit must be seen.
        known = splitting.clusters[name]
        if (live := read(known.key)) and Cluster(live).spec.scheduling != known.spec.scheduling:
            waiting = ReadyCondition(False, "Rebalancing", f"the scheduling of {name} has changed")
            return Decision(obstacle=waiting, due_in=1)
    has_changed = decided != splitting.recorded
    moving = ReadyCondition(False, "Rebalancing", "the shares have changed")
    return decision | Decision(
        {"shares": [decided[each].dump() for each in sorted(decided)]},
        moving if has_changed and decided else None,
        changes_copies=has_changed,
        due_in=replicas.due_in,
    )


def _growing(before: Mapping[str, Shares], after: Mapping[str, Shares]) -> set[str]:
    """Returns the clusters that had a share of some source, and now get more replicas of it."""
    return {
        share.name
        for source in before.keys() & after.keys()
        for share in after[source].clusters
        if share.replicas > before[source].by_cluster.get(share.name, share).replicas
    }


def _decide(
    syncer: PropagationSyncer,
    division: Division,
    replicas: Replicas,
    key: Key,
    is_settled: bool,
    now: float,
) -> tuple[Shares | None, Decision]:
    splitting = syncer.release.splitting
    if splitting.is_invalid and key.id not in splitting.recorded:
        return None, Decision()
    # A workload that loses its autoscaler, and sets no replicas, keeps those that it has.
    scalers = () if key.id in splitting.recorded else splitting.scalers_of(key)
    unset = next((replicas.running(splitting.recorded[each.id]) for each in scalers), None)
    split = division.split_source(key, division.scaled_alone(key), unset)
    if split is None:
        return None, Decision()
    healthy_on = partial(replicas.healthy_on, key) if is_settled else None
    shares, step = rebalancing.step(split, splitting.clusters, healthy_on, replicas.running, now)
    if split.division.failover and not split.failover:
        warning = f"{split.name} does not fail over, as no split's target names it"
        step |= Decision(warnings=[warning])
    return shares, step
