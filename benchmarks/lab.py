"""A sandbox with kubeferry installed. Its processes run with the default settings."""

import resource
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path
from urllib.parse import urlsplit

import psutil
from prometheus_client.parser import text_string_to_metric_families
from redis import Redis

from kubeferry.apis.kinds import ReadyCondition
from kubeferry.apis.settings import Settings
from kubeferry.app import open_store, registry
from kubeferry.cli.launcher import launch
from kubeferry.clusters.hub import install, new_object
from kubeferry.clusters.join.joining import JoinRequest, join
from kubeferry.core.keys import HUB, NAMESPACES, Key
from kubeferry.core.ports import LOOPBACK, free_port, listens
from kubeferry.engine.snapshot.loading import kind_scopes, read_kinds
from kubeferry.sandbox.sandbox import ClusterPlan, Sandbox
from kubeferry.state.broker import create_app
from kubeferry.state.queue.workqueue import WorkQueue

PATIENCE = 1800

_PROGRAMS = Path(__file__).parent / "programs"
_WRITES = ("POST", "PUT", "PATCH", "APPLY", "DELETE")
# CPU use above this share of a core means that kubeferry is busy.
_BUSY = 0.15
_QUIET_SECONDS = 2


@contextmanager
def laboratory(*others: str) -> Iterator["Lab"]:
    # A large fleet needs more open files than the usual 1,024. Child processes inherit this.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 1 << 16) if most > 0 else 10240, most))
    with Sandbox([ClusterPlan(name) for name in (HUB, *others)]) as sandbox:
        yield Lab(sandbox, others)


