"""The brake on mass deletion: judges the copies whose source nobody saw being deleted.

Such a copy waits until its policy has counted all of its kind. A few are then cleared for
deletion. Many put the policy on hold, and while that is in its status none is cleared.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from kubeferry.api import marks
from kubeferry.api.keys import CRDS, NAMESPACES
from kubeferry.api.records import State
from kubeferry.engine.census import Census
from kubeferry.engine.copies import FoundCopy
from kubeferry.engine.reader import Reader
from kubeferry.engine.view import View
from kubeferry.intake.services import Services
from kubeferry.queue.ledger import Tally
from kubeferry.syncers.base import Syncer

#: More than this many, and more than half, is a mass deletion.
FEW = 20


@dataclass(frozen=True)
class Ruling:
    #: The clusters on which copies are held.
    held_on: Collection[str] = field(default_factory=set)
    #: What kept copies from being counted.
    fault: str = ""


def judge(services: Services, view: View, syncer: Syncer, tally: Tally) -> Ruling:
    """Clears what may go."""
    policy = syncer.policy
    waiting = {name for name, state in tally.counts if state is State.HELD}
    held = set(policy.held_on) & set(policy.footprint.clusters)
    if policy.terminating or not (held or waiting):
        return Ruling()
    if held and waiting:
        return Ruling(held | waiting)
    if policy.suspended:
        return Ruling(held)

    clusters = (name for name in policy.footprint.clusters if name in view.destinations)
    census = Census(view, clusters, services.queue.sick_clusters())
    everyones = [copy for name in census.counted for copy in census.copies[name]]
    all_lost = sourceless(services, census, everyones)
    own = [copy for copy in everyones if copy.policy == policy.ref]
    lost = [copy for copy in all_lost if copy.policy == policy.ref]
    unknown = _clusters(copy for copy in own if census.has_source(copy) is None)
    in_doubt = (held | waiting) & (unknown | (census.copies.keys() - census.counted))
    fault = next(iter(census.faults.values()), "") if in_doubt or unknown else ""
    if held:
        return Ruling(_clusters(lost) | in_doubt, fault)

    by_cluster = (
        _is_mass([copy for copy in all_lost if copy.address.cluster == name], census.copies[name])
        for name in _clusters(lost)
    )
    grave = (census.lost_its_definition(each) or _holds_more(view, syncer, each) for each in lost)
    if _is_mass(lost, own) or any(by_cluster) or any(grave):
        return Ruling(_clusters(lost))
    # With a part of its own sources unknown, the rest may only seem to be few.
    if not (unknown and fault):
        services.clearances.clear((copy.source, copy.address) for copy in lost)
    return Ruling(fault=fault)


def sourceless(services: Services, census: Census, copies: Iterable[FoundCopy]) -> list[FoundCopy]:
    """But for those that are on their way out already."""
    lost = [copy for copy in copies if census.has_source(copy) is False]
    cleared = services.clearances.are_cleared([(copy.source, copy.address) for copy in lost])
    return [copy for copy, is_cleared in zip(lost, cleared, strict=True) if not is_cleared]


def _is_mass(lost: Collection[FoundCopy], among: Collection[FoundCopy]) -> bool:
    return len(lost) > max(FEW, len(among) / 2)


def _holds_more(view: View, syncer: Syncer, copy: FoundCopy) -> bool:
    """Whether deleting it could take along what this policy has not counted."""
    address, read = copy.address, Reader(view)
    is_container = address.gvr.type in (NAMESPACES.type, CRDS.type)
    if not is_container or syncer.orphans(copy.source, address, read):
        return False
    return address.gvr.type == CRDS.type or any(
        marks.is_copy(obj, view.hub.id)
        and marks.annotations(obj).get(marks.POLICY) not in (None, copy.policy)
        for _, obj in read.contents(address.cluster, address.name)
    )


def _clusters(copies: Iterable[FoundCopy]) -> set[str]:
    return {copy.address.cluster for copy in copies}
