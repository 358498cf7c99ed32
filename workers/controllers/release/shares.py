"""Decides the shares of each of a policy's split sources."""

from contextlib import suppress
from functools import partial

from kubeferry.apis.kinds import ReadyCondition
from kubeferry.core.errors import BadInput
from kubeferry.modes.propagation.syncer import PropagationSyncer
from kubeferry.releases import rebalancing
from kubeferry.releases.decisions import Decision
from kubeferry.sdk.context import Read
from kubeferry.sdk.desired import NOT_FOUND
from workers.controllers.release.observations import Observations


def decide_shares(
    syncer: PropagationSyncer, read: Read, seen: Observations, now: float
) -> Decision:
    release, splitting, policy = syncer.release, syncer.release.splitting, syncer.policy
    if not splitting.is_used:
        return Decision({"shares": []})
    if policy.suspended or syncer.checks.problems:
        return Decision()
    live = {each.key.id: each for each, _ in release.live.sources(read, splitting.is_split)}
    # Some cluster's revision may have a source that the hub no longer has.
    stored = (it for each in release.revisions.values() for it in each.stored.values())
    pinned = {each.key.id: each.load() for each in stored if splitting.is_split(each.key.gvr)}
    decision, decided = Decision(), []
    for source_id, source in (pinned | live).items():
        with suppress(BadInput):
            if split := splitting.for_rebalancing(source, live.get(source_id, NOT_FOUND)):
                if split.division.failover and not split.failover:
                    warning = f"{split.name} does not fail over, as no split's target names it"
                    decision |= Decision(warnings=[warning])
                healthy_on = partial(seen.healthy_on, source.key) if seen.is_settled else None
                shares, step = rebalancing.step(split, release.placed, healthy_on, now)
                decision |= step
                decided.append(shares)
    has_changed = {each.source: each for each in decided} != splitting.recorded
    moving = ReadyCondition(False, "Rebalancing", "the shares have changed")
    return decision | Decision(
        {"shares": [each.dump() for each in decided]},
        moving if has_changed and decided else None,
        changes_copies=has_changed,
    )
