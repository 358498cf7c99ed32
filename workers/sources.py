"""Reconciles a source: one plan, then a step for each cluster concerned."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from kubeferry.api.records import NOT_RECORDED, Outcome, State
from kubeferry.clusters.finalizers import set_finalizer
from kubeferry.engine.changes import Action, Mode
from kubeferry.engine.contests import Contests
from kubeferry.engine.destination import Destination, Result, by_policy
from kubeferry.engine.plan import Plan
from kubeferry.engine.readahead import ReadAhead
from kubeferry.engine.reader import Reader
from kubeferry.engine.view import View, not_ready
from kubeferry.intake.services import Services
from kubeferry.queue.lease import WHOLE_KEY, Lease, Report, Step
from kubeferry.syncers.wishes import Skip, Warn
from workers.events import warn_once
from workers.fanout import Job, step_after
from workers.gate import Closed, Gate
from workers.measures import measure_finding
from workers.replies import Replier

log = logging.getLogger(__name__)

_contests = Contests()


def reconcile_source(
    services: Services, view: View, lease: Lease, ahead: ReadAhead
) -> Iterator[Report | Job]:
    gate, records = Gate(view, lease), lease.records
    try:
        plan = Plan(view, lease.key, Reader(view, gate, issues_tokens=True, ahead=ahead))
    except Closed as closed:
        yield closed.report
        return
    _add_finalizers(plan, lease)
    clusters = sorted(plan.clusters | lease.destinations | gate.passed)
    cleared = frozenset(filter(lease.is_cleared, clusters))
    mode = Mode(lease.check, contests=_contests, cleared=cleared, strays=lease.strays, ahead=ahead)
    replier = Replier(plan, clusters, mode, services.queue)
    yield replier.begin(Report(WHOLE_KEY, outcomes={}, after=plan.due_in, summary=_announce(plan)))
    for cluster in clusters:
        destination = Destination(plan, cluster, records[cluster])
        carry_out = partial(_carry_out, view, lease, cluster, destination, mode, replier)
        if cluster in lease.busy:
            yield Report(cluster, Step.AGAIN, summary="an earlier write goes on")
        elif cluster not in view.destinations:
            forgotten = dict.fromkeys(records[cluster])
            yield replier.add(Report(cluster, records=forgotten, outcomes={}), ())
        elif view.hold(cluster) or cluster in lease.sick:
            held = destination.held(view.hold(cluster) or not_ready(view.destinations[cluster]))
            step = Step.PARK if destination.needs_requests else Step.DONE
            yield replier.add(replace(_report(view, cluster, held), step=step), held)
        elif not destination.needs_requests:
            yield carry_out()
        elif cluster not in lease.backing_off:
            yield Job(cluster, carry_out)
        else:
            # No report, so its backoff stands. The retry makes up for a reply that fails here.
            earlier = lease.trouble(cluster) or NOT_RECORDED
            replier.add(Report(cluster), destination.held(earlier))


def _add_finalizers(plan: Plan, lease: Lease) -> None:
    for name in plan.finalizers:
        if found := plan.source:
            key, source = found
            lease.check()
            client = plan.view.client_for(key.cluster)
            plan.read.objects[key] = set_finalizer(client, key, source, True, name)


def _announce(plan: Plan) -> str:
    """Tell a source what its copy goes without, or why it has none though it asked for one."""
    skips = [skip for policy, skip in plan.skips if skip.announce and not policy.suspended]
    news: list[Warn | Skip] = [*plan.warnings, *([] if plan.wanted else skips[:1])]
    if not news or not plan.source:
        return ""
    key, source = plan.source
    for each in news:
        warn_once(plan.view.client_for(key.cluster), source, each.reason, each.message)
    return "; ".join(each.message for each in news)


def _carry_out(
    view: View, lease: Lease, cluster: str, destination: Destination, mode: Mode, replier: Replier
) -> Report:
    results = destination.run(mode)
    for result in results:
        if result.change.action is not Action.NONE:
            log.info("%s: %s on %s", lease.key, result.change.action, cluster)
            measure_finding(lease, result.change.action)
        elif any(outcome.state is State.HELD for outcome in result.outcomes.values()):
            # By the time it is deleted, nothing tells that a patrol found it.
            measure_finding(lease, Action.DELETE)
    report = replier.add(_report(view, cluster, results), results)
    if report.is_failure and lease.is_news(report):
        log.warning("%s: failed on %s: %s", lease.key, cluster, report.summary)
    return report


def _report(view: View, cluster: str, results: list[Result]) -> Report:
    errors = [result.error for result in results if result.error]
    failed = any(error.retryable for error in errors)
    due = (result.change.due_in for result in results if result.change.due_in and not failed)
    return Report(
        cluster,
        step_after(cluster, errors),
        records={result.address: result.record for result in results},
        outcomes={policy.key.id: outcome for policy, outcome in by_policy(results, view.policies)},
        failed=failed,
        after=min(due, default=None),
        summary=", ".join(filter(None, map(_describe, results))),
    )


def _describe(result: Result) -> str:
    troubles = (each for each in result.outcomes.values() if each.state is not State.SYNCED)
    said = [_words(each) for each in troubles]
    first = next(iter(result.outcomes.values()), None)
    if result.change.action is not Action.NONE or (first and first.state is State.SYNCED):
        said.insert(0, result.change.action)
    return ", ".join(said)


def _words(outcome: Outcome) -> str:
    return f"{outcome.reason} ({outcome.message})"
