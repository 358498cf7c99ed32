"""The first sync of 1,000 sources."""

from collections.abc import Iterator

from benchmarks.figures import Figure, Size
from benchmarks.lab import Lab, laboratory
from benchmarks.workload import DEPLOYMENT, direct_rate, first_sync_rate, kopf_rate

RATE = "copies/s"


def measure(size: Size) -> Iterator[Figure]:
    number = size.of(1000)
    with laboratory("m1", "m2") as lab:
        _prepare(lab)
        limit, kopf, own, watched = size.alternate(
            lambda: direct_rate(lab, number),
            lambda: kopf_rate(lab, number),
            lambda: first_sync_rate(lab, number),
            lambda: _with_flower(lab, number),
        )
        yield Figure(f"first sync of {number}", own, RATE, "the limit", limit)
        yield Figure("the same", own, RATE, "Kopf", kopf)
        yield Figure("with Flower", watched, RATE, "without", own)
        limit, own = size.alternate(
            lambda: direct_rate(lab, number, DEPLOYMENT),
            lambda: first_sync_rate(lab, number, DEPLOYMENT),
        )
        yield Figure("Deployments", own, RATE, "the limit", limit)
    with laboratory(*(f"m{n}" for n in range(6))) as lab:
        _prepare(lab)
        limit, own = size.alternate(
            lambda: direct_rate(lab, number), lambda: first_sync_rate(lab, number)
        )
        yield Figure("6 members", own, RATE, "the limit", limit)


def _prepare(lab: Lab) -> None:
    for name in list(lab.clients)[1:]:
        lab.join(name)
    lab.start("watch", "worker")
    lab.settle()


def _with_flower(lab: Lab, number: int) -> float:
    with lab.flower():
        return first_sync_rate(lab, number)
