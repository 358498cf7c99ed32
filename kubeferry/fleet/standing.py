"""Ranks each policy's state on each cluster, from the report of `status`."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum

from kubeferry.apis.health import Health
from kubeferry.apis.rollout import ACTIVE_PHASES, FAILED_PHASES, Phase
from kubeferry.apis.steps import Step
from kubeferry.core.keys import Object
from kubeferry.fleet.waiting.faults import LASTING_REASONS
from kubeferry.releases.reporting import RENDER_FAILURES, RENDERING, WAITING_TO_RENDER
from kubeferry.releases.status import rollout_phase
from kubeferry.releases.waiting import MISTAKES


class Standing(IntEnum):
    """From worst to best."""

    FAILING = 0
    UNKNOWN = 1
    PROGRESSING = 2
    SUSPENDED = 3
    WELL = 4


_BY_REASON = {
    **dict.fromkeys((*LASTING_REASONS, *MISTAKES), Standing.FAILING),
    **dict.fromkeys(("Pending", "Progressing", "Rebalancing", "Withdrawing"), Standing.PROGRESSING),
    **dict.fromkeys(("Suspended", "ClusterSuspended"), Standing.SUSPENDED),
    "ClusterNotReady": Standing.UNKNOWN,
    **dict.fromkeys((RENDERING, WAITING_TO_RENDER), Standing.PROGRESSING),
    **dict.fromkeys(RENDER_FAILURES, Standing.FAILING),
}
_BY_HEALTH = {
    Health.DEGRADED: Standing.FAILING,
    Health.UNKNOWN: Standing.UNKNOWN,
    Health.PROGRESSING: Standing.PROGRESSING,
}
_BY_PHASE: dict[str, Standing] = {
    phase: Standing.FAILING if phase in FAILED_PHASES else Standing.PROGRESSING
    for phase in (*ACTIVE_PHASES, *FAILED_PHASES)
}


@dataclass(frozen=True)
class Cell:
    standing: Standing
    #: The copies that are in sync, and whose health blocks no gate.
    well: int
    copies: int
    #: A tag, chart version, commit or image tag, or else the revision as `r7`.
    version: str
    #: The policy has nothing for this cluster, so the cluster's state says nothing about it.
    is_empty: bool


@dataclass(frozen=True)
class Row:
    policy: Object
    #: The worst of the policy's conditions, its rollout and its cells.
    standing: Standing
    #: One word for the policy's conditions.
    state: str
    phase: str
    cells: dict[str, Cell]
    #: Its only trouble is a cluster that is not Ready, which many policies may share.
    lacks_only_a_cluster: bool

    @property
    def order(self) -> tuple[Standing, bool, bool]:
        """An unreachable cluster must not push other problems off the screen."""
        standing = Standing.PROGRESSING if self.lacks_only_a_cluster else self.standing
        is_idle = standing is Standing.WELL and all(each.is_empty for each in self.cells.values())
        return standing, self.lacks_only_a_cluster, is_idle


def rows_of(report: Object) -> list[Row]:
    """Returns a row for each policy, trouble first."""
    clusters = {each["name"]: each for each in report["clusters"]}
    rows = [row_of(policy, clusters) for policy in report["policies"]]
    return sorted(rows, key=lambda row: row.order)


def clusters_of(report: Object, rows: list[Row]) -> dict[str, Standing]:
    """Returns the worst standing on each cluster, trouble first."""
    found = {each["name"]: [cluster_standing(each)] for each in report["clusters"]}
    for row in rows:
        for name, cell in row.cells.items():
            found.setdefault(name, []).append(cell.standing)
    worst = {name: min(standings) for name, standings in sorted(found.items())}
    order = sorted(worst, key=lambda name: (worst[name], -_troubles(found[name])))
    return {name: worst[name] for name in order}


def awaits_approval(policy: Object) -> bool:
    is_awaiting = rollout_phase(policy) == Phase.AWAITING_APPROVAL
    return is_awaiting and not blocks_approval(policy["reason"], policy["suspended"])


def blocks_approval(reason: str, is_suspended: bool) -> bool:
    """A policy that is suspended, invalid or deleted keeps its phase, but needs something else."""
    return is_suspended or reason in {*LASTING_REASONS, "Withdrawing"} - {"PruneHeld"}


def cluster_standing(cluster: Object) -> Standing:
    if cluster["suspended"]:
        return Standing.SUSPENDED
    return Standing.WELL if cluster["ready"] else Standing.UNKNOWN


def _troubles(standings: list[Standing]) -> int:
    return sum(each < Standing.PROGRESSING for each in standings)


def row_of(policy: Object, clusters: Mapping[str, Object]) -> Row:
    cells = {
        counts["name"]: _cell(policy, counts, clusters.get(counts["name"]))
        for counts in policy["clusters"]
    }
    phase = rollout_phase(policy)
    standing, state = _conditions(policy)
    rollout = _BY_PHASE.get(phase, Standing.WELL)
    used = {name: cell.standing for name, cell in cells.items() if not cell.is_empty}
    not_ready = {name for name in used if name in clusters and not clusters[name]["ready"]}
    elsewhere = min([rollout, *(used[name] for name in used.keys() - not_ready)])
    worst = min([standing, rollout, *used.values()])
    lacks_only_a_cluster = (
        bool(not_ready) and worst is Standing.UNKNOWN and elsewhere >= Standing.SUSPENDED
    )
    return Row(policy, worst, state, phase, cells, lacks_only_a_cluster)


def _conditions(policy: Object) -> tuple[Standing, str]:
    reason, health = policy["reason"], policy.get("health")
    if policy["suspended"]:
        return Standing.SUSPENDED, "Suspended"
    if policy["ready"]:
        if not health or reason == "NothingSelected":
            return Standing.WELL, reason
        if health == Health.UNCHECKED and policy.get("strictHealth"):
            return Standing.PROGRESSING, health
        return _BY_HEALTH.get(health, Standing.WELL), health
    # Any other reason is a failure's, or says what a pending copy waits for.
    is_waiting = any(each["pending"] for each in policy["clusters"]) and not policy["failures"]
    standing = (_BY_PHASE | _BY_REASON).get(
        reason, Standing.PROGRESSING if is_waiting else Standing.FAILING
    )
    if health == Health.DEGRADED and standing is not Standing.FAILING:
        return Standing.FAILING, health
    return standing, reason


def _cell(policy: Object, counts: Object, cluster: Object | None) -> Cell:
    reachability = cluster_standing(cluster) if cluster else Standing.WELL
    is_outdated = policy["reason"] == "Pending"
    unchecked = counts.get("unchecked", 0)
    is_blocked = unchecked and policy.get("strictHealth")
    if policy["suspended"] or reachability is Standing.SUSPENDED:
        standing = Standing.SUSPENDED
    elif counts["failed"] or counts.get("degraded"):
        standing = Standing.FAILING
    elif reachability is Standing.UNKNOWN or counts.get("unknown"):
        standing = Standing.UNKNOWN
    elif counts["pending"] or counts.get("progressing") or is_outdated or is_blocked:
        standing = Standing.PROGRESSING
    else:
        standing = Standing.WELL
    copies = counts["synced"] + counts["pending"] + counts["failed"]
    well = counts["healthy" if "healthy" in counts else "synced"]
    # During its first release, a cluster has a revision before it has any of the app.
    has_begun = counts["synced"] and not Step(counts.get("step", Step.DONE)).is_before(Step.APPLY)
    runs_revision = "revision" in counts and (has_begun or "step" not in counts)
    version = counts.get("version") or (f"r{counts['revision']}" if runs_revision else "")
    is_settled = policy["ready"] or standing is Standing.WELL
    is_empty = is_settled and not copies and "revision" not in counts
    return Cell(standing, well if is_blocked else well + unchecked, copies, version, is_empty)
