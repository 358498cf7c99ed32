"""What the gateway refuses, and the limits on clients and agents that misbehave."""

import asyncio

import hpack
import pytest
from hyperframe.frame import HeadersFrame, SettingsFrame
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from kubeferry.apis.settings import Settings
from kubeferry.core.errors import BadInput
from kubeferry.kube.tunnel import Refusal
from kubeferry.server.gateway import upgrades
from kubeferry.tunnel import dialing, http_connect
from kubeferry.tunnel.gateway_url import AGENT_PATH
from kubeferry.tunnel.http_connect import Credentials
from kubeferry.tunnel.messages import MAX_MESSAGE_BYTES
from tests.support.tunnel import echoes, password_of, read_to_end, status_of
from tests.support.waiting import PATIENCE, eventually


@pytest.fixture
def replica(tunnels):
    # The library's threaded client shares an SSLSocket between threads, which can crash Python.
    return tunnels.replica(is_tls=False)


@pytest.fixture
def websocket(replica, monkeypatch):
    """Opens the library's own client. It sends no keepalives, and is not dropped for that."""
    for name in ("KEEPALIVE_SECONDS", "SILENCE_SECONDS"):
        monkeypatch.setattr(f"kubeferry.tunnel.keepalive.{name}", 10 * PATIENCE)

    def opened(path=AGENT_PATH, **headers):
        url = replica.url.url.replace("http", "ws") + path
        return connect(url, proxy=None, additional_headers=headers)

    return opened


def is_closed(client):
    try:
        while True:
            client.recv(PATIENCE)
    except ConnectionClosed:
        return True


def test_connect_needs_the_password_of_that_cluster(tunnels, replica, monkeypatch):
    monkeypatch.setattr(http_connect, "REQUEST_SECONDS", 0.2)
    tunnels.agent(replica)
    for password in ("", "wrong", password_of("other"), "é\x00"):
        assert status_of(tunnels.ask(replica.address, password=password)) == 407
    for request, status in {
        b"CONNECT api:443 HTTP/1.1\r\n\r\n": 407,
        b"CONNECT api:443 HTTP/1.1\r\nProxy-Authorization: Basic !\r\n\r\n": 407,
        b"CONNECT api:443 HTTP/1.1\r\nProxy-Authorization: Basic /zr/\r\n\r\n": 407,
        b"CONNECT api:443 HTTP/1.1\r\nProxy-Authorization: Bearer abc\r\n\r\n": 407,
        b"GET http://api/ HTTP/1.1\r\n\r\n": 400,
        b"CONNECT " + b"x" * 9000: 400,
        b"CONNECT api:443": Refusal.TIMED_OUT,
    }.items():
        client = tunnels.send(replica.address, request)
        assert status_of(client) == status, request
        assert read_to_end(client) == b""


def test_upgrades_are_refused_to_pages_and_without_the_password(tunnels, replica, websocket):
    tunnels.agent(replica)
    edge, other = (Credentials(each, password_of(each)).header for each in ("edge", "other"))
    for path, headers, status, refusal in [
        ("/api/v1/fleet", {}, 404, None),
        (AGENT_PATH, {"Origin": replica.url.url}, 403, None),
        ("/tunnel/clusters/edge", {"Authorization": edge, "Origin": "null"}, 403, None),
        ("/tunnel/clusters/edge", {}, 403, "407"),
        ("/tunnel/clusters/edge", {"Authorization": other}, 403, "407"),
        ("/tunnel/clusters/other", {"Authorization": other}, 403, "503"),
    ]:
        with pytest.raises(InvalidStatus) as refused, websocket(path, **headers):
            pass
        response = refused.value.response
        assert response.status_code == status, (path, headers)
        assert response.headers.get(dialing.REFUSAL_HEADER) == refusal


def test_messages_may_be_fragmented_and_are_never_compressed(replica, websocket):
    with websocket() as client:
        assert "Sec-WebSocket-Extensions" not in client.response.headers
        client.send(["\n"])
        client.send(['{"cluster"', ': "edge"}'])
        assert client.recv(PATIENCE) == "{}"
        eventually(lambda: replica.holds("edge"))


@pytest.mark.parametrize(
    "messages",
    [
        ["not JSON"],
        ["[]"],
        ['{"cluster": "%s"}' % ("x" * MAX_MESSAGE_BYTES)],
        [bytes(MAX_MESSAGE_BYTES)] * 5,
        ['{"cluster": "edge"}', b"\0\0\1\0\0\0\0\0\0not HTTP/2"],
        ['{"cluster": "edge"}', *["{}"] * 10],
    ],
    ids=["text", "list", "too large", "early data", "not HTTP/2", "messages after the login"],
)
def test_a_peer_that_breaks_the_protocol_is_dropped(replica, websocket, monkeypatch, messages):
    monkeypatch.setattr(upgrades, "LOGIN_SECONDS", 10 * PATIENCE)
    with websocket() as client:
        try:
            for each in messages:
                client.send(each)
        except ConnectionClosed:
            pass
        assert is_closed(client)
    eventually(lambda: not replica.admission.admitted)


def test_an_agent_that_asks_for_a_connection_is_dropped(replica, websocket):
    request = [(":method", "GET"), (":scheme", "https"), (":authority", "hub"), (":path", "/")]
    # Streams that HTTP/2's server opens have even numbers.
    headers = HeadersFrame(2, hpack.Encoder().encode(request), flags=["END_HEADERS"])
    with websocket() as client:
        client.send('{"cluster": "edge"}')
        eventually(lambda: replica.holds("edge"))
        client.send(SettingsFrame().serialize() + headers.serialize())
        assert is_closed(client)


def test_a_login_has_a_time_limit(websocket, monkeypatch):
    monkeypatch.setattr(upgrades, "LOGIN_SECONDS", 0.1)
    with websocket() as client:
        assert is_closed(client)


def test_idle_logins_cannot_lock_an_agent_out(tunnels, replica, websocket, monkeypatch):
    monkeypatch.setattr(upgrades, "MOST_LOGINS", 2)
    monkeypatch.setattr(upgrades, "LOGIN_SECONDS", 10 * PATIENCE)
    with websocket() as oldest, websocket():
        tunnels.agent(replica)
        assert is_closed(oldest)
        assert echoes(*tunnels.connect(replica.address))


def test_an_agent_that_never_answers_costs_a_client_limited_time(
    tunnels, replica, websocket, monkeypatch
):
    monkeypatch.setattr(http_connect, "OPEN_SECONDS", 0.1)
    with websocket() as mute:
        mute.send('{"cluster": "edge"}')
        eventually(lambda: tunnels.holder("edge"))
        assert status_of(tunnels.ask(replica.address)) == Refusal.TIMED_OUT


def test_a_stream_that_is_accepted_too_late_is_closed(tunnels, replica):
    tunnels.agent(replica)

    async def give_up():
        opening = asyncio.create_task(replica._gateway._agents.session("edge").open())
        await asyncio.sleep(0)
        opening.cancel()

    tunnels.run(give_up())
    with tunnels.far_end.accept()[0] as server:
        assert read_to_end(server) == b""


@pytest.mark.parametrize("address", ["0.0.0.0:8081", "[::]:8081", "serve:8081", "10.0.0.1", ":1"])
def test_the_gateways_address_must_be_one_that_others_can_dial(address):
    with pytest.raises(BadInput, match=r"--gateway-address.*must be IP:PORT"):
        Settings.load({"KUBEFERRY_GATEWAY_ADDRESS": address})
