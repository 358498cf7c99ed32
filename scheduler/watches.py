"""Works out which watches are needed, and keeps this process's shard of them running."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from concurrent.futures import Future
from dataclasses import dataclass

from kubeferry.apis.selectors import Scope
from kubeferry.core.keys import CONFIGMAPS, HUB, NAMESPACES, SYSTEM_NAMESPACE
from kubeferry.engine.prune.copies import copies_scope, recorded_scopes
from kubeferry.engine.snapshot.scopes import CREDENTIALS, source_scopes
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.handlers.base import EventHandler
from kubeferry.handlers.control import CredentialsHandler, KindHandler
from kubeferry.handlers.copies import CopyHandler
from kubeferry.handlers.pod_security import PodSecurityHandler
from kubeferry.handlers.secondary import SecondaryHandler, secondary_scopes
from kubeferry.handlers.services import Services
from kubeferry.handlers.sources import SourceHandler
from kubeferry.sdk.full_syncer import FullSyncer
from kubeferry.state.queue.producers import Shard
from scheduler.event_loop import EventLoop
from scheduler.reflector import Reflectors


@dataclass(frozen=True)
class WatchSpec:
    handler: type[EventHandler]
    scope: Scope
    #: Other values that the watch depends on. When they change, the watch restarts.
    stamp: object


def wanted_watches(snapshot: Snapshot) -> dict[str, WatchSpec]:
    """Returns every watch that the snapshot needs, by a name that all processes agree on."""

    def named() -> Iterator[tuple[str, type[EventHandler], Scope]]:
        hub_config = Scope(HUB, CONFIGMAPS, SYSTEM_NAMESPACE)
        yield from (("kind", KindHandler, scope) for scope in snapshot.kinds.values())
        yield from (("credentials", CredentialsHandler, each) for each in (CREDENTIALS, hub_config))
        yield "pod security", PodSecurityHandler, Scope(HUB, NAMESPACES)
        yield from (("sources", SourceHandler, scope) for scope in source_scopes(snapshot))
        yield from (("secondary", SecondaryHandler, scope) for scope in secondary_scopes(snapshot))
        for cluster, gvr in recorded_scopes(snapshot):
            yield "copies", CopyHandler, copies_scope(snapshot, cluster, gvr)

    return {
        f"{scope.cluster} {scope.gvr.type} ({role}) {scope.fields}".rstrip(): WatchSpec(
            handler,
            scope,
            _connection(snapshot, scope.cluster),
        )
        for role, handler, scope in named()
    }


def _connection(snapshot: Snapshot, name: str) -> object:
    """Returns a value that changes when the cluster's identity or credentials change."""
    if name == HUB:
        return None
    cluster = snapshot.clusters[name]
    secret = cluster.spec.secret_ref
    return cluster.id, secret, snapshot.secret_versions.get(secret.name)


class WantedWatches:
    """Caches `wanted_watches`. Most policy changes need no new watch."""

    def __init__(self) -> None:
        self._syncers: Mapping[str, FullSyncer] = {}
        #: How many policies need each watch of sources or of secondary objects.
        self._needs: Counter[Hashable] = Counter()
        self._basis: tuple[object, ...] = ()
        self._wanted: Mapping[str, WatchSpec] = {}

    def of(self, snapshot: Snapshot) -> Mapping[str, WatchSpec]:
        """Returns the same object as the last time, if the watches are the same."""
        earlier, self._syncers = self._syncers, snapshot.syncers
        for ref, syncer in earlier.items():
            if self._syncers.get(ref) is not syncer:
                self._needs.subtract(_needs(syncer))
        for ref, syncer in self._syncers.items():
            if earlier.get(ref) is not syncer:
                self._needs.update(_needs(syncer))
        self._needs = +self._needs
        basis = (
            (snapshot.hub, snapshot.kinds, snapshot.cluster_index, snapshot.secret_versions),
            self._needs.keys() | snapshot.index.recorded.keys(),
        )
        if basis != self._basis:
            self._basis, self._wanted = basis, wanted_watches(snapshot)
        return self._wanted


def _needs(syncer: FullSyncer) -> set[Hashable]:
    sources = {(scope.cluster, scope.gvr, scope.fields) for scope in syncer.declared.sources}
    return {*sources, *syncer.declared.secondary_watches}


class Watches:
    def __init__(self, services: Services, loop: EventLoop) -> None:
        self._services = services
        self._reflectors = Reflectors(loop)
        self._wanted = WantedWatches()
        self._running: dict[str, tuple[WatchSpec, Future[None]]] = {}
        self._applied: tuple[Mapping[str, WatchSpec], Shard] | None = None

    def keep(self, snapshot: Snapshot, shard: Shard) -> None:
        """Starts and stops reflectors to match the snapshot. A new epoch restarts all of them."""
        wanted, earlier = self._wanted.of(snapshot), self._applied
        if earlier and earlier[0] is wanted and earlier[1] == shard:
            return
        if earlier and earlier[1].epoch != shard.epoch:
            self.stop()
        self._applied = wanted, shard
        mine = {name: each for name, each in wanted.items() if shard.includes(name)}
        for name, (spec, reflector) in list(self._running.items()):
            if mine.get(name) != spec:
                reflector.cancel()
                del self._running[name]
        for name in mine.keys() - self._running.keys():
            handler = mine[name].handler(self._services, mine[name].scope)
            self._running[name] = mine[name], self._reflectors.start(name, handler)

    def stop(self) -> None:
        for _, reflector in self._running.values():
            reflector.cancel()
        self._running.clear()
