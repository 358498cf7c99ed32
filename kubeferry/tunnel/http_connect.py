"""Both sides of HTTP CONNECT, by which a client asks a proxy for a connection."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import cast

from websockets.exceptions import InvalidHeader
from websockets.headers import build_authorization_basic, parse_authorization_basic

from kubeferry.kube.tunnel import Refusal, Refused
from kubeferry.tunnel.messages import Disconnected
from kubeferry.tunnel.splice import enable_tcp_keepalive, splice

#: How long a client may take to send its request.
REQUEST_SECONDS = 5.0
#: How long a client waits for its connection, unless it gives up sooner.
OPEN_SECONDS = 20.0

_MOST_HEAD_BYTES = 8192
_STATUS_LINE = re.compile(r"HTTP/1\.[01] ([0-9]{3})\b")


@dataclass(frozen=True)
class Credentials:
    """To a gateway, the user is a cluster's name."""

    user: str
    password: str = field(repr=False)

    @classmethod
    def parse(cls, header: str) -> "Credentials":
        with suppress(InvalidHeader, ValueError):
            return cls(*parse_authorization_basic(header))
        raise Refused(Refusal.WRONG_PASSWORD)

    @property
    def header(self) -> str:
        return build_authorization_basic(self.user, self.password)


#: Gets the credentials and the lower-cased headers. Returns a connection, or raises Refused.
Open = Callable[[Credentials, Mapping[str, str]], Awaitable[asyncio.Transport]]


class _Head(asyncio.Protocol):
    """Reads a request or response up to its blank line, and then pauses the connection.

    Nothing follows an accepted head, because a TLS client speaks first and waits for the 200.
    """

    transport: asyncio.Transport

    def __init__(self) -> None:
        self._data = b""
        self._is_over = asyncio.Event()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._data += data
        if b"\r\n\r\n" in self._data or len(self._data) > _MOST_HEAD_BYTES:
            self.transport.pause_reading()
            self._is_over.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self._is_over.set()

    async def read(self) -> tuple[str, dict[str, str]]:
        """Returns the first line and the headers. Both are empty if no whole head arrived."""
        await self._is_over.wait()
        head, is_whole, _ = self._data[:_MOST_HEAD_BYTES].partition(b"\r\n\r\n")
        first, *lines = head.decode("latin-1").split("\r\n") if is_whole else [""]
        pairs = (line.partition(":") for line in lines)
        return first, {name.lower(): value.strip() for name, _, value in pairs}


async def request_connection(
    connect: Callable[[Callable[[], asyncio.Protocol]], Awaitable[object]],
    target: str,
    headers: Mapping[str, str],
) -> tuple[int, asyncio.Transport]:
    """Returns the proxy's status, and its connection, which is closed unless the status is 200."""
    head = _Head()
    await connect(lambda: head)
    lines = [f"CONNECT {target} HTTP/1.1", f"Host: {target}", *map(": ".join, headers.items())]
    status = 0
    try:
        head.transport.write("\r\n".join([*lines, "", ""]).encode())
        first_line, _ = await head.read()
        if not (match := _STATUS_LINE.match(first_line)):
            raise Disconnected("the proxy did not answer in HTTP")
        status = int(match[1])
    finally:
        if status != HTTPStatus.OK:
            head.transport.abort()
    return status, head.transport


class ConnectServer:
    """Makes the protocols for a listener. The target that a client names is ignored."""

    def __init__(self, open_connection: Open) -> None:
        self._open = open_connection
        self._tasks: set[asyncio.Task[None]] = set()

    def __call__(self) -> asyncio.Protocol:
        head = _Head()
        task = asyncio.create_task(self._answer(head))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return head

    async def _answer(self, head: _Head) -> None:
        try:
            upstream = await self._open_for(head)
        except Refused as refused:
            _reply(head.transport, refused.status)
            head.transport.close()
        except BaseException:
            head.transport.abort()
            raise
        else:
            _reply(head.transport, HTTPStatus.OK)
            splice(head.transport, upstream)

    async def _open_for(self, head: _Head) -> asyncio.Transport:
        try:
            async with asyncio.timeout(REQUEST_SECONDS):
                request_line, headers = await head.read()
            if not request_line.startswith("CONNECT ") or head.transport.is_closing():
                raise Refused(HTTPStatus.BAD_REQUEST)
            credentials = Credentials.parse(headers.get("proxy-authorization", ""))
            enable_tcp_keepalive(head.transport)
            async with asyncio.timeout(OPEN_SECONDS):
                return await self._open(credentials, headers)
        except TimeoutError:
            raise Refused(Refusal.TIMED_OUT) from None


def _reply(client: asyncio.Transport, status: int) -> None:
    if not client.is_closing():
        client.write(f"HTTP/1.1 {status:d} {HTTPStatus(status).phrase}\r\n\r\n".encode())
