"""Three-stage rollouts on 1,000 simulated members: what one costs, and 100 of them at once.

Those numbers are from KubeFleet's published workload, which ran against real API servers.
"""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median, quantiles

from benchmarks.chart import line_chart
from benchmarks.figures import Figure, Size
from benchmarks.lab import Lab, laboratory
from benchmarks.simulation.member import STUCK_IMAGE
from benchmarks.simulation.members import SimulatedMembers
from benchmarks.workload import (
    APP,
    DEPLOYMENT,
    edit,
    in_parallel,
    propagate,
    release,
    watching,
    write,
)
from kubeferry.apis.rollout import Phase
from kubeferry.core import times
from kubeferry.core.keys import HUB, Key

_CHART = Path(__file__).parents[2] / "docs/reference/rollout-cost.svg"
# Each of the simultaneous rollouts is on one of these groups of members.
_GROUPS = 10
# How long each member takes to roll a Deployment out.
_MEMBER_SECONDS = 1


def measure(size: Size) -> Iterator[Figure]:
    few, some, many = (size.of(each) * _GROUPS for each in (10, 30, 100))
    with _fleet(many) as large:
        with ExitStack() as stack:
            fleets = [*(stack.enter_context(_fleet(each)) for each in (few, some)), large]
            apps = [App.install(each, each.names) for each in fleets]
            for app in apps:
                app.completed_at()
            costs = size.alternate(*(partial(_cost, app) for app in apps))
        name = f"a rollout over {many} simulated members, for each member"
        yield Figure(name, costs[-1], "ms of CPU", f"over {few}", costs[0], at_most=1.3)
        if size.scale == 1:
            title, points = "CPU for each member of one rollout, in ms", (few, some, many)
            by_size = dict(zip(points, costs, strict=True))
            _CHART.write_text(line_chart(title, "simulated members", by_size))
        yield from _at_once(size, large, size.of(100))


@dataclass(frozen=True)
class Fleet:
    lab: Lab
    members: SimulatedMembers
    names: Sequence[str]

    def writes(self) -> int:
        asked = self.members.requests()
        return sum(asked[f"patch {sample.gvr.resource}"] for sample in APP)


@contextmanager
def _fleet(number: int, groups: int = _GROUPS) -> Iterator[Fleet]:
    with laboratory() as lab:
        lab.start("watch", "worker")
        members, names = SimulatedMembers(lab), [f"m{index}" for index in range(number)]
        members.join(number, lambda index: {"group": str(index % groups)})
        for name in names:
            members.play_deployment_controller(name, _MEMBER_SECONDS)
        yield Fleet(lab, members, names)


