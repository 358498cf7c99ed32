"""The few requests that an agent makes to its own API server, with Python's own HTTP client.

`Client` would load libcurl and its copy of OpenSSL, which take a fifth of an agent's memory. This
client needs a token, uses no proxy, and opens a connection for each request.
"""

import ssl
from base64 import b64decode
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from urllib.parse import urlsplit

from kubeferry.apis.marks import FIELD_MANAGER
from kubeferry.core import nesting
from kubeferry.core.documents import read_file
from kubeferry.core.keys import Key, Object
from kubeferry.core.sockets import describe, verifying_context
from kubeferry.kube import errors
from kubeferry.kube.kubeconfig import Kubeconfig
from kubeferry.kube.paths import path_of
from kubeferry.kube.request import HttpRequest

_TIMEOUT_SECONDS = 10


class TokenClient:
    """Its methods do what those of `Client` do."""

    def __init__(self, kubeconfig: Kubeconfig, name: str) -> None:
        self.kubeconfig, self.name = kubeconfig, name
        cluster, user = kubeconfig.cluster, kubeconfig.user
        try:
            self._server = server = urlsplit(kubeconfig.server)
            self.address = server.hostname or "", server.port or 443
            authority = b64decode(cluster.get("certificate-authority-data", "")).decode()
            self._tls = verifying_context(authority)
        except (ValueError, ssl.SSLError):
            raise self._unusable("its server or certificate-authority is invalid") from None
        if server.scheme != "https" or not (user.get("token") or user.get("tokenFile")):
            raise self._unusable("it needs an https:// server, and a token or tokenFile")
        #: The name in the server's certificate.
        self.server_name: str = cluster.get("tls-server-name") or self.address[0]

    def get(self, key: Key) -> Object | None:
        with suppress(errors.NotFound):
            return self._call(HttpRequest.build("GET", path_of(key)), key)
        return None

    def apply(self, key: Key, body: Object) -> Object:
        return self._write("PATCH", key, body, "apply-patch+yaml", force="true")

    def patch(self, key: Key, merge_patch: Object) -> Object:
        return self._write("PATCH", key, merge_patch, "merge-patch+json")

    def request_token(self, service_account: Key, seconds: int) -> Object:
        request = {"spec": {"expirationSeconds": seconds}}
        return dict(self._write("POST", service_account, request, "json", "/token")["status"])

    def _write(
        self, method: str, key: Key, body: Object, media: str, subresource: str = "", **query: str
    ) -> Object:
        path, headers = path_of(key) + subresource, {"Content-Type": f"application/{media}"}
        query |= {"fieldManager": FIELD_MANAGER}
        return self._call(HttpRequest.build(method, path, query, headers, body), key)

    def _call(self, request: HttpRequest, about: Key) -> Object:
        try:
            status, data = self._send(request)
        except (OSError, HTTPException) as error:
            cause = describe(error) if isinstance(error, OSError) else "the connection broke"
            where = f"{self.name} at {self.kubeconfig.server}"
            raise errors.Unreachable(f"cannot reach {where}: {cause}") from None
        if not 200 <= status < 300:
            raise errors.from_reply(status, data, about.name, about.gvr.resource)
        with suppress(ValueError):
            if isinstance(reply := nesting.loads(data), dict):
                return reply
        raise errors.Unavailable(f"{self.name} does not answer as a Kubernetes API server does")

    def _send(self, request: HttpRequest) -> tuple[int, bytes]:
        headers = {**request.headers, "Authorization": f"Bearer {self._token()}"}
        target = self._server.path.rstrip("/") + request.target
        # HTTPSConnection cannot verify a name other than the one that it connects to.
        with closing(HTTPConnection(*self.address, _TIMEOUT_SECONDS)) as connection:
            connection.connect()
            connection.sock = self._tls.wrap_socket(
                connection.sock, server_hostname=self.server_name
            )
            connection.request(request.method, target, request.body, headers)
            response = connection.getresponse()
            return response.status, response.read()

    def _token(self) -> str:
        """A Pod's token is read for each request, because the kubelet replaces it."""
        user = self.kubeconfig.user
        path = user.get("tokenFile")
        token = (read_file(Path(path)).decode("latin-1") if path else str(user["token"])).strip()
        if not (token.isascii() and token.isprintable()):
            raise self._unusable("its token has invalid characters")
        return token

    def _unusable(self, cause: str) -> errors.UnusableKubeconfig:
        return errors.UnusableKubeconfig(f"the kubeconfig of {self.name} is unusable: {cause}")
