"""The brake on mass deletion: judges the copies whose source nobody saw being deleted.

Such a copy waits until its policy has counted all of its kind. A few are then cleared for
deletion. Many put the policy on hold, and while that is in its status none is cleared.
"""

from collections.abc import Collection, Iterable

from kubeferry.api.records import State
from kubeferry.engine.census import Census
from kubeferry.engine.copies import FoundCopy
from kubeferry.engine.view import View
from kubeferry.intake.services import Services
from kubeferry.queue.ledger import Tally
from kubeferry.syncers.base import Syncer

#: More than this many, and more than half, is a mass deletion.
FEW = 20


def judge(services: Services, view: View, syncer: Syncer, tally: Tally) -> list[str]:
    """Clears what may go, and returns the clusters on which copies are held."""
    policy = syncer.policy
    waiting = {name for name, state in tally.counts if state is State.HELD}
    held = set(policy.held_on) & set(policy.footprint.clusters)
    if policy.terminating or not (held or waiting):
        return []
    if policy.suspended or (held and waiting):
        return sorted(held and held | waiting)
    silent = services.queue.sick_clusters()
    if not held and not any(view.is_readable(name) for name in waiting - silent):
        return []

    clusters = (name for name in policy.footprint.clusters if name in view.destinations)
    census = Census(view, clusters, silent)
    everyones = [copy for found in census.copies.values() for copy in found]
    all_lost = sourceless(services, census, everyones)
    own = [copy for copy in everyones if copy.policy == policy.ref]
    lost = [copy for copy in all_lost if copy.policy == policy.ref]
    if held:
        unknown = _clusters(copy for copy in own if census.has_source(copy) is None)
        return sorted(_clusters(lost) | held & (unknown | held - census.copies.keys()))
    by_cluster = (
        _is_mass([copy for copy in all_lost if copy.address.cluster == name], census.copies[name])
        for name in _clusters(lost)
    )
    if _is_mass(lost, own) or any(by_cluster) or any(map(census.lost_its_definition, lost)):
        return sorted(_clusters(lost))
    # With a part of its own sources unknown, the rest may only seem to be few.
    if all(census.has_source(copy) is not None for copy in own):
        services.clearances.clear((copy.source, copy.address) for copy in lost)
    return []


def sourceless(services: Services, census: Census, copies: Iterable[FoundCopy]) -> list[FoundCopy]:
    """But for those that are on their way out already."""
    lost = [copy for copy in copies if census.has_source(copy) is False]
    cleared = services.clearances.are_cleared([(copy.source, copy.address) for copy in lost])
    return [copy for copy, is_cleared in zip(lost, cleared, strict=True) if not is_cleared]


def _is_mass(lost: Collection[FoundCopy], among: Collection[FoundCopy]) -> bool:
    return len(lost) > max(FEW, len(among) / 2)


def _clusters(copies: Iterable[FoundCopy]) -> set[str]:
    return {copy.address.cluster for copy in copies}
