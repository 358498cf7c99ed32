"""Runs one reconcile task: lock the keys, ask their controller for work, run it, and release.

Releasing stores the reports. The queue schedules a retry for each report that failed.
"""

import logging
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Protocol

from kubeferry.apis.settings import Settings
from kubeferry.core.errors import KubeferryError
from kubeferry.core.keys import HUB, Key
from kubeferry.state.key_state import WHOLE_KEY
from kubeferry.state.queue.report import Report
from kubeferry.state.queue.request import Lane, Request
from kubeferry.state.queue.workqueue import WorkQueue
from kubeferry.telemetry import watchdog
from workers.runtime.batching import BatchLimiter
from workers.runtime.fanout import Fanout, Reconcile, failure_report
from workers.runtime.metrics import measure_reconcile
from workers.runtime.reads import Postponed, ReadLimiter, read_slots
from workers.runtime.renewal import LeaseRenewer
from workers.runtime.summary import result_of
from workers.runtime.task_result import TaskResult, TaskState
from workers.runtime.timeouts import Timeouts
from workers.runtime.work import Work

log = logging.getLogger(__name__)

# Redis does nothing else while it stores a batch of reports.
_MOST_FINISHED = 200


class Controller(Protocol):
    """Created for each batch. The keys of a batch are all of one type."""

    @property
    def subject(self) -> str:
        """What the keys name: source, policy or cluster."""

    def reconcile(self, request: Request, reads: ReadLimiter) -> Work: ...


class Runner:
    def __init__(
        self,
        queue: WorkQueue,
        settings: Settings,
        controller_for: Callable[[Sequence[Key]], Controller],
    ) -> None:
        self._queue = queue
        self._controller_for = controller_for
        self._timeouts = Timeouts()
        self._read_slots = read_slots(settings.concurrency)
        #: Two batches together fill one cluster's read slots.
        self._plans_at_once = max(1, settings.concurrency // 4)
        self._renewer = LeaseRenewer(queue, settings.lease_seconds)
        self._fanout = Fanout(settings.cluster_concurrency, self._timeouts)
        self._batches = BatchLimiter(settings.cluster_concurrency, settings.concurrency)
        #: The reports of jobs that outlasted their task, and the thread that stores them.
        self._finished: deque[tuple[Request, Report]] = deque()
        self._finishing = ThreadPoolExecutor(1, "finish")

    def reconcile(self, key: Key) -> TaskResult | Future[TaskResult]:
        """Returns a future if some jobs outlast the task."""
        with self._batches.taking(partial(self._queue.acquire_batch, key)) as requests:
            if not requests:
                summary = f"{key}: requeued, as another task has it or this worker is full"
                return TaskResult(summary, TaskState.WAITING)
            batch = self._run(requests)
        return result_of(batch)

    def drain(self) -> None:
        """Waits for the jobs that are still running."""
        self._fanout.drain()
        self._finishing.shutdown()

    def _run(self, requests: list[Request]) -> list[Reconcile]:
        controller = self._controller_for([request.key for request in requests])
        for request in requests:
            self._renewer.add(request.lease)
        try:
            batch = self._start(controller, requests)
            if requests[0].lane is Lane.BULK and controller.subject == "source":
                self._batches.resize(jobs_per_key=len(batch[0].unfinished))
            self._fanout.collect(batch)
            self._release(batch, controller.subject)
        finally:
            for request in requests:
                self._renewer.remove(request.lease)
        return batch

    def _start(self, controller: Controller, requests: list[Request]) -> list[Reconcile]:
        work = partial(self._work, controller)
        if len(requests) == 1 or requests[0].key.cluster == HUB:
            return list(map(self._fanout.start, requests, map(work, requests)))
        # The plans wait for a cluster that may be far away, as for the tokens of a tenant's Pods.
        with ThreadPoolExecutor(self._plans_at_once, "plan", watchdog.delegate()) as pool:
            return list(map(self._fanout.start, requests, pool.map(work, requests)))

    def _work(self, controller: Controller, request: Request) -> Work:
        reads = ReadLimiter(request, self._read_slots, self._timeouts)
        try:
            return controller.reconcile(request, reads)
        except Postponed as postponed:
            return Work([postponed.report])
        except Exception as error:
            return Work([failure_report(request, WHOLE_KEY, error)])

    def _release(self, batch: list[Reconcile], subject: str) -> None:
        """A job that is still running keeps a lease on its cluster, and reports when it ends."""
        for each in batch:
            measure_reconcile(subject, each.request, each.reports, each.unfinished.values())
        try:
            self._queue.release_batch([(e.request, e.reports, e.unfinished) for e in batch])
        finally:
            for each in batch:
                for future in each.unfinished.values():
                    self._renewer.add(each.request.lease)
                    future.add_done_callback(partial(self._on_finished, each.request))

    def _on_finished(self, request: Request, future: Future[Report]) -> None:
        self._finished.append((request, future.result()))
        self._finishing.submit(self._finish)

    def _finish(self) -> None:
        """Stores, in one batch, the reports that arrived during the previous store."""
        count = min(len(self._finished), _MOST_FINISHED)
        batch = [self._finished.popleft() for _ in range(count)]
        try:
            if batch:
                self._queue.finish_batch(batch)
        except Exception as error:
            is_bug = not isinstance(error, KubeferryError)
            for key in {request.key for request, _ in batch}:
                message = "%s: %s; it will run again when its lease ends"
                log.warning(message, key, error, exc_info=is_bug)
        finally:
            for request, _ in batch:
                self._renewer.remove(request.lease)
