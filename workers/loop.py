"""Lock, reconcile, release."""

import logging
from collections.abc import Iterator
from concurrent.futures import Future
from functools import partial

from kubeferry.api.errors import KubeferryError
from kubeferry.api.keys import Key
from kubeferry.api.records import Outcome, State
from kubeferry.api.remotecluster import REMOTE_CLUSTER
from kubeferry.engine.kinds import kind_of
from kubeferry.intake.services import Services
from kubeferry.kube.errors import Conflict
from kubeferry.queue.lease import WHOLE_KEY, Lease, Report
from workers.clusters import reconcile_cluster
from workers.fanout import Fanout, Job, failure_report
from workers.keeper import LeaseKeeper
from workers.measures import measure_reconcile
from workers.policies import reconcile_policy
from workers.sources import reconcile_source

log = logging.getLogger(__name__)


class ReconcileFailed(KubeferryError):
    """Shows the task as failed in Flower. Any retry has already been scheduled."""


class Loop:
    def __init__(self, services: Services) -> None:
        self.services = services
        self._keeper = LeaseKeeper(services.queue, services.settings.lease_seconds)
        self._fanout = Fanout(services.settings.cluster_concurrency)

    def reconcile(self, key: Key) -> str:
        queue = self.services.queue
        lease = queue.acquire(key)
        if lease is None:
            return f"{key}: another worker has it, and will run it once more"
        self._keeper.hold(lease)
        try:
            reports, unfinished = self._fanout.run(lease, self._steps(lease))
            measure_reconcile(lease, reports, unfinished.values())
            try:
                queue.release(lease, reports, unfinished)
            finally:
                for future in unfinished.values():
                    self._keeper.hold(lease)
                    future.add_done_callback(partial(self._finish, lease))
        finally:
            self._keeper.drop(lease)
        return _summary(key, reports, list(unfinished))

    def drain(self) -> None:
        self._fanout.drain()

    def _steps(self, lease: Lease) -> list[Report | Job]:
        try:
            return list(self._plan(lease))
        except Conflict:
            return [Report(WHOLE_KEY, after=0.05, summary="it changed meanwhile")]
        except Exception as error:
            report = failure_report(lease, WHOLE_KEY, error)
            reason = error.reason if isinstance(error, KubeferryError) else "InternalError"
            outcome = Outcome(State.FAILED, reason, report.summary)
            outcomes = dict.fromkeys(lease.policies(), outcome)
            return [Report(WHOLE_KEY, outcomes=outcomes, failed=True, summary=report.summary)]

    def _plan(self, lease: Lease) -> Iterator[Report | Job]:
        view = self.services.views.get(lease.view_version)
        kind = kind_of(lease.key)
        if kind is None:
            return reconcile_source(self.services, view, lease)
        if kind is REMOTE_CLUSTER:
            return reconcile_cluster(self.services, view, lease)
        return reconcile_policy(self.services, view, lease, kind)

    def _finish(self, lease: Lease, future: Future[Report]) -> None:
        try:
            self.services.queue.finish(lease, future.result())
        except KubeferryError as error:
            log.warning("%s: %s; it will run again when its lease ends", lease.key, error)
        finally:
            self._keeper.drop(lease)


def _summary(key: Key, reports: list[Report], unfinished: list[str]) -> str:
    parts = [
        report.summary if report.dest == WHOLE_KEY else f"{report.dest}: {report.summary}"
        for report in sorted(reports, key=lambda report: report.dest)
        if report.summary
    ]
    parts += [f"{cluster}: still at work" for cluster in unfinished]
    summary = f"{key}: {'; '.join(parts) or 'nothing to do'}"
    if any(report.is_failure for report in reports):
        raise ReconcileFailed(summary)
    return summary
