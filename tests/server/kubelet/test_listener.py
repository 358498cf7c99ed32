"""One port, with real TLS at both ends, in front of a stand-in for the member's API server."""

import socket
import ssl
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from kubeferry.core.keys import PODS, Key
from kubeferry.core.ports import LOOPBACK, free_port
from kubeferry.kube.client import Client
from kubeferry.kube.kubeconfig import Kubeconfig
from kubeferry.sandbox import credentials
from kubeferry.server.kubelet import listener, upstream
from kubeferry.server.kubelet.certificates import ServingCertificate
from kubeferry.server.kubelet.requests import Refused
from kubeferry.server.kubelet.tls import Tls
from kubeferry.server.reviews import User
from tests.support import tls
from tests.support.gateways import ForwardProxy, LocalServer, QuietHandler
from tests.support.waiting import PATIENCE, eventually

EXEC = b"POST /exec/shop/web/app?command=%s HTTP/1.1\r\nHost: k\r\nUpgrade: SPDY/3.1\r\n\r\n"
LOG = b"GET /containerLogs/shop/web/app HTTP/1.1\r\nHost: k\r\n\r\n"
BLOCK = bytes(range(256)) * 256


class Member(QuietHandler):
    def do_GET(self):
        self.wfile.write(b"HTTP/1.1 200 OK\r\nSet-Cookie: ours\r\n\r\nlog\n")
        self.server.after_log.append(self.rfile.read())

    def do_POST(self):
        self.server.headers.append(self.headers)
        self.close_connection, command = True, self.path.rpartition("=")[2]
        if command == "missing":
            return self.reply(404, b'{"kind": "Status", "message": "no such container"}')
        if command == "plain":
            return self.reply(200, b"")
        self.wfile.write(b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: SPDY/3.1\r\n\r\nready\n")
        while command == "flood":
            self.wfile.write(BLOCK)
            self.server.flooded += len(BLOCK)
        while data := self.rfile.read1():
            self.wfile.write(data)
        return None


class Port:
    def __init__(self, folder, cleanup):
        self.folder, self.cleanup, self.users = folder, cleanup, []
        for name in ("own", "other"):
            credentials.write_authority(folder / f"{name}-ca")
            credentials.write_client(folder / name, folder / f"{name}-ca", "api", "one", "two")
        trust = tls.Tls(folder)
        self.member = member = cleanup.enter_context(LocalServer(Member, folder))
        member.after_log, member.headers, member.flooded = [], [], 0
        self.cluster, self.authority = trust.cluster(member), (folder / "own-ca.crt").read_text()
        caller = SimpleNamespace(
            name="a", get=lambda _: {"data": {"client-ca-file": self.authority}}
        )
        clients = SimpleNamespace(of=lambda _: caller, hub=SimpleNamespace(get=lambda _: None))
        certificate = ServingCertificate("a", LOOPBACK, "")
        self.tls = Tls("a", lambda: SimpleNamespace(clients=clients), certificate, lambda _: None)
        access = SimpleNamespace(cluster="a", find_copy=self._find_copy)
        self.listener = listener.Listener(socket.create_server((LOOPBACK, 0)), self.tls, access)
        self.listener.start()
        cleanup.callback(self.listener.close)

    def _find_copy(self, user, _request):
        self.users.append(user)
        client = Client(Kubeconfig(self.cluster, {"token": "ours"}), "eu")
        return client, Key("eu", PODS, "home", "web")

    def connect(self):
        connection = socket.create_connection((LOOPBACK, self.listener.port), PATIENCE)
        return self.cleanup.enter_context(connection)

    def send(self, request, certificate="own"):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        if certificate:
            context.load_cert_chain(*(self.folder / f"{certificate}.{it}" for it in ("crt", "key")))
        connection = self.cleanup.enter_context(context.wrap_socket(self.connect()))
        connection.sendall(request)
        return connection

    def exec(self, command=b"echo"):
        connection = self.send(EXEC % command)
        assert read_until(connection, b"ready\n").startswith(b"HTTP/1.1 101 ")
        return connection


def read_until(connection, ending):
    data = b""
    while not data.endswith(ending):
        byte = connection.recv(1)
        assert byte, data
        data += byte
    return data


def answer(connection):
    head, _, body = connection.makefile("rb").read().partition(b"\r\n\r\n")
    return int(head.split()[1]), body.decode()


def echoes(connection):
    connection.sendall(BLOCK)
    return connection.makefile("rb").read(len(BLOCK)) == BLOCK


@pytest.fixture
def port(tmp_path, caplog):
    with ExitStack() as cleanup:
        yield Port(tmp_path, cleanup)
    assert not [record for record in caplog.get_records("call") if record.exc_info]


def test_the_certificate_names_the_user_and_the_member_sees_only_kubeferry(port):
    assert echoes(port.exec())
    assert port.users == [User("api", ("one", "two", "system:authenticated"))]
    assert port.member.headers[0]["Authorization"] == "Bearer ours"


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_a_stream_uses_the_members_proxy_and_tls_name(port, scheme):
    with ForwardProxy(scheme, port.member.server_port, port.folder) as proxy:
        port.cluster |= {"proxy-url": proxy.url(), "tls-server-name": "localhost"}
        assert echoes(port.exec())
        assert proxy.asked == [LOOPBACK]
    assert port.member.headers[0].get_all("Host") == [port.member.address]


def test_a_caller_without_a_certificate_is_told_which_flag_it_lacks(port):
    status, text = answer(port.send(LOG, certificate=None))
    assert (status, port.users) == (403, [])
    assert "--kubelet-client-certificate" in text


@pytest.mark.parametrize("authority", [None, "", "é is no certificate"])
def test_only_a_certificate_from_the_clusters_client_ca_is_accepted(port, authority):
    if authority is not None:
        port.authority = authority
        port.tls._refresh(force=True)
    with pytest.raises(ssl.SSLError, match="UNKNOWN_CA"):
        answer(port.send(LOG, certificate="other" if authority is None else "own"))
    assert not port.users


def test_nothing_that_follows_the_request_for_a_log_reaches_the_member(port):
    connection = port.send(LOG)
    assert b"ours" not in read_until(connection, b"log\n")
    connection.sendall(b"GET /api/v1/secrets HTTP/1.1\r\nHost: k\r\n\r\n")
    connection.close()
    assert eventually(lambda: port.member.after_log) == [b""]


@pytest.mark.parametrize(
    ("request_", "expected"),
    [
        (EXEC % b"missing", (400, "no such container")),
        (EXEC % b"plain", (500, "the cluster that runs the Pod answered 200")),
        (b"hello\r\n\r\n", (400, "the request is not valid HTTP, or is too long")),
        (b"GET /" + b"x" * 2**21, (400, "the request is not valid HTTP, or is too long")),
    ],
    ids=["the member's error", "no upgrade", "not HTTP", "too long"],
)
def test_a_refusal_is_plain_text(port, request_, expected):
    assert answer(port.send(request_)) == expected


def test_the_members_address_goes_to_the_log_and_not_to_the_caller(port, caplog):
    port.cluster["server"] = server = f"https://{LOOPBACK}:{free_port()}"
    told = "kubeferry cannot reach the Pod (Unreachable); `serve` logs the cause"
    assert answer(port.send(LOG)) == (500, told)
    assert server in caplog.text


def test_a_caller_that_does_not_read_slows_only_its_own_stream(port):
    stalled, other = port.exec(b"flood"), port.exec()

    def has_stopped():
        before = port.member.flooded
        return all(echoes(other) for _ in range(20)) and port.member.flooded == before > 0

    eventually(has_stopped)
    assert port.member.flooded < 64 * 2**20
    size = port.member.flooded + 16 * len(BLOCK)
    assert stalled.makefile("rb").read(size) == BLOCK * (size // len(BLOCK))


def test_streams_are_limited_and_one_that_ends_makes_room(port, monkeypatch):
    monkeypatch.setattr(listener, "MOST_STREAMS", 2)
    first, _ = port.exec(), port.exec()
    status, text = answer(port.send(LOG))
    assert (status, text.partition(",")[0]) == (500, "this cluster has 2 streams open")
    first.close()
    eventually(port.exec)


def test_streams_leave_room_for_the_workers_in_an_agents_connection(monkeypatch):
    monkeypatch.setattr(upstream, "MOST_THROUGH_AN_AGENT", 1)
    client = SimpleNamespace(name="edge", kubeconfig=SimpleNamespace(tunnel=object()))
    for _ in range(2):
        with upstream._slot(client), pytest.raises(Refused, match="too many"):
            upstream._slot(client).__enter__()


def test_idle_connections_neither_lock_the_api_server_out_nor_end_its_streams(port, monkeypatch):
    monkeypatch.setattr(listener, "MOST_NEWCOMERS", 3)
    monkeypatch.setattr(listener, "TIMEOUT_SECONDS", 2 * PATIENCE)
    earlier, idle = port.exec(), [port.connect() for _ in range(6)]
    assert [each.recv(1) for each in idle[:3]] == [b""] * 3
    assert echoes(port.exec())
    assert echoes(earlier)


def test_a_handshake_has_a_time_limit(port, monkeypatch):
    monkeypatch.setattr(listener, "TIMEOUT_SECONDS", 0.05)
    assert port.connect().recv(1) == b""


def test_closing_a_port_ends_its_streams(port):
    connection = port.exec()
    port.listener.close()
    assert connection.recv(1) == b""
