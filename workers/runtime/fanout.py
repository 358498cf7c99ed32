"""Runs a key's jobs on all their clusters at once, and does not wait for the slow ones."""

import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field, replace
from functools import partial

from kubeferry.apis.records import NOT_RECORDED, Outcome, State, not_ready
from kubeferry.core.errors import KubeferryError
from kubeferry.state.queue.report import Report, Step
from kubeferry.state.queue.request import Lane, Request
from kubeferry.telemetry import watchdog
from workers.runtime.metrics import measure_copy
from workers.runtime.pools import Pools
from workers.runtime.timeouts import Timeouts
from workers.runtime.work import Job, Work
from workers.runtime.write_log import log_writes

log = logging.getLogger(__name__)

NO_CAPACITY = "queued behind other work for this cluster"
_BUSY = "queued behind an earlier write of this object"
_TIMED_OUT = "not tried, as an earlier request there timed out"

# A key stays locked until its first cluster responds, and then for the same time again, within
# these bounds. Waiting saves a Redis round trip for each cluster, but delays the next edit.
_LEAST_WAIT_SECONDS, _MOST_WAIT_SECONDS = 0.01, 0.25
# Each further job adds this much. Jobs share one core, so a large batch needs longer.
_WAIT_SECONDS_PER_JOB = 0.025
# The jobs for this many clusters start at about the same time.
_FEW_CLUSTERS = 8


@dataclass
class Reconcile:
    """One key's work, while it is running."""

    request: Request
    reports: list[Report]
    #: The jobs that are still running, by cluster.
    unfinished: dict[str, Future[Report]] = field(default_factory=dict)
    #: The clusters in `unfinished` that have not stalled, and so are worth waiting for.
    responsive: set[str] = field(default_factory=set)
    #: The reports of clusters that are backing off. Flower shows them, but they are not stored.
    dropped: list[Report] = field(default_factory=list)


def failure_report(request: Request, dest: str, error: Exception) -> Report:
    """The report for an error that a controller did not handle. The work is retried.

    Every policy that is known for the key records the failure, so that none stays Ready.
    """
    if isinstance(error, KubeferryError):
        reason, summary, errors = error.reason, str(error), [error]
        if not request.state.failures(dest):
            log.warning("%s: %s", request.key, summary)
    else:
        # Only the type is passed on, because an unforeseen message could quote a Secret.
        summary = f"a bug in kubeferry ({type(error).__name__}); see the worker's log"
        reason, errors = "InternalError", []
        log.error("%s: %s", request.key, summary, exc_info=error)
    outcomes = dict.fromkeys(request.state.policies, Outcome(State.FAILED, reason, summary))
    return Report(dest, outcomes=outcomes, failed=True, summary=summary, errors=errors)


class Fanout:
    def __init__(self, requests_in_flight: int, timeouts: Timeouts) -> None:
        self._pools = Pools(requests_in_flight)
        # Pings of unreachable clusters hang again and again, so they get threads of their own.
        self._ping_pools = Pools(requests_in_flight)
        self._timeouts = timeouts

    def start(self, request: Request, work: Work) -> Reconcile:
        """Decides for each job whether it runs or waits, and starts those that run."""
        reconcile, runnable = Reconcile(request, list(work.reports)), []
        for job in work.jobs:
            if job.cluster in request.state.busy:
                reconcile.reports.append(Report(job.cluster, Step.RERUN, summary=_BUSY))
            elif job.is_ping:
                runnable.append(job)
            elif job.blocked or job.cluster in request.unreachable:
                report = _skip(request, job, job.blocked or not_ready(job.cluster))
                step = Step.PARK if job.needs_requests else Step.DONE
                reconcile.reports.append(replace(report, step=step))
            elif not job.needs_requests:
                reconcile.reports.append(_call(request, job.cluster, job.run))
            elif job.cluster in request.backing_off:
                # The report is dropped, so that the last failure and its backoff are kept.
                why = request.state.issue(job.cluster) or NOT_RECORDED
                reconcile.dropped.append(_skip(request, job, why))
            else:
                runnable.append(job)
        # Jobs start last. The write-back's result goes into the last report that is made, which
        # must not be a dropped one.
        for job in runnable:
            self._submit(reconcile, job)
        return reconcile

    def collect(self, batch: Sequence[Reconcile]) -> None:
        """Waits briefly, and adds the reports of the jobs that have finished."""
        started = time.monotonic()
        jobs = [(name, each.unfinished[name]) for each in batch for name in each.responsive]
        # A cluster's jobs start in order, so when its last has finished, the cluster has answered.
        last = dict(jobs)
        most = _MOST_WAIT_SECONDS + _WAIT_SECONDS_PER_JOB * (len(jobs) - 1)
        if len(last) > _FEW_CLUSTERS and batch[0].request.lane is Lane.BULK:
            # A job that has not started waits for this worker, and not for a slow cluster.
            self._pools.wait_for_turn(most)
        if jobs and wait(last.values(), most, FIRST_COMPLETED).done:
            as_long_again = max(_LEAST_WAIT_SECONDS, time.monotonic() - started)
            wait([future for _, future in jobs], as_long_again)
        for each in batch:
            finished = [cluster for cluster, future in each.unfinished.items() if future.done()]
            each.reports += [each.unfinished.pop(cluster).result() for cluster in finished]
            log_writes(each.request.key, each.reports)
            for future in each.unfinished.values():
                future.add_done_callback(partial(_log_late_writes, each.request))

    def drain(self) -> None:
        self._pools.drain()
        self._ping_pools.drain()

    def _submit(self, reconcile: Reconcile, job: Job) -> None:
        request, pools = reconcile.request, self._ping_pools if job.is_ping else self._pools
        run = partial(self._run, request, job, time.monotonic())
        submitted = pools.submit(
            job.cluster, request.lane, partial(_call, request, job.cluster, run)
        )
        if submitted is None:
            reconcile.reports.append(Report(job.cluster, Step.DEFER, summary=NO_CAPACITY))
            return
        reconcile.unfinished[job.cluster], has_stalled = submitted
        if not has_stalled:
            reconcile.responsive.add(job.cluster)

    def _run(self, request: Request, job: Job, submitted_at: float) -> Report:
        if not job.is_ping and self._timeouts.since(job.cluster, submitted_at):
            # This job would probably time out too. The key runs again, and is parked then.
            return Report(job.cluster, Step.RERUN, summary=_TIMED_OUT)
        with watchdog.expect_progress(f"{request.key} on {job.cluster}"):
            report = _call(request, job.cluster, job.run)
        # A job talks to the hub too, so only an error that names the job's cluster counts.
        if any(error.unreachable == job.cluster for error in report.errors):
            self._timeouts.record(job.cluster)
            return replace(report, step=Step.UNREACHABLE)
        measure_copy(request, report)
        return report


def _log_late_writes(request: Request, job: Future[Report]) -> None:
    log_writes(request.key, [job.result()])


def _skip(request: Request, job: Job, why: Outcome) -> Report:
    return _call(request, job.cluster, partial(job.skip, why)) if job.skip else Report(job.cluster)


def _call(request: Request, cluster: str, run: Callable[[], Report]) -> Report:
    try:
        return run()
    except Exception as error:
        return failure_report(request, cluster, error)
