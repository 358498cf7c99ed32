"""Reconciles a source: one plan, then a step for each cluster concerned."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from kubeferry.api.records import Outcome, State
from kubeferry.engine.changes import Action, Mode
from kubeferry.engine.contests import Contests
from kubeferry.engine.destination import Destination, Result, by_policy
from kubeferry.engine.plan import Plan
from kubeferry.engine.view import View, not_ready
from kubeferry.queue.lease import WHOLE_KEY, Lease, Report, Step
from workers.events import warn_once
from workers.fanout import Job, step_after

log = logging.getLogger(__name__)

_contests = Contests()


def reconcile_source(view: View, lease: Lease) -> Iterator[Report | Job]:
    plan, records = Plan(view, lease.key), lease.records
    yield Report(WHOLE_KEY, outcomes={}, summary=_announce(plan))
    wanted = {each.wish.address.cluster for each in plan.wanted.values()}
    for cluster in sorted(wanted | lease.destinations):
        destination = Destination(plan, cluster, records)
        carry_out = partial(_carry_out, view, lease, cluster, destination)
        if cluster in lease.busy:
            yield Report(cluster, Step.AGAIN, summary="an earlier write goes on")
        elif cluster not in view.clusters:
            forgotten = dict.fromkeys(key for key in records if key.cluster == cluster)
            yield Report(cluster, records=forgotten, outcomes={})
        elif view.hold(cluster) or cluster in lease.sick:
            held = destination.held(view.hold(cluster) or not_ready(view.clusters[cluster]))
            step = Step.PARK if destination.needs_requests else Step.DONE
            yield replace(_report(view, cluster, held), step=step)
        elif not destination.needs_requests:
            yield carry_out()
        elif cluster not in lease.backing_off:
            yield Job(cluster, carry_out)


def _announce(plan: Plan) -> str:
    """Tell a source that asked for a copy why it has none."""
    skips = [skip for policy, skip in plan.skips if skip.announce and not policy.suspended]
    if plan.wanted or not skips or not plan.source:
        return ""
    warn_once(plan.view.client, plan.source[1], skips[0].reason, skips[0].message)
    return skips[0].message


def _carry_out(view: View, lease: Lease, cluster: str, destination: Destination) -> Report:
    results = destination.run(Mode(guard=lease.check, contests=_contests))
    for result in results:
        if result.change.action is not Action.NONE:
            log.info("%s: %s on %s", lease.key, result.change.action, cluster)
        if result.change.reported:
            log.info("%s: status taken from %s", lease.key, cluster)
    report = _report(view, cluster, results)
    if report.is_failure and lease.is_news(report):
        log.warning("%s: failed on %s: %s", lease.key, cluster, report.summary)
    return report


def _report(view: View, cluster: str, results: list[Result]) -> Report:
    errors = [result.error for result in results if result.error]
    return Report(
        cluster,
        step_after(cluster, errors),
        records={result.address: result.record for result in results},
        outcomes={policy.key.id: outcome for policy, outcome in by_policy(results, view.policies)},
        failed=any(error.retryable for error in errors),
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
