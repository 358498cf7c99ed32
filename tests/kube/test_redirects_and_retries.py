"""Where a request and its credentials may go, and when it is repeated, on each way of sending."""

import asyncio
from collections import deque
from contextlib import ExitStack, aclosing, closing
from types import SimpleNamespace

import pytest

from kubeferry.kube import throttling
from kubeferry.kube.client import Client
from kubeferry.kube.errors import Unauthorized, Unavailable
from kubeferry.kube.kubeconfig import Kubeconfig
from kubeferry.kube.multiplexer import Multiplexer
from kubeferry.kube.request import HttpRequest
from kubeferry.kube.transport import Transport
from tests.support.gateways import LocalServer, QuietHandler
from tests.support.plugin import Plugin


class Handler(QuietHandler):
    def answer(self):
        seen = self.command, self.path, self.headers["Authorization"], self.body()
        self.server.seen.append(seen)
        status, headers = self.server.script.popleft() if self.server.script else (200, {})
        self.reply(status, b"{}", headers)

    do_GET = do_PUT = answer


@pytest.fixture
def serve(tls):
    with ExitStack() as stack:

        def start(*script, is_tls=True):
            server = stack.enter_context(LocalServer(Handler, tls.folder if is_tls else None))
            server.script, server.seen = deque(script), []
            return server

        yield start


@pytest.fixture
def connect(tls):
    def transport(to, user=None, **cluster):
        return Transport(Kubeconfig(tls.cluster(to) | cluster, user or {"token": "t"}), "eu", 1)

    return transport


def by_send(transport):
    return transport.send("GET", "/a", 30).status


def by_stream(transport):
    stream = transport.stream(HttpRequest.build("GET", "/a"), 30)
    list(stream.chunks())
    return stream.status


def by_exchange(transport):
    async def fetch():
        async with aclosing(Multiplexer()) as shared:
            with closing(
                await transport.exchange(shared, HttpRequest.build("GET", "/a"), 30)
            ) as it:
                return await it.status()

    return asyncio.run(fetch())


each_way = pytest.mark.parametrize("get", [by_send, by_stream, by_exchange])


def to(location, status=307):
    return status, {"Location": location}


@each_way
@pytest.mark.parametrize("field", ["token", "username", "tokenFile", "exec", "address"])
def test_no_credentials_are_sent_without_tls(serve, connect, get, field, tmp_path):
    server, plugin = serve(is_tls=False), Plugin(tmp_path)
    plugin.returns(token="hunter2")
    (tmp_path / "token").write_text("hunter2")
    user = {
        "token": {"token": "hunter2"},
        "username": {"username": "me", "password": "hunter2"},
        "tokenFile": {"tokenFile": str(tmp_path / "token")},
        "exec": plugin.user(),
        "address": {"as": "me"},
    }[field]
    login = "me:hunter2@" if field == "address" else ""
    assert get(connect(server, user, server=f"http://{login}{server.address}")) == 200
    assert server.seen == [("GET", "/a", None, b"")]


def test_a_401_without_tls_names_that_cause(serve):
    server = serve((401, {}), is_tls=False)
    client = Client(Kubeconfig({"server": f"http://{server.address}"}, {"token": "t"}), "eu")
    with pytest.raises(Unauthorized, match="never sent over http://"):
        client.version()


@each_way
@pytest.mark.parametrize("cluster", [{}, {"tls-server-name": "localhost"}])
def test_redirects_on_the_same_host_are_followed(serve, connect, get, cluster):
    second = serve(to("c?d=%2F", 308))
    first = serve(to("/b", 302), to(f"https://{second.address}/x/b"))
    assert get(connect(first, server=f"https://{first.address}/prefix", **cluster)) == 200
    assert [each[1:3] for each in first.seen] == [("/prefix/a", "Bearer t"), ("/b", "Bearer t")]
    assert [each[1:3] for each in second.seen] == [("/x/b", "Bearer t"), ("/x/c?d=%2F", "Bearer t")]


@each_way
@pytest.mark.parametrize(
    ("address", "why"),
    [("https://localhost", "to another host, https://localhost"), ("http://127.0.0.1", "no TLS")],
)
def test_nothing_is_sent_to_another_host_or_without_tls(serve, connect, get, address, why):
    other = serve(is_tls=address.startswith("https"))
    server = serve(to(f"{address}:{other.server_port}/login?state=hunter2"))
    with pytest.raises(Unavailable, match=f"^eu answered 307, a redirect .*{why}") as raised:
        get(connect(server))
    assert other.seen == []
    assert "hunter2" not in str(raised.value)


@each_way
@pytest.mark.parametrize(
    ("script", "why"), [([to("/a")] * 11, "more than 10 redirects"), ([(307, {})], "valid address")]
)
def test_a_redirect_that_leads_nowhere_is_named(serve, connect, get, script, why):
    with pytest.raises(Unavailable, match=why):
        get(connect(serve(*script)))


def test_a_write_is_redirected_only_as_it_is(serve, connect):
    server = serve(to("/b?dryRun=All", 302), to("/b"), to("/b?dryRun=All"))

    def write():
        return connect(server).send("PUT", "/a", 30, {"dryRun": "All"}, body=[1])

    for why in ("cannot repeat a PUT", "changes the query"):
        with pytest.raises(Unavailable, match=why):
            write()
    assert write().status == 200
    assert server.seen[3:] == [("PUT", "/b?dryRun=All", "Bearer t", b"[1]")]


@pytest.mark.parametrize("get", [by_send, by_stream])
@pytest.mark.parametrize(
    ("script", "status", "seconds"),
    [
        ([(503, {"Retry-After": 2}), (429, {"Retry-After": 1}), (504, {"Retry-After": 1})], 200, 4),
        ([(503, {"Retry-After": 1})] * 11, 503, 10),
        ([(503, {"Retry-After": 3600})], 503, 0),
        ([(503, {})], 503, 0),
        ([(409, {"Retry-After": 1})], 409, 0),
    ],
)
def test_a_command_waits_as_the_server_asks(
    serve, connect, monkeypatch, get, script, status, seconds
):
    slept = []
    monkeypatch.setattr(throttling, "time", SimpleNamespace(sleep=slept.append))
    monkeypatch.setattr(throttling, "_waits", True)
    assert (get(connect(serve(*script))), sum(slept)) == (status, seconds)
