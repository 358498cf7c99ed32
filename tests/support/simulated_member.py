"""A member cluster and its worker, reduced to what a release's steps can tell apart.

It does what its step says and reports the result. It also remembers what really happened, so that
a test need not take the controller's word for it.
"""

from dataclasses import dataclass

from kubeferry.apis.health import CopyHealth, Health
from kubeferry.apis.records import Cause, Outcome, State
from kubeferry.apis.steps import Step
from kubeferry.releases import hook_runs
from kubeferry.releases.decisions import ClusterState
from kubeferry.releases.evidence import Evidence
from kubeferry.releases.procedure import Hook, Procedure

WAVES = {"db": 0, "web": 1}
_STARTUP_SECONDS = {"db": 10, "web": 1}
PROCEDURE = Procedure(
    WAVES,
    [
        Hook("migrate", "Job migrate", "migrate", frozenset({"pre-install", "pre-upgrade"})),
        Hook("notify", "Job notify", "notify", frozenset({"post-install", "post-upgrade"})),
    ],
    signs_of_install=WAVES,
)
#: What can be wrong with a chart: a refused dry run, a failing hook, an unhealthy workload, or
#: errors that only a check can see.
FAULTS = ("refused", "migrate", "notify", "crashes", "hangs", "flaps", "errors")


@dataclass(frozen=True)
class Chart:
    version: int
    fault: str = ""
    #: The clusters on which the fault shows.
    victims: frozenset[str] = frozenset()


@dataclass
class Job:
    run: str
    attempt: int
    chart: Chart
    health: Health = Health.PROGRESSING


class Member:
    def __init__(self, name, stage):
        self.name, self.stage, self.is_online = name, stage, True
        #: By name: the chart of each workload, and when it was written.
        self.workloads = {}
        self.jobs = {}
        #: Its window is closed until then.
        self.frozen_until = 0
        #: The versions whose ConfigMap is here. Each chart names its own.
        self.configmaps = set()
        self._has_lapsed, self._now = False, 0

    def fault_of(self, chart):
        return chart.fault if self.name in chart.victims else ""

    def pass_time(self, now):
        self._now = now
        for name, job in self.jobs.items():
            job.health = Health.DEGRADED if self.fault_of(job.chart) == name else Health.HEALTHY
        self._has_lapsed |= not self.is_healthy

    def health_of(self, name):
        chart, written = self.workloads[name]
        fault = self.fault_of(chart) if name == "web" else ""
        is_starting = self._now - written < _STARTUP_SECONDS[name]
        if is_starting or fault == "hangs" or (fault == "flaps" and self._now % 21 < 7):
            return Health.PROGRESSING
        return Health.DEGRADED if fault == "crashes" else Health.HEALTHY

    @property
    def is_healthy(self):
        return all(self.health_of(name) is Health.HEALTHY for name in self.workloads)

    def has(self, name, chart):
        return name in self.workloads and self.workloads[name][0] == chart

    def serves(self, chart):
        return self.is_healthy and all(self.has(name, chart) for name in WAVES)

    @property
    def has_errors(self):
        return "web" in self.workloads and self.fault_of(self.workloads["web"][0]) == "errors"

    def work(self, progress, target, chart):
        """Takes the step, and yields each action just before it is taken."""
        if group := hook_runs.due_hooks(progress, target):
            name, run = group.hooks[0].name, progress.hooks
            job, wanted = self.jobs.get(name), Job(f"{run.id}-{run.done}", run.attempt, chart)
            is_retried = job and job.health is Health.DEGRADED and job.attempt != run.attempt
            if not job or job.run != wanted.run or is_retried:
                yield "run", name
                self.jobs[name] = wanted
        for name in WAVES:
            if _is_due(name, progress) and not self.has(name, chart):
                yield "write", name
                self.workloads[name] = chart, self._now
                self.configmaps.add(chart.version)
        if progress.has_reached(Step.PRUNE) and self.configmaps - {chart.version}:
            yield "prune", "ConfigMap"
            self.configmaps &= {chart.version}

    def report(self, progress, target, chart):
        outcomes = {name: self._outcome(name, chart) for name in WAVES}
        group = progress and hook_runs.due_hooks(progress, target)
        if group and (job := self.jobs.get(group.hooks[0].name)):
            outcomes[group.hooks[0].name] = _synced(job.health)
        is_refused = bool(chart) and self.fault_of(chart) == "refused"
        healths = {each.health.health for each in outcomes.values() if each.health}
        unsynced = [name for name in WAVES if not self.has(name, chart)]
        cluster = ClusterState(
            unavailable_reason="" if self.is_online else "unreachable",
            has_copies=bool(self.workloads),
            is_in_sync=not unsynced,
            is_applied=not (is_refused or any(_is_due(name, progress) for name in unsynced)),
            has_unwanted=bool(chart and self.configmaps - {chart.version}),
            is_healthy=healths <= {Health.HEALTHY},
            is_degraded=is_refused or Health.DEGRADED in healths,
            has_lapsed=self._has_lapsed,
        )
        return Evidence(cluster, outcomes.get)

    def forget_lapses(self):
        self._has_lapsed = False

    def _outcome(self, name, chart):
        if self.has(name, chart):
            return _synced(self.health_of(name))
        cause = Cause.WAITING if name in self.workloads else Cause.MISSING
        return Outcome(State.PENDING, cause=cause)


def _synced(health):
    return Outcome(State.SYNCED, health=CopyHealth(health, ""))


def _is_due(name, progress):
    if progress is None or not progress.has_reached(Step.APPLY):
        return False
    return progress.step != Step.APPLY or WAVES[name] <= progress.wave
