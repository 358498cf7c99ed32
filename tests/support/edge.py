"""A hub, two sites and a laptop, each in a network namespace, around one that routes nothing.

    shop ─────────────────┐                      ┌── serve, with TLS
    factory ── Tinyproxy ─┼─▶ PUBLIC, a `Link` ──┤
    laptop ───────────────┘                      └── nginx ── serve2, without TLS

The hub's and the sites' processes have no other way to each other. The laptop also reaches the
hub's API server.
"""

import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from urllib.parse import urlsplit

from benchmarks.link import Link
from benchmarks.network import Namespace, what_is_missing
from kubeferry.core.ports import LOOPBACK
from kubeferry.sandbox import binaries, credentials
from kubeferry.sandbox.sandbox import ClusterPlan, Sandbox
from tests.support import middleboxes
from tests.support.agent import agent_command, apply_manifest
from tests.support.installation import KUBEFERRY, Installation, clean_environment
from tests.support.kube import Kube
from tests.support.waiting import PATIENCE

PUBLIC, PROXY = ("10.0.0.1", 443), ("10.0.0.2", 3128)
HUB, SHOP, FACTORY, LAPTOP = (f"10.0.{number}.1" for number in range(1, 5))
SERVE, INGRESS, SERVE2 = (HUB, 8443), (HUB, 443), (LOOPBACK, 8000)

_CONTROLLERS = ("deployment", "replicaset", "job", "garbagecollector", "serviceaccount")
_CONTROLLERS += ("root-ca-cert-publisher",)


class Site(Kube):
    """A cluster as someone on its site sees it, from whichever namespace the test is in."""

    def __init__(self, sandbox, network, address):
        super().__init__(sandbox, network.name)
        self.sandbox, self.network, self.address = sandbox, network, address
        self.port = urlsplit(self.client.kubeconfig.server).port
        for transport in (self._transport, self.client.transport):
            transport.send = network.entered()(transport.send)

    def run_agent(self, manifest, **variables):
        """Applies the manifest with kubectl, and starts what its Pod would run."""
        with self.network.entered():
            apply_manifest(self.sandbox, self, manifest)
            command = agent_command(self, manifest, self.sandbox.folder)
            self.sandbox.processes.start("agent", command, clean_environment() | variables)


class Edge:
    def __init__(self, stack, audited):
        middleboxes.needs(what_is_missing())
        nginx = middleboxes.find_programs()
        binaries.find("kube-apiserver")
        names = ("internet", "hub", "shop", "factory", "laptop")
        self.internet, hub, shop, factory, self.laptop = (
            stack.enter_context(Namespace(name)) for name in names
        )
        for network, address in ((hub, HUB), (shop, SHOP), (self.laptop, LAPTOP)):
            self.internet.connect(PUBLIC[0], network, address)
        self.internet.connect(PROXY[0], factory, FACTORY)
        stack.enter_context(hub.entered())

        def start(network, plan):
            with network.entered():
                return stack.enter_context(Sandbox([plan]))

        plans = [ClusterPlan("hub"), *(_site_plan(audited, it) for it in ("shop", "factory"))]
        with ThreadPoolExecutor() as pool:
            self.sandbox, *sites = pool.map(start, (hub, shop, factory), plans)
        self.shop, self.factory = map(Site, sites, (shop, factory), (SHOP, FACTORY))
        self.hub = Kube(self.sandbox, "hub")
        self.ferry = Installation(self.sandbox, self.hub)

        with self.internet.entered():
            self.link = stack.enter_context(Link(socket.create_server(PUBLIC), [SERVE]))
        api_server = (LOOPBACK, urlsplit(self.hub.client.kubeconfig.server).port)
        with self.laptop.entered():
            listener = socket.create_server(api_server)
        stack.enter_context(Link(listener, [api_server]))
        self._certificate = self.sandbox.folder / "public"
        key = credentials.write_key(self._certificate.with_suffix(".key"))
        credentials.write_certificate(self._certificate.with_suffix(".crt"), key, PUBLIC[0])
        self.ferry.grant("reviews", ["authentication.k8s.io", "authorization.k8s.io"], ["create"])
        self.ferry.start("watch", "worker")
        self.start_replicas("serve", "serve2")
        backend = socket.create_server((LOOPBACK, 0))
        #: Carries what nginx has decrypted.
        self.behind_ingress = stack.enter_context(Link(backend, [SERVE2]))
        middleboxes.start_ingress(
            nginx, self.sandbox, INGRESS, self._certificate, backend.getsockname()
        )
        with self.internet.entered():
            self.proxy_url = middleboxes.start_proxy(self.sandbox, PROXY)

    def start_replicas(self, *names):
        certificate, addresses = self._certificate, {"serve": SERVE, "serve2": SERVE2}
        own = {
            "serve": {
                "server_tls_cert_file": f"{certificate}.crt",
                "server_tls_key_file": f"{certificate}.key",
            },
            "serve2": {"server_behind_proxy": "true"},
        }
        shared = {"server_url": f"https://{PUBLIC[0]}", "server_ca_file": f"{certificate}.crt"}
        for name in names:
            address = "{}:{}".format(*addresses[name])
            self.ferry.start(name, server_address=address, **shared, **own[name])
        self.sandbox.processes.wait_until(
            lambda: all(middleboxes.accepts(addresses[name]) for name in names), "serve"
        )

    def cli(self, *words, expect=0):
        """A command on the laptop, whose kubeconfig has only the hub."""
        environment = clean_environment() | {"KUBECONFIG": str(self.sandbox.kubeconfig)}
        with self.laptop.entered():
            done = subprocess.run(
                [*KUBEFERRY, *words],
                env=environment,
                capture_output=True,
                text=True,
                timeout=PATIENCE,
            )
        assert done.returncode == expect, done.stdout + done.stderr
        return done

    def logs(self):
        sites = (each.sandbox.processes.log("agent") for each in (self.shop, self.factory))
        return self.ferry.logs() + "".join(each.read_text() for each in sites if each.exists())


@contextmanager
def edge_network(audited):
    """Within the block, the calling thread is in the hub's namespace."""
    with ExitStack() as stack:
        yield Edge(stack, audited)


def _site_plan(audited, name):
    plan = audited(name, controller_manager=True, controllers=_CONTROLLERS)
    # The API server listens on the site's address too, so that only the network keeps the hub out.
    return replace(plan, api_server_flags=(*plan.api_server_flags, "--bind-address=0.0.0.0"))
