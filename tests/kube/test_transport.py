"""Deadlines, repeats, renewals and idle connections, against a server that does as it is told."""

import gzip
import os
import signal
import socket
import tempfile
import threading
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import psutil
import pytest

from kubeferry.apis.selectors import Scope
from kubeferry.core.errors import BadInput
from kubeferry.core.keys import CONFIGMAPS
from kubeferry.core.ports import LOOPBACK
from kubeferry.kube import authentication, exec_plugin, handles, throttling
from kubeferry.kube.client import Client
from kubeferry.kube.errors import Unreachable
from kubeferry.kube.kubeconfig import Kubeconfig
from kubeferry.kube.request import HttpRequest
from kubeferry.kube.transport import Transport
from kubeferry.telemetry import watchdog
from tests.support.gateways import LocalServer, QuietHandler
from tests.support.plugin import Plugin
from tests.support.waiting import eventually


class Handler(QuietHandler):
    def answer(self):
        seen = {"method": self.command, "path": self.path, "port": self.client_address[1]}
        self.server.seen.append(SimpleNamespace(**seen, headers=self.headers, body=self.body()))
        self.server.script.popleft()(self) if self.server.script else self.reply(200)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer


def hang_up(handler):
    handler.close_connection = True


def trickle(handler):
    handler.reply(200, b"", {"Content-Length": 10**6})
    while True:
        handler.wfile.write(b" ")
        time.sleep(0.02)


def throttle(handler):
    handler.reply(429, b"Too many requests", {"Retry-After": 2})


@pytest.fixture
def server(tls):
    with LocalServer(Handler, tls.folder) as running:
        running.script, running.seen = deque(), []
        yield running


@pytest.fixture
def connect(server, tls):
    def transport(user=None, **cluster):
        cluster = tls.cluster(server) | cluster
        return Transport(Kubeconfig(cluster, user or {}), "eu", 16)

    return transport


@pytest.fixture
def plugin(tmp_path):
    return Plugin(tmp_path)


def tokens(server):
    return [each.headers["Authorization"].removeprefix("Bearer ") for each in server.seen]


def open_to(server):
    ours = psutil.Process().net_connections()
    return sum(bool(each.raddr) and each.raddr.port == server.server_port for each in ours)


@pytest.mark.parametrize("method", ["POST", "PUT", "PATCH", "DELETE"])
def test_a_write_on_a_connection_that_breaks_is_not_sent_again(server, connect, method):
    transport = connect()
    transport.send("GET", "/", 30)
    server.script.append(hang_up)
    with pytest.raises(Unreachable, match="the connection broke"):
        transport.send(method, "/", 30, body={})
    assert [each.method for each in server.seen] == ["GET", method]
    assert len({each.port for each in server.seen}) == 1


def test_a_read_on_a_connection_that_breaks_is_sent_again(server, connect):
    transport = connect()
    transport.send("PUT", "/", 30, body={"a": 1})
    server.script.append(hang_up)
    assert transport.send("GET", "/", 30).status == 200
    assert [each.body for each in server.seen] == [b'{"a":1}', b"", b""]


def test_a_path_arrives_as_it_was_given(server, connect):
    connect().send("GET", "/a/../é b", 30)
    assert server.seen[0].path == "/a/../%C3%A9%20b"


def test_a_reply_that_trickles_meets_the_deadline(server, connect):
    server.script += [trickle, trickle]
    with pytest.raises(Unreachable, match="no answer in time"):
        connect().send("GET", "/", 0.3)
    with pytest.raises(Unreachable, match="no answer in time"):
        list(connect().stream(HttpRequest.build("GET", "/"), 0.3).chunks())


def test_ctrl_c_ends_a_request(server, connect):
    def interrupt(handler):
        os.kill(os.getpid(), signal.SIGUSR1)
        handler.rfile.read()

    server.script.append(interrupt)
    before = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            connect().send("GET", "/", 3600)
    finally:
        signal.signal(signal.SIGUSR1, before)


def test_a_waiting_stream_can_be_interrupted(server, connect):
    def silence(handler):
        handler.reply(200, b"", {"Content-Length": 1})
        handler.rfile.read()

    server.script.append(silence)
    stream = connect().stream(HttpRequest.build("GET", "/"), 3600)
    threading.Timer(0.1, stream.interrupt).start()
    assert b"".join(stream.chunks()) == b""
    assert open_to(server) == 0


