"""Turns the engine's results on one cluster into a report for the queue, log lines and metrics."""

import logging
import re
from collections.abc import Iterator

from kubeferry.apis.health import Health
from kubeferry.apis.records import IGNORED, CopyChange, Outcome, State
from kubeferry.core.hashing import digest
from kubeferry.engine import assessment
from kubeferry.engine.changes import Action
from kubeferry.engine.prune.copies import is_guarded
from kubeferry.engine.prune.errors import SourceGone
from kubeferry.engine.results import Result, by_policy
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.kube.errors import Forbidden, NotServed, Unauthorized, Unavailable
from kubeferry.state.queue.report import Report
from kubeferry.state.queue.request import Request
from kubeferry.telemetry import metrics

log = logging.getLogger(__name__)

_SOONEST_RECHECK_SECONDS = 0.5
_NOT_ABOUT_THE_OBJECT = (Forbidden, NotServed, Unauthorized, Unavailable)
_PATROL_FINDINGS = {
    Action.CREATE: "missing",
    Action.UPDATE: "different",
    Action.DELETE: "orphan",
    Action.RECREATE: "stale",
}


def for_cluster(snapshot: Snapshot, cluster: str, results: list[Result]) -> Report:
    errors = [result.error for result in results if result.error]
    failed = any(error.retryable for error in errors)
    due = [result.change.due_in for result in results if result.change.due_in]
    # A suspended policy's copies are not read, so their assessments would stay expired.
    read = (each for each in results if each.is_in_sync and not _is_suspended(snapshot, each))
    expiries = (assessment.seconds_left(each.record) for each in read)
    due += (max(_SOONEST_RECHECK_SECONDS, each) for each in expiries if each is not None)
    return Report(
        cluster,
        records={result.target: result.record for result in results},
        outcomes=_outcomes(snapshot, results),
        failed=failed,
        after=None if failed else min(due, default=None),
        cause=_shared_cause(results) if failed else "",
        summary=", ".join(filter(None, map(_describe, results))),
        writes=[each.change.action for each in results if each.change.action is not Action.NONE],
        changes=list(_changes(snapshot, results)),
        errors=errors,
    )


def count_patrol_findings(request: Request, results: list[Result]) -> None:
    for result in results if request.patrol else ():
        action = result.change.action
        if action is not Action.NONE:
            _count_patrol_finding(request, action)
        elif any(outcome.reason == SourceGone.reason for outcome in result.outcomes.values()):
            # Counted now, because the reconcile that later deletes it does not come from a patrol.
            _count_patrol_finding(request, Action.DELETE)


def log_new_failure(request: Request, report: Report) -> None:
    """A failure is logged when it starts or changes, and not at each retry."""
    if report.is_failure and report.outcomes != request.state.outcomes(report.dest):
        log.warning("%s: failed on %s: %s", request.key, report.dest, report.summary)


def _shared_cause(results: list[Result]) -> str:
    """Returns a digest of the error if other copies may fail for the same cause, or else ""."""
    failed = next(result for result in results if result.error and result.error.retryable)
    if not isinstance(failed.error, _NOT_ABOUT_THE_OBJECT):
        return ""
    target = failed.target
    name = rf"(?<![\w.-]){re.escape(target.name)}(?![\w.-])"
    return digest(
        [target.gvr.type, target.namespace, re.sub(rf"{name}|\d+", "", str(failed.error))]
    )


def _count_patrol_finding(request: Request, action: Action) -> None:
    if request.patrol and action in _PATROL_FINDINGS:
        metrics.PATROL_FINDINGS.labels(request.patrol, _PATROL_FINDINGS[action]).inc()


def _changes(snapshot: Snapshot, results: list[Result]) -> Iterator[tuple[str, CopyChange]]:
    """Yields the prunes and repairs to report. Copies of Events are too frequent to include."""
    for result in results:
        change, policy = result.change, snapshot.policies.get(result.policy)
        if change.cause and policy and is_guarded(result.target.gvr):
            yield policy.key.id, CopyChange(result.target.cluster, change.action, change.cause)


def _is_suspended(snapshot: Snapshot, result: Result) -> bool:
    policy = snapshot.policies.get(result.policy)
    return policy is not None and policy.suspended


def _outcomes(snapshot: Snapshot, results: list[Result]) -> dict[str, Outcome]:
    """Returns the outcomes by policy ID.

    A missing policy gets an outcome too, so that its keys are found if it is restored.
    """
    ignored = {each.policy: IGNORED for each in results if each.is_ignored}
    found, policies = ignored | by_policy(results), snapshot.policies
    keys = {
        ref: policies[ref].key if ref in policies else snapshot.registry.policy_key(ref)
        for ref in found
    }
    return {key.id: found[ref] for ref, key in keys.items() if key}


def _describe(result: Result) -> str:
    outcomes = list(result.outcomes.values())
    words = [f"{o.reason} ({o.message})" for o in outcomes if o.state is not State.SYNCED]
    is_in_sync = outcomes and outcomes[0].state is State.SYNCED
    if is_in_sync or result.change.action is not Action.NONE:
        words.insert(0, result.change.action)
    if is_in_sync and (health := outcomes[0].health) and health.health is not Health.HEALTHY:
        words.append(health.health)
    return ", ".join(words)
