"""Divides replicas among clusters by Webster's method.

Each replica goes to the cluster with the highest weight / (2 * replicas + 1). A cluster's claim to
its next replica depends on no other cluster. So a higher total lowers no share, and neither does
the loss of another cluster.
"""

import heapq
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache

from kubeferry.core.hashing import digest

MAX_REPLICAS = 100_000


class Tier(IntEnum):
    """A tier gets replicas beyond its minimums only when those before it can take no more."""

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
    claims: list[tuple[int, float, str, int]] = []

    def add_claim(number: int) -> None:
        each = candidates[number]
        share = shares[each.name]
        if each.most is None or share < each.most:
            tier = 0 if share < each.least and not each.is_last_resort else each.tier
            heapq.heappush(
                claims, (tier, -(each.weight or 1) / (2 * share + 1), ties[number], number)
            )

    for number in range(len(candidates)):
        add_claim(number)
    for _ in range(total):
        if claims:
            number = heapq.heappop(claims)[-1]
            shares[candidates[number].name] += 1
            add_claim(number)
    return shares
