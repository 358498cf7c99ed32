"""A stand-in for an API server, for replies that a real one cannot be made to give at will."""

import json
import threading
import time
from collections import deque
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlsplit

from tests.support.gateways import LocalServer

SILENCE = object()
_DISCOVERY = {"resources": [{"name": "configmaps", "kind": "ConfigMap", "namespaced": True}]}


def status(code):
    return {"kind": "Status", "code": code, "message": f"it is {code}"}


class ScriptedServer(LocalServer):
    """It serves the ConfigMaps in `names`, at `version`."""

    def __init__(self, folder):
        self.names, self.version = [], 10
        #: For each watch in turn: its events, an HTTP status, or SILENCE, which is the default.
        self.watches = deque()
        self.list_status = 200
        #: The only token that is accepted, if any.
        self.token = None
        #: Each list and watch: its verb, the version that it asked for, and when it came.
        self.requests = []
        self.closing = threading.Event()
        super().__init__(_Handler, folder)

    def item(self, name):
        metadata = {"namespace": "shop", "name": name, "uid": name}
        return {"metadata": metadata | {"resourceVersion": str(self.version)}}

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        server, url = self.server, urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        if server.token and self.headers["Authorization"] != f"Bearer {server.token}":
            self._reply(401)
        elif url.path == "/api/v1":
            self._reply(200, _DISCOVERY)
        elif "watch" in query:
            script = server.watches.popleft() if server.watches else SILENCE
            server.requests.append(("watch", query["resourceVersion"], time.monotonic()))
            self._reply(script) if isinstance(script, int) else self._stream(script)
        else:
            server.requests.append(("list", "", time.monotonic()))
            items = [server.item(name) for name in server.names]
            metadata = {"resourceVersion": str(server.version)}
            self._reply(server.list_status, {"metadata": metadata, "items": items})

    def log_message(self, *_):
        pass

    def _reply(self, code, body=None):
        data = json.dumps(body if code == 200 else status(code)).encode()
        self.send_response(code)
        self.send_header("Content-Length", len(data))
        self.end_headers()
        self.wfile.write(data)

    def _stream(self, events):
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        if events is SILENCE:
            self.close_connection = self.server.closing.wait()
            return
        for kind, obj in events:
            line = json.dumps({"type": kind, "object": obj}).encode() + b"\n"
            self.wfile.write(b"%x\r\n%s\r\n" % (len(line), line))
        self.wfile.write(b"0\r\n\r\n")
