"""Pins each cluster to a revision, and remembers the one that was last healthy there."""

from dataclasses import replace

from kubeferry.apis.rollout import Pin
from kubeferry.core import times
from kubeferry.releases.situation import Situation


def settled(name: str, revision: int) -> Pin:
    return Pin(name=name, revision=revision, verified=True)


def moved(name: str, pin: Pin | None, revision: int, is_unhealthy: bool = False) -> Pin:
    if pin is None:
        return Pin(name=name, revision=revision)
    return Pin(
        name=name,
        revision=revision,
        rollback_to=pin.healthy_revision,
        spent=pin.spent,
        was_unhealthy=(is_unhealthy and not pin.spent) or None,
    )


def started(name: str, pin: Pin | None, revision: int, seen: Situation) -> Pin:
    cluster = seen.clusters[name]
    is_unhealthy = cluster.is_degraded or bool(pin and not (pin.verified or cluster.is_healthy))
    return replace(moved(name, pin, revision, is_unhealthy), since=times.at(seen.now))
