"""Accepts the connections of one cluster's port, and bounds how many threads they can take."""

import logging
import socket
import ssl
import threading
from contextlib import suppress

from kubeferry.core.sockets import TCP_KEEPIDLE
from kubeferry.server.kubelet.access import Access
from kubeferry.server.kubelet.requests import Refused
from kubeferry.server.kubelet.session import TIMEOUT_SECONDS, Session, linger
from kubeferry.server.kubelet.tls import Tls, user_of

log = logging.getLogger(__name__)

#: Both are for each port, so that one cluster cannot starve another.
MOST_STREAMS = 128
MOST_NEWCOMERS = 64

#: How long the first callers wait for the client CA to be read.
_START_SECONDS = 3
_ACCEPT_SECONDS = 1
_KEEPALIVE_SECONDS = 30


class Listener:
    def __init__(self, listening: socket.socket, tls: Tls, access: Access) -> None:
        self.port: int = listening.getsockname()[1]
        self._listening, self._tls, self._access = listening, tls, access
        self._closed = threading.Event()
        self._lock = threading.Lock()
        # Both hold duplicates of the connections' sockets, with which any thread can end them.
        #: The connections that have not sent a valid request yet, oldest first.
        self._newcomers: list[socket.socket] = []
        self._streams: list[socket.socket] = []
        self._accepting = threading.Thread(target=self._accept, daemon=True)

    def start(self) -> None:
        self._accepting.start()
        threading.Thread(target=self._tls.keep_fresh, args=(self._closed,), daemon=True).start()

    def close(self) -> None:
        """Frees the port, and ends its streams."""
        self._closed.set()
        _interrupt(self._listening)
        self._accepting.join()
        self._listening.close()
        with self._lock:
            for each in (*self._newcomers, *self._streams):
                _interrupt(each)

    def _accept(self) -> None:
        self._tls.has_tried.wait(_START_SECONDS)
        self._listening.settimeout(_ACCEPT_SECONDS)
        while not self._closed.is_set():
            try:
                connection, _ = self._listening.accept()
                handle = connection.dup()
            except OSError:
                # Nobody called, or the process is out of file descriptors.
                self._closed.wait(0.01)
                continue
            with self._lock:
                # Dropping the oldest means that idle connections cannot lock the API server out.
                if len(self._newcomers) >= MOST_NEWCOMERS:
                    _interrupt(self._newcomers.pop(0))
                self._newcomers.append(handle)
            try:
                threading.Thread(target=self._run, args=(connection, handle), daemon=True).start()
            except RuntimeError:
                # The process is out of threads, which must not end this loop.
                connection.close()
                self._forget(handle)

    def _run(self, connection: socket.socket, handle: socket.socket) -> None:
        try:
            with suppress(OSError), connection, self._handshake(connection) as secured:
                self._serve(Session(secured, user_of(secured)), handle)
            linger(handle)
        except Exception:
            log.exception("the kubelet API failed on a call from %s", self._access.cluster)
        finally:
            self._forget(handle)

    def _forget(self, handle: socket.socket) -> None:
        with self._lock, handle:
            for handles in (self._newcomers, self._streams):
                if handle in handles:
                    handles.remove(handle)

    def _handshake(self, connection: socket.socket) -> ssl.SSLSocket:
        # A stream may be silent for hours, so only these probes show that its caller has died.
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, True)
        for option in (TCP_KEEPIDLE, socket.TCP_KEEPINTVL):
            connection.setsockopt(socket.IPPROTO_TCP, option, _KEEPALIVE_SECONDS)
        connection.settimeout(TIMEOUT_SECONDS)
        return self._tls.accept(connection)

    def _serve(self, session: Session, handle: socket.socket) -> None:
        try:
            user, request = session.read_request()
            self._count_as_stream(handle)
            session.serve(self._access, user, request)
        except Refused as refusal:
            session.refuse(refusal)
        session.end()

    def _count_as_stream(self, handle: socket.socket) -> None:
        with self._lock:
            if handle not in self._newcomers:
                raise ConnectionAbortedError
            if len(self._streams) >= MOST_STREAMS:
                message = f"this cluster has {MOST_STREAMS} streams open, which is the limit"
                raise Refused(f"{message}; stop following some logs", 500)
            self._newcomers.remove(handle)
            self._streams.append(handle)


def _interrupt(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
