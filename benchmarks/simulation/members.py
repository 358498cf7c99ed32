"""Starts simulated members, and registers them on a lab's real hub."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

import orjson
import yaml

from benchmarks.lab import PATIENCE, Lab
from benchmarks.simulation.member import USER
from benchmarks.workload import in_parallel
from kubeferry.apis.remotecluster import REMOTE_CLUSTER, Cluster
from kubeferry.apis.selectors import Scope
from kubeferry.clusters.hub import new_object
from kubeferry.core.keys import HUB, SECRETS, SYSTEM_NAMESPACE, Key, Object
from kubeferry.core.ports import LOOPBACK, free_port, listens
from kubeferry.kube.client import Client
from kubeferry.kube.kubeconfig import Kubeconfig
from kubeferry.kube.transport import Transport


class SimulatedMembers:
    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self._ports: dict[str, int] = {}
        port = free_port()
        command = [sys.executable, "-m", "benchmarks.simulation", port]
        root = {"PYTHONPATH": str(Path(__file__).parents[2])}
        lab.sandbox.processes.start("simulation", command, dict(os.environ) | root)
        lab.wait(lambda: listens(port))
        self._control = Transport(self._kubeconfig(port, USER), "the simulation", 16)

    def join(self, count: int, labels: Callable[[int], Mapping[str, str]] = lambda _: {}) -> None:
        """Registers m0, m1 and so on, and waits until each is Ready and has been searched."""

        def register(number: int) -> None:
            name, hub = f"m{number}", self._lab.hub
            self.play_deployment_controller(name, None)
            kubeconfig = yaml.safe_dump(self._kubeconfig(self._ports[name], name).document())
            secret, key = Key(HUB, SECRETS, SYSTEM_NAMESPACE, name), REMOTE_CLUSTER.key(name)
            hub.create(secret, new_object(secret, "Secret", stringData={"kubeconfig": kubeconfig}))
            cluster = new_object(key, REMOTE_CLUSTER.name, spec={"secretRef": {"name": name}})
            cluster["metadata"]["labels"] = dict(labels(number))
            hub.create(key, cluster)

        in_parallel(register, range(count))
        self._lab.wait(self._are_searched, pause=2)

    def play_deployment_controller(self, name: str, seconds: float | None) -> None:
        """Has the member report each Deployment as rolled out, this long after it is written."""
        self._ports[name] = self._ask("PUT", f"/{name}", {"rolloutSeconds": seconds})["port"]

    def client(self, name: str) -> Client:
        """A user's client, whose requests are not counted."""
        return Client(self._kubeconfig(self._ports[name], USER), name)

    def requests(self, *names: str) -> Counter[str]:
        """kubeferry's requests so far, by "VERB RESOURCE", to these members or to all."""
        counts = self._ask("GET", "/")
        return sum((Counter(counts[name]) for name in names or counts), Counter())

    def _are_searched(self) -> bool:
        found = self._lab.hub.list(Scope(HUB, REMOTE_CLUSTER.gvr), metadata_only=False)
        return all(each.is_ready and each.ownerless for each in map(Cluster, found))

    def _ask(self, method: str, path: str, body: object = None) -> Object:
        return dict(orjson.loads(self._control.send(method, path, PATIENCE, body=body).data))

    def _kubeconfig(self, port: int, token: str) -> Kubeconfig:
        hubs = self._lab.hub.kubeconfig
        cluster = hubs.cluster | {"server": f"https://{LOOPBACK}:{port}"}
        return replace(hubs, cluster=cluster, user={"token": token})
