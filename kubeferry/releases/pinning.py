"""Pins each cluster to a revision, and remembers the one that was last healthy there."""

from dataclasses import replace

from kubeferry.apis.rollout import (
    Pin,
    RolloutStatus,
)
from kubeferry.core import times
from kubeferry.releases.situation import Situation


def current(state: RolloutStatus, seen: Situation) -> tuple[Pin, ...]:
    """Drops the pins of clusters that have left, and pins new ones to the stable revision."""
    pins = {
        pin.name: pin for pin in state.pins if pin.name in seen.labels or pin.name in seen.departing
    }
    for name in seen.labels.keys() - pins.keys() if state.stable_revision else ():
        pins[name] = settled(name, state.stable_revision or 0)
    return tuple(pins[name] for name in sorted(pins))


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
