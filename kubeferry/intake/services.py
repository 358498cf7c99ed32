"""What a long-running process works with."""

from dataclasses import dataclass
from typing import Self

from celery import Celery

from kubeferry.api.settings import Settings
from kubeferry.engine.view import View
from kubeferry.engine.viewcache import ViewCache
from kubeferry.queue.clearances import Clearances
from kubeferry.queue.index import Index
from kubeferry.queue.ledger import Ledger
from kubeferry.queue.store import Store
from kubeferry.queue.workqueue import WorkQueue


@dataclass(frozen=True)
class Services:
    settings: Settings
    store: Store
    queue: WorkQueue
    index: Index
    ledger: Ledger
    clearances: Clearances
    views: ViewCache

    @classmethod
    def open(cls, settings: Settings, app: Celery | None = None) -> Self:
        store = Store.open(settings, app)
        parts = WorkQueue(store), Index(store), Ledger(store), Clearances(store)
        return cls(settings, store, *parts, ViewCache(settings))

    def view(self) -> View:
        return self.views.get(self.queue.view_version())
