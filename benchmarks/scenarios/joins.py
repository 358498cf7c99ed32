"""A fleet of simulated members that joins a hub whose policies select them all."""

import time
from collections.abc import Iterator

from benchmarks.figures import Figure, Size
from benchmarks.lab import laboratory
from benchmarks.simulation.members import SimulatedMembers
from benchmarks.workload import CONFIGMAP, propagate, sources

_POLICIES = 5


def measure(size: Size) -> Iterator[Figure]:
    number = size.of(400)
    (seconds,) = size.alternate(lambda: _seconds_to_join(number))
    name = f"joining {number} simulated members, until {_POLICIES} policies are Ready on them"
    yield Figure(name, seconds, "s", at_most=60)


def _seconds_to_join(number: int) -> float:
    with laboratory() as lab:
        lab.start("watch", "worker")
        members = SimulatedMembers(lab)
        for _ in range(_POLICIES):
            propagate(lab, sources(lab, 1), CONFIGMAP.entry)
        lab.wait(lab.is_idle)
        started = time.perf_counter()
        members.join(number)
        lab.wait(lambda: members.requests()["patch configmaps"] >= _POLICIES * number, pause=0.5)
        lab.wait(lambda: lab.is_idle() and lab.is_ready(), pause=0.5)
        return time.perf_counter() - started
