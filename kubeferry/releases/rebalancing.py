"""Decides the next move of one source's replicas."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace

from kubeferry.apis.kinds import ReadyCondition
from kubeferry.apis.remotecluster import Cluster
from kubeferry.apis.split import Failover, Shares
from kubeferry.core.words import some
from kubeferry.releases import failover, shares
from kubeferry.releases.decisions import Decision, Notice


@dataclass(frozen=True)
class SplitSource:
    #: Its kind and path, for messages.
    name: str
    division: shares.Division
    failover: Failover | None
    #: The shares in the policy's status, and the same shares adjusted to the current total.
    recorded: Shares | None
    current: Shares


def step(
    source: SplitSource,
    placed: Mapping[str, Cluster],
    healthy_on: Callable[[Shares], Collection[str]] | None,
    running: Callable[[Shares], int],
    now: float,
) -> tuple[Shares, Decision]:
    """Returns the next shares. `healthy_on` is None while the reported health may be stale.

    `running` counts the replicas of an autoscaled workload.
    """
    name, division, total = source.name, source.division, source.current.total
    judged, due_in = failover.judge(source.current, source.failover, placed, now)
    after = shares.divide(division, total, placed, judged)
    if after.scales and after.running is None and shares.growing(after):
        after = shares.divide(division, total, placed, replace(after, running=running(after)))
    if (waiting := shares.growing(after)) and healthy_on and after == source.recorded:
        waiting = sorted(set(waiting).difference(healthy_on(after)))
        if not waiting:
            after = shares.divide(division, total, placed, shares.moved(after))
    obstacle = None
    if after.cut_off:
        message = f"{name}: most clusters vanished together, so the hub may be cut off"
        obstacle = ReadyCondition(False, "FailoverHeld", message)
    elif waiting:
        message = f"{name}: no share shrinks until it is healthy at its new size on {some(waiting)}"
        obstacle = ReadyCondition(False, "Rebalancing", message)
    elif after.message:
        obstacle = ReadyCondition(False, "ReplicasShort", f"{name}: {after.message}")
    notices = list(_notices(name, source.recorded, after))
    return after, Decision(obstacle=obstacle, due_in=due_in, notices=notices)


def _notices(name: str, before: Shares | None, after: Shares) -> Iterator[Notice]:
    earlier = before.by_cluster if before else {}
    for share in after.clusters:
        had_failed = share.name in earlier and earlier[share.name].failed_over
        if share.failed_over and not had_failed:
            message = (
                f"{name}: the others take the share of {share.name}, which may still be running it"
            )
            yield Notice("FailedOver", message, is_warning=True)
        elif had_failed and not share.failed_over:
            yield Notice("FailedBack", f"{name}: {share.name} takes its share again")
    counts = [f"{each.name} {each.replicas}" for each in after.clusters]
    if before and counts != [f"{each.name} {each.replicas}" for each in before.clusters]:
        yield Notice("SharesChanged", f"{name}: {some(counts, 10)}")
