"""A resync: lists both sides again, and plans every source again."""

import time
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from kubeferry.apis.selectors import Scope
from kubeferry.apis.tasks import NOT_LISTED, ResyncArguments
from kubeferry.core.errors import BadInput, KubeferryError
from kubeferry.core.keys import GVR, HUB, NAMESPACES, Key
from kubeferry.core.words import some
from kubeferry.engine.prune.copies import copies_scope, recorded_scopes
from kubeferry.engine.snapshot.scopes import source_scopes
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.handlers.base import EventHandler
from kubeferry.handlers.copies import CopyHandler
from kubeferry.handlers.services import Services
from kubeferry.handlers.sources import SourceHandler
from kubeferry.state.queue.request import Lane
from workers.jobs import pod_security, prune
from workers.runtime.task_result import TaskResult, TaskState

# An agent's link may be metered, and a resync costs it a list of every type.
_AGENT_PERIOD_SECONDS = 6 * 3600


def run(services: Services, asked: ResyncArguments) -> TaskResult:
    """Raises if a list fails. A cluster known to be unreachable is listed when it recovers."""
    snapshot = services.snapshot()
    if asked.cluster not in ("", HUB, *snapshot.clusters):
        raise BadInput(f"there is no RemoteCluster {asked.cluster!r}; see `kubeferry status`")
    spared = _agents_not_due(services, snapshot) if asked.periodic else set()
    clusters = (
        each
        for each in snapshot.clusters.values()
        if asked.cluster in ("", HUB, each.name) and each.name not in spared
    )
    services.queue.enqueue((cluster.key for cluster in clusters), Lane.LIVE)
    services.queue.enqueue((policy.key for policy in snapshot.policies.values()), Lane.BULK)
    stored = (
        key for syncer in snapshot.syncers.values() for key in syncer.declared.stored.values()
    )
    services.queue.enqueue((key for key in stored if _is_asked(key, asked)), Lane.BULK)
    services.searches.recheck()
    wanted = [it for it in _handlers(services, snapshot, asked) if it.scope.cluster not in spared]
    skipped = {each.scope.cluster for each in wanted} & services.queue.unreachable_clusters()
    handlers = [each for each in wanted if each.scope.cluster not in skipped]
    with ThreadPoolExecutor(8) as pool:
        faults = list(filter(None, pool.map(lambda each: _list(each, asked.namespace), handlers)))
    if (asked.gvr or NAMESPACES).type == NAMESPACES.type:
        faults += pod_security.run(services, snapshot, asked, spared)
    summary = "every source in scope is queued to be compared with its copies"
    if asked.prune:
        count, unsearched = prune.run(services, snapshot, asked)
        summary, faults = f"{summary}; copies to prune: {count}", faults + unsearched
    if faults:
        raise KubeferryError(f"the resync is incomplete: {'; '.join(faults[:5])}")
    if skipped:
        summary += NOT_LISTED + some(sorted(skipped), 5)
    return TaskResult(summary, TaskState.FAILURE if skipped else TaskState.SUCCESS)


def is_agent_due(name: str, now: float, resync_seconds: float) -> bool:
    """Clusters take turns by their names, which needs no state and spreads a large fleet."""
    turns = max(1, round(_AGENT_PERIOD_SECONDS / resync_seconds))
    return (int(now / resync_seconds) + zlib.crc32(name.encode())) % turns == 0


def _agents_not_due(services: Services, snapshot: Snapshot) -> set[str]:
    now, period = time.time(), services.settings.resync_seconds
    return {
        name
        for name, cluster in snapshot.clusters.items()
        if cluster.has_agent and not is_agent_due(name, now, period)
    }


def _is_asked(key: Key, asked: ResyncArguments) -> bool:
    return asked.namespace in ("", key.namespace) and (asked.gvr or key.gvr).type == key.gvr.type


def _handlers(
    services: Services, snapshot: Snapshot, asked: ResyncArguments
) -> Iterator[EventHandler]:
    def is_asked(gvr: GVR) -> bool:
        return asked.gvr is None or asked.gvr.type == gvr.type

    member = "" if asked.cluster == HUB else asked.cluster
    for scope in source_scopes(snapshot):
        if is_asked(scope.gvr):
            bound_for = "" if scope.cluster == member else member
            yield SourceHandler(services, scope, force=True, destination=bound_for)
    for cluster, gvr in recorded_scopes(snapshot):
        if is_asked(gvr) and member in ("", cluster):
            yield CopyHandler(services, copies_scope(snapshot, cluster, gvr))


def _list(handler: EventHandler, namespace: str) -> str:
    scope: Scope = handler.scope
    try:
        client = handler.client()
        if namespace and not client.discovery.any_version(scope.gvr).namespaced:
            return ""
        handler.scope = replace(scope, namespace=scope.namespace or namespace)
        handler.list_all(client)
    except KubeferryError as error:
        handler.on_outage(began=True)
        if not handler.services.snapshot().clients.means_no_copies(scope.cluster, error):
            return f"cannot list {scope.gvr.type} on {scope.cluster}: {error}"
    return ""
