"""Joins two connections, so that what one receives the other sends."""

import asyncio
import socket

from kubeferry.core.sockets import TCP_KEEPIDLE

#: How long one side may take to send its remaining data, once the other side has ended.
LINGER_SECONDS = 60

# A peer that has vanished is noticed after 25 s.
_TCP_KEEPALIVE = {
    TCP_KEEPIDLE: 10,
    socket.TCP_KEEPINTVL: 5,
    socket.TCP_KEEPCNT: 3,
}


def splice(first: asyncio.Transport, second: asyncio.Transport) -> None:
    """Relays in both directions until either ends. Both must have their reading paused."""
    if first.is_closing() or second.is_closing():
        first.close()
        second.close()
        return
    one, other = _Side(first), _Side(second)
    one.peer, other.peer = other, one
    first.set_protocol(one)
    second.set_protocol(other)
    first.resume_reading()
    second.resume_reading()


def enable_tcp_keepalive(transport: asyncio.Transport) -> None:
    """A watch can be silent for an hour, so nothing else would show that its peer is gone."""
    connection = transport.get_extra_info("socket")
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option, value in _TCP_KEEPALIVE.items():
        connection.setsockopt(socket.IPPROTO_TCP, option, value)


class _Side(asyncio.Protocol):
    peer: "_Side"

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._has_ended = False
        self._deadline: asyncio.TimerHandle | None = None

    def data_received(self, data: bytes) -> None:
        if not self.peer._transport.is_closing():
            self.peer._transport.write(data)

    def pause_writing(self) -> None:
        self.peer._transport.pause_reading()

    def resume_writing(self) -> None:
        self.peer._transport.resume_reading()

    def eof_received(self) -> None:
        # The bytes are TLS, which has no use for a connection that is open in one direction.
        self.peer._close()
        self._close()

    def connection_lost(self, exc: Exception | None) -> None:
        self._has_ended = True
        if self._deadline:
            self._deadline.cancel()
        self.peer._close()

    def _close(self) -> None:
        if not (self._has_ended or self._deadline):
            loop = asyncio.get_running_loop()
            self._deadline = loop.call_later(LINGER_SECONDS, self._transport.abort)
            self._transport.close()
