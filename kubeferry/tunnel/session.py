"""Carries many streams over one WebSocket, as HTTP/2 with flow control for each stream.

`serve` is the HTTP/2 client, although the agent made the connection. It opens a stream with a
CONNECT request, and the agent answers 200 once it has connected to its API server. Either end
closes a stream by resetting it after its last data.
"""

import asyncio
from collections.abc import Callable

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.exceptions import H2Error, ProtocolError
from h2.settings import SettingCodes, Settings

from kubeferry.kube.tunnel import Refusal, Refused
from kubeferry.telemetry import metrics
from kubeferry.tunnel.closing import Close
from kubeferry.tunnel.stream import Stream
from kubeferry.tunnel.websocket import WebSocket

MOST_STREAMS = 1024
#: The most that a stream has in flight. With 200 ms of delay, that allows 10 Mbit/s.
WINDOW_BYTES = 256 * 1024

# Far more than all the streams' windows, so that stalled streams never use it up.
_SESSION_WINDOW_BYTES = 2**30
_FRAME_BYTES = 16 * 1024
_WRITE_BYTES = 64 * 1024
_REQUEST = ((":method", "CONNECT"), (":authority", "api-server"))

_SENT, _RECEIVED = (metrics.TUNNEL_BYTES.labels(each) for each in ("sent", "received"))


class _Connection(H2Connection):
    # h2 remembers closed streams in case their headers come late, by default for megabytes. Here
    # no stream is closed before its headers have arrived.
    MAX_CLOSED_STREAMS = 16


class _Session(asyncio.Protocol):
    def __init__(self, websocket: WebSocket, is_client: bool) -> None:
        self.websocket = websocket
        self._loop = asyncio.get_running_loop()
        self._streams: dict[int, Stream] = {}
        #: The streams that have something to send, in the order of their turns.
        self._waiting: dict[int, Stream] = {}
        self._is_flush_due = self._is_paused = False
        self._h2 = _Connection(H2Configuration(client_side=is_client))
        limits: dict[SettingCodes, int] = {
            SettingCodes.ENABLE_PUSH: 0,
            SettingCodes.INITIAL_WINDOW_SIZE: WINDOW_BYTES,
            SettingCodes.MAX_CONCURRENT_STREAMS: MOST_STREAMS,
        }
        self._h2.local_settings = Settings(is_client, limits)
        self._h2.initiate_connection()
        self._h2.increment_flow_control_window(_SESSION_WINDOW_BYTES)
        self._flush_soon()
        websocket.set_protocol(self)
        websocket.resume_reading()

    def data_received(self, data: bytes) -> None:
        _RECEIVED.inc(len(data))
        try:
            for event in self._h2.receive_data(data):
                self._on_event(event)
        except H2Error:
            self.websocket.end(Close.PROTOCOL_ERROR)
        self._flush_soon()

    def pause_writing(self) -> None:
        self._is_paused = True

    def resume_writing(self) -> None:
        self._is_paused = False
        self._flush_soon()

    def connection_lost(self, exc: Exception | None) -> None:
        for number in list(self._streams):
            self._remove(number)

    def _on_event(self, event: events.Event) -> None:
        match event:
            case events.DataReceived(stream_id=number) if number in self._streams:
                self._streams[number].on_data(event.data)
            case events.WindowUpdated() | events.RemoteSettingsChanged():
                self._waiting |= {key: each for key, each in self._streams.items() if each.unsent}
            case events.StreamReset(stream_id=number):
                self._remove(number)
            case events.ConnectionTerminated() | events.StreamEnded():
                self.websocket.end(Close.PROTOCOL_ERROR)

    def _add(self, number: int) -> Stream:
        stream = self._streams[number] = Stream(number, self._wake, self._acknowledge)
        return stream

    def _remove(self, number: int) -> None:
        self._waiting.pop(number, None)
        if stream := self._streams.pop(number, None):
            stream.on_end()

    def _wake(self, stream: Stream) -> None:
        if stream.number in self._streams:
            self._waiting[stream.number] = stream
            self._flush_soon()

    def _acknowledge(self, size: int, number: int) -> None:
        if not self.websocket.is_closing():
            self._h2.acknowledge_received_data(size, number)
            self._flush_soon()

    def _flush_soon(self) -> None:
        """All that is produced in one turn of the loop shares a message and a system call."""
        if not self._is_flush_due:
            self._is_flush_due = True
            self._loop.call_soon(self._flush)

    def _flush(self) -> None:
        """Sends a frame of each stream in turn, so that a large response delays no small one."""
        batched = 0
        while self._waiting and not (self._is_paused or self.websocket.is_closing()):
            batched += self._send_frame(self._waiting.pop(next(iter(self._waiting))))
            if batched >= _WRITE_BYTES:
                self._write()
                batched = 0
        self._is_flush_due = False
        self._write()

    def _send_frame(self, stream: Stream) -> int:
        """Returns how much was sent. A stream whose window is used up waits for WindowUpdated."""
        number, size = stream.number, 0
        if stream.unsent:
            size = min(len(stream.unsent), self._h2.local_flow_control_window(number), _FRAME_BYTES)
            if size <= 0:
                return 0
            self._h2.send_data(number, stream.take(size))
        if stream.unsent:
            self._waiting[number] = stream
        elif stream.is_closing():
            self._h2.reset_stream(number)
            self._remove(number)
        return size

    def _write(self) -> None:
        if data := self._h2.data_to_send():
            _SENT.inc(len(data))
            self.websocket.write(data)


