"""10,000 sources: their first sync, and their cost at rest."""

from collections.abc import Iterator
from statistics import median

from benchmarks.figures import Figure, Size
from benchmarks.lab import laboratory
from benchmarks.scenarios.throughput import RATE
from benchmarks.workload import direct_rate, first_sync_rate, sources
from kubeferry.core.keys import HUB


def measure(size: Size) -> Iterator[Figure]:
    number = size.of(10_000)
    #: From each of kubeferry's rounds: the writes to the hub, the memory and the cores at rest.
    costs: list[tuple[int, float, float]] = []

    # Each round has a new sandbox, so that no round pays for the objects of another.
    def bare() -> float:
        with laboratory("m1", "m2") as lab:
            lab.prepare()
            return direct_rate(lab, number)

    def own() -> float:
        with laboratory("m1", "m2") as lab:
            lab.prepare("watch", "worker", "beat")
            namespace = sources(lab, number)
            before = lab.writes(HUB)
            rate = first_sync_rate(lab, number, namespace=namespace)
            writes, memory = lab.writes(HUB) - before, lab.megabytes()
            lab.settle()
            costs.append((writes, memory, lab.cores_at_rest(size.of(5))))
            return rate

    limit, rate = size.alternate(bare, own)
    writes, memory, cores = map(median, zip(*costs, strict=True))
    yield Figure(f"first sync of {number}", rate, RATE, "a bare writer", limit, at_least=0.6)
    yield Figure("writes to the hub", writes, "writes", "the sources", number)
    yield Figure("memory", memory, "MB")
    yield Figure("at rest", cores, "cores")
