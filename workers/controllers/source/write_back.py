"""Updates the source as its policies ask, such as by setting its status from its copies."""

import logging
import threading
from collections.abc import Collection, Iterable
from dataclasses import replace

from kubeferry.clusters.finalizers import set_finalizer
from kubeferry.core.errors import KubeferryError
from kubeferry.core.keys import Key, Object
from kubeferry.engine.apply.status import set_status
from kubeferry.engine.changes import WriteOptions
from kubeferry.engine.plan.plan import Plan
from kubeferry.engine.results import Result, outcome_of
from kubeferry.kube.client import Client, conditional, unchanged
from kubeferry.kube.errors import Conflict, NotFound
from kubeferry.sdk import write_back as actions
from kubeferry.sdk.desired import RequeueAfter, Warn
from kubeferry.sdk.full_syncer import FullSyncer
from kubeferry.state.queue.report import Report
from kubeferry.state.queue.request import Lane
from kubeferry.state.queue.workqueue import WorkQueue
from workers.controllers.conditions import CONFLICT_SECONDS
from workers.controllers.events import warn_once

log = logging.getLogger(__name__)


class WriteBack:
    """Runs once every cluster has reported. Any failure is added to the last cluster's report.

    A skipped job counts as reported. If a job is neither run nor skipped, because its cluster is
    busy, this waits for the key's next reconcile, which then covers all clusters.
    """

    def __init__(
        self, plan: Plan, clusters: Collection[str], options: WriteOptions, queue: WorkQueue
    ) -> None:
        self._plan = plan
        self._options = options
        self._queue = queue
        self._syncers = [
            each for each in plan.syncers if each.writes_back and not each.policy.suspended
        ]
        planned = plan.clusters
        # Wait only for the policies' own clusters. Forged ownership labels could add any other.
        self._remaining = {
            name
            for name in clusters
            for syncer in self._syncers
            if syncer.policy.footprint.has_cluster(name) or name in planned
        }
        self._results: list[Result] = []
        self._lock = threading.Lock()

    def add(self, report: Report, results: Iterable[Result]) -> Report:
        """Takes one cluster's results. Returns its report, amended if the write-back ran."""
        with self._lock:
            if report.dest not in self._remaining:
                return report
            self._remaining.remove(report.dest)
            self._results += results
            is_last = not self._remaining
        return self._run(report) if is_last else report

    def run_if_complete(self, report: Report) -> Report:
        """Runs at once if there is no cluster to wait for."""
        return report if self._remaining else self._run(report)

    def _run(self, report: Report) -> Report:
        if any(map(self._is_kept_for_now, self._results)):
            return replace(report, completes=True)
        for syncer in self._syncers:
            try:
                report, has_set_status = self._run_for(syncer, report)
            except NotFound:
                break
            except Conflict:
                return _requeue_after(report, CONFLICT_SECONDS)
            except KubeferryError as error:
                outcome = outcome_of(self._plan, error)
                outcomes = {**(report.outcomes or {}), syncer.policy.key.id: outcome}
                failed = report.failed or error.retryable
                return replace(report, outcomes=outcomes, failed=failed, summary=outcome.message)
            # Only the first policy sets the status. Two would overwrite each other forever.
            if has_set_status:
                break
        return replace(report, completes=True)

    def _is_kept_for_now(self, result: Result) -> bool:
        """Whether pruning keeps this unwanted copy for now. Its source is then left alone too."""
        plan, syncer = self._plan, self._plan.snapshot.syncers.get(result.policy)
        if syncer is None or not result.outcomes or plan.copies or plan.deletions:
            return False
        pruning = syncer.checks.pruning
        return bool(
            syncer.new_selectors or pruning.delay_seconds or pruning.confirm_above is not None
        )

    def _run_for(self, syncer: FullSyncer, report: Report) -> tuple[Report, bool]:
        plan = self._plan
        observations = [each.observed for each in self._results if each.policy == syncer.policy.ref]
        asked = list(syncer.write_back(plan.key, plan.read, observations))
        key, source = plan.source or (plan.key, None)
        for action in asked:
            if isinstance(action, RequeueAfter):
                report = _requeue_after(report, action.seconds)
            elif isinstance(action, actions.Enqueue) and action.after:
                self._queue.enqueue_after(action.key, action.after)
            elif isinstance(action, actions.Enqueue):
                self._queue.enqueue([action.key], Lane.LIVE)
            elif source:
                source = self._carry_out(plan.snapshot.clients.of(key.cluster), key, source, action)
        return report, any(isinstance(action, actions.SetStatus) for action in asked)

    def _carry_out(
        self, client: Client, key: Key, source: Object, action: actions.SourceAction
    ) -> Object:
        """Returns the updated source."""
        self._options.check_lease()
        match action:
            case actions.SetStatus(status):
                written = set_status(client, key, source, status, self._options)
                if written is not source:
                    log.info("%s: status updated", key)
                return written
            case actions.Patch(change):
                return client.patch(key, conditional(change, unchanged(source)))
            case actions.DropFinalizer(name):
                return set_finalizer(client, key, source, False, name)
            case actions.Bind(node):
                client.bind(key, unchanged(source), node)
                log.info("%s: bound to %s", key, node)
            case actions.Delete(grace_seconds):
                client.delete(key, {"uid": source["metadata"]["uid"]}, grace_seconds)
                log.info("%s: deleted, with %d s of grace", key, grace_seconds)
            case Warn(reason, message):
                warn_once(client, source, reason, self._plan.mask(message))
        return source


def _requeue_after(report: Report, seconds: float) -> Report:
    """A failed report keeps its backoff, which must not be cut short."""
    return report if report.failed else replace(report, after=min(seconds, report.after or seconds))