def test_a_watch_must_open_as_soon_as_any_request_and_may_then_be_quiet(server, tls):
    def open_late(handler):
        time.sleep(1.5)
        handler.reply(200, b"")

    def quiet(handler):
        event = b'{"type": "BOOKMARK", "object": {}}\n'
        handler.reply(200, b"", {"Content-Length": len(event)})
        time.sleep(3.5)
        handler.wfile.write(event)

    config, scope = Kubeconfig(tls.cluster(server), {}), Scope("eu", CONFIGMAPS)
    server.script.append(quiet)
    ((event,),) = Client(config, "eu", timeout=3).watch(scope, "1", 60).batches()
    assert event.type == "BOOKMARK"
    server.script.append(open_late)
    with pytest.raises(Unreachable):
        Client(config, "eu", timeout=0.3).watch(scope, "1", 60)


def test_streams_reuse_a_connection_and_each_has_its_own_status(server, connect):
    transport = connect()
    for status in (200, 410, 200):
        server.script.append(lambda handler, status=status: handler.reply(status))
        stream = transport.stream(HttpRequest.build("GET", "/"), 30)
        assert (stream.status, b"".join(stream.chunks())) == (status, b"{}")
    assert len({each.port for each in server.seen}) == 1


def test_gzip_is_asked_for_unless_it_is_disabled(server, connect):
    server.script.append(lambda h: h.reply(200, gzip.compress(b"[]"), {"Content-Encoding": "gzip"}))
    assert connect().send("GET", "/", 30).data == b"[]"
    connect(**{"disable-compression": True}).send("GET", "/", 30)
    assert [each.headers["Accept-Encoding"] for each in server.seen] == ["gzip", None]


def test_a_command_waits_out_throttling_and_a_worker_does_not(server, connect, monkeypatch):
    slept = []
    monkeypatch.setattr(throttling, "time", SimpleNamespace(sleep=slept.append))
    monkeypatch.setattr(throttling, "_waits", True)
    server.script += [throttle, throttle]
    assert (connect().send("POST", "/", 10, body={}).status, sum(slept)) == (200, 4)
    server.script += [throttle] * 32
    assert (connect().send("GET", "/", 10).status, sum(slept)) == (429, 64)
    throttling.never_wait()
    assert (connect().send("POST", "/", 10, body={}).status, sum(slept)) == (429, 64)


def test_idle_connections_are_few_and_do_not_last(server, connect, monkeypatch):
    monkeypatch.setattr(handles, "_MOST_IDLE", 5)
    transports = [connect() for _ in range(20)]
    assert open_to(server) == 0
    for each in transports:
        each.send("GET", "/", 30)
    assert open_to(server) == 5
    later = time.monotonic() + 31
    monkeypatch.setattr(handles, "time", SimpleNamespace(monotonic=lambda: later))
    transports[0].send("GET", "/", 30)
    assert open_to(server) == 1
    monkeypatch.setattr(handles, "_MOST_IDLE", 0)
    transports[0].send("GET", "/", 30)
    assert open_to(server) == 0


def test_a_refused_connection_says_whose_it_is(connect):
    with socket.socket() as not_listening:
        not_listening.bind((LOOPBACK, 0))
        url = f"http://{LOOPBACK}:{not_listening.getsockname()[1]}"
        with pytest.raises(Unreachable, match=f"^cannot reach eu at {url}: connection refused$"):
            connect(server=url).send("GET", "/", 30)
        with pytest.raises(Unreachable, match=r"\(proxy-url\): connection refused, at the proxy$"):
            connect(**{"proxy-url": url}).send("GET", "/", 30)


def test_a_token_file_is_read_again_before_any_refusal(server, connect, tmp_path, monkeypatch):
    monkeypatch.setattr(authentication, "_TOKEN_SECONDS", 0)
    transport = connect({"tokenFile": str(tmp_path / "token")})
    for content in ("old", "new\n", ""):
        (tmp_path / "token").write_text(content)
        transport.send("GET", "/", 30)
    assert tokens(server) == ["old", "new", "new"]


def test_a_token_file_that_hangs_fails_the_probe_until_it_is_read(connect, tmp_path):
    os.mkfifo(tmp_path / "token")
    transport = connect({"tokenFile": str(tmp_path / "token")})
    with pytest.raises(Unreachable, match="tokenFile gave no answer in time"):
        transport.send("GET", "/", 0.1)
    eventually(lambda: "reading tokenFile" in watchdog.stuck(0.1))
    # As after each request to the hub that fails.
    watchdog.reset_all()
    assert "reading tokenFile" in watchdog.stuck(0.1)
    (tmp_path / "token").write_text("t")
    eventually(lambda: "reading tokenFile" not in watchdog.stuck(0))


def test_a_plugin_that_fails_once_is_run_again_and_nothing_is_anonymous(server, connect, plugin):
    transport = connect(plugin.user(args=["--client-secret=hunter2"]))
    plugin.does('echo noise >&2; echo "2031-01-02T03:04:05Z bad $1" >&2; exit 1')
    with pytest.raises(Unreachable, match=r"plugin' exited with 1: bad --client-secret=\*\*\*$"):
        transport.send("GET", "/", 30)
    plugin.returns(token="t")
    transport.send("GET", "/", 30)
    assert tokens(server) == ["t"]


