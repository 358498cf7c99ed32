"""The composition root: lists the sync modes, and builds what a process or a command needs."""

from functools import cache

from celery import Celery

from kubeferry.apis.settings import Settings
from kubeferry.clusters import gateways
from kubeferry.clusters.hub import connect_hub
from kubeferry.engine.snapshot.cache import SnapshotCache
from kubeferry.engine.snapshot.loading import read_snapshot
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.handlers.services import Services
from kubeferry.modes.federated.syncer import FederatedSyncer
from kubeferry.modes.federated.types import TYPE_CONFIG
from kubeferry.modes.propagation.syncer import PropagationSyncer
from kubeferry.modes.propagation.types import CLUSTER_PROPAGATION, PROPAGATION
from kubeferry.modes.reflection.syncer import ReflectionSyncer
from kubeferry.modes.reflection.types import REFLECTION
from kubeferry.modes.replication.syncer import ReplicationSyncer
from kubeferry.modes.replication.types import REPLICATION
from kubeferry.modes.tenants.syncer import TenantSyncer
from kubeferry.modes.tenants.types import TENANT
from kubeferry.plugins import loading
from kubeferry.plugins.registry import Registry
from kubeferry.sdk.mode import Mode
from kubeferry.state.agents.directory import AgentDirectory
from kubeferry.state.agents.lookup import GatewayLookup
from kubeferry.state.background.polls import Polls
from kubeferry.state.background.queue import BackgroundQueue
from kubeferry.state.copies.index import Index
from kubeferry.state.copies.permits import DeletionPermits
from kubeferry.state.copies.searches import Searches
from kubeferry.state.owner import check_owner
from kubeferry.state.queue.changes import ChangeLog
from kubeferry.state.queue.workqueue import WorkQueue
from kubeferry.state.status.store import StatusStore
from kubeferry.state.store import Store

MODES = [
    Mode((PROPAGATION, CLUSTER_PROPAGATION), PropagationSyncer),
    Mode((REPLICATION,), ReplicationSyncer),
    Mode((REFLECTION,), ReflectionSyncer),
    Mode((TENANT,), TenantSyncer),
    Mode((TYPE_CONFIG,), FederatedSyncer),
]


@cache
def registry() -> Registry:
    return Registry(MODES, *loading.load(MODES))


def load_snapshot(settings: Settings) -> Snapshot:
    return read_snapshot(connect_hub(settings), settings, registry())


def open_store(settings: Settings, celery: Celery | None = None) -> Store:
    return Store.open(settings, registry().kinds, celery)


def open_hubs_store(settings: Settings, hub_cluster_id: str) -> Store:
    """For a command that reports on the queue. Raises if the queue is another hub's."""
    store = open_store(settings)
    check_owner(store, hub_cluster_id)
    return store


def use_gateways_directly(store: Store) -> None:
    """For the long-running processes. Commands reach agents through the server's URL instead."""
    gateways.use(GatewayLookup(AgentDirectory(store)))


def open_services(settings: Settings, celery: Celery | None = None) -> Services:
    store, modes = open_store(settings, celery), registry()
    changes = ChangeLog(store)
    return Services(
        settings=settings,
        registry=modes,
        store=store,
        queue=WorkQueue(store),
        changes=changes,
        index=Index(store),
        statuses=StatusStore(store),
        permits=DeletionPermits(store),
        searches=Searches(store),
        snapshots=SnapshotCache(settings, modes, changes.since),
        background=BackgroundQueue(store),
        polls=Polls(store),
    )
