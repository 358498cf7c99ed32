"""The commands' client of `serve`. It must not import FastAPI, which is slow to load."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any
from urllib.parse import urlencode

import orjson

from kubeferry.clusters.server_access import ServerAccess, ServerUnusable
from kubeferry.core import nesting
from kubeferry.core.keys import Object
from kubeferry.kube.errors import Unavailable
from kubeferry.kube.request import HttpRequest, HttpResponse
from kubeferry.kube.stream import Stream
from kubeferry.server.errors import error_of

API = "/api/v1"
#: The server may have to fetch and render a chart, or ask many members, before it answers.
ANSWER_SECONDS = 300

#: A list repeats its parameter. None and "" are left out.
Query = Mapping[str, object]

_USE_A_TOKEN = "use a kubeconfig with a token or an exec plugin, as from `kubectl create token`"


class Server(ServerAccess):
    """Paths are relative to /api/v1. An error reply is raised as the error that the server had."""

    def get(self, path: str, query: Query | None = None) -> Any:
        return self._decode(self.send("GET", _target(path, query)))

    def post(self, path: str, body: Object, query: Query | None = None) -> Any:
        return self._decode(self.send("POST", _target(path, query), nesting.dumps(body)))

    def stream(self, path: str, query: Query | None = None) -> Iterator[Any]:
        """Yields each line of an NDJSON reply as it arrives. Empty lines only keep it alive."""
        stream, rest = self.open("GET", _target(path, query)), b""
        if stream.status != 200:
            self._decode(stream.response)
        with closing(stream.chunks()) as chunks:
            for chunk in chunks:
                stream.allow(ANSWER_SECONDS)
                *lines, rest = (rest + chunk).split(b"\n")
                yield from (self._decode(HttpResponse(200, line)) for line in lines if line)
        if rest:
            yield self._decode(HttpResponse(200, rest))

    def send(self, method: str, target: str, body: bytes | None = None) -> HttpResponse:
        """Returns the response, whatever its status. `target` is escaped already."""
        stream = self.open(method, target, body)
        if stream.status != 200:
            return stream.response
        return HttpResponse(200, b"".join(stream.chunks()))

    def open(self, method: str, target: str, body: bytes | None = None) -> Stream:
        token = self._token()
        self.verify()
        request = HttpRequest.build(method, "", None, {"Authorization": f"Bearer {token}"}, body)
        return self._transport.stream(replace(request, target=API + target), ANSWER_SECONDS)

    def _token(self) -> str:
        if self._hub.kubeconfig.user.get("as"):
            raise ServerUnusable(f"kubeferry's server does not impersonate users; {_USE_A_TOKEN}")
        if token := self._hub.transport.bearer_token(self._hub.timeout):
            return token
        raise ServerUnusable(
            "kubeferry's server needs a token, and a client certificate or a password cannot be "
            f"passed on to it; {_USE_A_TOKEN}"
        )

    def _decode(self, response: HttpResponse) -> Any:
        is_success = 200 <= response.status < 300
        try:
            body = nesting.loads(response.data)
        except orjson.JSONDecodeError:
            if is_success:
                raise Unavailable(f"{self.url} does not answer as kubeferry's server") from None
            body = {}
        if is_success:
            return body
        raise error_of(response.status, body if isinstance(body, dict) else {})


def _target(path: str, query: Query | None) -> str:
    given = {name: value for name, value in (query or {}).items() if value not in (None, "")}
    return f"{path}?{urlencode(given, doseq=True)}" if given else path
