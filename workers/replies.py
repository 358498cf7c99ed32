"""The way up: once every cluster's result is in, does to the source what its policies ask."""

import logging
import threading
from collections.abc import Collection, Iterable
from dataclasses import replace

from kubeferry.api.errors import KubeferryError
from kubeferry.api.keys import Key, Object
from kubeferry.clusters.finalizers import set_finalizer
from kubeferry.engine.changes import Mode
from kubeferry.engine.destination import Result, outcome_of
from kubeferry.engine.plan import Plan
from kubeferry.engine.statuses import set_status
from kubeferry.kube.client import Client, conditional, unchanged
from kubeferry.kube.errors import Conflict, NotFound
from kubeferry.queue.lease import Lane, Report
from kubeferry.queue.workqueue import WorkQueue
from kubeferry.syncers import replies
from kubeferry.syncers.base import Syncer
from kubeferry.syncers.wishes import Later, Warn
from workers.events import warn_once

log = logging.getLogger(__name__)


class Replier:
    """Whichever report comes last carries the result.

    If one never comes, as for a cluster that is busy or has no room, the key runs again anyway.
    """

    def __init__(self, plan: Plan, clusters: Collection[str], mode: Mode, queue: WorkQueue) -> None:
        self._plan = plan
        self._mode = mode
        self._queue = queue
        self._syncers = [
            each for each in plan.syncers if each.replies and not each.policy.suspended
        ]
        # Forged marks can draw any cluster into a key's work, and must not delay the reply.
        within_reach = {name for each in self._syncers for name in each.policy.footprint.clusters}
        self._awaited = {name for name in clusters if name in within_reach | plan.clusters}
        self._results: list[Result] = []
        self._lock = threading.Lock()

    def add(self, report: Report, results: Iterable[Result]) -> Report:
        with self._lock:
            if report.dest not in self._awaited:
                return report
            self._awaited.remove(report.dest)
            self._results += results
            is_last = not self._awaited
        return self._reply(report) if is_last else report

    def begin(self, report: Report) -> Report:
        """With no cluster to wait for, the report for the key as a whole carries the result."""
        return report if self._awaited else self._reply(report)

    def _reply(self, report: Report) -> Report:
        for syncer in self._syncers:
            try:
                report, has_set_status = self._reply_for(syncer, report)
            except NotFound:
                break
            except Conflict:
                return _again(report, 0.05)
            except KubeferryError as error:
                outcome = outcome_of(self._plan, error)
                outcomes = {**(report.outcomes or {}), syncer.policy.key.id: outcome}
                failed = report.failed or error.retryable
                return replace(report, outcomes=outcomes, failed=failed, summary=outcome.message)
            # Two policies that both set the status would take turns at it for ever.
            if has_set_status:
                break
        return report

    def _reply_for(self, syncer: Syncer, report: Report) -> tuple[Report, bool]:
        plan = self._plan
        fates = [each.fate for each in self._results if each.policy == syncer.policy.ref]
        asked = list(syncer.up(plan.key, plan.read, fates))
        key, source = plan.source or (plan.key, None)
        for reply in asked:
            if isinstance(reply, Later):
                report = _again(report, reply.seconds)
            elif isinstance(reply, replies.Revisit):
                self._queue.mark([reply.key], Lane.LIVE)
            elif source:
                source = self._carry_out(plan.view.client_for(key.cluster), key, source, reply)
        return report, any(isinstance(reply, replies.SetStatus) for reply in asked)

    def _carry_out(self, client: Client, key: Key, source: Object, reply: replies.Reply) -> Object:
        """Returns the source as it now is."""
        self._mode.guard()
        match reply:
            case replies.SetStatus(status):
                written = set_status(client, key, source, status, self._mode)
                if written is not source:
                    log.info("%s: status updated", key)
                return written
            case replies.Patch(change):
                return client.patch(key, conditional(change, unchanged(source)))
            case replies.DropFinalizer(name):
                return set_finalizer(client, key, source, False, name)
            case replies.Bind(node):
                client.bind(key, unchanged(source), node)
                log.info("%s: bound to %s", key, node)
            case replies.Delete(grace_seconds):
                client.delete(key, {"uid": source["metadata"]["uid"]}, grace_seconds)
                log.info("%s: deleted, with %d s of grace", key, grace_seconds)
            case Warn(reason, message):
                warn_once(client, source, reason, self._plan.mask(message))
        return source


def _again(report: Report, seconds: float) -> Report:
    """A failure has its own backoff, which must not be cut short."""
    return report if report.failed else replace(report, after=min(seconds, report.after or seconds))