class Lab:
    def __init__(self, sandbox: Sandbox, others: Sequence[str]) -> None:
        self.sandbox = sandbox
        self.clients = {name: sandbox.client(name) for name in (HUB, *others)}
        self.hub = self.clients[HUB]
        self.settings = Settings(
            kubeconfig=str(sandbox.kubeconfig),
            redis_url=sandbox.redis_url,
            flower_address=f"{LOOPBACK}:{free_port()}",
        )
        self.redis = Redis.from_url(sandbox.redis_url)
        self.store = open_store(self.settings)
        self.members: list[str] = []
        #: The relay's URL, for each member that joined from afar.
        self.relays: dict[str, str] = {}
        self.running: dict[str, psutil.Process] = {}
        self._numbers = count()
        install(self.hub, registry().installed_kinds)

    def join(self, name: str, role: str = "Member", server: str = "") -> None:
        request = JoinRequest(name, self.clients[name].kubeconfig, name, server=server)
        join(self.hub, self.settings, request, role)
        self.members += [name] * (role == "Member")

    def join_from_afar(self, name: str, milliseconds: int) -> psutil.Process:
        """Joins through a relay that adds this delay to each round trip. Returns the relay."""
        port, target = free_port(), urlsplit(self.clients[name].kubeconfig.server).port
        relay = self.run("relay", port, target, milliseconds, name=f"relay-{name}")
        self.wait(lambda: listens(port))
        self.relays[name] = f"https://{LOOPBACK}:{port}"
        self.join(name, server=self.relays[name])
        return relay

    def run(self, program: str, *arguments: object, name: str = "") -> psutil.Process:
        command = [sys.executable, "-P", _PROGRAMS / f"{program}.py", *arguments]
        environment = launch.environment(self.settings) | dict(self.sandbox.environment)
        return psutil.Process(
            self.sandbox.processes.start(name or program, command, environment).pid
        )

    def start(self, *names: str) -> None:
        """`worker2` is a second worker."""
        for name in names:
            command = launch.command_line(name.rstrip("0123456789"))
            started = self.sandbox.processes.start(name, command, launch.environment(self.settings))
            self.running[name] = psutil.Process(started.pid)

    def stop(self, *names: str) -> None:
        self.sandbox.processes.stop(*names)
        for name in names:
            del self.running[name]

    @contextmanager
    def attached(self, *names: str) -> Iterator[None]:
        self.start(*names)
        self.settle()
        yield
        self.stop(*names)

    @contextmanager
    def flower(self) -> Iterator[None]:
        """Flower turns on the workers' task events, which stay on until they are turned off."""
        control = create_app(self.settings).control
        with self.attached("flower"):
            control.enable_events(reply=True, limit=1)
            yield
        control.disable_events(reply=True, limit=1)

    def prepare(self, *processes: str) -> None:
        """Joins every other cluster of the sandbox, and starts kubeferry."""
        for name in list(self.clients)[1:]:
            self.join(name)
        self.start(*processes or ("watch", "worker"))
        self.settle()

    def is_idle(self) -> bool:
        depth = WorkQueue(self.store).depth()
        return not (depth.live or depth.bulk or depth.running)

    def is_ready(self) -> bool:
        return not self._not_ready()

    def _not_ready(self) -> list[str]:
        """Goes by status alone, because comparing the copies would add to what is measured."""
        clusters, policies = read_kinds(self.hub, kind_scopes(self.hub, registry()))
        active = [each.obj for each in clusters.values() if not each.spec.suspend]
        active += [each.obj for each in policies.values() if not each.suspended]
        return [ready.message for ready in map(ReadyCondition.of, active) if not ready.ready]

    def configure(self, **settings: int | str) -> None:
        self.settings = replace(self.settings, **settings)  # type: ignore[arg-type]

    def new_namespace(self, *clusters: str) -> str:
        name = f"bench-{next(self._numbers)}"
        for cluster in clusters or self.clients:
            key = Key(cluster, NAMESPACES, "", name)
            self.clients[cluster].create(key, new_object(key, "Namespace"))
        return name

    def wait(self, condition: Callable[[], object], pause: float = 0.05) -> None:
        deadline = time.monotonic() + PATIENCE
        while not condition():
            if time.monotonic() > deadline:
                raise TimeoutError(self._not_ready())
            time.sleep(pause)

    def settle(self) -> float:
        """Waits until all is Ready and at rest. Returns the seconds until it was last busy."""
        started = busy_at = time.perf_counter()
        while True:
            before, since = self.cpu_seconds(), time.perf_counter()
            time.sleep(0.25)
            now, depth = time.perf_counter(), WorkQueue(self.store).depth()
            if depth.bulk or (self.cpu_seconds() - before) / (now - since) > _BUSY:
                busy_at = now
            elif now - busy_at > _QUIET_SECONDS and self.is_ready():
                return busy_at - started
            if now - started > PATIENCE:
                raise TimeoutError(self._not_ready())

    def cpu_seconds(self, *names: str) -> float:
        used = (self.running[name].cpu_times() for name in names or self.running)
        return sum(each.user + each.system for each in used)

    def redis_cpu_seconds(self) -> float:
        used = self.redis.info("cpu")
        return float(used["used_cpu_sys"] + used["used_cpu_user"])

    def cpu_by_process(self) -> dict[str, float]:
        own = {name: self.cpu_seconds(name) for name in self.running}
        return own | {"Redis": self.redis_cpu_seconds()}

    def all_cpu_seconds(self) -> float:
        """The CPU time of kubeferry's processes and Redis."""
        return self.cpu_seconds() + self.redis_cpu_seconds()

    def cores_at_rest(self, seconds: float) -> float:
        before = self.all_cpu_seconds()
        time.sleep(seconds)
        return (self.all_cpu_seconds() - before) / seconds

    def megabytes(self) -> float:
        """The resident memory of kubeferry's processes and Redis."""
        own = sum(process.memory_info().rss for process in self.running.values())
        return float(own + self.redis.info("memory")["used_memory_rss"]) / 1e6

    def writes(self, *clusters: str) -> int:
        """Dry runs and the servers' own upkeep are left out."""
        return sum(
            count
            for name in clusters or self.clients
            for (verb, what), count in self.requests(name).items()
            if verb in _WRITES and what != "leases"
        )

    def requests(self, cluster: str) -> Counter[tuple[str, str]]:
        """By verb and resource, as the API server has counted them. Dry runs are left out."""
        reply = self.clients[cluster].transport.send(
            "GET", "/metrics", PATIENCE, headers={"Accept": "text/plain"}
        )
        lines = (
            each for each in reply.data.splitlines() if each.startswith(b"apiserver_request_total")
        )
        counts: Counter[tuple[str, str]] = Counter()
        for family in text_string_to_metric_families(b"\n".join(lines).decode()):
            for sample in family.samples:
                if not sample.labels["dry_run"]:
                    counts[sample.labels["verb"], sample.labels["resource"]] += int(sample.value)
        return counts
