"""One seed: the workloads under faults, and then the checks."""

import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from random import Random

from kubeferry.apis.kinds import ReadyCondition
from kubeferry.state.broker import PREFIX
from tests.faults.faults import draw
from tests.faults.history import Excuse
from tests.faults.rig import LEASE_SECONDS, PROCESSES
from tests.faults.settling import await_none, await_silence

RECOVERY_SECONDS = 30
SILENCE_SECONDS = 3
# The time-out of each `status --wait`, and the pause before the next.
_WAIT_SECONDS, _BETWEEN_WAITS_SECONDS = 3, 1


@dataclass(frozen=True)
class Result:
    source_writes: int
    copy_changes: int
    #: Steps back to older content that a lost lease excuses.
    late_writes: int
    passed_waits: int
    prunes: int
    #: From the end of the last fault until copies equalled sources.
    recovery_seconds: float
    #: The workloads' own counts.
    tally: dict[str, int]


class Trial:
    def __init__(self, rig, seed, faults=None):
        self._rig, self._seed, self._workloads = rig, seed, list(rig.workloads.values())
        self._schedule = draw(self._chance("schedule"), faults)
        self._excuses, self._prunes, self._passed_waits = [], set(), 0
        #: When each fault began and ended, to be read beside the logs.
        self.diary = []

    def run(self):
        rig, workloads = self._rig, self._workloads
        self._clear()
        logged = rig.logs()
        with ExitStack() as stack:
            for workload in workloads:
                workload.begin(self._excuses)
                stack.callback(workload.end)
                workload.fill()
            await_none(self._differences, RECOVERY_SECONDS, "before any fault")
            for workload in workloads:
                workload.lead_in(self._chance(f"{workload.name} lead-in"))
            recovery = self._suffer_and_recover()
            self._check_rest()
        violations = [each for workload in workloads for each in workload.violations()]
        assert not violations, "; ".join(violations)
        for name, log in rig.logs().items():
            assert "Traceback" not in log[len(logged[name]) :], f"{name} logged a traceback"
        return Result(
            sum(workload.writes for workload in workloads),
            sum(len(workload.history.changes) for workload in workloads),
            sum(len(list(workload.history.steps_back())) for workload in workloads),
            self._passed_waits,
            len(self._prunes),
            recovery,
            {what: count for each in workloads for what, count in each.tally().items()},
        )

    def _chance(self, purpose):
        """One for each thread, so that timing does not change what is drawn."""
        return Random(f"{self._seed} {purpose}")

    def _clear(self):
        """Makes each seed start from much the same state, whichever seed ran before it."""
        for workload in self._workloads:
            if workload.mortal:
                workload.clear()
                # One at a time, to stay below the prune guard's limit.
                await_none(workload.differences, RECOVERY_SECONDS, "after clearing")
        await_none(self._rig.absentees, RECOVERY_SECONDS, "before any fault")
        self._receipts = self._resyncs()

    def _suffer_and_recover(self):
        """Returns how long the recovery took. `status --wait` is run again and again meanwhile."""
        recovered = threading.Event()
        with ThreadPoolExecutor(1) as thread:
            waiting = thread.submit(self._keep_waiting, recovered)
            try:
                self._suffer()
                recovery = await_none(self._recover, RECOVERY_SECONDS, "after the last fault")
            finally:
                recovered.set()
        waiting.result()
        return recovery

    def _suffer(self):
        turns, stopping = defaultdict(list), threading.Event()
        for start, fault in self._schedule:
            turns[fault.victim].append((time.monotonic() + start, fault))
        with ThreadPoolExecutor(len(self._workloads) + len(turns)) as threads:
            working = [
                threads.submit(workload.run, self._chance(workload.name), stopping)
                for workload in self._workloads
            ]
            try:
                list(threads.map(self._strike, turns.values()))
            finally:
                stopping.set()
        for each in working:
            each.result()

    def _strike(self, turns):
        for start, fault in turns:
            time.sleep(max(0, start - time.monotonic()))
            since, clock = time.monotonic(), time.strftime("%X")
            remark = fault.strike(self._rig, self._chance(fault.name))
            until = time.monotonic() + LEASE_SECONDS
            self._excuses.append(Excuse(fault.late_writes, since, until))
            entry = f"{clock} to {time.strftime('%X')} {fault.name}"
            self.diary.append(f"{entry}: {remark}" if remark else entry)

    def _keep_waiting(self, recovered):
        while not recovered.wait(_BETWEEN_WAITS_SECONDS):
            self._wait_for_status()

    def _wait_for_status(self):
        """Runs `status --wait`, and returns its complaint. If it passes, the histories note it."""
        since = self._rig.version()
        for workload in self._workloads:
            workload.before_wait()
        done = self._rig.wait_for_status(_WAIT_SECONDS)
        assert "Traceback" not in done.stderr, done.stderr
        if done.returncode:
            return [done.stderr.strip()]
        until = self._rig.version()
        for workload in self._workloads:
            workload.wait_passed(since, until)
        self._passed_waits += 1
        return []

    def _recover(self):
        """Returns the differences, and prunes where an admin would have to.

        A hold does not end while it has the copy of a source that was deleted unseen.
        """
        found = []
        for workload in self._workloads:
            found += (differences := workload.differences())
            are_left_over = differences and all(each.endswith("no source") for each in differences)
            if are_left_over and workload.may_be_held and self._is_held(workload):
                workload.may_be_held = False
                said = self._rig.ferry.cli("resync", "--prune", "-n", workload.name).stdout
                self._prunes.add(f"{PREFIX}receipt:{said.split()[1]}")
                self.diary.append(f"{time.strftime('%X')} pruned {workload.name}")
        return found

    def _is_held(self, workload):
        ready = ReadyCondition.of(self._rig.ferry.hub.get(workload.policy()))
        return ready.reason == "PruneHeld" and "have no source" in ready.message

    def _check_rest(self):
        rig = self._rig
        await_none(self._wait_for_status, RECOVERY_SECONDS, "after copies were in sync")
        unasked = self._resyncs() - self._receipts - self._prunes
        assert not unasked, "a resync ran, and may have hidden a fault"
        await_none(rig.absentees, RECOVERY_SECONDS, "after copies were in sync")
        rig.redis.mend()
        await_silence(rig.writes, SILENCE_SECONDS, RECOVERY_SECONDS)
        assert not (late := self._differences()), f"out of sync again: {'; '.join(late)}"
        await_none(self._missed, RECOVERY_SECONDS, "after writes had stopped")
        ended = [name for name in PROCESSES if rig.ferry.running[name].poll() is not None]
        assert not ended, f"{', '.join(ended)} ended unasked"

    def _resyncs(self):
        return set(self._rig.redis.master.keys(f"{PREFIX}receipt:*"))

    def _differences(self):
        return [each for workload in self._workloads for each in workload.differences()]

    def _missed(self):
        return [each for witness in self._rig.witnesses() for each in witness.missed()]
