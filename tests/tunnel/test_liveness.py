"""Dead, idle and slow connections, and agents that move between replicas."""

import asyncio
from dataclasses import replace

import pytest
from websockets.protocol import Protocol, Side, State

from kubeferry.agent import process
from kubeferry.agent.reconnection import Reconnection
from kubeferry.core.errors import BadInput
from kubeferry.core.ports import free_port
from kubeferry.kube.tunnel import Refusal
from kubeferry.state.agents import directory
from kubeferry.tunnel import keepalive, websocket
from kubeferry.tunnel.closing import Close, Replaced
from kubeferry.tunnel.messages import Disconnected
from kubeferry.tunnel.splice import LINGER_SECONDS, splice
from kubeferry.tunnel.stream import Stream
from kubeferry.tunnel.websocket import WebSocket
from tests.support.proxy import Proxy
from tests.support.tunnel import NamingLogin, echoes, read_to_end, status_of
from tests.support.waiting import eventually


class Clock:
    """An event loop that has only timers, and a socket that records what is written to it."""

    def __init__(self, monkeypatch):
        self.now, self._timers, self.writes, self.is_aborted = 0, [], [], False
        monkeypatch.setattr(asyncio, "get_running_loop", lambda: self)
        self.websocket = WebSocket(Protocol(Side.CLIENT, state=State.OPEN))
        self.websocket.connection_made(self)

    def call_at(self, when, callback):
        self._timers.append(timer := Timer(when, callback))
        return timer

    def call_later(self, seconds, callback):
        return self.call_at(self.now + seconds, callback)

    def advance(self, seconds):
        until = self.now + seconds
        while due := [each for each in self._timers if each.when <= until]:
            self._timers.remove(timer := min(due, key=lambda each: each.when))
            self.now = timer.when
            timer.callback()
        self.now = until

    def time(self):
        return self.now

    def write(self, data):
        self.writes.append(data)

    def abort(self):
        self.is_aborted = True

    def _nothing(self, *_):
        return 0

    is_closing = get_write_buffer_size = set_write_buffer_limits = _nothing
    pause_reading = resume_reading = _nothing


class Timer:
    def __init__(self, when, callback):
        self.when, self.callback = when, callback

    def cancel(self):
        self.callback = lambda: None


KEEPALIVE = b"\x81\x01\n"


@pytest.fixture
def clock(monkeypatch):
    return Clock(monkeypatch)


def test_silence_ends_a_connection_within_30_seconds(clock):
    clock.advance(20)
    clock.websocket.data_received(KEEPALIVE)
    clock.advance(23)
    assert not clock.is_aborted
    clock.advance(3)
    assert clock.is_aborted
    assert str(clock.websocket.cause) == "nothing was received for 24 s"


def test_a_slow_message_keeps_a_connection_alive(clock):
    for byte in b"\x82\x20" + bytes(32):
        clock.advance(20)
        clock.websocket.data_received(bytes([byte]))
    assert not clock.is_aborted


def test_silence_does_not_count_while_we_do_not_read(clock):
    clock.websocket.pause_reading()
    clock.advance(600)
    clock.websocket.resume_reading()
    clock.advance(20)
    assert not clock.is_aborted


def test_keepalives_are_data_frames_and_are_sent_only_when_idle(clock):
    for _ in range(12):
        clock.advance(5)
        clock.websocket.data_received(KEEPALIVE)
        clock.websocket.write(b"data")
    assert len(clock.writes) == 12
    clock.advance(13)
    assert [each[:2] for each in clock.writes[12:]] == [b"\x81\x81"]


def test_a_close_that_is_not_confirmed_has_a_time_limit(clock):
    clock.websocket.end(Close.REVOKED)
    assert clock.websocket.ended.is_set()
    assert not clock.is_aborted
    clock.advance(websocket.CLOSE_SECONDS)
    assert clock.is_aborted


def test_a_reader_has_limited_time_for_the_rest_once_the_sender_has_ended(clock):
    sender = Stream(1, lambda _: None, lambda *_: None)
    splice(sender, clock.websocket)
    sender.on_end()
    clock.advance(LINGER_SECONDS - 1)
    assert clock.websocket.is_closing()
    assert not clock.is_aborted
    clock.advance(1)
    assert clock.is_aborted


