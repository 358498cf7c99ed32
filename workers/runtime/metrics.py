"""Turns reports into metrics."""

import time
from collections.abc import Iterable
from concurrent.futures import Future

from kubeferry.core.keys import HUB
from kubeferry.state.key_state import WHOLE_KEY
from kubeferry.state.queue.report import Report, Step
from kubeferry.state.queue.request import Lane, Request
from kubeferry.telemetry import metrics


def measure_reconcile(
    subject: str, request: Request, reports: list[Report], unfinished: Iterable[Future[Report]]
) -> None:
    """Counts the reconcile when its last job has ended, which may be after its task has."""
    reports, remaining = list(reports), list(unfinished)

    def wait_for_next(done: Future[Report] | None) -> None:
        if done:
            reports.append(done.result())
        if remaining:
            remaining.pop().add_done_callback(wait_for_next)
        else:
            _count(subject, request, reports)

    wait_for_next(None)


def measure_copy(request: Request, report: Report) -> None:
    """Records how long an edit took to arrive. Bulk work follows no edit, so it is left out."""
    is_in_sync = report.records and report.step is Step.DONE and not report.is_failure
    if is_in_sync and request.lane is Lane.LIVE:
        delay = time.monotonic() - request.enqueued_at
        metrics.COPY_DELAY_SECONDS.labels(report.dest).observe(delay)


def _count(subject: str, request: Request, reports: list[Report]) -> None:
    metrics.RECONCILES.labels(subject, _outcome(reports)).inc()
    metrics.RECONCILE_SECONDS.labels(subject).observe(time.monotonic() - request.started_at)
    for report in reports:
        # Only a backoff counts as a retry. A failed ping sets `after`, and would run again anyway.
        if report.failed and report.after is None:
            metrics.RETRIES.labels(HUB if report.dest == WHOLE_KEY else report.dest).inc()


def _outcome(reports: list[Report]) -> str:
    if any(report.is_failure for report in reports):
        return "failure"
    return "success" if all(report.step is Step.DONE for report in reports) else "postponed"
