"""Tenants' Pods on their way to the host."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice

from benchmarks.figures import Figure, Size
from benchmarks.lab import Lab, laboratory
from benchmarks.workload import POD_SPEC, Sample, watching, write
from kubeferry.clusters.hub import new_object
from kubeferry.core.keys import HUB, PODS, SERVICE_ACCOUNTS, Key
from kubeferry.modes.tenants.setup import ensure_tenant

_TENANTS = ("t1", "t2", "t3", "t4")
_POD = Sample(PODS, "Pod", {"spec": POD_SPEC})


def measure(size: Size) -> Iterator[Figure]:
    each = size.of(125)
    with laboratory(*_TENANTS) as lab:
        for name in _TENANTS:
            lab.join(name, role="Tenant")
            ensure_tenant(lab.hub, name, HUB)
        lab.start("watch", "worker")
        limit, own = size.alternate(lambda: _direct_rate(lab, 4 * each), lambda: _rate(lab, each))
        yield Figure(
            f"{4 * each} Pods from 4 tenants", own, "Pods/s", "creating them", limit, at_least=0.2
        )
        delays = _beside_a_flood(lab, size.of(500))
        name = f"a Pod while another tenant makes {size.of(500)}, slowest of {len(delays)}"
        yield Figure(name, max(delays), "s")


def _namespace(lab: Lab, *clusters: str) -> str:
    namespace = lab.new_namespace(*clusters)
    for name in clusters:
        key = Key(name, SERVICE_ACCOUNTS, namespace, "default")
        lab.clients[name].create(key, new_object(key, "ServiceAccount"))
    lab.settle()
    return namespace


def _direct_rate(lab: Lab, number: int) -> float:
    namespace = _namespace(lab, HUB)
    started = time.perf_counter()
    write(lab, [HUB], namespace, number, _POD)
    return number / (time.perf_counter() - started)


def _rate(lab: Lab, each: int) -> float:
    """The tenants' own servers share the cores, so the Pods are made there beforehand."""
    namespace = _namespace(lab, *_TENANTS)
    lab.stop("worker")
    write(lab, _TENANTS, namespace, each, _POD)
    with watching(lab.hub, PODS, "") as seen:
        lab.start("worker")
        times = [time.perf_counter() for _ in islice(seen, each * len(_TENANTS))]
    return (len(times) - 1) / (times[-1] - times[0])


def _beside_a_flood(lab: Lab, number: int) -> list[float]:
    """Seconds from creating a Pod until the host has it, for as long as the flood's Pods arrive."""
    namespace, delays = _namespace(lab, "t1", "t2"), []
    with ThreadPoolExecutor() as pool, watching(lab.hub, PODS, "") as seen:
        pool.submit(write, lab, ["t1"], namespace, number, _POD)
        flooded = 0
        for index in count():
            if flooded >= number:
                break
            time.sleep(0.5)
            key, started = Key("t2", PODS, namespace, f"probe{index}"), time.perf_counter()
            lab.clients["t2"].create(key, _POD.at(key))
            while next(seen)["name"] != key.name:
                flooded += 1
            delays.append(time.perf_counter() - started)
    return delays
