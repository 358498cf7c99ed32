"""The first sync of 1,000 sources: its rate and CPU time, and its rate to distant members."""

import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from statistics import median

from benchmarks.figures import Figure, Size
from benchmarks.lab import Lab, laboratory
from benchmarks.workload import (
    CONFIGMAP,
    DEPLOYMENT,
    direct_rate,
    first_sync_rate,
    kopf_rate,
    sources,
)
from kubeferry.core.keys import CONFIGMAPS, Key
from kubeferry.kube.client import Client
from kubeferry.modes.propagation.types import PROPAGATION
from kubeferry.sandbox import processes

RATE = "copies/s"
_MEMBERS = ("m1", "m2")
_FAR_MILLISECONDS = 100


def measure(size: Size) -> Iterator[Figure]:
    number = size.of(1000)
    with laboratory(*_MEMBERS) as lab:
        lab.prepare()
        yield from _first_sync(size, lab, number)
        kopf, own = size.alternate(
            lambda: kopf_rate(lab, number), lambda: first_sync_rate(lab, number)
        )
        yield Figure("the same", own, RATE, "Kopf", kopf)
        limit, own = size.alternate(
            lambda: direct_rate(lab, number, DEPLOYMENT), lambda: _deployments_rate(lab, number)
        )
        yield Figure("Deployments", own, RATE, "a bare writer", limit, at_least=0.6)


def measure_far(size: Size) -> Iterator[Figure]:
    number = size.of(1000)
    with laboratory(*_MEMBERS) as lab:
        for name in _MEMBERS:
            lab.join_from_afar(name, _FAR_MILLISECONDS)
        lab.start("watch", "worker")
        lab.settle()
        clients = {name: _through_relay(lab, name) for name in _MEMBERS}
        limit, own = size.alternate(
            partial(_far_rate, lab, clients, number), partial(first_sync_rate, lab, number)
        )
        name = f"first sync of {number}, {_FAR_MILLISECONDS} ms away"
        yield Figure(name, own, RATE, "a bare writer", limit, at_least=0.85)


def _first_sync(size: Size, lab: Lab, number: int) -> Iterator[Figure]:
    """The rate of a first sync of ConfigMaps, and the CPU time for each copy."""
    servers_cpu: list[float] = []
    own_cpu: list[float] = []

    def costed(rate: Callable[[], float], cpu: Callable[[], float], costs: list[float]) -> float:
        before, result = cpu(), rate()
        costs.append((cpu() - before) / (number * len(lab.members)) * 1000)
        return result

    def bare() -> float:
        rate = partial(direct_rate, lab, number)
        return costed(rate, partial(_servers_cpu_seconds, lab), servers_cpu)

    def own() -> float:
        rate = partial(first_sync_rate, lab, number, namespace=sources(lab, number))
        return costed(rate, lab.all_cpu_seconds, own_cpu)

    limit, rate = size.alternate(bare, own)
    yield Figure(f"first sync of {number}", rate, RATE, "a bare writer", limit, at_least=0.6)
    baseline = "the API server's and etcd's for a bare apply", median(servers_cpu)
    yield Figure("a copy", median(own_cpu), "ms of CPU", *baseline, at_most=0.75)


def _deployments_rate(lab: Lab, number: int) -> float:
    namespace = sources(lab, number, DEPLOYMENT)
    rate = first_sync_rate(lab, number, DEPLOYMENT, namespace)
    # No controller makes the copies healthy. Looking at them again would slow the next rounds.
    lab.hub.patch(PROPAGATION.key("all", namespace), {"spec": {"suspend": True}})
    lab.settle()
    return rate


def _servers_cpu_seconds(lab: Lab) -> float:
    running = processes.running(lab.sandbox.folder)
    used = (each.cpu_times() for each in running if each.name() in ("kube-apiserver", "etcd"))
    return sum(each.user + each.system for each in used)


def _through_relay(lab: Lab, name: str) -> Client:
    direct = lab.clients[name].kubeconfig
    return Client(replace(direct, cluster=direct.cluster | {"server": lab.relays[name]}), name)


def _far_rate(lab: Lab, clients: Mapping[str, Client], number: int) -> float:
    """A bare writer with as many connections to each member as a worker has."""
    namespace = lab.new_namespace()

    def write(name: str) -> None:
        keys = (Key(name, CONFIGMAPS, namespace, f"c{n}") for n in range(number))
        with ThreadPoolExecutor(lab.settings.cluster_concurrency) as connections:
            list(connections.map(lambda key: clients[name].apply(key, CONFIGMAP.at(key)), keys))

    started = time.perf_counter()
    with ThreadPoolExecutor(len(clients)) as members:
        list(members.map(write, clients))
    return number * len(clients) / (time.perf_counter() - started)
