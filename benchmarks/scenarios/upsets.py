"""Resyncs, restarts and a backlog with 10,000 sources in sync; and large objects."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import takewhile

from benchmarks.figures import Figure, Size, p99
from benchmarks.lab import Lab, laboratory
from benchmarks.workload import (
    CONFIGMAP,
    edit_delays,
    first_sync_rate,
    is_synced,
    propagate,
    sources,
)
from kubeferry.apis.tasks import RESYNC
from kubeferry.core.keys import HUB

PROCESSES = ("watch", "worker", "beat")


def measure(size: Size) -> Iterator[Figure]:
    number = size.of(10_000)
    with laboratory("m1", "m2") as lab:
        lab.prepare(*PROCESSES)
        namespace = sources(lab, number)
        rate = first_sync_rate(lab, number, namespace=namespace)
        yield from _at_rest(lab, first_sync_seconds=2 * number / rate)
        yield from _edits_in_a_backlog(lab, namespace)
    yield _large_objects(size.of(1000))


def _at_rest(lab: Lab, first_sync_seconds: float) -> Iterator[Figure]:
    def restart(meanwhile: Callable[[], object] = lambda: None) -> None:
        lab.stop(*PROCESSES)
        meanwhile()
        lab.start(*PROCESSES)

    before = lab.writes()
    upsets: dict[str, Callable[[], object]] = {
        "resync": lambda: lab.store.send(RESYNC, {}),
        "restart": restart,
        "restart with Redis flushed": lambda: restart(lab.redis.flushall),
    }
    for name, upset in upsets.items():
        upset()
        yield Figure(name, lab.settle(), "s", "the first sync", first_sync_seconds)
    yield Figure("in all three", lab.writes() - before, "writes")


def _edits_in_a_backlog(lab: Lab, namespace: str) -> Iterator[Figure]:
    relabel = {"mergePatch": {"metadata": {"labels": {"round": "2"}}}}
    policy = propagate(lab, namespace, CONFIGMAP.entry, overrides=[relabel])
    every = edit_delays(lab, HUB, namespace, pause=0.2)
    delays = list(takewhile(lambda _: not is_synced(lab, policy), every))
    yield Figure(f"one edit while all are rewritten, p99 of {len(delays)}", p99(delays), "ms")


def _large_objects(number: int) -> Figure:
    heavy = replace(CONFIGMAP, content={"data": {"payload": "x" * 102_400}}, by_kubectl=True)
    memory = []
    for sample in (CONFIGMAP, heavy):
        with laboratory("m1", "m2") as lab:
            lab.prepare(*PROCESSES)
            first_sync_rate(lab, number, sample)
            lab.settle()
            memory.append(lab.megabytes())
    return Figure(f"memory with {number} of 100 KiB", memory[1], "MB", "with 1 KiB", memory[0])
