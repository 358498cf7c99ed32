"""libcurl's handles, and the process's one pool of those that are idle.

A handle serves one request at a time, and keeps its connection open for the next. Taking one never
waits, so a cluster that hangs holds up only its own requests.
"""

import resource
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable

import pycurl

from kubeferry.kube.request import HttpRequest, HttpResponse
from kubeferry.kube.tls import Options

IDLE_SECONDS = 30
# Enough for one connection to each of 1,000 clusters, if the limit on open files allows that.
_MOST_IDLE = 1200
_FILES_FOR_EACH_IDLE = 8


class Handle:
    """A libcurl handle. Load a request, then run it with `curl.perform()` or on a multi handle."""

    def __init__(self, options: Options) -> None:
        self.curl = curl = pycurl.Curl()
        #: The parts of the response's body that have arrived and were not yet taken.
        self.chunks: list[bytes] = []
        self._guard = _SendOnce()
        for option, value in options.items():
            if value is None:
                curl.unsetopt(option)
            else:
                curl.setopt(option, value)
        curl.setopt(pycurl.WRITEFUNCTION, self.chunks.append)
        curl.setopt(pycurl.PREREQFUNCTION, self._guard)
        # Python handles signals only while it runs, so this callback lets Ctrl-C end a request.
        curl.setopt(pycurl.XFERINFOFUNCTION, lambda *_: None)

    def load(
        self, request: HttpRequest, url: str, headers: list[bytes], timeout: float | None
    ) -> None:
        """`timeout` covers the whole exchange, from resolving the name to the last byte."""
        curl = self.curl
        self._guard.is_repeatable, self._guard.was_sent = request.method == "GET", False
        curl.setopt(pycurl.URL, url)
        curl.setopt(pycurl.HTTPHEADER, headers)
        curl.setopt(pycurl.TIMEOUT_MS, 0 if timeout is None else max(1, int(timeout * 1000)))
        curl.setopt(pycurl.NOPROGRESS, threading.current_thread() is not threading.main_thread())
        curl.setopt(pycurl.CUSTOMREQUEST, request.method)
        if request.body is None:
            curl.setopt(pycurl.HTTPGET, True)
        else:
            curl.setopt(pycurl.POSTFIELDS, request.body)

    def pass_headers_to(self, read_line: Callable[[bytes], None] | None) -> None:
        if read_line:
            self.curl.setopt(pycurl.HEADERFUNCTION, read_line)
        else:
            self.curl.unsetopt(pycurl.HEADERFUNCTION)

    @property
    def status(self) -> int:
        """The response's status, or 0 if none has arrived."""
        # Until the request is sent, libcurl still reports the status of the one before.
        return int(self.curl.getinfo(pycurl.RESPONSE_CODE)) if self._guard.was_sent else 0

    @property
    def proxy_status(self) -> int | None:
        """The proxy's answer to CONNECT, or 0 if none came. None if no connection was made."""
        status = int(self.curl.getinfo(pycurl.HTTP_CONNECTCODE))
        return status if status or self.curl.getinfo(pycurl.LOCAL_PORT) > 0 else None

    @property
    def location(self) -> str:
        """The absolute address that a finished redirect names, or ""."""
        return (self.curl.getinfo_raw(pycurl.REDIRECT_URL) or b"").decode("ascii", "replace")

    def take(self) -> bytes:
        data = b"".join(self.chunks)
        self.chunks.clear()
        return data

    def response(self) -> HttpResponse:
        """Returns the finished response, and frees both bodies."""
        self.curl.setopt(pycurl.POSTFIELDS, b"")
        retry_after = self.curl.getinfo(pycurl.RETRY_AFTER)
        return HttpResponse(self.status, self.take(), retry_after, self.location)

    def close(self) -> None:
        self.curl.close()


class _SendOnce:
    """A libcurl callback that runs before each send, and refuses to resend a write.

    If a reused connection closes without an answer, libcurl silently sends the request again. The
    server may have executed the first one.
    """

    is_repeatable = was_sent = False

    def __call__(self, *_: object) -> int:
        may_send = self.is_repeatable or not self.was_sent
        self.was_sent = True
        return int(pycurl.PREREQFUNC_OK if may_send else pycurl.PREREQFUNC_ABORT)


class Pool:
    """Idle handles by key. Those that have been idle longest are closed first."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        #: Every idle handle, oldest first, with its key and the time at which to close it.
        self._idle: OrderedDict[Handle, tuple[Hashable, float]] = OrderedDict()
        #: The same handles, in the same order. No list is empty.
        self._by_key: dict[Hashable, list[Handle]] = {}

    def take(self, key: Hashable) -> Handle | None:
        """Returns the most recently used handle, so that surplus handles expire."""
        with self._lock:
            handles = self._by_key.get(key)
            if handles and time.monotonic() < self._idle[handles[-1]][1]:
                return self._remove(handles[-1])
        return None

    def put(self, key: Hashable, handle: Handle, most: int) -> None:
        """Keeps the handle, and at most `most` for this key."""
        now, capacity = time.monotonic(), _capacity()
        with self._lock:
            self._idle[handle] = key, now + IDLE_SECONDS
            handles = self._by_key.setdefault(key, [])
            handles.append(handle)
            unwanted = [self._remove(handles[0])] if len(handles) > most else []
            while self._idle:
                oldest, (_, closes_at) = next(iter(self._idle.items()))
                if now < closes_at and len(self._idle) <= capacity:
                    break
                unwanted.append(self._remove(oldest))
        for each in unwanted:
            each.close()

    def clear(self, key: Hashable) -> None:
        while handle := self.take(key):
            handle.close()

    def _remove(self, handle: Handle) -> Handle:
        key, _ = self._idle.pop(handle)
        self._by_key[key].remove(handle)
        if not self._by_key[key]:
            del self._by_key[key]
        return handle


def _capacity() -> int:
    files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    is_unlimited = files == resource.RLIM_INFINITY
    return _MOST_IDLE if is_unlimited else min(_MOST_IDLE, files // _FILES_FOR_EACH_IDLE)


idle = Pool()
