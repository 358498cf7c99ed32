"""One agent: its speed and memory, and what a killed replica or a dead link costs."""

import signal
import socket
import time
from collections.abc import Callable, Iterator

from benchmarks.agents import is_connected, manifest_for, peak_megabytes, start_agent, start_server
from benchmarks.figures import Figure, Size
from benchmarks.lab import Lab, laboratory
from benchmarks.link import Link
from benchmarks.workload import (
    CONFIGMAP,
    await_edit,
    edit,
    is_synced,
    propagate,
    sources,
    watching,
)
from kubeferry.apis.selectors import Scope
from kubeferry.core.keys import CONFIGMAPS, HUB, Key
from kubeferry.core.ports import LOOPBACK, free_port


def measure(size: Size) -> Iterator[Figure]:
    number, public = size.of(2000), (LOOPBACK, free_port())
    with laboratory("direct", "edge") as lab:
        lab.join("direct")
        lab.start("watch", "worker")
        start_server(lab, "serve", public)
        agent = start_agent(lab.sandbox, lab.clients["edge"], manifest_for(lab, "edge"))
        lab.settle()
        direct, through = size.alternate(
            lambda: _first_sync_rate(lab, "direct", number),
            lambda: _first_sync_rate(lab, "edge", number),
        )
        yield Figure(f"first sync of {number}", through, "copies/s", "direct", direct, at_least=0.8)
        yield Figure("the agent's peak memory", peak_megabytes(agent), "MB", at_most=60)

        # From here on, a load balancer has the advertised address.
        lab.stop("serve")
        replicas = {name: (LOOPBACK, free_port()) for name in ("serve1", "serve2")}
        for name, address in replicas.items():
            start_server(lab, name, address, public)
        source = Key(HUB, CONFIGMAPS, sources(lab, 1), "c0")
        with Link(socket.create_server(public), list(replicas.values())) as link:
            _place(lab, source.namespace, "edge")

            def seconds_lost() -> float:
                lab.settle()
                _, holder = link.connections[-1]
                (name,) = (each for each, address in replicas.items() if address == holder)
                lab.running[name].send_signal(signal.SIGKILL)
                seconds = _edit_seconds(lab, source)
                lab.stop(name)
                start_server(lab, name, holder, public)
                return seconds

            lost = max(seconds_lost() for _ in range(size.rounds))
            yield Figure("an edit as its replica is killed, at worst", lost, "s", at_most=10)
            yield from _dead_link(lab, link, source)


def _dead_link(lab: Lab, link: Link, source: Key) -> Iterator[Figure]:
    lab.settle()
    # A link that dies just after it has carried data takes the longest to notice.
    _edit_seconds(lab, source)
    dialled, started, noticed = len(link.connections), time.perf_counter(), dict[str, float]()
    signs: dict[str, Callable[[], bool]] = {
        "the agent dials again": lambda: len(link.connections) > dialled,
        "the cluster is not Ready": lambda: not is_connected(lab, "edge"),
    }

    def have_both_noticed() -> bool:
        for name, is_there in signs.items():
            if name not in noticed and is_there():
                noticed[name] = time.perf_counter() - started
        return len(noticed) == len(signs)

    with link.silent(LOOPBACK):
        lab.wait(have_both_noticed, pause=0.2)
    for name, seconds in noticed.items():
        yield Figure(f"a silently dead link, until {name}", seconds, "s", at_most=30)


def _place(lab: Lab, namespace: str, cluster: str) -> None:
    policy = propagate(lab, namespace, CONFIGMAP.entry, placement={"clusters": [cluster]})
    lab.wait(lambda: is_synced(lab, policy), pause=0.1)


def _first_sync_rate(lab: Lab, cluster: str, number: int) -> float:
    namespace = sources(lab, number)
    started = time.perf_counter()
    _place(lab, namespace, cluster)
    elapsed = time.perf_counter() - started
    copies = list(lab.clients[cluster].list(Scope(cluster, CONFIGMAPS, namespace)))
    if len(copies) != number:
        raise RuntimeError(f"the policy is Ready with {len(copies)} copies on {cluster}")
    return number / elapsed


def _edit_seconds(lab: Lab, source: Key) -> float:
    with watching(lab.clients["edge"], CONFIGMAPS, source.namespace, source.name) as seen:
        started = time.perf_counter()
        await_edit(seen, edit(lab, source))
        return time.perf_counter() - started
