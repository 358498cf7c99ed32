"""Many requests in one asyncio loop, against a server that does as it is told."""

import asyncio
import threading
from collections import deque
from contextlib import aclosing, closing

import pytest

from kubeferry.kube import multiplexer
from kubeferry.kube.errors import Unreachable
from kubeferry.kube.kubeconfig import Kubeconfig
from kubeferry.kube.multiplexer import Multiplexer
from kubeferry.kube.request import HttpRequest
from kubeferry.kube.transport import Transport
from tests.support.gateways import LocalServer, QuietHandler

GET = HttpRequest.build("GET", "/")


class Handler(QuietHandler):
    def do_GET(self):
        self.server.seen.append((self.client_address[1], self.headers["Authorization"]))
        self.server.script.popleft()(self) if self.server.script else self.reply(200)


def silence(handler):
    handler.reply(200, b"", {"Content-Length": 1})
    handler.rfile.read()


@pytest.fixture
def server(tls):
    with LocalServer(Handler, tls.folder) as running:
        running.script, running.seen = deque(), []
        yield running


@pytest.fixture
def run(server, tls):
    """Runs a coroutine function, and gives it one that starts a request."""

    def running(scenario, user=None):
        kubeconfig = Kubeconfig(tls.cluster(server), user or {"token": "t"})
        transport, shared = Transport(kubeconfig, "eu", 1), Multiplexer()

        async def main():
            async with aclosing(shared):
                return await scenario(lambda seconds=30: transport.exchange(shared, GET, seconds))

        return asyncio.run(main())

    return running


async def fetch(start):
    with closing(await start()) as exchange:
        return await exchange.status(), await exchange.read_all()


def test_a_silent_response_times_out_and_holds_up_no_other(server, run):
    async def scenario(start):
        with closing(await start(1)) as silent:
            assert await fetch(start) == (200, b"{}")
            with pytest.raises(Unreachable, match="no answer in time"):
                await silent.read()

    server.script.append(silence)
    run(scenario)


def test_a_connection_is_used_again_until_another_one_fails(server, run):
    async def scenario(start):
        for _ in range(2):
            await fetch(start)
        server.script.append(silence)
        with closing(await start(0.5)) as silent:
            await fetch(start)
            with pytest.raises(Unreachable):
                await silent.read()
        await fetch(start)

    run(scenario)
    first, second, silent, idle, last = (port for port, _ in server.seen)
    assert first == second == silent
    assert last not in (silent, idle)


def test_closing_an_exchange_ends_its_connection(server, run):
    ended = threading.Event()

    async def scenario(start):
        (await start()).close()
        assert await asyncio.to_thread(ended.wait, 30)

    server.script.append(lambda handler: (silence(handler), ended.set()))
    run(scenario)


def test_a_slow_reader_gets_everything_and_little_waits_in_memory(server, run, monkeypatch):
    body, parts = bytes(range(256)) * 4000, []

    async def scenario(start):
        with closing(await start()) as exchange:
            while part := await exchange.read():
                parts.append(part)
                await asyncio.sleep(0.01)

    monkeypatch.setattr(multiplexer, "_MOST_UNREAD_BYTES", 50_000)
    server.script.append(lambda handler: handler.reply(200, body))
    run(scenario)
    assert b"".join(parts) == body
    assert max(map(len, parts)) < 100_000


def test_a_response_that_is_cut_short_gives_what_came_and_then_the_fault(server, run):
    def cut_short(handler):
        handler.reply(200, b"half", {"Content-Length": 8})
        handler.close_connection = True

    async def scenario(start):
        with closing(await start()) as exchange:
            assert await exchange.read() == b"half"
            with pytest.raises(Unreachable, match="the connection broke"):
                await exchange.read()

    server.script.append(cut_short)
    run(scenario)


def test_a_refused_request_is_repeated_only_with_other_credentials(server, run, tmp_path):
    token = tmp_path / "token"
    token.write_text("old")

    async def scenario(start):
        return [(await fetch(start))[0] for _ in range(2)]

    server.script.append(lambda handler: handler.reply(401))
    server.script.append(lambda handler: (token.write_text("new"), handler.reply(401)))
    assert run(scenario, {"tokenFile": str(token)}) == [401, 200]
    assert [header for _, header in server.seen] == ["Bearer old", "Bearer old", "Bearer new"]
