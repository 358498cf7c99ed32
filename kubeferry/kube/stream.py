"""A response that is read as it arrives, by a thread that waits for it."""

import selectors
import socket
import threading
import time
from collections.abc import Callable, Generator
from contextlib import suppress

import pycurl

from kubeferry.kube.handles import Handle
from kubeferry.kube.request import HttpResponse
from kubeferry.kube.tls import Options

_EVENTS = {
    pycurl.POLL_IN: selectors.EVENT_READ,
    pycurl.POLL_OUT: selectors.EVENT_WRITE,
    pycurl.POLL_INOUT: selectors.EVENT_READ | selectors.EVENT_WRITE,
}


class _Sockets:
    """The sockets that libcurl waits for. pycurl's own `select` fails beyond 1,024 open files."""

    def __init__(self) -> None:
        self.selector = selectors.PollSelector()
        # libcurl reports a socket's removal before it closes the socket. So while this lock is
        # held, each number in the selector is still ours.
        self._lock = threading.Lock()

    def update(self, what: int, number: int, *_: object) -> None:
        with self._lock:
            with suppress(KeyError):
                self.selector.unregister(number)
            if what in _EVENTS:
                self.selector.register(number, _EVENTS[what])

    def shut_down(self) -> None:
        with self._lock:
            for key in self.selector.get_map().values():
                with suppress(OSError):
                    borrowed = socket.socket(fileno=key.fd)
                    with suppress(OSError):
                        borrowed.shutdown(socket.SHUT_RDWR)
                    borrowed.detach()


class StreamHandle(Handle):
    """A handle with a multi handle of its own, which can run it a step at a time."""

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self.sockets = _Sockets()
        self.multi = pycurl.CurlMulti()
        self.multi.setopt(pycurl.M_SOCKETFUNCTION, self.sockets.update)

    def step(self, seconds: float) -> bool:
        """Waits at most this long for something to do, and does it. Returns whether it is over.

        Raises pycurl.error if the request failed.
        """
        due_ms = self.multi.timeout()
        ready = self.sockets.selector.select(
            min(seconds, due_ms / 1000 if due_ms >= 0 else seconds)
        )
        for number in [key.fd for key, _ in ready] or [pycurl.SOCKET_TIMEOUT]:
            self.multi.socket_action(number, 0)
        _, done, failed = self.multi.info_read()
        if failed:
            raise pycurl.error(*failed[0][1:])
        if done:
            self.multi.remove_handle(self.curl)
        return bool(done)

    def close(self) -> None:
        super().close()
        self.multi.close()


class Stream:
    """The constructor sends the request and waits for the status. A non-200 body is read in full.

    `timeout` counts only the time spent waiting for the server, so a slow reader is not cut off.
    `release` gets the handle back after a complete response. `explain` describes a fault.
    """

    def __init__(
        self,
        handle: StreamHandle,
        timeout: float,
        release: Callable[[Handle], None],
        explain: Callable[[Handle, pycurl.error], Exception],
    ) -> None:
        self._handle = handle
        self._seconds_left = timeout
        self._release = release
        self._explain = explain
        self._is_over = self._is_interrupted = False
        self._ending = threading.Lock()
        #: Once the response ends, `response.data` is the part that `chunks` has not yielded yet.
        self.response = HttpResponse(200, b"")
        handle.multi.add_handle(handle.curl)
        while not self._is_over and handle.status != 200:
            self._step()

    @property
    def status(self) -> int:
        return self.response.status

    @property
    def location(self) -> str:
        return self.response.location

    @property
    def retry_after(self) -> int:
        return self.response.retry_after

    def chunks(self) -> Generator[bytes, None, None]:
        try:
            while not self._is_over and not self._is_interrupted:
                if self._handle.chunks:
                    yield self._handle.take()
                else:
                    self._step()
            yield self.response.data
        finally:
            self._abandon()

    def allow(self, seconds: float) -> None:
        """Resets the remaining timeout."""
        self._seconds_left = seconds

    def interrupt(self) -> None:
        """Ends `chunks` from another thread."""
        with self._ending:
            if not self._is_over:
                self._is_interrupted = True
                self._handle.sockets.shut_down()

    def _step(self) -> None:
        handle, started = self._handle, time.monotonic()
        try:
            if self._seconds_left <= 0:
                raise pycurl.error(pycurl.E_OPERATION_TIMEDOUT, "")
            is_done = handle.step(self._seconds_left)
        except pycurl.error as error:
            try:
                if not self._is_interrupted:
                    raise self._explain(handle, error) from None
            finally:
                self._abandon()
            return
        self._seconds_left -= time.monotonic() - started
        if is_done:
            self.response = handle.response()
            self._end(self._release)

    def _abandon(self) -> None:
        self._end(lambda handle: handle.close())

    def _end(self, dispose: Callable[[Handle], None]) -> None:
        with self._ending:
            if not self._is_over:
                self._is_over = True
                dispose(self._handle)
