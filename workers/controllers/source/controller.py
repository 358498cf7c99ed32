"""Reconciles a source: plan its copies, write them on each cluster, and report."""

from dataclasses import dataclass
from functools import partial

from kubeferry.apis.records import Outcome, State
from kubeferry.clusters.finalizers import set_finalizer
from kubeferry.core.errors import KubeferryError
from kubeferry.engine.changes import WriteOptions
from kubeferry.engine.destination import Destination
from kubeferry.engine.fights import RepeatLimiter
from kubeferry.engine.plan.plan import Plan
from kubeferry.engine.plan.readahead import ReadAhead
from kubeferry.engine.plan.reader import Reader
from kubeferry.engine.results import Result
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.handlers.services import Services
from kubeferry.sdk.desired import Skip, Warn
from kubeferry.state.key_state import WHOLE_KEY
from kubeferry.state.queue.report import Report
from kubeferry.state.queue.request import Request
from workers.controllers.events import warn_once
from workers.controllers.source import reports
from workers.controllers.source.write_back import WriteBack
from workers.runtime.reads import ReadLimiter
from workers.runtime.work import Job, Work

_repeats = RepeatLimiter()


def reconcile_source(
    services: Services, snapshot: Snapshot, request: Request, reads: ReadLimiter, ahead: ReadAhead
) -> Work:
    # Plan: read the source, and ask each policy which copies it wants.
    limit = partial(reads.limit, is_blocked=snapshot.cluster_index.blocked_reason)
    is_new = request.state.is_new
    read = Reader(
        snapshot, limit, issues_tokens=True, ahead=ahead, only=request.only, is_new=is_new
    )
    # If planning reads the members, each member is planned in its own job, so that a slow member
    # does not delay the others.
    covering = snapshot.index.covering(request.key)
    by_cluster = any(syncer.declared.reads_destinations for syncer in covering)
    read.only = () if by_cluster else read.only
    plan = Plan(snapshot, request.key, read)
    _add_finalizers(plan, request)
    warnings = _warn_source(plan)

    # Write: one job for each cluster that is to have a copy, may have one, or was read. If only
    # some clusters made the key dirty, only those. The runtime skips the jobs that have to wait.
    placed = {name for each in covering if by_cluster for name in each.declared.footprint.clusters}
    clusters = sorted(
        request.only or plan.clusters | placed | request.state.clusters | reads.clusters
    )
    options = WriteOptions(
        request.lease.check,
        repeats=_repeats,
        permits=request.state.permits(clusters),
        ahead=ahead,
        enqueued_at=request.enqueued_at,
        is_new=is_new,
    )
    write_back = WriteBack(plan, clusters, options, services.queue)
    writer = _Writer(request, plan, options, write_back, by_cluster)
    jobs = [writer.job(cluster) for cluster in clusters]

    # Report: each job reports for its cluster. This report is for the source as a whole.
    failures = {
        snapshot.policies[ref].key.id: Outcome(State.FAILED, each.reason, each.message)
        for ref, each in plan.failures.items()
    }
    report = Report(
        WHOLE_KEY, outcomes=failures, failed=bool(failures), after=plan.due_in, summary=warnings
    )
    return Work([write_back.run_if_complete(report)], jobs)


@dataclass(frozen=True)
class _Writer:
    """Creates the job that syncs one cluster with the plan."""

    request: Request
    plan: Plan
    options: WriteOptions
    write_back: WriteBack
    by_cluster: bool

    def job(self, cluster: str) -> Job:
        snapshot, records = self.plan.snapshot, self.request.state.records.get(cluster, {})
        if cluster not in snapshot.destinations:
            # The cluster has been unjoined. Its copies stay, and are forgotten.
            report = Report(cluster, records=dict.fromkeys(records), outcomes={})
            forget = partial(self.write_back.add, report, ())
            return Job(cluster, forget, skip=lambda _: forget(), needs_requests=False)
        if self.by_cluster:
            run, skip = partial(self._plan_and_write, cluster), partial(self._not_planned, cluster)
            return Job(cluster, run, skip, snapshot.cluster_index.blocked_reason(cluster))
        destination = Destination(self.plan, cluster, records)
        return Job(
            cluster,
            run=partial(self._write, cluster, destination),
            skip=partial(self._skip, cluster, destination),
            blocked=snapshot.cluster_index.blocked_reason(cluster),
            needs_requests=destination.needs_requests,
        )

    def _plan_and_write(self, cluster: str) -> Report:
        plan = Plan(self.plan.snapshot, self.plan.key, self.plan.read.for_cluster(cluster))
        records = self.request.state.records.get(cluster, {})
        return self._write(cluster, Destination(plan, cluster, records))

    def _not_planned(self, cluster: str, why: Outcome) -> Report:
        outcomes = {
            syncer.policy.key.id: why
            for syncer in self.plan.syncers
            if (syncer.declared.footprint | syncer.policy.footprint).has_cluster(cluster)
        }
        return self.write_back.add(Report(cluster, outcomes=outcomes), ())

    def _write(self, cluster: str, destination: Destination) -> Report:
        results = destination.run(self.options)
        reports.count_patrol_findings(self.request, results)
        report = self._report(cluster, results)
        reports.log_new_failure(self.request, report)
        return report

    def _skip(self, cluster: str, destination: Destination, why: Outcome) -> Report:
        return self._report(cluster, destination.skip(why))

    def _report(self, cluster: str, results: list[Result]) -> Report:
        report = reports.for_cluster(self.plan.snapshot, cluster, results)
        return self.write_back.add(report, results)


def _add_finalizers(plan: Plan, request: Request) -> None:
    """A source gets its finalizers before any copy is written."""
    for name in plan.finalizers:
        if found := plan.source:
            key, source = found
            request.lease.check()
            client = plan.snapshot.clients.of(key.cluster)
            try:
                plan.read.objects[key] = set_finalizer(client, key, source, True, name)
            except KubeferryError as error:
                error.args = (plan.mask(str(error)),)
                raise


def _warn_source(plan: Plan) -> str:
    """Records the plan's warnings, or why it has no copy, as Events. Returns their text."""
    warnings: list[Warn | Skip] = list(plan.warnings)
    if not plan.copies:
        skips = [skip for policy, skip in plan.skips if skip.announce and not policy.suspended]
        warnings += skips[:1]
    if not warnings or not plan.source:
        return ""
    key, source = plan.source
    for each in warnings:
        warn_once(plan.snapshot.clients.of(key.cluster), source, each.reason, each.message)
    return "; ".join(each.message for each in warnings)
