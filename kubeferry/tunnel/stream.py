"""One TCP connection's bytes inside a session, as an asyncio transport."""

import asyncio
from collections.abc import Callable

#: The source of a stream's data is paused while more than this waits to be sent.
_MOST_UNSENT_BYTES = 64 * 1024


class Stream(asyncio.Transport):
    """Its reading starts paused. Data is acknowledged only once it has been passed on, so a paused
    stream holds at most one window of it, and the other end then stops sending on that stream.
    """

    def __init__(
        self, number: int, wake: Callable[["Stream"], None], acknowledge: Callable[[int, int], None]
    ) -> None:
        """`wake` tells the session that the stream has data to send, or wants to close."""
        super().__init__()
        self.number = number
        self.unsent = bytearray()
        self._wake = wake
        self._acknowledge = acknowledge
        self._protocol: asyncio.Protocol | None = None
        self._unread = bytearray()
        self._is_reading = self._is_source_paused = self._is_closing = False

    # For its user

    def set_protocol(self, protocol: asyncio.BaseProtocol) -> None:
        assert isinstance(protocol, asyncio.Protocol)
        self._protocol = protocol

    def write(self, data: bytes | bytearray | memoryview) -> None:
        if self._is_closing:
            return
        self.unsent += data
        self._wake(self)
        if len(self.unsent) > _MOST_UNSENT_BYTES and self._protocol and not self._is_source_paused:
            self._is_source_paused = True
            self._protocol.pause_writing()

    def pause_reading(self) -> None:
        self._is_reading = False

    def resume_reading(self) -> None:
        self._is_reading = True
        if self._unread:
            unread, self._unread = self._unread, bytearray()
            self.on_data(bytes(unread))

    def is_closing(self) -> bool:
        return self._is_closing

    def close(self) -> None:
        """Ends the stream after its unsent data."""
        if not self._is_closing:
            self._is_closing = True
            # Discard what arrives, or two ends that close at once would wait for each other.
            self.resume_reading()
            self._wake(self)

    def abort(self) -> None:
        self.unsent.clear()
        self.close()
        self._wake(self)

    # For the session

    def on_data(self, data: bytes) -> None:
        if not (self._is_reading or self._is_closing):
            self._unread += data
            return
        self._acknowledge(len(data), self.number)
        if self._protocol and not self._is_closing:
            self._protocol.data_received(data)

    def take(self, most: int) -> bytes:
        data = bytes(self.unsent[:most])
        del self.unsent[:most]
        if self._is_source_paused and self._protocol and not self.unsent:
            self._is_source_paused = False
            self._protocol.resume_writing()
        return data

    def on_end(self) -> None:
        # What has arrived is passed on even while paused, because it is the end of a response.
        self.resume_reading()
        self._is_closing = True
        self.unsent.clear()
        if protocol := self._protocol:
            self._protocol = None
            protocol.connection_lost(None)
