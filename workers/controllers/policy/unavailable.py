"""Leaves the clusters that `maxUnavailable` excuses out of a policy's counts."""

from collections.abc import Collection
from dataclasses import replace

from kubeferry.apis.health import Health
from kubeferry.apis.policy import MAX_FAILURES
from kubeferry.apis.records import State
from kubeferry.core.keys import Key
from kubeferry.state.status.store import StatusCounts, StatusStore


def counts_without(
    statuses: StatusStore, policy: Key, counts: StatusCounts, clusters: Collection[str]
) -> StatusCounts:
    if not clusters:
        return counts
    copies = {key: count for key, count in counts.copies.items() if key[0] not in clusters}
    health = {key: count for key, count in counts.health.items() if key[0] not in clusters}
    issues = [each for each in counts.issues if each.cluster not in clusters]
    unhealthy = [each for each in counts.unhealthy if each.cluster not in clusters]
    # These lists are cut short, so the excused clusters' entries may have pushed others out.
    if len(counts.issues) == MAX_FAILURES:
        names = sorted({name for name, state in copies if state is not State.SYNCED})
        issues = [each for name in names for each in statuses.issues_on(policy, name)]
        issues.sort(key=lambda each: each.outcome.state)
    if len(counts.unhealthy) == MAX_FAILURES:
        names = sorted({name for name, its_health in health if its_health is not Health.HEALTHY})
        unhealthy = [each for name in names for each in statuses.unhealthy_on(policy, name)]
    return replace(
        counts, copies=copies, health=health, issues=issues[:MAX_FAILURES], unhealthy=unhealthy
    )