def test_a_peer_that_provokes_replies_and_reads_none_is_dropped(clock):
    clock.get_write_buffer_size = lambda: sum(map(len, clock.writes))
    clock.websocket.data_received((b"\x89\x7d" + bytes(125)) * 20_000)
    assert str(clock.websocket.cause) == "the other end does not read"


def test_both_ends_notice_a_dead_link_and_the_agent_returns(tunnels, replica, monkeypatch):
    monkeypatch.setattr(keepalive, "KEEPALIVE_SECONDS", 0.1)
    monkeypatch.setattr(keepalive, "SILENCE_SECONDS", 1.5)
    link = Proxy(replica.url.url)
    tunnels.cleanup.callback(link.close)
    agent = tunnels.agent(replica, url=replace(replica.url, url=link.url))
    client, server = tunnels.connect(replica.address)
    agent.url = replace(replica.url, url=f"https://127.0.0.1:{free_port()}")
    link.silence_open_connections()
    assert read_to_end(client) == read_to_end(server) == b""
    silent_seconds = eventually(lambda: tunnels.directory.locate("edge").silent_seconds)
    assert silent_seconds > 1.4
    agent.url = replica.url
    eventually(lambda: agent.logins > 1)
    assert echoes(*tunnels.connect(replica.address))


def test_a_client_waits_for_an_agent_that_has_just_left(tunnels, replica, monkeypatch):
    monkeypatch.setattr(directory, "GRACE_SECONDS", 600)
    leaving, next_one = tunnels.replica(), tunnels.replica()
    agent = tunnels.agent(leaving)
    leaving.stop()
    assert tunnels.directory.locate("edge").gateway in (replica.address, next_one.address)

    client = tunnels.ask(replica.address)
    agent.url = next_one.url
    assert status_of(client) == 200

    client = tunnels.ask(replica.address, "never-seen")
    assert status_of(client) == Refusal.NOT_CONNECTED

    agent.running.cancel()
    eventually(lambda: not next_one.holds("edge"))
    client = tunnels.ask(replica.address)
    monkeypatch.setattr(directory, "GRACE_SECONDS", 0)
    assert status_of(client) == Refusal.NOT_CONNECTED


@pytest.mark.parametrize("is_same_replica", [True, False])
def test_the_newest_connection_wins(tunnels, replica, is_same_replica):
    def connect(to):
        return tunnels.run(process._connect(NamingLogin("edge", to.url, 0)))

    older = connect(replica)
    eventually(lambda: tunnels.holder("edge"))
    other = replica if is_same_replica else tunnels.replica()
    newer = connect(other)
    tunnels.run(older.ended.wait())
    assert isinstance(older.cause, Replaced)
    eventually(lambda: len({*map(id, replica.admission.admitted + other.admission.admitted)}) == 1)
    assert tunnels.holder("edge") == other.address
    assert not newer.is_closing()


def test_revocation_ends_the_connection_and_its_streams(tunnels, replica, caplog):
    tunnels.agent(replica)
    client, _ = tunnels.connect(replica.address)
    tunnels.loop.call_soon_threadsafe(replica.admission.admitted[0].revoked.set)
    assert read_to_end(client) == b""
    eventually(lambda: "the hub wants a new login" in caplog.text)


def test_the_record_returns_after_redis_loses_its_data(tunnels, replica):
    agent = tunnels.agent(replica)
    connection = tunnels.connect(replica.address)
    tunnels.queue.redis.flushall()
    eventually(lambda: tunnels.holder("edge") == replica.address)
    assert echoes(*connection)
    assert agent.logins == 1


@pytest.mark.parametrize(
    ("cause", "connected_seconds", "first", "last"),
    [
        (Disconnected(), 5, (0.3, 1), (0.3, 1)),
        (Disconnected(), 0, (0.3, 1), (6, 20)),
        (BadInput(), 0, (0.3, 1), (36, 120)),
        (Replaced(), 5, (18, 60), (18, 60)),
    ],
)
def test_delays_vary_and_grow_only_while_connecting_fails(cause, connected_seconds, first, last):
    reconnection = Reconnection()
    delays = [reconnection.delay(cause, connected_seconds) for _ in range(2000)]
    assert first[0] <= delays[0] <= first[1]
    assert all(last[0] <= each <= last[1] for each in delays[20:])
    assert max(delays[20:]) > 2 * min(delays[20:])
