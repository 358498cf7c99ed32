"""A model test of whole releases: the real decisions, a simulated fleet, and seeded accidents.

`Referee` checks five rules against what the clusters did, and not what the status says:

- Gates fail closed, and so do checks.
- No release begins on a cluster whose window is closed.
- Nothing irreversible happens before the verdict.
- A failure touches only the clusters that received it.
- A one-off action happens once.
"""

import random
from collections import Counter, defaultdict
from dataclasses import replace

import pytest

from kubeferry.apis.checks import CheckState
from kubeferry.apis.health import Health
from kubeferry.apis.rollout import (
    ACTIVE_PHASES,
    ROLLBACK_PHASES,
    HistoryEntry,
    Phase,
    RolloutSpec,
    RolloutStatus,
)
from kubeferry.apis.steps import Step
from kubeferry.releases import checking, gates, phases, rollback, rollouts, stages, steps
from kubeferry.releases.assignments import Rollout
from kubeferry.releases.checks import Measurement
from kubeferry.releases.situation import Situation
from kubeferry.releases.status import recorded_steps, rollout_status
from kubeferry.releases.target import Target
from tests.support.simulated_member import FAULTS, PROCEDURE, Chart, Member

TICK, SOAK, DEADLINE = 7, 20, 120
STAGES = ("canary", "prod", "rest")
MAY_BE_AWAY = {"canary": 1, "prod": 1, "rest": 0}
QUERY = {"url": "https://prometheus.example.com", "query": "errors", "max": 0}
CHECK = {"name": "errors", "prometheus": QUERY, "intervalSeconds": 2 * TICK}
SPEC = RolloutSpec.load(
    {
        "stages": [
            {"name": name, "clusterSelector": {"matchLabels": {"stage": name}}, "maxUnavailable": 1}
            | more
            for name, more in (
                ("canary", {"soakSeconds": SOAK, "checks": [CHECK]}),
                ("prod", {"approval": True, "maxConcurrent": 1}),
            )
        ],
        "progressDeadlineSeconds": DEADLINE,
        "revisionHistoryLimit": 1,
    }
)


