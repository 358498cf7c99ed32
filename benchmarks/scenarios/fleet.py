"""A hub with 1,000 simulated members: 300,000 copies by 1,000 policies.

Those numbers are from KubeFleet's published workload, which ran against real API servers.
"""

import time
from collections.abc import Iterator
from functools import partial

from benchmarks.figures import Figure, Size
from benchmarks.lab import Lab, laboratory
from benchmarks.simulation.members import SimulatedMembers
from benchmarks.workload import (
    APP,
    in_parallel,
    is_synced,
    propagate,
)
from kubeferry.core.keys import HUB, Key

# A policy of the crowd places its objects on one of these groups of members.
_GROUPS = 10


def measure(size: Size) -> Iterator[Figure]:
    each = size.of(100)
    with laboratory() as lab:
        lab.start("watch", "worker")
        members = SimulatedMembers(lab)
        members.join(each * _GROUPS, lambda index: {"group": str(index % _GROUPS)})
        yield from _crowd(size, lab, members, each)


def _crowd(size: Size, lab: Lab, members: SimulatedMembers, each: int) -> Iterator[Figure]:
    policies, namespace = size.of(1000), lab.new_namespace()
    copies, memory = policies * len(APP) * each, []

    def is_done() -> bool:
        memory.append(lab.megabytes())
        return lab.is_idle() and lab.is_ready()

    started, before, asked = time.perf_counter(), lab.cpu_by_process(), members.requests()
    in_parallel(partial(_place, lab, namespace), range(policies))
    lab.wait(is_done, pause=2)
    seconds, cpu = time.perf_counter() - started, lab.cpu_by_process()
    asked = members.requests() - asked
    if (writes := sum(asked[f"patch {sample.gvr.resource}"] for sample in APP)) < copies:
        raise RuntimeError(f"every policy is Ready after only {writes} writes")
    yield Figure(f"{copies} copies by {policies} policies, on {each} members each", seconds, "s")
    for name, used in cpu.items():
        yield Figure(f"a copy, in {name}", (used - before[name]) / copies * 1000, "ms of CPU")
    yield Figure("a copy", asked.total() / copies, "requests to members")
    yield Figure("memory at its peak", max(memory), "MB", at_most=2000)
    yield Figure("at rest", lab.cores_at_rest(size.of(20)), "cores", at_most=0.5)
    further = iter(range(policies, policies + size.rounds))

    def one_more() -> float:
        began, policy = time.perf_counter(), _place(lab, namespace, next(further))
        lab.wait(lambda: is_synced(lab, policy))
        return time.perf_counter() - began

    with size.machine:
        (seconds,) = size.alternate(one_more)
    yield Figure("a further policy, until Ready", seconds, "s", at_most=5)


def _place(lab: Lab, namespace: str, index: int) -> Key:
    for sample in APP:
        key = Key(HUB, sample.gvr, namespace, f"c{index}")
        lab.hub.create(key, sample.at(key))
    entries = (sample.entry | {"name": f"c{index}"} for sample in APP)
    group = {"clusterSelector": {"matchLabels": {"group": str(index % _GROUPS)}}}
    return propagate(lab, namespace, *entries, name=f"p{index}", placement=group)
