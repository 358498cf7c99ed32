"""Connects each stream that the hub opens to the agent's own API server, and to nothing else."""

import asyncio
import logging

from kubeferry.core.sockets import describe
from kubeferry.telemetry.logs import Outage
from kubeferry.tunnel.messages import Disconnected
from kubeferry.tunnel.session import AgentSession
from kubeferry.tunnel.splice import enable_tcp_keepalive, splice
from kubeferry.tunnel.stream import Stream
from kubeferry.tunnel.websocket import WebSocket

log = logging.getLogger(__name__)

CONNECT_SECONDS = 5.0


class ApiServerRelay:
    """It works for as long as the WebSocket lasts."""

    def __init__(self, websocket: WebSocket, address: tuple[str, int]) -> None:
        self._address = address
        self._outage = Outage(log, "the API server")
        self._tasks: set[asyncio.Task[None]] = set()
        self._session = AgentSession(websocket, self._on_stream)

    def _on_stream(self, stream: Stream) -> None:
        task = asyncio.create_task(self._connect(stream))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _connect(self, stream: Stream) -> None:
        host, port = self._address
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                loop = asyncio.get_running_loop()
                transport, _ = await loop.create_connection(asyncio.Protocol, host, port)
        except OSError as error:
            self._outage.failed(Disconnected(f"cannot connect to {host}:{port}: {describe(error)}"))
            stream.close()
            return
        self._outage.ended()
        # A TLS server says nothing first, so no data has been lost before this.
        if not transport.is_closing():
            enable_tcp_keepalive(transport)
            self._session.accept(stream)
        splice(stream, transport)
