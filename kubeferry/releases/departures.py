"""Remembers the clusters that leave with a revision newer than the stable one, and keep its copies.

Without this, such a cluster would be downgraded on its return, and then upgraded a second time.
"""

from dataclasses import replace

from kubeferry.apis.rollout import ROLLBACK_PHASES, Departed, Phase, Pin, RolloutStatus
from kubeferry.releases import pinning, rollback
from kubeferry.releases.situation import Situation


def with_current_pins(state: RolloutStatus, seen: Situation) -> RolloutStatus:
    """Drops the pins of clusters that have left, and pins those that are new or have returned."""
    pins, stable = {}, state.stable_revision or 0
    departed = {each.name: each for each in state.departed}
    for pin in state.pins:
        if pin.name in seen.labels or pin.name in seen.departing:
            pins[pin.name] = pin
        elif seen.leaves_copies(pin.name) and (id := seen.cluster_id(pin.name)):
            departed[pin.name] = Departed(
                name=pin.name,
                cluster_id=id,
                revision=pin.revision,
                rolling_back=pin.rolled_back and rollback.is_returning(pin),
            )
    departed = {name: it for name, it in departed.items() if _is_ahead(it, state)}
    for name in seen.labels.keys() - pins.keys() if stable else ():
        if name in departed and not seen.cluster_id(name):
            continue  # It is not known yet whether this is the same cluster.
        left = departed.pop(name, None)
        is_back = left and left.cluster_id == seen.cluster_id(name)
        pins[name] = _restored(left, state) if left and is_back else pinning.settled(name, stable)
    return replace(
        state,
        pins=tuple(pins[name] for name in sorted(pins)),
        departed=tuple(departed[name] for name in sorted(departed)),
    )


def _is_ahead(left: Departed, state: RolloutStatus) -> bool:
    if not (stable := state.stable_revision) or not state.entry(left.revision):
        return False
    return left.revision > stable or (left.revision == stable and left.rolling_back)


def _restored(left: Departed, state: RolloutStatus) -> Pin:
    """The cluster has to pass its stage again, or follow the rollback that it has missed."""
    pin = Pin(name=left.name, revision=left.revision, rollback_to=state.stable_revision)
    if left.revision == state.stable_revision:
        return replace(pin, rolled_back=True)
    entry = state.entry(left.revision)
    has_failed = state.phase in ROLLBACK_PHASES or (entry and entry.outcome == Phase.ROLLED_BACK)
    return rollback.returned(pin, state.stable_revision or 0) if has_failed else pin
