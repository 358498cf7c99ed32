"""A resync: lists both sides again, and plans every source again."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from kubeferry.api.errors import BadInput, KubeferryError
from kubeferry.api.keys import GVR, HUB
from kubeferry.api.selectors import Scope
from kubeferry.api.tasks import ResyncArguments
from kubeferry.engine.copies import copies_scope, recorded_scopes
from kubeferry.engine.view import View, source_scopes
from kubeferry.intake.base import Intake
from kubeferry.intake.copies import CopyIntake
from kubeferry.intake.services import Services
from kubeferry.intake.sources import SourceIntake
from kubeferry.queue.lease import Lane
from workers import prune


def run(services: Services, asked: ResyncArguments) -> str:
    view = services.view()
    if asked.cluster not in ("", HUB, *view.clusters):
        raise BadInput(f"there is no RemoteCluster {asked.cluster!r}; see `kubeferry status`")
    clusters = (each for each in view.clusters.values() if asked.cluster in ("", HUB, each.name))
    services.queue.mark((cluster.key for cluster in clusters), Lane.LIVE)
    services.queue.mark((policy.key for policy in view.policies.values()), Lane.BULK)
    intakes = list(_intakes(services, view, asked))
    with ThreadPoolExecutor(8) as pool:
        faults = list(filter(None, pool.map(lambda each: _list(each, asked.namespace), intakes)))
    summary = f"listed {len(intakes)} sets of sources and copies"
    if asked.prune:
        count, unsearched = prune.run(services, view, asked)
        summary, faults = f"{summary}; copies to prune: {count}", faults + unsearched
    if faults:
        raise KubeferryError(f"the resync is incomplete: {'; '.join(faults[:5])}")
    return summary


def _intakes(services: Services, view: View, asked: ResyncArguments) -> Iterator[Intake]:
    def is_asked(gvr: GVR) -> bool:
        return asked.gvr is None or asked.gvr.type == gvr.type

    member = "" if asked.cluster == HUB else asked.cluster
    sick = services.queue.sick_clusters()
    for scope in source_scopes(view):
        if is_asked(scope.gvr) and scope.cluster not in sick:
            bound_for = "" if scope.cluster == member else member
            yield SourceIntake(services, scope, force=True, destination=bound_for)
    for cluster, gvr in recorded_scopes(view):
        if is_asked(gvr) and member in ("", cluster) and cluster not in sick:
            yield CopyIntake(services, copies_scope(view, cluster, gvr))


def _list(intake: Intake, namespace: str) -> str:
    scope: Scope = intake.scope
    try:
        client = intake.client()
        if namespace and not client.discovery.any_version(scope.gvr).namespaced:
            return ""
        intake.scope = replace(scope, namespace=scope.namespace or namespace)
        intake.list_all(client)
    except KubeferryError as error:
        intake.on_outage(began=True)
        if not intake.services.view().is_out_of_reach(scope.cluster, error):
            return f"cannot list {scope.gvr.type} on {scope.cluster}: {error}"
    return ""
