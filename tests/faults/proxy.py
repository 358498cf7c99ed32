"""A proxy that reads the requests to one API server, so that it can answer them itself."""

import http.client
import json
import random
import socket
import ssl
import threading
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from kubeferry.core.ports import LOOPBACK
from tests.support.proxy import Hangable


class ApiProxy(ThreadingHTTPServer, Hangable):
    request_queue_size = 512

    def __init__(self, url, folder):
        """Serves with the certificate of the sandbox in `folder`."""
        ThreadingHTTPServer.__init__(self, (LOOPBACK, 0), _Relay)
        Hangable.__init__(self)
        self.url = f"https://{LOOPBACK}:{self.server_port}"
        self.target_port = urlsplit(url).port
        self.trusting = ssl.create_default_context(cafile=folder / "tls.crt")
        self._showing = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._showing.load_cert_chain(folder / "tls.crt", folder / "tls.key")
        self.refusal = lambda: None
        self._is_stopped, self._connections = False, set()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    @contextmanager
    def refusing(self, code, share):
        self.refusal = lambda: code if random.random() < share else None
        try:
            yield
        finally:
            self.refusal = lambda: None

    @contextmanager
    def stopped(self):
        """Ends every connection, and each new one at once."""
        self._is_stopped = True
        for connection in self._connections.copy():
            with suppress(OSError):
                # Beneath TLS, which another thread is using.
                socket.socket.shutdown(connection, socket.SHUT_RDWR)
        try:
            yield
        finally:
            self._is_stopped = False

    def close(self):
        self.shutdown()
        self.server_close()

    def finish_request(self, request, address):
        with (
            suppress(OSError, http.client.HTTPException),
            self._showing.wrap_socket(request, server_side=True) as secured,
        ):
            self._connections.add(secured)
            try:
                if not self._is_stopped:
                    super().finish_request(secured, address)
            finally:
                self._connections.remove(secured)


class _Relay(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self._upstream = http.client.HTTPSConnection(
            LOOPBACK, self.server.target_port, context=self.server.trusting
        )
        with closing(self._upstream):
            super().handle()

    def log_message(self, *_):
        pass

    def _relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.flowing.wait()
        code = self.server.refusal()
        if code is None:
            reply = self._forward(body)
            self._answer(reply.status, iter(lambda: reply.read1(65536), b""))
            reply.close()
            return
        # A write that is answered with 500 may have happened all the same.
        if code == 500 and self.command != "GET" and random.random() < 0.5:
            self._forward(body).read()
        status = {"kind": "Status", "code": code, "message": f"the proxy answered {code}"}
        self._answer(code, [json.dumps(status).encode()], {"Retry-After": "1"})

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _relay

    def _forward(self, body):
        self._upstream.request(self.command, self.path, body, dict(self.headers))
        return self._upstream.getresponse()

    def _answer(self, code, chunks, headers=None):
        self.send_response(code)
        usual = {"Content-Type": "application/json", "Transfer-Encoding": "chunked"}
        for name, value in (usual | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        for chunk in chunks:
            self.server.flowing.wait()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")
