"""A Client whose kubeconfig has a tunnel, with real TLS from libcurl to the far end."""

import asyncio
from dataclasses import replace
from types import SimpleNamespace

import pytest

from kubeferry.clusters.server_access import ServerAccess
from kubeferry.core.ports import free_port
from kubeferry.kube.async_client import AsyncClient
from kubeferry.kube.client import Client
from kubeferry.kube.errors import AgentNotConnected, Unreachable
from kubeferry.kube.kubeconfig import Kubeconfig
from kubeferry.kube.multiplexer import Multiplexer
from kubeferry.kube.tunnel import Tunnel
from kubeferry.state.agents.lookup import GatewayLookup
from kubeferry.tunnel.gateway_url import GatewayUrl
from tests.support.gateways import LocalServer, QuietHandler
from tests.support.tunnel import password_of
from tests.support.waiting import eventually


class ApiServer(QuietHandler):
    def do_GET(self):
        if self.path == "/hang":
            self.rfile.read()
        self.close_connection = self.path == "/drop"
        if not self.close_connection:
            self.reply(200, b'{"gitVersion": "v1"}')


@pytest.fixture
def port(tls):
    with LocalServer(ApiServer, tls.folder) as server:
        yield server.server_port


@pytest.fixture
def client(tls, tunnels, monkeypatch):
    # Nothing listens at either address, so only the tunnel can work.
    monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{free_port()}")
    cluster = tls.cluster(SimpleNamespace(address=f"localhost:{free_port()}"))

    def made(gateways=None, name="edge", password=None):
        tunnel = Tunnel(gateways or GatewayLookup(tunnels.directory), password or password_of(name))
        return Client(Kubeconfig(cluster, {}, tunnel=tunnel), name)

    return made


def failure(client, path="/version", timeout=30, kind=Unreachable):
    with pytest.raises(kind) as raised:
        client.transport.send("GET", path, timeout)
    assert raised.value.unreachable == client.name
    return str(raised.value).removeprefix(f"cannot reach {client.name} through its agent: ")


def test_a_client_follows_its_agent_to_another_replica(tunnels, replica, port, client):
    async def version_in_loop():
        multiplexer = Multiplexer()
        try:
            return await AsyncClient(member, multiplexer).version(30)
        finally:
            await multiplexer.aclose()

    agent, member = tunnels.agent(replica, port=port), client()
    assert asyncio.run(version_in_loop()) == member.version() == "v1"
    other = tunnels.replica()
    agent.url = other.url
    replica.stop()
    eventually(lambda: not member.kubeconfig.tunnel.gateways.cached("edge"))
    assert member.version() == asyncio.run(version_in_loop()) == "v1"


@pytest.mark.parametrize("is_command", [False, True])
def test_each_failure_has_a_plain_message(tunnels, replica, port, client, laptop, is_command):
    gateways = laptop(replica.url) if is_command else None
    absent = failure(client(gateways), kind=AgentNotConnected)
    assert absent == "the agent of edge is not connected"

    tunnels.agent(replica, port=port)
    tunnels.agent(replica, "broken", port=free_port())
    assert failure(client(gateways, "broken")) == "the agent cannot connect to its API server"
    assert "does not accept the password" in failure(client(gateways, password="old"))
    member = client(gateways)
    for path, timeout, cause in [
        ("/drop", 30, "the connection broke"),
        ("/hang", 0.2, "no answer in time"),
    ]:
        assert member.version() == "v1"
        assert failure(member, path, timeout) == cause


def test_a_gateway_that_cannot_be_reached_is_named(tunnels, client):
    address = f"127.0.0.1:{free_port()}"
    tunnels.directory.report(address, {"edge": 0}, is_complete=True)
    assert failure(client()) == (
        f"cannot use the gateway at {address} (connection refused); "
        "check that `kubeferry serve` runs, and its --gateway-address"
    )


def test_a_command_says_why_it_cannot_reach_the_server(replica, client, laptop):
    assert "its certificate is not trusted" in failure(client(laptop(replace(replica.url, ca=""))))


def test_a_command_sends_no_password_to_a_program_that_gives_no_proof(client, laptop):
    class Impostor(QuietHandler):
        def do_GET(self):
            seen.append((self.path.partition("?")[0], self.headers["Authorization"]))
            self.reply(200)

    seen = []
    with LocalServer(Impostor) as server:
        gateways = laptop(GatewayUrl(f"http://{server.address}"))
        ServerAccess.find()._hub = SimpleNamespace(timeout=30)
        assert "is not this hub's server" in failure(client(gateways))
    assert seen == [("/auth/proof", None)]
