"""Divides replicas among clusters by Webster's method.

Each replica goes to the cluster with the highest priority: weight / (2 * replicas + 1). A cluster's
priority does not depend on other clusters. So no share shrinks when the total grows or another
cluster is removed.
"""

import heapq
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache

from kubeferry.core.hashing import digest

MAX_REPLICAS = 100_000


class Tier(IntEnum):
    """A tier gets more than its minimums only when the earlier tiers are full."""

    WEIGHTED = 1
    STANDBY = 2
    #: A cluster that is drained or has failed. It has no minimum.
    LAST_RESORT = 3


@dataclass(frozen=True)
class Candidate:
    name: str
    weight: int = 1
    least: int = 0
    most: int | None = None
    is_last_resort: bool = False

    @property
    def tier(self) -> Tier:
        if self.is_last_resort:
            return Tier.LAST_RESORT
        return Tier.WEIGHTED if self.weight else Tier.STANDBY


@lru_cache(maxsize=256)
def apportion(total: int, candidates: tuple[Candidate, ...], workload: str) -> dict[str, int]:
    """Returns each candidate's share. They add up to less than `total` if no more fit.

    Ties are broken by a hash with the workload's name, so they favour no cluster.
    """
    shares = {each.name: 0 for each in candidates}
    ties = [digest([workload, each.name]) for each in candidates]
    queue: list[tuple[int, float, str, int]] = []

    def enqueue(number: int) -> None:
        each = candidates[number]
        share = shares[each.name]
        if each.most is None or share < each.most:
            tier = 0 if share < each.least and not each.is_last_resort else each.tier
            heapq.heappush(
                queue, (tier, -(each.weight or 1) / (2 * share + 1), ties[number], number)
            )

    for number in range(len(candidates)):
        enqueue(number)
    for _ in range(total):
        if queue:
            number = heapq.heappop(queue)[-1]
            shares[candidates[number].name] += 1
            enqueue(number)
    return shares
