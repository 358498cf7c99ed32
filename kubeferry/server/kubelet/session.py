"""Serves the one request of a connection whose TLS handshake is complete."""

import logging
import socket
import ssl
import time
from collections.abc import Iterable
from contextlib import suppress
from http import HTTPStatus

import h11

from kubeferry.core.errors import KubeferryError
from kubeferry.server.kubelet.access import Access
from kubeferry.server.kubelet.relay import relay
from kubeferry.server.kubelet.requests import KubeletRequest, Refused
from kubeferry.server.kubelet.upstream import open_stream
from kubeferry.server.reviews import User

log = logging.getLogger(__name__)

#: For each of the handshake, the request, and a reply to a caller that does not read.
TIMEOUT_SECONDS = 10
_LINGER_SECONDS = 60
# The request's head holds the command of an exec.
_LONGEST_HEAD = 1 << 20
_LONGEST_ANONYMOUS_HEAD = 1 << 14
#: The headers of a response that the caller gets.
_PASSED_ON = (
    b"upgrade",
    b"x-stream-protocol-version",
    b"sec-websocket-accept",
    b"sec-websocket-protocol",
    b"content-type",
    b"content-length",
    b"transfer-encoding",
)


class Session:
    def __init__(self, connection: ssl.SSLSocket, user: User | None) -> None:
        """`user` is None if the caller has sent no certificate."""
        self._connection, self._user = connection, user

    def read_request(self) -> tuple[User, KubeletRequest]:
        head = self._read_head()
        if self._user is None:
            raise Refused(
                "a virtual Node needs a client certificate; "
                "give the API server --kubelet-client-certificate and --kubelet-client-key",
                403,
            )
        headers = [(name.decode(), value.decode("latin-1")) for name, value in head.headers]
        return self._user, KubeletRequest.parse(head.method.decode(), head.target.decode(), headers)

    def serve(self, access: Access, user: User, request: KubeletRequest) -> None:
        subresource, is_upgrade = request.operation.subresource, request.operation.is_upgrade
        subject = f"{subresource} on Pod {request.namespace}/{request.pod} of {access.cluster}"
        try:
            client, copy = access.find_copy(user, request)
            with open_stream(client, request.for_copy(copy), 101 if is_upgrade else 200) as stream:
                level = logging.INFO if is_upgrade else logging.DEBUG
                log.log(level, "%s, for %r, goes to %s", subject, user.name, copy)
                self._send_head(stream.status, [it for it in stream.headers if it[0] in _PASSED_ON])
                self._connection.setblocking(False)
                relay(self._connection, stream, is_two_way=is_upgrade)
        except Refused as refusal:
            log.info("refused %s: %r", subject, str(refusal))
            raise
        except KubeferryError as error:
            # The error's text can name other clusters' addresses, which are not for a tenant.
            log.warning("cannot serve %s: %s", subject, error)
            message = f"kubeferry cannot reach the Pod ({error.reason}); `serve` logs the cause"
            raise Refused(message, 500) from None

    def refuse(self, refusal: Refused) -> None:
        text = str(refusal).encode(errors="replace")
        headers = [(b"content-type", b"text/plain"), (b"content-length", b"%d" % len(text))]
        self._send_head(refusal.status, headers)
        self._connection.sendall(text)

    def end(self) -> None:
        """Sends TLS's closing alert, without waiting for the caller's."""
        with suppress(OSError):
            self._connection.setblocking(False)
            self._connection.unwrap()

    def _read_head(self) -> h11.Request:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        http = h11.Connection(h11.SERVER, _LONGEST_HEAD if self._user else _LONGEST_ANONYMOUS_HEAD)
        try:
            while (event := http.next_event()) is h11.NEED_DATA:
                http.receive_data(_receive(self._connection, deadline))
        except h11.RemoteProtocolError:
            raise Refused("the request is not valid HTTP, or is too long") from None
        if not isinstance(event, h11.Request):
            raise ConnectionError("the caller sent no request")
        return event

    def _send_head(self, status: int, headers: Iterable[tuple[bytes, bytes]]) -> None:
        lines = [
            f"HTTP/1.1 {status} {HTTPStatus(status).phrase}".encode(),
            b"connection: Upgrade" if status == 101 else b"connection: close",
            *(name + b": " + value for name, value in headers),
        ]
        self._connection.settimeout(TIMEOUT_SECONDS)
        self._connection.sendall(b"\r\n".join([*lines, b"", b""]))


def linger(connection: socket.socket) -> None:
    """Lets the caller close first. Closing with unread input would discard unsent output."""
    deadline = time.monotonic() + _LINGER_SECONDS
    with suppress(OSError):
        connection.shutdown(socket.SHUT_WR)
        while _receive(connection, deadline):
            pass


def _receive(connection: socket.socket, deadline: float) -> bytes:
    if (seconds_left := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    connection.settimeout(seconds_left)
    return connection.recv(65536)