@dataclass
class App:
    """Three objects in a namespace of their own, and the policy that rolls them out."""

    fleet: Fleet
    names: Sequence[str]
    policy: Key
    revision: int = 1

    @classmethod
    def install(cls, fleet: Fleet, names: Sequence[str], **labels: str) -> "App":
        """`names` are the members that have the `labels`."""
        lab, early = fleet.lab, max(2, len(names) // 10)
        namespace = lab.new_namespace()
        for sample in APP:
            write(lab, [HUB], namespace, 1, sample)
        stages = [
            {"name": "canary", "clusters": names[:1]},
            {"name": "early", "clusters": names[1:early]},
            {"name": "late"},
        ]
        policy = propagate(
            lab,
            namespace,
            *(sample.entry | {"name": "c0"} for sample in APP),
            placement={"clusterSelector": {"matchLabels": labels}},
            rollout={"stages": stages},
        )
        return cls(fleet, names, policy)

    @property
    def deployment(self) -> Key:
        return Key(HUB, DEPLOYMENT.gvr, self.policy.namespace, "c0")

    def release(self, image: str = "web") -> float:
        """Changes all three objects. Returns when it began, in seconds since 1970."""
        began = time.time()
        release(self.fleet.lab, self.deployment, image)
        for sample in APP:
            if sample is not DEPLOYMENT:
                edit(self.fleet.lab, Key(HUB, sample.gvr, self.policy.namespace, "c0"))
        self.revision += 1
        return began

    def completed_at(self, phase: Phase = Phase.COMPLETE) -> float:
        """Waits for the latest revision's end. The status says when that was."""
        lab = self.fleet.lab

        def ended() -> str:
            rollout = (lab.hub.get(self.policy) or {}).get("status", {}).get("rollout", {})
            has_ended = (rollout.get("phase"), rollout.get("revision")) == (phase, self.revision)
            return str(rollout["history"][-1]["stages"][-1]["ended"]) if has_ended else ""

        lab.wait(ended, pause=1)
        # The status has whole seconds, so round up.
        return times.parse(ended()) + 1


def _cost(app: App) -> float:
    """The CPU time of kubeferry and Redis for each member of a rollout, in milliseconds."""
    fleet, lab = app.fleet, app.fleet.lab
    lab.wait(lab.is_idle)
    written, before = fleet.writes(), lab.all_cpu_seconds()
    app.release()
    app.completed_at()
    lab.wait(lab.is_idle)
    used = lab.all_cpu_seconds() - before
    if (writes := fleet.writes() - written) < len(APP) * len(app.names):
        raise RuntimeError(f"the rollout is Complete after only {writes} writes")
    return used / len(app.names) * 1000


def _at_once(size: Size, fleet: Fleet, number: int, groups: int = _GROUPS) -> Iterator[Figure]:
    """One further rollout fails in each round, when the others have written half their copies."""
    lab, memory, threads = fleet.lab, [], []
    failing, *apps = (
        App.install(fleet, fleet.names[index % groups :: groups], group=str(index % groups))
        for index in range(number + 1)
    )
    copies = len(APP) * sum(len(app.names) for app in apps)

    def has_written(count: float) -> bool:
        memory.append(lab.megabytes())
        threads.append(lab.running["worker"].num_threads())
        return fleet.writes() >= count

    def one_round() -> tuple[float, float]:
        lab.wait(lab.is_idle)
        failing.release(STUCK_IMAGE)
        _await_canary(failing)
        written = fleet.writes()
        with ThreadPoolExecutor(len(apps)) as pool:
            began = list(pool.map(App.release, apps))
        lab.wait(lambda: has_written(written + copies / 2), pause=2)
        rollback = _seconds_to_roll_back(failing)
        lab.wait(lambda: has_written(written + copies), pause=2)
        seconds = [app.completed_at() - at for app, at in zip(apps, began, strict=True)]
        failing.completed_at(Phase.ROLLED_BACK)
        return quantiles(seconds, n=10, method="inclusive")[-1], rollback

    in_parallel(App.completed_at, [failing, *apps])
    p90, rollback = map(median, zip(*(one_round() for _ in range(size.rounds)), strict=True))
    where = f"{len(failing.names)} of {len(fleet.names)} simulated members"
    yield Figure(f"{number} rollouts at once, each on {where}, p90", p90, "s", at_most=180)
    yield Figure("memory at its peak", max(memory), "MB", at_most=2000)
    yield Figure("a worker's threads at their peak", max(threads), "threads", at_most=320)
    yield Figure("from a bad verdict to the rollback's first write", rollback, "s", at_most=3)


def _await_canary(app: App) -> None:
    canary, key = app.fleet.members.client(app.names[0]), app.deployment.on(app.names[0])
    app.fleet.lab.wait(lambda: STUCK_IMAGE in str(canary.get(key)), pause=0.2)


def _seconds_to_roll_back(app: App) -> float:
    """From the canary's Deployment reporting a failure until the Deployment is written again."""
    canary, key = app.fleet.members.client(app.names[0]), app.deployment.on(app.names[0])
    live = canary.get(key) or {}
    generation = live["metadata"]["generation"]
    failure = {"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}
    status = {"observedGeneration": generation, "conditions": [failure]}
    with watching(canary, key.gvr, key.namespace, key.name) as seen:
        started = time.perf_counter()
        canary.update_status(key, live | {"status": status})
        next(each for each in seen if each["generation"] > generation)
        return time.perf_counter() - started