def test_an_expired_plugin_runs_once_for_all_threads(server, connect, plugin):
    transport = connect(plugin.user())
    plugin.returns(token="old", expirationTimestamp="2000-01-01T00:00:00Z")
    transport.send("GET", "/", 30)
    plugin.returns("sleep 0.2", token="new")
    with ThreadPoolExecutor(16) as threads:
        list(threads.map(lambda _: transport.send("GET", "/", 30), range(16)))
    assert tokens(server) == ["old", *["new"] * 16]
    assert len(plugin.runs) == 2


def test_a_refused_token_is_replaced_once(server, connect, plugin):
    transport = connect(plugin.user())
    plugin.returns(token="old")
    transport.send("GET", "/", 30)
    plugin.returns(token="new")
    server.script += [lambda handler: handler.reply(401)] * 2
    assert transport.send("GET", "/", 30).status == 401
    assert tokens(server) == ["old", "old", "new"]


def test_a_plugin_that_hangs_holds_up_no_other_and_is_killed(connect, plugin, monkeypatch):
    monkeypatch.setattr(exec_plugin, "_LONGEST_SECONDS", 3)
    plugin.returns('[ "$1" ] || { sleep 300 & echo $! > child; wait; }', token="t")
    with pytest.raises(Unreachable, match="plugin' gave no answer in time"):
        connect(plugin.user()).send("GET", "/", 0.1)
    child = psutil.Process(int(eventually((plugin.folder / "child").read_text)))
    assert connect(plugin.user(args=["quick"])).send("GET", "/", 30).status == 200
    assert child.status() != psutil.STATUS_ZOMBIE
    eventually(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE)


@pytest.mark.parametrize(
    ("script", "fields", "message"),
    [
        ("echo hunter2", {}, "did not print an ExecCredential"),
        ("cat answer", {}, "printed neither a token nor a certificate with its key"),
        ("cat answer", {"apiVersion": "v0"}, "another apiVersion than exec.apiVersion"),
        ("", {"interactiveMode": "Always"}, "its interactiveMode is Always"),
        ("", {"command": "/absent", "installHint": "Get\nit"}, "not executable: Get it"),
    ],
)
def test_a_plugin_that_cannot_work_says_why(server, connect, plugin, script, fields, message):
    plugin.returns()
    plugin.does(script)
    with pytest.raises(Unreachable, match=f"the exec plugin .*{message}$"):
        connect(plugin.user(**fields)).send("GET", "/", 30)
    assert server.seen == []


@pytest.mark.parametrize(
    ("cluster", "user", "named"),
    [
        ({"server": "ftp://127.0.0.1"}, {}, "server"),
        ({"server": "https://127.0.0.1:port"}, {}, "server"),
        ({"proxy-url": "socks4://me:hunter2@127.0.0.1"}, {}, "proxy-url"),
        ({"proxy-url": "http://me:1/hunter2@127.0.0.1"}, {}, "proxy-url"),
        ({"server": "https://127.0.0.1", "tls-server-name": "a/b"}, {}, "tls-server-name"),
        ({"certificate-authority-data": "hunter2"}, {}, "certificate-authority"),
        ({}, {"client-certificate-data": "AAAA"}, "client-certificate"),
        ({}, {"token": "hunter2\r\nImpersonate-User: root"}, "token"),
        ({}, {"as": "me\nImpersonate-Group: system:masters"}, "as"),
        ({}, {"as": "me", "as-groups": "admins"}, "as-groups"),
        ({}, {"auth-provider": {"name": "azure"}}, "auth-provider"),
        ({}, {"exec": {"command": "aws"}}, "exec.apiVersion"),
    ],
)
def test_a_field_that_cannot_be_used_is_named(connect, cluster, user, named):
    with pytest.raises(BadInput, match=f"^the kubeconfig of eu is unusable: {named} ") as raised:
        connect(user, **cluster)
    assert "hunter2" not in str(raised.value)


def test_a_key_that_a_plugin_returns_is_not_left_on_disk(
    connect, plugin, tls, tmp_path, monkeypatch
):
    monkeypatch.setattr(tempfile, "tempdir", tempfile.mkdtemp(dir=tmp_path))
    certificate, key = ((tls.folder / name).read_text() for name in ("tls.crt", "tls.key"))
    plugin.returns(clientCertificateData=certificate, clientKeyData=key)
    assert connect(plugin.user()).send("GET", "/", 30).status == 200
    assert len(plugin.runs) == 1
    assert list(tmp_path.glob("*/*")) == []