class World:
    """A user, a fleet, and a controller that remembers only what it has stored."""

    def __init__(self, seed):
        self.random, self.now = random.Random(seed), 1000 * TICK
        self.members = {f"c{n}": Member(f"c{n}", STAGES[n // 2]) for n in range(5)}
        self.status, self.state, self.recorded = {}, RolloutStatus(), {}
        self.approval = self.request = ""
        #: The chart, and a count of the edits of other sources.
        self.sources = Chart(1), 0
        self.revisions = {}
        #: What Redis holds, and the time until which Prometheus is down.
        self.measurements, self.down_until = {}, 0
        self.referee = Referee(self)

    # What people and networks do.

    def release(self, fault="", victims=()):
        self.sources = Chart(self.sources[0].version + 1, fault, frozenset(victims)), 0

    def release_a_fault(self):
        self.release(self.random.choice(FAULTS), self.random.sample(sorted(self.members), 2))

    def edit_something_else(self):
        self.sources = self.sources[0], self.sources[1] + 1

    def approve(self, offset=0):
        self.approval = f"prod@{self.state.revision + offset} {self.now}"
        if self.state.phase == Phase.AWAITING_APPROVAL and not offset:
            self.referee.approved = self.state.revision

    def approve_another_revision(self):
        self.approve(self.random.choice((-1, 1)))

    def retry(self):
        self.request = f"retry {self.now}"

    def undo(self):
        if not self.state.why_not_undo(target := self.state.undo_target()):
            self.request = f"undo {target} {self.now}"

    def disconnect(self):
        self.random.choice(list(self.members.values())).is_online = False

    def reconnect(self):
        for member in self.members.values():
            member.is_online = True

    def join(self):
        if (name := f"c{len(self.members)}") < "c7":
            self.members[name] = Member(name, self.random.choice(STAGES))

    def freeze(self):
        member = self.random.choice(list(self.members.values()))
        member.frozen_until = self.now + self.random.randrange(2 * DEADLINE)

    def stop_prometheus(self):
        self.down_until = self.now + self.random.randrange(2 * DEADLINE)

    def flush_redis(self):
        self.measurements = {}

    def disturb(self):
        is_over = self.state.phase not in (*ACTIVE_PHASES, Phase.ROLLING_BACK)
        eagerness = 12 if is_over else 1
        chances = {
            self.release: 0.5 * eagerness,
            self.release_a_fault: 0.6 * eagerness,
            self.edit_something_else: 0.2 * eagerness,
            self.retry: 0.4 * eagerness,
            self.undo: 0.2 * eagerness,
            self.approve: 25,
            self.approve_another_revision: 5,
            self.disconnect: 5,
            self.reconnect: 4,
            self.join: 0.5,
            self.freeze: 2,
            self.stop_prometheus: 0.7,
            self.flush_redis: 2,
            lambda: None: 60,
        }
        self.random.choices(list(chances), list(chances.values()))[0]()

    # What kubeferry does.

    def tick(self, crashes=0.0):
        self.now += TICK
        labels = {name: {"stage": each.stage} for name, each in self.members.items()}
        rollout = Rollout(SPEC, self.state, labels)
        targets = {
            name: self._target(name, each)
            for name, each in rollout.assignments.items()
            if not each.is_frozen
        }
        progress = {it: steps.current(self.recorded.get(it), targets[it]) for it in targets}
        reports = {
            name: self._work(member, progress.get(name), targets.get(name))
            for name, member in self.members.items()
        }
        is_settled = self.random.random() >= crashes
        state, progress = self._decide(rollout, targets, progress, reports, is_settled)
        if self.random.random() >= crashes:
            self._store(rollout, state, progress)

    def run_until(self, phase, ticks=120):
        for _ in range(ticks):
            self.approve()
            self.tick()
            is_latest = self.revisions.get(self.state.revision) == self.sources
            if is_latest and self.state.phase == phase:
                return
        raise AssertionError(f"it is {self.state.phase}: {self.state.message}")

    def chart(self, revision):
        return self.revisions[revision][0]

    def _target(self, name, assignment):
        chart, edits = self.revisions[assignment.revision]
        return Target(
            name,
            PROCEDURE,
            f"{chart.version}.{edits}",
            str(chart.version),
            assignment.revision,
            assignment.rolled_back,
            self.request if self.request.startswith("retry") else "",
            may_wait=name not in self._returning,
        )

    @property
    def _returning(self):
        return {pin.name for pin in self.state.pins if rollback.is_returning(pin)}

    def _awaited_by(self, name):
        return "its window" if self.now < self.members[name].frozen_until else ""

    def _is_blocked(self, progress, target):
        has_begun = not target.may_wait or progress.has_reached(Step.PREPARE)
        return not has_begun and bool(self._awaited_by(target.cluster))

    def _measure(self, state, seen):
        """Runs the checks that are due. The next decision sees their results."""
        for run in checking.runs_on(state, seen):
            if run.due_at is None or run.due_at > self.now:
                continue
            member = self.members[run.pin.name]
            result = CheckState.FAILED if member.has_errors else CheckState.PASSED
            result = CheckState.UNKNOWN if self.now < self.down_until else result
            self.referee.measured(member, run.pin.revision, result)
            self.measurements[member.name, run.check.name] = Measurement(
                result, run=run.id, since=run.pin.healthy_since, at=self.now
            )

    def _work(self, member, progress, target):
        member.pass_time(self.now)
        chart = target and self.chart(target.revision)
        if target:
            self.referee.watch_window(member, target)
        if target and member.is_online:
            self.referee.watch(member, target, progress)
            for verb, name in member.work(progress, target, chart):
                getattr(self.referee, f"before_{verb}")(member, name, target)
        else:
            self.referee.lose_sight(member)
        return member.report(progress, target, chart)

    def _decide(self, rollout, targets, progress, reports, is_settled):
        for name, target in targets.items() if is_settled else ():
            is_blocked = self._is_blocked(progress[name], target)
            advance = steps.advance_while_blocked if is_blocked else steps.advance
            progress[name] = advance(progress[name], target, reports[name])
        blocked = {name for name in targets if self._is_blocked(progress[name], targets[name])}
        clusters = {
            name: each.cluster
            if name in progress and progress[name].has_reached(Step.VERIFY)
            else replace(each.cluster, is_in_sync=False, is_blocked=name in blocked)
            for name, each in reports.items()
        }
        approved, _ = gates.after_approval(self.state, self.approval)
        state, _ = rollouts.after_request(approved, self.request, lambda _: True)
        if self.revisions.get(state.revision) != self.sources:
            number = state.revision + 1
            self.revisions[number] = self.sources
            entry = HistoryEntry(revision=number, id=str(number), digest="-", created="then")
            state = phases.start(state, entry, self.now)
        else:
            is_current = is_settled and state == approved
            seen = Situation(SPEC, self.now, rollout.labels, clusters, is_current)
            seen = replace(seen, awaited_by=self._awaited_by, measurements=self.measurements)
            state = stages.step(state, seen)
            self._measure(state, seen)
        verified = {(pin.name, pin.revision) for pin in state.pins if pin.verified}
        for name, target in targets.items() if is_settled else ():
            is_verified = (name, target.revision) in verified
            progress[name] = steps.finish(progress[name], reports[name].cluster, is_verified)
        return state, progress

    def _store(self, rollout, state, progress):
        before = self.state
        if state != before:
            self.state = rollout_status(rollouts.decision(rollout, state).status)
            assert self.state.pins == state.pins
        changed = [each for name, each in progress.items() if each != self.recorded.get(name)]
        self.recorded |= recorded_steps({"steps": [each.dump() for each in changed]})
        assert self.recorded == progress
        for member in self.members.values():
            member.forget_lapses()
        self.referee.judge(before, self.state)


class Referee:
    def __init__(self, world):
        self._world = world
        #: The revision that the user approved while it was waiting.
        self.approved = None
        #: How often each kind of thing has happened.
        self.seen = Counter()
        self._complete = set()
        # By cluster:
        self._healthy_since = {}
        self._healthy, self._soaked, self._kept = (defaultdict(set) for _ in range(3))
        self._hooks = {}
        #: The revision that each cluster was last given with its window open, or by a rollback.
        self._allowed = {}

    def watch(self, member, target, progress):
        name, revision, now = member.name, target.revision, self._world.now
        if not member.serves(self._world.chart(revision)):
            self.lose_sight(member)
            return
        if self._healthy_since.get(name, (None,))[0] != revision:
            self._healthy_since[name] = revision, now
        self._healthy[name].add(revision)
        if member.stage != "canary":
            self._soaked[name].add(revision)

    def measured(self, member, revision, result):
        """A canary has soaked only once a check passes at the end of its soak."""
        healthy_at, since = self._healthy_since.get(member.name, (None, 0))
        is_over = healthy_at == revision and self._world.now - since >= SOAK
        if is_over and result is CheckState.PASSED:
            self._soaked[member.name].add(revision)

    def watch_window(self, member, target):
        if self._world.now >= member.frozen_until or not target.may_wait:
            self._allowed[member.name] = target.revision

    def lose_sight(self, member):
        self._healthy_since.pop(member.name, None)

    def before_run(self, member, hook, target):
        assert not target.is_rollback, "a rollback runs a hook again"
        assert self._allowed[member.name] == target.revision, "its window is closed"
        chart, last = self._world.chart(target.revision), member.jobs.get(hook)
        occasion = target.revision, target.retry
        if last and last.chart == chart:
            # Another chart's migration may have come in between.
            is_superseded = any(job.chart != chart for job in member.jobs.values())
            assert last.health is Health.DEGRADED or is_superseded, "a hook runs twice"
            assert self._hooks[member.name, hook] != occasion, "a hook is retried unasked"
            self.seen["hook retried"] += 1
        self._hooks[member.name, hook] = occasion

    def before_write(self, member, name, target):
        assert self._allowed[member.name] == target.revision, "its window is closed"
        chart = self._world.chart(target.revision)
        assert member.fault_of(chart) != "refused" or target.is_rollback, "preflight was skipped"
        if not target.is_rollback:
            job = member.jobs["migrate"]
            assert job.health is Health.HEALTHY, "the app does not wait for its migration"
        if name == "web":
            assert member.has("db", chart)
            assert member.health_of("db") is Health.HEALTHY, "a wave does not wait"

    def before_prune(self, member, _name, target):
        is_judged = target.is_rollback or target.revision in self._complete
        proof = self._healthy if is_judged else self._soaked
        assert target.revision in proof[member.name], "it prunes before the verdict"
        self._kept[member.name].add(target.revision)

    def judge(self, before, state):
        self.seen[state.phase] += 1
        had = {pin.name: pin.revision for pin in before.pins}
        moved = {it.name: it.revision for it in state.pins if had.get(it.name) != it.revision}
        is_asked = state.handled_request != before.handled_request
        if is_asked:
            self.approved = None
        for name, revision in moved.items():
            if revision < had.get(name, 0):
                self._check_return(name, had[name], revision, is_asked)
            elif revision not in self._complete and state.phase not in ROLLBACK_PHASES:
                self._check_gates(self._world.members[name], revision)
            elif name in had:
                self.seen["caught up"] += 1
        if state.phase != before.phase:
            self._check_outcome(state)
        # A retry or a failure puts in doubt a revision that was healthy.
        failure = state.entry(state.revision).failure
        for name in self._kept if is_asked else [failure.cluster] if failure else []:
            self._kept[name].discard(state.revision)

    def _check_gates(self, member, revision):
        for stage in STAGES[: STAGES.index(member.stage)]:
            self._check_passed(stage, revision)
        assert member.stage == "canary" or self.approved == revision, "it was not approved"
        assert self._world.now >= member.frozen_until, "its window is closed"

    def _check_passed(self, stage, revision):
        members = [each for each in self._world.members.values() if each.stage == stage]
        soaked = [each for each in members if revision in self._soaked[each.name]]
        missing = [each for each in members if each not in soaked]
        assert soaked, f"{stage} has proved nothing"
        assert len(missing) <= MAY_BE_AWAY[stage], f"too few of {stage} have passed"
        assert not any(each.is_online for each in missing), f"{stage} has not passed"
        chart = self._world.chart(revision)
        assert all(it.serves(chart) for it in soaked if it.is_online), f"{stage} is not healthy"

    def _check_return(self, name, left, revision, is_undo):
        assert revision in self._healthy[name] | self._complete, "it was never healthy there"
        if not is_undo:
            assert left == self._world.state.revision, "the failure had not reached it"
            assert revision >= max(self._kept[name] - {left}, default=0), "it goes too far back"
        self._kept[name] = {each for each in self._kept[name] if each <= revision}
        self.seen["undone" if is_undo else "returned"] += 1

    def _check_outcome(self, state):
        if state.phase == Phase.COMPLETE and state.revision not in self._complete:
            self._check_passed("rest", state.revision)
            self._complete.add(state.revision)
        if state.phase == Phase.ROLLED_BACK:
            for pin in (each for each in state.pins if each.rolled_back):
                is_back = pin.revision in self._healthy[pin.name]
                assert is_back or not self._world.members[pin.name].is_online, "it is not back"


def completed(seed=0):
    world = World(seed)
    world.run_until(Phase.COMPLETE)
    return world


def assert_all_serve(world, chart):
    for member in world.members.values():
        assert member.serves(chart), member.name
        assert member.configmaps == {chart.version}


@pytest.mark.parametrize("seed", range(10))
def test_the_rules_hold_through_accidents_and_releases_still_end_as_they_should(seed):
    world = completed(seed)
    for _ in range(400):
        world.disturb()
        world.tick(crashes=0.08)
    assert world.referee.seen["returned"] + world.referee.seen["undone"]

    world.reconnect()
    world.request, world.down_until = "", 0
    world.release()
    world.run_until(Phase.COMPLETE)
    good = world.sources[0]
    assert_all_serve(world, good)

    world.release(FAULTS[seed % len(FAULTS)], ["c1"])
    world.run_until(Phase.ROLLED_BACK)
    assert_all_serve(world, good)


def test_a_freeze_outlasts_the_deadline_and_holds_back_no_rollback():
    world = completed()
    world.members["c2"].frozen_until = opens = world.now + 3 * DEADLINE
    world.release()
    world.run_until(Phase.COMPLETE)
    assert world.now > opens
    good = world.sources[0]
    world.release("crashes", ["c3"])
    world.run_until(Phase.ROLLING_BACK)
    for member in world.members.values():
        member.frozen_until = float("inf")
    world.run_until(Phase.ROLLED_BACK)
    assert_all_serve(world, good)


def test_a_release_is_paused_and_not_rolled_back_while_prometheus_is_down():
    world = completed()
    world.down_until = float("inf")
    world.release()
    world.run_until(Phase.PAUSED)
    served = [each.serves(world.sources[0]) for each in world.members.values()]
    assert served == [True] * 2 + [False] * 3


def test_a_cluster_that_was_rolled_back_and_then_missed_a_release_catches_up():
    world = completed()
    world.release("crashes", ["c2"])
    world.run_until(Phase.ROLLED_BACK)
    world.members["c0"].is_online = False
    world.release()
    world.run_until(Phase.COMPLETE)
    world.reconnect()
    for _ in range(15):
        world.tick()
    assert_all_serve(world, world.sources[0])


def test_a_rollback_skips_what_was_healthy_only_on_other_clusters():
    world = completed()
    world.release()
    second = world.sources[0]
    while world.state.phase != Phase.AWAITING_APPROVAL:
        world.tick()
    world.release("crashes", ["c0"])
    world.run_until(Phase.ROLLED_BACK)
    assert [each.serves(second) for each in world.members.values()] == [True] * 2 + [False] * 3
