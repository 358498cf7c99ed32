"""A set of API servers on one etcd, with a Redis beside them."""

import base64
import secrets
import signal
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import yaml

from kubeferry.core.keys import NAMESPACES, Key
from kubeferry.core.ports import LOOPBACK, free_port, listens
from kubeferry.kube.client import Client
from kubeferry.kube.errors import KubeError
from kubeferry.kube.kubeconfig import Kubeconfig
from kubeferry.sandbox import binaries, credentials
from kubeferry.sandbox.etcd import Etcd
from kubeferry.sandbox.processes import Processes


@dataclass(frozen=True)
class ClusterPlan:
    name: str
    controller_manager: bool = False
    scheduler: bool = False
    api_server_flags: tuple[str, ...] = ()
    #: Which of its controllers the controller manager runs.
    controllers: tuple[str, ...] = ("*",)
    #: It does not share the sandbox's etcd, so it can be restored from a snapshot alone.
    own_etcd: bool = False
    #: It has the CA NAME-ca.crt, which signs its API server's certificate for kubelets, and CSRs.
    own_ca: bool = False


class Sandbox:
    """Local clusters, each a context of one kubeconfig. The first is the current context."""

    def __init__(self, clusters: Sequence[ClusterPlan], folder: Path | None = None) -> None:
        self._clusters = clusters
        self._ports = {cluster.name: free_port() for cluster in clusters}
        self._tokens = {cluster.name: secrets.token_hex(16) for cluster in clusters}
        self._redis_port, self._redis_password = free_port(), secrets.token_hex(16)
        self.folder = folder or Path(tempfile.mkdtemp(prefix="kubeferry-sandbox-"))
        self.kubeconfig = self.folder / "kubeconfig"
        self.redis_url = f"redis://:{self._redis_password}@{LOOPBACK}:{self._redis_port}/0"
        self.processes = Processes(self.folder)
        self._shared_etcd = Etcd("etcd", self.folder, self.processes)
        self.etcd_url = self._shared_etcd.url
        self._own_etcds = {
            cluster.name: Etcd(f"{cluster.name}-etcd", self.folder, self.processes)
            for cluster in clusters
            if cluster.own_etcd
        }

    def __enter__(self) -> Self:
        try:
            self._start()
        except BaseException:
            self.processes.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.processes.close()

    @property
    def environment(self) -> Mapping[str, str]:
        return {"KUBECONFIG": str(self.kubeconfig), "KUBEFERRY_REDIS_URL": self.redis_url}

    def client(self, cluster: str) -> Client:
        return Client(Kubeconfig.find(str(self.kubeconfig), cluster), cluster)

    def etcd(self, cluster: str) -> Etcd:
        return self._own_etcds.get(cluster, self._shared_etcd)

    @contextmanager
    def extra_clusters(self, *clusters: ClusterPlan) -> Iterator[None]:
        """Runs additional clusters for the duration of the block."""
        started = []
        try:
            for cluster in clusters:
                name = cluster.name
                self._ports[name], self._tokens[name] = free_port(), secrets.token_hex(16)
                self._start_api_server(len(self._ports) - 1, cluster)
                started.append(f"{name}-apiserver")
            self._write_kubeconfig(self.kubeconfig, [*self._clusters, *clusters])
            for cluster in clusters:
                self._wait_for(cluster)
                self._start_controllers(cluster)
                started += _controller_processes(cluster)
            yield
        finally:
            self.processes.stop(*started, how=signal.SIGKILL)
            self._write_kubeconfig(self.kubeconfig, self._clusters)

    @contextmanager
    def api_server_killed(self, name: str) -> Iterator[None]:
        """Kills a cluster's API server, and restarts it with the same data after the block."""
        number = [cluster.name for cluster in self._clusters].index(name)
        self.processes.stop(f"{name}-apiserver", how=signal.SIGKILL)
        try:
            yield
        finally:
            self._start_api_server(number, self._clusters[number])
            self._wait_for(self._clusters[number])

    def rebuild(self, name: str) -> None:
        """Replaces a cluster with an empty one at the same address."""
        cluster = next(each for each in self._clusters if each.name == name)
        self.processes.stop(*_controller_processes(cluster), how=signal.SIGKILL)
        with self.api_server_killed(name):
            self.etcd(name).erase(f"/{name}/")
        self._start_controllers(cluster)

    def start_redis(self) -> None:
        settings = self.folder / "redis.conf"
        settings.write_text(
            f'bind {LOOPBACK}\nport {self._redis_port}\nsave ""\n'
            f"requirepass {self._redis_password}\n"
        )
        self.processes.start("redis", [binaries.find("redis-server"), settings])
        self.processes.wait_until(lambda: listens(self._redis_port), "Redis")

    def _start(self) -> None:
        key = credentials.write_key(self.folder / "tls.key")
        credentials.write_certificate(self.folder / "tls.crt", key)
        self._write_kubeconfig(self.kubeconfig, self._clusters)
        self.start_redis()
        for etcd in (self._shared_etcd, *self._own_etcds.values()):
            etcd.start()
        for number, cluster in enumerate(self._clusters):
            self._start_api_server(number, cluster)
        for cluster in self._clusters:
            self._wait_for(cluster)
            self._start_controllers(cluster)

    def _start_api_server(self, number: int, cluster: ClusterPlan) -> None:
        name = cluster.name
        # Keep the signing key across restarts, so that tokens already issued stay valid.
        if not (key := self.folder / f"{name}.key").exists():
            credentials.write_key(key)
        tokens = self.folder / f"{name}.tokens"
        tokens.write_text(f"{self._tokens[name]},admin,admin,system:masters\n")
        command = [
            binaries.find("kube-apiserver"),
            f"--etcd-servers={self.etcd(name).url}",
            f"--etcd-prefix=/{name}",
            f"--bind-address={LOOPBACK}",
            f"--advertise-address={LOOPBACK}",
            f"--secure-port={self._ports[name]}",
            "--tls-cert-file=tls.crt",
            "--tls-private-key-file=tls.key",
            f"--token-auth-file={tokens}",
            "--authorization-mode=RBAC",
            f"--service-account-issuer=https://{name}.sandbox.invalid",
            f"--service-account-key-file={name}.key",
            f"--service-account-signing-key-file={name}.key",
            # Ranges differ, so that a cluster IP that was wrongly copied is refused.
            f"--service-cluster-ip-range=10.{96 + number}.0.0/16",
            "--endpoint-reconciler-type=none",
            "--feature-gates=WatchList=false",
            *(self._client_ca_flags(name) if cluster.own_ca else ()),
            *cluster.api_server_flags,
        ]
        self.processes.start(f"{name}-apiserver", command)

    def _client_ca_flags(self, name: str) -> list[str]:
        authority, client = self.folder / f"{name}-ca", self.folder / f"{name}-kubelet-client"
        if not Path(f"{authority}.crt").exists():
            credentials.write_authority(authority)
            credentials.write_client(client, authority, "apiserver", "system:masters")
        return [
            f"--client-ca-file={authority}.crt",
            f"--kubelet-client-certificate={client}.crt",
            f"--kubelet-client-key={client}.key",
        ]

    def _start_controllers(self, cluster: ClusterPlan) -> None:
        kubeconfig = self.folder / f"{cluster.name}.kubeconfig"
        self._write_kubeconfig(kubeconfig, [cluster])
        shared = [f"--kubeconfig={kubeconfig}", "--secure-port=0", "--leader-elect=false"]
        if cluster.controller_manager:
            command = [
                binaries.find("kube-controller-manager"),
                *shared,
                f"--service-account-private-key-file={cluster.name}.key",
                f"--controllers={','.join(cluster.controllers)}",
                "--root-ca-file=tls.crt",
                "--flex-volume-plugin-dir=plugins",
            ]
            if cluster.own_ca:
                command.append(f"--cluster-signing-cert-file={cluster.name}-ca.crt")
                command.append(f"--cluster-signing-key-file={cluster.name}-ca.key")
            self.processes.start(f"{cluster.name}-controller-manager", command)
        if cluster.scheduler:
            command = [binaries.find("kube-scheduler"), *shared]
            self.processes.start(f"{cluster.name}-scheduler", command)

    def _wait_for(self, cluster: ClusterPlan) -> None:
        client = self.client(cluster.name)

        def serves() -> bool:
            with suppress(KubeError):
                names = ("kube-system", "default")
                return client.is_ready() and all(
                    client.get(Key(cluster.name, NAMESPACES, "", name)) for name in names
                )
            return False

        self.processes.wait_until(serves, f"the API server of {cluster.name}")

    def _write_kubeconfig(self, path: Path, clusters: Sequence[ClusterPlan]) -> None:
        authority = base64.b64encode((self.folder / "tls.crt").read_bytes()).decode()
        names = [cluster.name for cluster in clusters]
        servers = {
            name: {
                "server": f"https://{LOOPBACK}:{self._ports[name]}",
                "certificate-authority-data": authority,
            }
            for name in names
        }
        document = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": names[0],
            "clusters": [{"name": name, "cluster": servers[name]} for name in names],
            "users": [{"name": name, "user": {"token": self._tokens[name]}} for name in names],
            "contexts": [
                {"name": name, "context": {"cluster": name, "user": name}} for name in names
            ],
        }
        path.touch(mode=0o600)
        path.write_text(yaml.safe_dump(document))


def _controller_processes(cluster: ClusterPlan) -> list[str]:
    runs = {"controller-manager": cluster.controller_manager, "scheduler": cluster.scheduler}
    return [f"{cluster.name}-{program}" for program, is_run in runs.items() if is_run]
