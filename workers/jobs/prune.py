"""`resync --prune`: grants permits for the copies that are held, or are ownerless."""

from kubeferry.apis.tasks import ResyncArguments
from kubeferry.core.errors import KubeferryError
from kubeferry.engine.prune.copies import FoundCopy, find_ownerless
from kubeferry.engine.prune.inventory import Inventory
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.handlers.services import Services
from kubeferry.state.key_state import PermitKind
from kubeferry.state.queue.request import Lane
from workers.controllers.policy.prune_guard import copies_in, without_permit

# About how long the deletions take. The ownerless copies are then counted again.
_PRUNED_SECONDS = 2


def run(services: Services, snapshot: Snapshot, asked: ResyncArguments) -> tuple[int, list[str]]:
    """Returns how many copies will be pruned, and what could not be listed."""

    def is_asked(copy: FoundCopy) -> bool:
        ends = (copy.source, copy.target)
        return (
            asked.cluster in ("", *(end.cluster for end in ends))
            and asked.namespace in ("", copy.source.namespace)
            and (asked.gvr is None or asked.gvr.type in (end.gvr.type for end in ends))
        )

    inventory = Inventory(snapshot, snapshot.destinations, services.queue.unreachable_clusters())
    copies = [copy for found in inventory.copies.values() for copy in filter(is_asked, found)]
    copies = [copy for copy in copies if copy.policy in snapshot.policies]
    lost = without_permit(
        services, [each for each in copies if inventory.has_source(each) is False]
    )
    held = {
        copy
        for policy in snapshot.policies.values()
        if (issues := services.statuses.held(policy.key))
        for copy in copies_in(issues, copies)
        if copy.policy == policy.ref
    }
    faults = dict(inventory.faults)
    ownerless: list[FoundCopy] = []
    for name in sorted(inventory.counted):
        try:
            ownerless += filter(is_asked, find_ownerless(snapshot, name))
        except KubeferryError as error:
            faults[name] = f"cannot search {name}: {error}"
    pruned = {*lost, *held, *ownerless}
    services.permits.grant(((copy.source, copy.target) for copy in pruned), PermitKind.PRUNED)
    services.searches.recheck(after=_PRUNED_SECONDS)
    services.queue.enqueue(
        (each.key for each in snapshot.policies.values() if each.held_on), Lane.BULK
    )
    concerned = (fault for name, fault in faults.items() if asked.cluster in ("", name))
    return len(pruned), list(concerned)
