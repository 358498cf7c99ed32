"""Runs a key's work on all its clusters at once, and does not wait for the slow ones."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field

from kubeferry.api import liveness
from kubeferry.api.errors import KubeferryError
from kubeferry.kube.errors import Unreachable
from kubeferry.queue.lease import Lane, Lease, Report, Step
from workers.measures import measure_copy

log = logging.getLogger(__name__)

# The key is held while the first cluster answers, and then as long again for the others, within
# these bounds. Holding it saves a round trip to Redis for each cluster, but delays the next edit.
_LEAST_PATIENCE, _MOST_PATIENCE = 0.01, 0.25
_PAGE_PATIENCE = 1

# How many jobs may be unfinished on one cluster, as a multiple of its requests in flight.
_ROOM = {Lane.BULK: 5, Lane.LIVE: 12}


@dataclass(frozen=True)
class Job:
    """Work that talks to one cluster."""

    cluster: str
    run: Callable[[], Report]
    #: A ping does not queue behind writes, which may all be hanging.
    is_ping: bool = False


@dataclass
class Work:
    """One key's reconcile."""

    lease: Lease
    reports: list[Report] = field(default_factory=list)
    #: By cluster.
    unfinished: dict[str, Future[Report]] = field(default_factory=dict)
    #: The clusters that are worth waiting for.
    awaited: set[str] = field(default_factory=set)


def failure_report(lease: Lease, dest: str, error: Exception) -> Report:
    if isinstance(error, KubeferryError):
        summary = str(error)
        if not lease.failures(dest):
            log.warning("%s: %s", lease.key, summary)
    else:
        # Only the type is passed on: an unforeseen message could quote anything.
        summary = f"a bug in kubeferry ({type(error).__name__}); see the worker's log"
        log.error("%s: %s", lease.key, summary, exc_info=error)
    return Report(dest, step_after(dest, [error]), failed=True, summary=summary)


def step_after(cluster: str, errors: Iterable[Exception]) -> Step:
    """A job talks to the hub too, whose silence says nothing about the job's cluster."""
    silent = (error.cluster for error in errors if isinstance(error, Unreachable))
    return Step.UNREACHABLE if cluster in silent else Step.DONE


class _Pool:
    def __init__(self, name: str, size: int) -> None:
        self.executor = ThreadPoolExecutor(size, name)
        self.unfinished = 0
        #: When a job last ended, or the pool last left idleness.
        self.moved_at = 0.0
        self.unreachable_at = 0.0


class Fanout:
    def __init__(self, requests_in_flight: int) -> None:
        self._size = requests_in_flight
        self._pools: dict[tuple[str, bool], _Pool] = {}
        self._lock = threading.Lock()

    def start(self, lease: Lease, steps: Iterable[Report | Job]) -> Work:
        work = Work(lease)
        for step in steps:
            if isinstance(step, Report):
                work.reports.append(step)
            elif step.cluster in lease.busy:
                report = Report(step.cluster, Step.AGAIN, summary="an earlier write goes on")
                work.reports.append(report)
            elif submitted := self._submit(lease, step):
                work.unfinished[step.cluster], stalled = submitted
                work.awaited |= set() if stalled else {step.cluster}
            else:
                work.reports.append(Report(step.cluster, Step.DEFER, summary="waiting for room"))
        return work

    def collect(self, page: Sequence[Work]) -> None:
        """Waits a little, and moves what has finished to the reports."""
        started = time.monotonic()
        # A cluster's jobs start in order, so its last one stands for all.
        last = {cluster: work.unfinished[cluster] for work in page for cluster in work.awaited}
        if last and self._await_first(last, is_page=len(page) > 1):
            awaited = [work.unfinished[cluster] for work in page for cluster in work.awaited]
            wait(awaited, max(_LEAST_PATIENCE, time.monotonic() - started))
        for work in page:
            finished = [cluster for cluster, future in work.unfinished.items() if future.done()]
            work.reports += [work.unfinished.pop(cluster).result() for cluster in finished]

    def _await_first(self, jobs: Mapping[str, Future[Report]], is_page: bool) -> bool:
        """A page waits while any cluster is answering, or the next would pile up behind it."""
        while not wait(jobs.values(), _MOST_PATIENCE, FIRST_COMPLETED).done:
            moved_at = (
                max(self._pools[cluster, False].moved_at for cluster in jobs) if is_page else 0
            )
            if time.monotonic() - moved_at > _PAGE_PATIENCE:
                return False
        return True

    def drain(self) -> None:
        for pool in list(self._pools.values()):
            pool.executor.shutdown()

    def _submit(self, lease: Lease, job: Job) -> tuple[Future[Report], bool] | None:
        """The job's future and whether its cluster has stalled, or None if there is no room."""
        with self._lock:
            name, now = (job.cluster, job.is_ping), time.monotonic()
            pool = self._pools.get(name) or self._pools.setdefault(name, _Pool(name[0], self._size))
            if pool.unfinished >= self._size * _ROOM[lease.lane]:
                return None
            if not pool.unfinished:
                pool.moved_at = now
            pool.unfinished += 1
            stalled = now - pool.moved_at > _MOST_PATIENCE
        return pool.executor.submit(self._work, lease, job, pool, now), stalled

    def _work(self, lease: Lease, job: Job, pool: _Pool, submitted_at: float) -> Report:
        try:
            # Jobs that queued behind a time-out go back to be parked, not to time out in turn.
            overtaken = pool.unreachable_at > submitted_at
            with liveness.at_work(f"{lease.key} on {job.cluster}"):
                report = Report(job.cluster, Step.AGAIN) if overtaken else job.run()
            measure_copy(lease, report)
        except Exception as error:
            report = failure_report(lease, job.cluster, error)
        with self._lock:
            pool.unfinished -= 1
            pool.moved_at = time.monotonic()
            if report.step is Step.UNREACHABLE:
                pool.unreachable_at = pool.moved_at
        return report
