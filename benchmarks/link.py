"""A TCP relay that delays, drops or silences connections, for kernels that have no netem."""

import asyncio
import socket
import threading
from asyncio import StreamReader, StreamWriter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Self

Address = tuple[str, int]


class Link:
    """Like a load balancer, it gives each client the first of `targets` that accepts.

    It connects from the network namespace in which its `with` block began.
    """

    def __init__(self, listener: socket.socket, targets: Sequence[Address]) -> None:
        self.targets = targets
        #: The host of each client so far, with the target that it got.
        self.connections: list[tuple[str, Address]] = []
        self.drops = 0
        #: Is shown all data, in both directions.
        self.tap: Callable[[bytes], object] = len
        self._delay = 0.0
        #: Both ends of each connection, with its client's host.
        self._open: dict[StreamWriter, str] = {}
        self._silent_hosts: set[str] = set()
        self._silenced: set[StreamWriter] = set()
        self._loop = asyncio.new_event_loop()
        self._stopping = asyncio.Event()
        self._thread = threading.Thread(target=self._run, args=(listener,), daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join()

    def drop(self) -> None:
        """Closes every connection, and loses what was on its way."""
        asyncio.run_coroutine_threadsafe(self._drop(), self._loop).result()

    @contextmanager
    def flapping(self, round_trip: float, every: float) -> Iterator[None]:
        """Delays all data, and drops all connections at an interval. Both are in seconds."""

        async def flap() -> None:
            while True:
                await self._drop()
                await asyncio.sleep(every)

        self._delay = round_trip / 2
        task = asyncio.run_coroutine_threadsafe(flap(), self._loop)
        try:
            yield
        finally:
            task.cancel()
            self._delay = 0

    @contextmanager
    def silent(self, host: str) -> Iterator[None]:
        """Passes nothing to or from a client's host, not even the end of a connection.

        Those connections stay dead after the block, as when a NAT has forgotten them.
        """
        self._silent_hosts.add(host)
        self._silenced.update(each for each, client in self._open.copy().items() if client == host)
        try:
            yield
        finally:
            self._silent_hosts.remove(host)

    def _run(self, listener: socket.socket) -> None:
        async def serve() -> None:
            server = await asyncio.start_server(self._relay, sock=listener)
            await self._stopping.wait()
            server.close()

        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(serve())

    async def _drop(self) -> None:
        self.drops += bool(self._open)
        for writer in self._open:
            writer.transport.abort()

    async def _relay(self, reader: StreamReader, writer: StreamWriter) -> None:
        host = writer.get_extra_info("peername")[0]
        # The round trip of the TCP handshake.
        await asyncio.sleep(2 * self._delay)
        for target in self.targets:
            with suppress(OSError):
                their_reader, their_writer = await asyncio.open_connection(*target)
                break
        else:
            writer.close()
            return
        self.connections.append((host, target))
        ends = (writer, their_writer)
        self._open |= dict.fromkeys(ends, host)
        if host in self._silent_hosts:
            self._silenced.update(ends)
        with suppress(asyncio.CancelledError):
            await asyncio.gather(self._pump(reader, their_writer), self._pump(their_reader, writer))
        for each in ends:
            del self._open[each]
            each.close()

    async def _pump(self, reader: StreamReader, writer: StreamWriter) -> None:
        under_way = asyncio.Queue[tuple[float, bytes]]()

        async def receive() -> None:
            with suppress(OSError):
                while data := await reader.read(1 << 16):
                    self.tap(data)
                    under_way.put_nowait((self._loop.time() + self._delay, data))
            under_way.put_nowait((self._loop.time() + self._delay, b""))

        async def deliver() -> None:
            while True:
                due, data = await under_way.get()
                await asyncio.sleep(due - self._loop.time())
                if writer in self._silenced or writer.is_closing():
                    return
                if not data:
                    writer.close()
                    return
                writer.write(data)

        await asyncio.gather(receive(), deliver())
