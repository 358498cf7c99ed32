"""A request whose connection the caller takes over, to pass on a response's bytes unparsed.

libcurl only connects, so proxies and TLS work as for any request. h11 writes the request, and reads
the head of the response.
"""

import select
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from urllib.parse import urljoin, urlsplit

import h11
import pycurl

from kubeferry.kube.handles import Handle

_CHUNK_BYTES = 16384
_LONGEST_ERROR = 65536


class RawStream:
    """The constructor sends the request, and waits for the head of the response.

    After a 101 or a 200, `recv` returns whatever follows the head, and `send` writes to the same
    connection. Neither blocks. Any other response is read in full, and its connection is closed.
    """

    def __init__(
        self,
        handle: Handle,
        method: str,
        url: str,
        headers: Sequence[bytes],
        timeout: float,
        explain: Callable[[pycurl.error], Exception],
    ) -> None:
        self._curl = handle.curl
        self._deadline = time.monotonic() + timeout
        self._http = h11.Connection(h11.CLIENT)
        try:
            self._connect()
            self._send_request(method, url, headers)
            head = self._read_head()
            is_open = head.status_code in (101, 200)
            body = b"" if is_open else self._read_body()
        except pycurl.error as error:
            fault = explain(error)
            self.close()
            raise fault from None
        self.status = head.status_code
        #: In lower case.
        self.headers = list(head.headers)
        #: Empty after a 101 or a 200.
        self.body = body
        location = dict(self.headers).get(b"location", b"").decode("ascii", "replace")
        self.location = location and urljoin(url, location)
        self.retry_after = 0
        self._unread = self._http.trailing_data[0]
        if not is_open:
            self.close()

    def fileno(self) -> int:
        return int(self._curl.getinfo(pycurl.ACTIVESOCKET))

    def recv(self, size: int) -> bytes:
        if self._unread:
            data, self._unread = self._unread[:size], self._unread[size:]
            return data
        with _as_a_socket():
            return bytes(self._curl.recv(size))

    def send(self, data: bytes) -> int:
        with _as_a_socket():
            return int(self._curl.send(data))

    def close(self) -> None:
        self._curl.close()

    def _connect(self) -> None:
        self._curl.setopt(pycurl.CONNECT_ONLY, True)
        self._curl.setopt(pycurl.HTTPPROXYTUNNEL, True)
        self._curl.perform()

    def _send_request(self, method: str, url: str, headers: Sequence[bytes]) -> None:
        parts = urlsplit(url)
        # As in libcurl, a header without a value is not sent.
        pairs = [(name, value.strip()) for name, _, value in (h.partition(b":") for h in headers)]
        pairs = [(name, value) for name, value in pairs if value]
        if b"Host" not in dict(pairs):
            pairs.append((b"Host", parts.netloc.rpartition("@")[2].encode()))
        target = f"{parts.path}?{parts.query}".removesuffix("?")
        data = self._http.send(h11.Request(method=method, target=target, headers=pairs))
        data += self._http.send(h11.EndOfMessage())
        while data:
            try:
                data = data[self._curl.send(data) :]
            except BlockingIOError:
                self._wait_for(select.POLLOUT)

    def _read_head(self) -> h11.Response | h11.InformationalResponse:
        while True:
            event = self._next_event()
            if isinstance(event, h11.Response):
                return event
            if isinstance(event, h11.InformationalResponse) and event.status_code == 101:
                return event

    def _read_body(self) -> bytes:
        body = b""
        while len(body) < _LONGEST_ERROR and isinstance(event := self._next_event(), h11.Data):
            body += event.data
        return body

    def _next_event(self) -> object:
        try:
            while (event := self._http.next_event()) is h11.NEED_DATA:
                try:
                    self._http.receive_data(self._curl.recv(_CHUNK_BYTES))
                except BlockingIOError:
                    self._wait_for(select.POLLIN)
        except h11.RemoteProtocolError:
            raise pycurl.error(pycurl.E_RECV_ERROR, "") from None
        return event

    def _wait_for(self, event: int) -> None:
        poll = select.poll()
        poll.register(self, event)
        seconds_left = self._deadline - time.monotonic()
        if seconds_left <= 0 or not poll.poll(seconds_left * 1000):
            raise pycurl.error(pycurl.E_OPERATION_TIMEDOUT, "")


@contextmanager
def _as_a_socket() -> Iterator[None]:
    try:
        yield
    except pycurl.error:
        raise ConnectionError("the connection broke") from None
