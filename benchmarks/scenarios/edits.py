"""How soon one edit arrives."""

from collections.abc import Iterator
from itertools import islice
from statistics import median

from benchmarks.figures import Figure, Size, p99
from benchmarks.lab import laboratory
from benchmarks.workload import (
    await_edit,
    edit,
    edit_delays,
    first_sync_rate,
    sources,
    watching,
    write,
)
from kubeferry.core.keys import CONFIGMAPS, HUB, Key


def measure(size: Size) -> Iterator[Figure]:
    with laboratory("m1", "m2") as lab:
        lab.join("m1")
        relay = lab.join_from_afar("m2", milliseconds=0)
        lab.start("watch", "worker")
        namespace, apart = sources(lab, 1), lab.new_namespace()
        write(lab, ["m1"], apart, 1)
        first_sync_rate(lab, 1, namespace=namespace)

        def delays(cluster: str = HUB) -> list[float]:
            every = edit_delays(lab, cluster, namespace if cluster == HUB else apart)
            return list(islice(every, size.of(100)))

        lab.settle()
        direct, own = [], []
        for _ in range(size.rounds):
            direct += delays("m1")
            own += delays()
        usual = "a direct write's p50", median(direct)
        yield Figure("one edit, p50", median(own), "ms", *usual, at_most=4)
        yield Figure("one edit, p99", p99(own), "ms", *usual, at_most=8)
        relay.suspend()
        hanging = p99(delays())
        relay.resume()
        yield Figure("from when the other member hangs, p99", hanging, "ms", "usual", p99(own))

        lab.settle()
        before, number = lab.writes("m1"), size.of(1000)
        with watching(lab.clients["m1"], CONFIGMAPS, namespace) as seen:
            values = [edit(lab, Key(HUB, CONFIGMAPS, namespace, "c0")) for _ in range(number)]
            await_edit(seen, values[-1])
        lab.settle()
        copy = lab.clients["m1"].get(Key("m1", CONFIGMAPS, namespace, "c0"))
        if not copy or copy["metadata"]["labels"]["edit"] != values[-1]:
            raise RuntimeError("the last edit did not win")
        yield Figure("rapid edits", lab.writes("m1") - before, "writes", "the edits", number)
