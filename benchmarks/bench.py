"""The measurements. kubeferry runs with its default settings, one `watch` and one `worker`."""

import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

from kubeferry.api.keys import CONFIGMAPS, HUB, NAMESPACES, Key, Object
from kubeferry.api.propagation import PROPAGATION
from kubeferry.api.selectors import Scope
from kubeferry.api.settings import Settings
from kubeferry.cli import launch
from kubeferry.cli.output import wait
from kubeferry.cli.reports.status import not_ready
from kubeferry.clusters.hub import install, new_object
from kubeferry.clusters.joining import Joining, join
from kubeferry.sandbox.sandbox import Sandbox

MEMBERS = ("eu", "us")
_THREADS = 16
_PATIENCE = 1800
# Edits are spaced out, so that each finds everything at rest.
_PAUSE = 0.03


class Bench:
    def __init__(self, sandbox: Sandbox) -> None:
        self._clients = {name: sandbox.client(name) for name in (HUB, *MEMBERS)}
        self._hub = self._clients[HUB]
        settings = Settings(kubeconfig=str(sandbox.kubeconfig), redis_url=sandbox.redis_url)
        install(self._hub)
        for name in MEMBERS:
            join(self._hub, settings, Joining(name, self._clients[name].kubeconfig, name))
        for name in ("watch", "worker"):
            sandbox.processes.start(name, launch.command_line(name), launch.environment(settings))
        wait(lambda: not_ready(self._hub), _PATIENCE)

    def direct_rate(self, namespace: str, count: int) -> float:
        """A lean client that only applies the same copies to the members."""
        self._make_namespace(namespace, MEMBERS)
        started = time.perf_counter()
        self._apply_all(namespace, count, MEMBERS)
        return count * len(MEMBERS) / (time.perf_counter() - started)

    def first_sync_rate(self, namespace: str, count: int) -> float:
        """From creating the policy until its status says that every copy is in step."""
        self._make_namespace(namespace, self._clients)
        self._apply_all(namespace, count, [HUB])
        key = PROPAGATION.key("all", namespace)
        spec = {
            "resources": [{"apiVersion": "v1", "kind": "ConfigMap"}],
            "placement": {"clusterSelector": {}},
        }
        started = time.perf_counter()
        self._hub.create(key, new_object(key, PROPAGATION.name, spec=spec))
        wait(lambda: not_ready(self._hub), _PATIENCE)
        elapsed = time.perf_counter() - started
        copies = sum(
            1
            for name in MEMBERS
            for _ in self._clients[name].list(Scope(name, CONFIGMAPS, namespace))
        )
        if copies != count * len(MEMBERS):
            raise RuntimeError(f"the policy is Ready with {copies} copies")
        return copies / elapsed

    def edit_delays(self, written_to: str, namespace: str, count: int) -> list[float]:
        """Milliseconds from sending an edit until a watch on the first member sees it."""
        member, scope = self._clients[MEMBERS[0]], Scope(MEMBERS[0], CONFIGMAPS, namespace, "c0")
        watch = member.watch(scope, member.present_version(scope), _PATIENCE)
        seen = (
            event.obj["metadata"].get("labels", {}) for batch in watch.batches() for event in batch
        )
        delays = []
        for number in map(str, range(count)):
            time.sleep(_PAUSE)
            started = time.perf_counter()
            edit = {"metadata": {"labels": {"edit": number}}}
            self._clients[written_to].patch(Key(written_to, CONFIGMAPS, namespace, "c0"), edit)
            next(labels for labels in seen if labels.get("edit") == number)
            delays.append((time.perf_counter() - started) * 1000)
        watch.interrupt()
        return delays

    def _make_namespace(self, namespace: str, clusters: Iterable[str]) -> None:
        for name in clusters:
            key = Key(name, NAMESPACES, "", namespace)
            self._clients[name].create(key, new_object(key, "Namespace"))

    def _apply_all(self, namespace: str, count: int, clusters: Iterable[str]) -> None:
        def apply(key: Key) -> Object:
            body = new_object(key, "ConfigMap", data={"payload": "x" * 1024})
            return self._clients[key.cluster].apply(key, body)

        keys = [
            Key(name, CONFIGMAPS, namespace, f"c{n}") for n in range(count) for name in clusters
        ]
        with ThreadPoolExecutor(_THREADS) as pool:
            list(pool.map(apply, keys))
