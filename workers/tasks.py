"""The Celery tasks."""

import logging
import threading
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from celery import current_task, signals

from kubeferry.apis.settings import Settings
from kubeferry.apis.tasks import (
    CHECK_JOBS,
    CHECK_QUERY,
    FETCH,
    NOTIFY,
    PATROL,
    RECONCILE,
    RECONCILE_OWN,
    RENDER,
    RESYNC,
    PatrolArguments,
    ReconcileArguments,
    ResyncArguments,
)
from kubeferry.app import open_services, use_gateways_directly
from kubeferry.celery import app
from kubeferry.core.errors import BadInput, KubeferryError
from kubeferry.core.memory import collect_less_often
from kubeferry.handlers.database_claim import DatabaseClaim
from kubeferry.handlers.services import Services
from kubeferry.state.queue.receipts import leave_receipt
from kubeferry.telemetry import watchdog
from workers.controllers.checks import jobs, query
from workers.controllers.dispatch import Dispatcher
from workers.controllers.manifests import fetch, render
from workers.controllers.notifications import delivery
from workers.jobs import eviction, ownerless, patrol, resync
from workers.runtime import background
from workers.runtime.runner import Runner
from workers.runtime.task_result import TaskResult
from workers.startup import review_policies
from workers.task_events import Returned, TaskEvents, TaskRequest

log = logging.getLogger(__name__)

_starting = threading.Lock()
_events = TaskEvents()


def services() -> Services:
    return _started()[0]


def runner() -> Runner:
    return _started()[1]


def _started() -> tuple[Services, Runner]:
    # Tasks run in threads, so lock to create the services only once.
    with _starting:
        return _start()


@cache
def _start() -> tuple[Services, Runner]:
    opened = open_services(Settings.from_environment(), app)
    use_gateways_directly(opened.store)
    return opened, Runner(opened.queue, opened.settings, partial(Dispatcher, opened))


def reconcile_task(*positional: Any, **keywords: Any) -> Returned:
    try:
        key = ReconcileArguments.from_call(positional, keywords).key
    except BadInput as error:
        log.warning("dropped a %s task: %s", RECONCILE, error)
        raise
    with watchdog.expect_progress(f"reconcile of {key}"):
        return runner().reconcile(key)


def resync_task(*positional: Any, **keywords: Any) -> TaskResult:
    try:
        result = resync.run(services(), ResyncArguments.from_call(positional, keywords))
    except KubeferryError as error:
        log.warning("resync: %s", error)
        leave_receipt(services().store, current_task.request.id, False, str(error))
        raise
    leave_receipt(services().store, current_task.request.id, True, result.summary)
    return result


def patrol_task(*positional: Any, **keywords: Any) -> TaskResult:
    try:
        return patrol.run(services(), PatrolArguments.from_call(positional, keywords).policy)
    except KubeferryError as error:
        log.warning("patrol: %s", error)
        raise


def _register(name: str, work: Callable[..., Returned], send_events: bool = True) -> None:
    def task(self: Any, /, *positional: Any, **keywords: Any) -> None:
        _events.run(self, partial(work, *positional, **keywords))

    options = {"send_events": send_events, "Request": TaskRequest, "typing": False}
    app.task(task, name=name, bind=True, **options)


def _background_task(name: str, work: Callable[[Services, str], background.Done]) -> None:
    def task(*, key: str) -> TaskResult:
        opened = services()
        queue, seconds = opened.background, opened.settings.lease_seconds
        return background.run(queue, seconds, name, key, partial(work, opened, key))

    _register(name, task)


def _on_init(**_: Any) -> None:
    """Runs before Celery connects, so a worker that has to wait takes no task and no ping."""
    collect_less_often()
    with watchdog.expect_progress("starting", pauses=1):
        DatabaseClaim(services()).acquire(threading.Event())


def _on_ready(**_: Any) -> None:
    threading.Thread(target=review_policies, args=(services(),), daemon=True).start()
    threading.Thread(target=eviction.monitor, args=(services(),), daemon=True).start()
    threading.Thread(target=ownerless.monitor, args=(services(),), daemon=True).start()


_register(RECONCILE, reconcile_task)
_register(RECONCILE_OWN, reconcile_task, send_events=False)
_register(RESYNC, resync_task)
_register(PATROL, patrol_task)
_background_task(CHECK_QUERY, query.run)
_background_task(CHECK_JOBS, jobs.run)
_background_task(FETCH, fetch.run)
_background_task(RENDER, render.run)
_background_task(NOTIFY, delivery.run)
signals.worker_init.connect(_on_init)
signals.worker_ready.connect(_events.attach)
signals.worker_ready.connect(_on_ready)
signals.worker_shutdown.connect(lambda **_: runner().drain(), weak=False)