class GatewaySession(_Session):
    def __init__(self, websocket: WebSocket) -> None:
        #: For each stream that the agent has not answered yet.
        self._answers: dict[int, asyncio.Future[Stream | Refusal]] = {}
        super().__init__(websocket, is_client=True)

    async def open(self) -> Stream:
        """Returns a connection to the agent's API server. Raises Refused. It has no time limit."""
        if self.websocket.is_closing():
            raise Refused(Refusal.INTERRUPTED)
        allowed = min(MOST_STREAMS, self._h2.remote_settings.max_concurrent_streams)
        if len(self._streams) >= allowed:
            raise Refused(Refusal.TOO_MANY)
        number = self._h2.get_next_available_stream_id()
        self._h2.send_headers(number, _REQUEST)
        self._flush_soon()
        stream = self._add(number)
        answer = self._answers[number] = self._loop.create_future()
        try:
            outcome: Stream | Refusal = await answer
        except asyncio.CancelledError:
            if number not in self._answers:
                stream.close()
            raise
        if isinstance(outcome, Refusal):
            raise Refused(outcome)
        return outcome

    def connection_lost(self, exc: Exception | None) -> None:
        for number in list(self._answers):
            self._answer(number, Refusal.INTERRUPTED)
        super().connection_lost(exc)

    def _on_event(self, event: events.Event) -> None:
        match event:
            case events.ResponseReceived(stream_id=number) if number in self._answers:
                self._answer(number, self._streams[number])
            case events.StreamReset(stream_id=number) if number in self._answers:
                self._answer(number, Refusal.NO_API_SERVER)
            case events.RequestReceived():
                raise ProtocolError("only the hub may open a stream")
        super()._on_event(event)

    def _answer(self, number: int, outcome: Stream | Refusal) -> None:
        answer = self._answers.pop(number)
        if not answer.cancelled():
            answer.set_result(outcome)
        elif isinstance(outcome, Stream):
            outcome.close()


class AgentSession(_Session):
    def __init__(self, websocket: WebSocket, on_stream: Callable[[Stream], None]) -> None:
        """`on_stream` must see to it that each new stream is accepted, or else closed."""
        self._on_stream = on_stream
        super().__init__(websocket, is_client=False)

    def accept(self, stream: Stream) -> None:
        if not (stream.is_closing() or self.websocket.is_closing()):
            self._h2.send_headers(stream.number, ((":status", "200"),))
            self._flush_soon()

    def _on_event(self, event: events.Event) -> None:
        # The request's headers are never read, so the hub cannot name another destination.
        if isinstance(event, events.RequestReceived):
            self._on_stream(self._add(event.stream_id))
        super()._on_event(event)
