"""What an agent's cluster at rest costs on the wire. It needs root, for a network of its own."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial

from benchmarks.agents import manifest_for, start_agent, start_server
from benchmarks.figures import Figure, Size
from benchmarks.lab import Lab, laboratory
from benchmarks.network import Namespace, what_is_missing
from benchmarks.workload import CONFIGMAP, DEPLOYMENT, Sample, propagate, write
from kubeferry.apis.kinds import ReadyCondition
from kubeferry.apis.tasks import RESYNC
from kubeferry.core.keys import GVR, HUB, SECRETS, Key
from kubeferry.kube.client import Client
from kubeferry.sandbox.kubelet import Kubelet
from kubeferry.sandbox.sandbox import ClusterPlan, Sandbox
from kubeferry.state.copies.searches import Searches, Types

_IDLE_SECONDS = 45
_HUB, _SITE = "10.0.0.1", "10.0.0.2"
_INGRESSES = GVR("networking.k8s.io", "v1", "ingresses")
_BACKEND = {"service": {"name": "c0", "port": {"number": 80}}}
_APP = (
    DEPLOYMENT,
    CONFIGMAP,
    Sample(SECRETS, "Secret", {"stringData": {"password": "x" * 32}}),
    Sample(GVR("", "v1", "services"), "Service", {"spec": {"ports": [{"port": 80}]}}),
    Sample(_INGRESSES, "Ingress", {"spec": {"defaultBackend": _BACKEND}}),
)
_CONTROLLERS = ("deployment", "replicaset", "serviceaccount", "root-ca-cert-publisher")


def measure(size: Size) -> Iterator[Figure]:
    if missing := what_is_missing():
        raise RuntimeError(missing)
    with ExitStack() as stack:
        hub, site = (stack.enter_context(Namespace(name)) for name in ("hub", "site"))
        hub.connect(_HUB, site, _SITE)
        stack.enter_context(hub.entered())
        lab = stack.enter_context(laboratory())
        start_server(lab, "serve", (_HUB, 443))
        manifest = manifest_for(lab, "edge")
        with site.entered():
            plan = ClusterPlan("edge", controller_manager=True, controllers=_CONTROLLERS)
            sandbox = stack.enter_context(Sandbox([plan]))
            member = sandbox.client("edge")
            start_agent(sandbox, member, manifest)
            with Kubelet({"edge": member}), hub.entered():
                _release(lab, site.entered()(partial(_give_address, member)))
        yield from _daily_bytes(lab, size.of(3600), partial(hub.bytes_exchanged, site))


def _release(lab: Lab, play_ingress_controller: Callable[[str], None]) -> None:
    lab.start("watch", "worker", "beat")
    namespace = lab.new_namespace()
    for sample in _APP:
        write(lab, [HUB], namespace, 1, sample)
    policy = propagate(lab, namespace, *(each.entry for each in _APP))
    lab.settle()
    play_ingress_controller(namespace)
    lab.wait(lambda: ReadyCondition.of(lab.hub.get(policy) or {}, "Healthy").ready)


def _give_address(member: Client, namespace: str) -> None:
    status = {"loadBalancer": {"ingress": [{"ip": _SITE}]}}
    member.patch_status(Key(member.name, _INGRESSES, namespace, "c0"), {"status": status})


def _daily_bytes(lab: Lab, seconds: int, counted: Callable[[], int]) -> Iterator[Figure]:
    def during(seconds: float, begin: Callable[[], object] = lambda: None) -> float:
        before = counted()
        begin()
        time.sleep(seconds)
        return (counted() - before) / 1e6

    # Each period is long enough for idle connections to close, so the next pays for its own.
    during(_IDLE_SECONDS)
    steady = during(seconds) * 86400 / seconds
    yield Figure(f"keepalives, pings and watches, over {seconds} s", steady, "MB a day")
    resync = during(_IDLE_SECONDS, lambda: lab.store.send(RESYNC, {}))
    yield Figure("a resync", resync * 1000, "KB")
    search = during(_IDLE_SECONDS, lambda: Searches(lab.store).request(["edge"], Types.ALL))
    yield Figure("a search for ownerless copies", search * 1000, "KB")
    total = steady + 4 * resync + search
    yield Figure("in all, with four resyncs and one search", total, "MB a day", at_most=10)
