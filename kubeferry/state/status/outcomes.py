"""How an outcome is stored in Redis: as three lines, which `lua/_status.lua` parses.

The first has its counts, such as `Healthy=1 synced=1`. The second is its entry in the policy's list
of issues, and the third in the list of unhealthy copies. Both are empty if all is well.
"""

from dataclasses import dataclass
from functools import lru_cache

import orjson

from kubeferry.apis.health import HEALTHY, CopyHealth, Health
from kubeferry.apis.records import Cause, Outcome, State
from kubeferry.core.keys import Key

# Follows the rank of a pending copy, which so sorts after the copies that it may be waiting for.
_PENDING_MARK = "+"


@dataclass(frozen=True)
class CopyIssue:
    """A copy that is out of sync."""

    cluster: str
    source_id: str
    outcome: Outcome


@dataclass(frozen=True)
class UnhealthyCopy:
    cluster: str
    source_id: str
    health: CopyHealth


def encode_outcome(dest: str, key: Key, outcome: Outcome) -> str:
    health, issue, unhealthy = outcome.health, "", ""
    counts = outcome.counts or [(name, 1) for name in outcome.counted_as]
    if outcome.state is not State.SYNCED:
        issue = _entry(outcome.state, dest, key.id, outcome.reason, outcome.message)
    if health and health.health is not Health.HEALTHY:
        # The rank comes first, so that the list is sorted from worst to best.
        mark = _PENDING_MARK if outcome.state is State.PENDING else ""
        unhealthy = _entry(f"{health.health.rank}{mark}", dest, key.id, health.message)
    return "\n".join((" ".join(f"{name}={count}" for name, count in counts), issue, unhealthy))


@lru_cache(maxsize=64)
def decode_outcome(text: str) -> Outcome:
    counted, issue, unhealthy = text.split("\n")
    pairs = (each.split("=") for each in counted.split())
    counts = {name: int(count) for name, count in pairs}
    outcome = decode_issue(issue).outcome if issue else Outcome(State.SYNCED)
    health = HEALTHY if Health.HEALTHY in counts else None
    is_single = sum(counts.get(state, 0) for state in State) == 1
    return Outcome(
        outcome.state,
        outcome.reason,
        outcome.message,
        decode_unhealthy(unhealthy).health if unhealthy else health,
        () if is_single else tuple(counts.items()),
        next((each for each in Cause if each in counts), None),
    )


def decode_issue(text: str) -> CopyIssue:
    state, _, details = text.partition(" ")
    cluster, source_id, reason, message = orjson.loads(details)
    return CopyIssue(cluster, source_id, Outcome(State(state), reason, message))


def decode_unhealthy(text: str) -> UnhealthyCopy:
    rank, _, details = text.partition(" ")
    cluster, source_id, message = orjson.loads(details)
    health = list(Health)[int(rank.removesuffix(_PENDING_MARK))]
    return UnhealthyCopy(cluster, source_id, CopyHealth(health, message))


def unhealthy_orders() -> list[str]:
    """Returns each way in which an entry of the list of unhealthy copies starts, worst first."""
    ranks = (each.rank for each in Health if each is not Health.HEALTHY)
    return [f"{rank}{mark}" for rank in ranks for mark in ("", _PENDING_MARK)]


def range_on(order: object, cluster: str) -> tuple[str, str]:
    """Returns ZRANGEBYLEX's bounds for one cluster's entries of one state or rank."""
    start = _entry(str(order), cluster).removesuffix("]")
    # A comma follows the cluster, and a dash is the next character in ASCII.
    return f"[{start},", f"({start}-"


def _entry(order: str, *details: str) -> str:
    return f"{order} {orjson.dumps(details).decode()}"
