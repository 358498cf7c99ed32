"""One `serve` with 1,000 simulated agents over TLS. No worker runs, so they stay idle."""

import time
from collections.abc import Iterator
from urllib.request import urlopen

import orjson
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.agents import peak_megabytes, start_server
from benchmarks.figures import Figure, Size
from benchmarks.lab import Lab, laboratory
from benchmarks.workload import in_parallel
from kubeferry.apis import marks
from kubeferry.apis.remotecluster import REMOTE_CLUSTER
from kubeferry.clusters.advertisement import Advertisement
from kubeferry.clusters.agents.record import Entry, new_join_token
from kubeferry.clusters.hub import new_object
from kubeferry.core.keys import HUB, SECRETS, SYSTEM_NAMESPACE, Key
from kubeferry.core.ports import LOOPBACK, free_port
from kubeferry.core.secret_data import as_data
from kubeferry.tunnel import login
from kubeferry.tunnel.join_secret import JoinSecret

# More than the 30 s in which a connection whose keepalives fail would be closed.
_REST_SECONDS = 40


def measure(size: Size) -> Iterator[Figure]:
    number, address = size.of(1000), (LOOPBACK, free_port())
    with laboratory() as lab:
        lab.configure(metrics_address=f"{LOOPBACK}:{free_port()}")
        start_server(lab, "serve", address)
        joins = lab.sandbox.folder / "joins.json"
        joins.write_bytes(orjson.dumps([each.dump() for each in _register(lab, number)]))
        lab.run("idle_agents", joins)
        lab.wait(lambda: _metric(lab, "kubeferry_agents_connected") == number, pause=0.5)

        logins, used = _metric(lab, "kubeferry_agent_logins"), lab.cpu_seconds()
        time.sleep(_REST_SECONDS)
        cores = (lab.cpu_seconds() - used) / _REST_SECONDS
        connected = _metric(lab, "kubeferry_agents_connected")
        if (connected, _metric(lab, "kubeferry_agent_logins")) != (number, logins):
            raise RuntimeError("idle agents lost their connections")
        memory = peak_megabytes(lab.running["serve"])
        yield Figure(f"peak memory with {number} simulated agents", memory, "MB", at_most=500)
        yield Figure("CPU at rest", cores, "cores")


def _register(lab: Lab, number: int) -> list[JoinSecret]:
    """Writes what `join --agent` does, without its checks, which list all clusters each time."""
    server, joins = Advertisement.read(lab.hub), []
    assert server

    def register(name: str) -> None:
        (token, entries), hub_key = new_join_token(None), login.new_hub_key()
        key = Key(HUB, SECRETS, SYSTEM_NAMESPACE, name)
        secret = new_object(key, "Secret", data=as_data(entries | {Entry.HUB_KEY: hub_key}))
        secret["metadata"]["labels"] = {marks.AGENT_CREDENTIALS_LABEL: "true"}
        lab.hub.create(key, secret)
        key, spec = REMOTE_CLUSTER.key(name), {"secretRef": {"name": name}, "connection": "Agent"}
        lab.hub.create(key, new_object(key, REMOTE_CLUSTER.name, spec=spec))
        join = JoinSecret(
            cluster=name,
            url=server.url,
            ca=server.ca,
            hub_key=login.hub_public_key(hub_key),
            join_token=token,
            service_account="kubeferry",
        )
        joins.append(join)

    in_parallel(register, (f"m{each}" for each in range(number)))
    return joins


def _metric(lab: Lab, name: str) -> float:
    with urlopen(f"http://{lab.settings.metrics_address}/metrics") as reply:
        families = text_string_to_metric_families(reply.read().decode())
    return sum(sample.value for each in families if each.name == name for sample in each.samples)
