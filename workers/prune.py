"""`resync --prune`: clears the copies that the brake holds, and those that have no policy."""

from kubeferry.api.errors import KubeferryError
from kubeferry.api.tasks import ResyncArguments
from kubeferry.engine.census import Census
from kubeferry.engine.copies import FoundCopy
from kubeferry.engine.strays import find_strays
from kubeferry.engine.view import View
from kubeferry.intake.services import Services
from kubeferry.queue.lease import Lane
from workers.brake import sourceless


def run(services: Services, view: View, asked: ResyncArguments) -> tuple[int, list[str]]:
    """Returns how many copies are to go, and what could not be listed."""

    def is_asked(copy: FoundCopy) -> bool:
        ends = (copy.source, copy.address)
        return (
            asked.cluster in ("", *(end.cluster for end in ends))
            and asked.namespace in ("", copy.source.namespace)
            and (asked.gvr is None or asked.gvr.type in (end.gvr.type for end in ends))
        )

    census = Census(view, view.destinations, services.queue.sick_clusters())
    copies = (copy for found in census.copies.values() for copy in filter(is_asked, found))
    lost = sourceless(services, census, (each for each in copies if each.policy in view.policies))
    faults = dict(census.faults)
    strays: list[FoundCopy] = []
    for name in census.copies:
        try:
            strays += filter(is_asked, find_strays(view, name))
        except KubeferryError as error:
            faults[name] = f"cannot search {name}: {error}"
    services.clearances.clear((copy.source, copy.address) for copy in lost)
    services.clearances.clear(((copy.source, copy.address) for copy in strays), stray=True)
    services.queue.mark((each.key for each in view.policies.values() if each.held_on), Lane.BULK)
    concerned = (fault for name, fault in faults.items() if asked.cluster in ("", name))
    return len(lost) + len(strays), list(concerned)
