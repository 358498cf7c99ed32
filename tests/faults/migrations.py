"""Charts with a migration, installed and upgraded under faults.

Each seed has a chart and a policy of its own. The seeds run side by side and share the faults,
which therefore find each release at another step. The checks go by the members' watches.
"""

import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from random import Random
from types import SimpleNamespace

from kubeferry.apis.kinds import ReadyCondition
from kubeferry.kube.errors import KubeError
from tests.faults.deployments import DEPLOYMENTS, JOBS, JobController, has_succeeded
from tests.faults.faults import FAULTS
from tests.faults.settling import await_none
from tests.faults.witness import Witness
from tests.support import objects
from tests.support.charts import MIGRATION, App, hook, image_of, workload
from tests.support.kube import Refused

NAMESPACE, VERSIONS = "charts", 2
# A restore or a rebuild loses the record of what has run, and these two need the other workloads.
_FAULTS = [
    it for it in FAULTS if not it.is_slow and it.name not in ("slip-policies", "stop-member")
]
_START_SECONDS = 20
# How long all the releases take depends on the machine, so only a standstill fails.
_STANDSTILL_SECONDS = 90


class Chart:
    """One seed. It decides the policy, the hook's deletion policy, and when the chart starts."""

    def __init__(self, rig, seed):
        random = Random(f"{seed} chart")
        self._rig, self._name, self._version = rig, f"chart-{seed}", 0
        self._starts_at = time.monotonic() + random.uniform(0, _START_SECONDS)
        self._deleted = random.choice(("before-hook-creation", "hook-succeeded"))
        self._user_deletes_job = random.random() < 0.5
        self._clusters, spec = ["us"], {}
        if random.random() < 0.3:
            self._clusters = ["eu", "us"]
            spec = {"rollout": {"stages": [{"name": "canary", "clusters": ["eu"]}]}}
        self._app = App(rig.ferry, NAMESPACE, self._name, clusters=self._clusters, **spec)
        self._is_done = False

    def go_on(self, running):
        """Makes the next release once the last has arrived. Returns what it still waits for."""
        if self._is_done:
            return []
        has_arrived = all(
            running.get((it, self._name), 0) == self._version for it in self._clusters
        )
        why = f"version {self._version} has not arrived"
        with suppress(KubeError, Refused):
            if has_arrived and time.monotonic() >= self._starts_at:
                why = self._take_turn()
        return [] if self._is_done else [f"{self._name}: {why}"]

    def _take_turn(self):
        version = self._version + 1
        job = hook(NAMESPACE, self._name, MIGRATION, version, deleted=self._deleted)
        if self._version and self._user_deletes_job:
            self._rig.clusters["us"].delete(job)
        if version <= VERSIONS:
            self._app.release(job, workload(NAMESPACE, self._name, version))
            self._version = version
            return f"version {version} has only just been released"
        ready = ReadyCondition.of(self._rig.ferry.hub.get(self._app.policy))
        self._is_done = ready.reason == "Synced"
        return ready.message


class MigrationTrial:
    def __init__(self, rig, seeds, faults=None):
        self._rig, self._seeds, self._faults = rig, seeds, faults or _FAULTS
        self._history = SimpleNamespace(changes=[])
        self.diary = []

    def run(self):
        """Returns how many migrations ran."""
        rig, logged = self._rig, self._rig.logs()
        rig.ferry.hub.create(objects.namespace(NAMESPACE))
        with ExitStack() as stack:
            witnesses = []
            for member in (rig.clusters["eu"], rig.clusters["us"]):
                stack.enter_context(closing(JobController(member)))
                for kind in (JOBS, DEPLOYMENTS):
                    witness = Witness(member, kind, "chart-", self._history, _version_of)
                    witnesses.append(stack.enter_context(closing(witness)))
            self._charts = [Chart(rig, seed) for seed in self._seeds]
            self._suffer()
            self._finish()
            # If a hook were still to run again, this would bring it out.
            rig.redis.mend()
            rig.ferry.resync(namespace=NAMESPACE)
            await_none(lambda: [it for each in witnesses for it in each.missed()], 30, "at the end")
        changes = self._history.changes
        assert not (found := violations(changes)), "; ".join(found)
        for name, log in rig.logs().items():
            assert "Traceback" not in log[len(logged[name]) :], f"{name} logged a traceback"
        return len(_runs(changes))

    def _suffer(self):
        random, turns = Random(f"{self._seeds} faults"), defaultdict(list)
        for fault in random.sample(self._faults, len(self._faults)):
            turns[fault.victim].append(fault)
        with ThreadPoolExecutor(len(turns)) as threads:
            striking = [threads.submit(self._strike, each) for each in turns.values()]
            while not all(each.done() for each in striking):
                self._go_on()
                time.sleep(0.2)
        for each in striking:
            each.result()

    def _strike(self, faults):
        for fault in faults:
            random = Random(f"{self._seeds} {fault.name}")
            time.sleep(random.uniform(2, 5))
            self.diary.append(f"{time.strftime('%X')} {fault.name}")
            fault.strike(self._rig, random)

    def _finish(self):
        changes, recovered_at = self._history.changes, time.monotonic()
        while (left := self._go_on()) and not violations(changes.copy()):
            moved_at = max([recovered_at, *(each.seen_at for each in changes[-1:])])
            assert time.monotonic() - moved_at < _STANDSTILL_SECONDS, "; ".join(left)
            time.sleep(0.5)

    def _go_on(self):
        apps = (each for each in self._history.changes.copy() if each.obj["kind"] == "Deployment")
        running = {(each.cluster, each.name): each.edit for each in apps}
        return [why for chart in self._charts for why in chart.go_on(running)]


def violations(changes):
    found = [
        f"migration {version} of {name} ran {len(uids)} times on {cluster}"
        for (cluster, name, version), uids in _runs(changes).items()
        if len(uids) > 1
    ]
    migrated = set()
    for change in sorted(changes, key=lambda each: each.version):
        release = change.cluster, change.name, change.edit
        if change.obj["kind"] == "Job":
            migrated |= {release} if has_succeeded(change.obj) else set()
        elif release not in migrated:
            found.append(f"{change} got version {change.edit} before its migration had succeeded")
    return found


def _runs(changes):
    """By cluster, chart and version: the UIDs of its Jobs."""
    runs = defaultdict(set)
    for each in changes:
        if each.obj["kind"] == "Job":
            runs[each.cluster, each.name, each.edit].add(each.obj["metadata"]["uid"])
    return runs


def _version_of(obj):
    return {"edit": image_of(obj).partition(":")[2]}
