"""Passes bytes between a caller and an API server, without reading ahead of a slow reader.

One thread serves both directions, because a TLS connection cannot be used by two at once.
"""

import select
import ssl
from typing import Protocol

# The most that one TLS record holds.
_CHUNK_BYTES = 16384
_WOULD_BLOCK = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


class Connection(Protocol):
    """A socket that does not block."""

    def fileno(self) -> int: ...

    def recv(self, size: int, /) -> bytes: ...

    def send(self, data: bytes, /) -> int: ...


class _Direction:
    def __init__(self, source: Connection, sink: Connection) -> None:
        self._source, self._sink = source, sink
        #: What was read and not yet written. Nothing more is read until it is empty.
        self._unsent = b""
        self.has_ended = False
        #: Drops what it reads.
        self.discards = False

    def advance(self) -> bool:
        """Moves at most one chunk. Returns False if it has to wait."""
        try:
            if not self._unsent:
                self._unsent = self._read()
            if self._unsent:
                self._unsent = b"" if self.discards else self._unsent[self._write() :]
        except _WOULD_BLOCK:
            return False
        return True

    @property
    def awaited(self) -> tuple[Connection, int]:
        return (self._sink, select.POLLOUT) if self._unsent else (self._source, select.POLLIN)

    def _read(self) -> bytes:
        try:
            data = self._source.recv(_CHUNK_BYTES)
        except _WOULD_BLOCK:
            raise
        except OSError:
            data = b""
        self.has_ended = not data
        return data

    def _write(self) -> int:
        try:
            return self._sink.send(self._unsent)
        except _WOULD_BLOCK:
            raise
        except OSError:
            # The other direction may still have that side's last words, such as an exit code.
            self.discards = True
            return len(self._unsent)


def relay(caller: Connection, server: Connection, is_two_way: bool) -> None:
    """Returns when either side has closed.

    Unless `is_two_way`, the server still speaks HTTP, and would take the caller's bytes for further
    requests on kubeferry's connection. So they are dropped.
    """
    inward, outward = _Direction(caller, server), _Direction(server, caller)
    inward.discards = not is_two_way
    while not (inward.has_ended or outward.has_ended or outward.discards):
        moved = [inward.advance(), outward.advance()]
        if not any(moved) and not _wait(caller, inward.awaited, outward.awaited):
            return


def _wait(caller: Connection, *awaited: tuple[Connection, int]) -> bool:
    """Waits for one of the events. Returns False if the caller's connection is broken."""
    events = {caller.fileno(): 0}
    for connection, event in awaited:
        events[connection.fileno()] = events.get(connection.fileno(), 0) | event
    poll = select.poll()
    for number, mask in events.items():
        poll.register(number, mask)
    return not dict(poll.poll()).get(caller.fileno(), 0) & (select.POLLERR | select.POLLHUP)
