"""Runs any number of requests in one asyncio loop, on one libcurl multi handle."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import pycurl

from kubeferry.kube.handles import IDLE_SECONDS, Handle

# Past this, a response is not read from its socket until its reader has caught up.
_MOST_UNREAD_BYTES = 2_000_000
# Idle connections are closed by age instead.
_MOST_CONNECTIONS = 1 << 16


class Multiplexer(pycurl.AsyncCurlMulti):  # type: ignore[misc]
    """Call `aclose` before the loop ends, because closing a TLS connection needs the loop."""

    def __init__(self) -> None:
        super().__init__()
        self.setopt(pycurl.M_MAXCONNECTS, _MOST_CONNECTIONS)


class Exchange:
    """Sends a loaded handle's request, and reads its response. Make it in the loop, and close it.

    `timeout` counts only the time spent waiting for the server, so a slow reader is not cut off.
    """

    def __init__(
        self,
        multi: Multiplexer,
        handle: Handle,
        timeout: float,
        explain: Callable[[pycurl.error], Exception],
    ) -> None:
        self._multi = multi
        self._handle = handle
        self._seconds_left = timeout
        self._explain = explain
        self._unread = 0
        self._is_paused = self._has_headers = False
        self._news = asyncio.Event()
        handle.curl.setopt(pycurl.WRITEFUNCTION, self._on_data)
        handle.curl.setopt(pycurl.HEADERFUNCTION, self._on_header)
        handle.curl.setopt(pycurl.MAXAGE_CONN, IDLE_SECONDS)
        self._transfer = multi.add_handle(handle.curl)
        self._transfer.add_done_callback(lambda _: self._news.set())

    @property
    def retry_after(self) -> int:
        return int(self._handle.curl.getinfo(pycurl.RETRY_AFTER))

    @property
    def location(self) -> str:
        return self._handle.location

    async def status(self) -> int:
        # A proxy's answer to CONNECT has headers too, but leaves the status at 0.
        await self._wait(lambda: self._has_headers and self._handle.status >= 200)
        return self._handle.status

    async def read(self) -> bytes:
        """Returns all that has arrived since the last call. Returns b"" at the end."""
        await self._wait(lambda: bool(self._unread))
        data, self._unread = self._handle.take(), 0
        if self._is_paused and not self._transfer.done():
            self._is_paused = False
            # If the transfer fails meanwhile, the next call reports that.
            with suppress(pycurl.error):
                self._handle.curl.pause(pycurl.PAUSE_CONT)
        return data

    async def read_all(self) -> bytes:
        parts = []
        while part := await self.read():
            parts.append(part)
        return b"".join(parts)

    def close(self) -> None:
        if not self._transfer.done():
            self._multi.remove_handle(self._handle.curl)
        elif not self._transfer.cancelled():
            # Retrieve the exception, so that asyncio does not log it as unhandled.
            self._transfer.exception()
        self._handle.close()

    async def _wait(self, condition: Callable[[], bool]) -> None:
        """Waits until the condition holds or the response is complete. Raises if it failed."""
        loop = asyncio.get_running_loop()
        while not condition():
            if self._transfer.done():
                if isinstance(fault := self._transfer.exception(), pycurl.error):
                    raise self._explain(fault)
                return
            if self._seconds_left <= 0:
                raise self._explain(pycurl.error(pycurl.E_OPERATION_TIMEDOUT, ""))
            self._news.clear()
            started, alarm = loop.time(), loop.call_later(self._seconds_left, self._news.set)
            try:
                await self._news.wait()
            finally:
                alarm.cancel()
            self._seconds_left -= loop.time() - started

    def _on_header(self, line: bytes) -> None:
        self._has_headers = not line.strip()
        if self._has_headers:
            self._news.set()

    def _on_data(self, data: bytes) -> int | None:
        if self._unread > _MOST_UNREAD_BYTES:
            self._is_paused = True
            return int(pycurl.WRITEFUNC_PAUSE)
        self._handle.chunks.append(data)
        self._unread += len(data)
        self._news.set()
        return None
