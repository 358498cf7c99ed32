"""Proxies that stand between a client and one server on loopback. They connect to nothing else."""

import base64
import http.client
import select
import socket
import ssl
import threading
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import StreamRequestHandler
from urllib.parse import quote, urlsplit

from kubeferry.core.ports import LOOPBACK


class LocalServer(ThreadingHTTPServer):
    """Serves from the moment it is made. It speaks TLS with `folder`'s tls.crt, if given one."""

    request_queue_size = 128

    def __init__(self, handler, folder=None):
        super().__init__((LOOPBACK, 0), handler)
        self.address = f"{LOOPBACK}:{self.server_port}"
        if folder:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(folder / "tls.crt", folder / "tls.key")
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, *_):
        """Clients hang up in these tests, which is no error."""

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class QuietHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        del self.headers["Transfer-Encoding"]
        data = b""
        while chunk := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]:
            data += chunk
        return data

    def reply(self, status, data=b"{}", headers=()):
        self.send_response(status)
        for name, value in {"Content-Length": len(data), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


class ForwardProxy(LocalServer):
    """An http, https or socks5 proxy with a password. Every tunnel leads to `port`."""

    PASSWORD = "p@ss/w:rd"

    def __init__(self, scheme, port, folder):
        self.scheme, self.port = scheme, port
        #: The host that each tunnel was asked for.
        self.asked = []
        handler = _Socks if scheme == "socks5" else _Connect
        super().__init__(handler, folder if scheme == "https" else None)

    def url(self, password=PASSWORD):
        return f"{self.scheme}://me:{quote(password, safe='')}@{self.address}"

    def tunnel(self, client, host):
        self.asked.append(host)
        with socket.create_connection((LOOPBACK, self.port)) as server, suppress(OSError):
            while True:
                for source in select.select([client, server], [], [])[0]:
                    if not (data := source.recv(65536)):
                        return
                    (server if source is client else client).sendall(data)


class _Connect(QuietHandler):
    def do_CONNECT(self):
        expected = base64.b64encode(f"me:{ForwardProxy.PASSWORD}".encode()).decode()
        self.close_connection = True
        if self.headers["Proxy-Authorization"] != f"Basic {expected}":
            return self.reply(407, headers={"Proxy-Authenticate": "Basic"})
        self.send_response(200)
        self.end_headers()
        return self.server.tunnel(self.connection, self.path.rpartition(":")[0])


class _Socks(StreamRequestHandler):
    def handle(self):
        read, write = self.rfile.read, self.wfile.write

        def counted():
            return read(read(1)[0])

        read(1), counted()
        write(b"\5\2")
        _, _, password = read(1), counted(), counted()
        if password.decode() != ForwardProxy.PASSWORD:
            write(b"\1\1")
            return
        write(b"\1\0")
        is_name = read(4)[3] == 3
        host = counted().decode() if is_name else socket.inet_ntoa(read(4))
        read(2)
        write(b"\5\0\0\1" + bytes(6))
        self.server.tunnel(self.connection, host)


class Gateway(LocalServer):
    """Serves a sandbox's hub under a path, and accepts only its own token, as Rancher does."""

    PREFIX = "/k8s/clusters/c-1"

    def __init__(self, sandbox, token):
        admin, folder = sandbox.client("hub").kubeconfig, sandbox.folder
        self.port, self.token = urlsplit(admin.server).port, token
        self.as_admin = {"Authorization": f"Bearer {admin.user['token']}"}
        self.trust = ssl.create_default_context(cafile=folder / "tls.crt")
        super().__init__(_Forward, folder)
        self.url = f"https://{self.address}{self.PREFIX}"


class _Forward(QuietHandler):
    def forward(self):
        gateway, body = self.server, self.body()
        if self.headers["Authorization"] != f"Bearer {gateway.token}":
            return self.reply(401)
        if not self.path.startswith(gateway.PREFIX):
            return self.reply(404)
        upstream = http.client.HTTPSConnection(LOOPBACK, gateway.port, context=gateway.trust)
        with closing(upstream):
            path = self.path.removeprefix(gateway.PREFIX)
            upstream.request(self.command, path, body, dict(self.headers) | gateway.as_admin)
            answer = upstream.getresponse()
            kept = [each for each in answer.getheaders() if each[0].startswith("Content-")]
            return self.reply(answer.status, answer.read(), kept)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = forward
