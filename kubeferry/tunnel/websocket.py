"""One WebSocket. Its text messages are JSON, and its binary messages form a stream of bytes."""

import asyncio
from collections import deque
from contextlib import suppress
from typing import cast

import orjson
from websockets.frames import Frame, Opcode
from websockets.http11 import Request, Response
from websockets.protocol import Protocol, State

from kubeferry.core.keys import Object
from kubeferry.tunnel.closing import Close, cause_of
from kubeferry.tunnel.keepalive import Keepalive
from kubeferry.tunnel.messages import MAX_MESSAGE_BYTES, Disconnected

#: How long `end` waits for the other end to confirm.
CLOSE_SECONDS = 2.0

# It is a message, because some proxies do not count a ping as activity.
_KEEPALIVE = b"\n"
_FRAME_BYTES = 64 * 1024
# Only a faulty peer reaches these limits: it sends out of turn, or provokes replies and reads none.
_MOST_UNREAD_MESSAGES = 8
_MOST_UNSENT_BYTES = 2 * 2**20


class WebSocket(asyncio.Protocol, asyncio.Transport):
    """It is the protocol of a TCP or TLS connection, and the transport of the binary stream.

    `framing` is websockets' client or server, which parses and builds bytes but does no I/O.
    """

    _socket: asyncio.Transport

    def __init__(self, framing: Protocol) -> None:
        asyncio.Transport.__init__(self)
        self._framing = framing
        self._loop = asyncio.get_running_loop()
        #: Set when the connection starts to close. No data is passed on after that.
        self.ended = asyncio.Event()
        self.cause = Disconnected("the connection was closed")
        self._handshake: Request | Response | None = None
        self._messages: deque[bytes] = deque()
        self._news = asyncio.Event()
        #: The fragments of the text message that is arriving. None during a binary message.
        self._text: bytearray | None = None
        self._protocol: asyncio.Protocol | None = None
        #: Binary data that arrived before there was a protocol for it.
        self._early = bytearray()
        self.keepalive = Keepalive(self._send_keepalive, self._cut)
        self._deadline: asyncio.TimerHandle | None = None

    # The handshake and the login

    async def handshake(self) -> Request | Response:
        """Returns the other end's half of the HTTP upgrade."""
        while self._handshake is None:
            await self._wait_for_news()
        return self._handshake

    async def send(self, message: Object) -> None:
        if self.ended.is_set():
            raise self.cause
        self._framing.send_text(orjson.dumps(message))
        self.flush()

    async def receive(self) -> Object:
        while not self._messages:
            await self._wait_for_news()
        with suppress(orjson.JSONDecodeError):
            if isinstance(message := orjson.loads(self._messages.popleft()), dict):
                return message
        self.end(Close.PROTOCOL_ERROR)
        raise Disconnected("a message is not a JSON object")

    def end(self, code: Close = Close.NORMAL) -> None:
        """Tells the other end why, and closes within a time limit. It never waits."""
        if not self.ended.is_set():
            self._start_closing(code)
            self._deadline = self._loop.call_later(CLOSE_SECONDS, self._socket.abort)

    def flush(self) -> None:
        """Sends what `framing` has built."""
        parts = self._framing.data_to_send()
        if not parts or self._socket.is_closing():
            return
        self._socket.write(b"".join(parts))
        self.keepalive.note_sent()
        if self._socket.get_write_buffer_size() > _MOST_UNSENT_BYTES:
            self._cut("the other end does not read")
        elif not parts[-1]:  # This is how `framing` asks for the connection to be closed.
            self._socket.close()

    # As a transport

    def set_protocol(self, protocol: asyncio.BaseProtocol) -> None:
        assert isinstance(protocol, asyncio.Protocol)
        self._protocol = protocol

    def write(self, data: bytes | bytearray | memoryview) -> None:
        if not self.ended.is_set():
            for start in range(0, len(data), _FRAME_BYTES):
                self._framing.send_binary(data[start : start + _FRAME_BYTES])
            self.flush()

    def pause_reading(self) -> None:
        if not self.ended.is_set():
            self.keepalive.is_listening = False
            self._socket.pause_reading()

    def resume_reading(self) -> None:
        if not self.keepalive.is_listening:
            self.keepalive.is_listening = True
            self.keepalive.note_received()
            self._socket.resume_reading()
        if self._early and self._protocol:
            early, self._early = self._early, bytearray()
            self._protocol.data_received(bytes(early))

    def is_closing(self) -> bool:
        return self.ended.is_set()

    def close(self) -> None:
        """Closes once the other end has read everything. The caller sets the time limit."""
        if not self.ended.is_set():
            self._start_closing(Close.NORMAL)

    def abort(self) -> None:
        self._cut("the connection was closed")

    # As a protocol

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._socket = cast(asyncio.Transport, transport)
        self.keepalive.start()
        self._socket.set_write_buffer_limits(_FRAME_BYTES)

    def data_received(self, data: bytes) -> None:
        self.keepalive.note_received()
        framing = self._framing
        framing.receive_data(data)
        is_over = framing.state in (State.CLOSING, State.CLOSED) or framing.parser_exc
        binary: list[bytes] = []
        for event in framing.events_received():
            if isinstance(event, Frame):
                self._on_frame(event, binary)
            else:
                self._handshake = event
                self._news.set()
        if is_over and not self.ended.is_set():
            # Mark the end first, because `framing` refuses to send whatever the data provokes.
            code = framing.close_rcvd.code if framing.close_rcvd else Close.PROTOCOL_ERROR
            self._mark_ended(cause_of(code))
            self._deadline = self._loop.call_later(CLOSE_SECONDS, self._socket.abort)
        if binary:
            self._pass_on(b"".join(binary))
        self.flush()

    def pause_writing(self) -> None:
        if self._protocol:
            self._protocol.pause_writing()

    def resume_writing(self) -> None:
        if self._protocol:
            self._protocol.resume_writing()

    def connection_lost(self, exc: Exception | None) -> None:
        self._mark_ended(Disconnected("the connection broke"))
        if self._deadline:
            self._deadline.cancel()
        if protocol := self._protocol:
            self._protocol = None
            protocol.connection_lost(self.cause)

    def _on_frame(self, frame: Frame, binary: list[bytes]) -> None:
        if self.ended.is_set() or frame.opcode not in (Opcode.TEXT, Opcode.BINARY, Opcode.CONT):
            return
        if frame.opcode is not Opcode.CONT:
            self._text = bytearray() if frame.opcode is Opcode.TEXT else None
        if self._text is None:
            binary.append(bytes(frame.data))
            return
        self._text += frame.data
        if frame.fin and self._text != _KEEPALIVE:
            self._messages.append(bytes(self._text))
            self._text = None
            self._news.set()
        self._limit_unread()

    def _pass_on(self, data: bytes) -> None:
        if self._protocol:
            self._protocol.data_received(data)
        else:
            self._early += data
            self._limit_unread()

    def _limit_unread(self) -> None:
        size = len(self._early) + sum(map(len, self._messages))
        if size > MAX_MESSAGE_BYTES or len(self._messages) > _MOST_UNREAD_MESSAGES:
            self._cut("the other end sends out of turn")

    def _send_keepalive(self) -> None:
        if self._framing.state is State.OPEN:
            self._framing.send_text(_KEEPALIVE)
            self.flush()

    async def _wait_for_news(self) -> None:
        if self.ended.is_set():
            raise self.cause
        self._news.clear()
        await self._news.wait()

    def _start_closing(self, code: Close) -> None:
        self._mark_ended(cause_of(code))
        self.resume_reading()
        if self._framing.state is State.OPEN:
            self._framing.send_close(code)
            self.flush()
        else:
            self._socket.close()

    def _cut(self, cause: str) -> None:
        self._mark_ended(Disconnected(cause))
        self._socket.abort()

    def _mark_ended(self, cause: Disconnected) -> None:
        if not self.ended.is_set():
            self.cause = cause
            self.ended.set()
            self._news.set()
            self.keepalive.stop()
