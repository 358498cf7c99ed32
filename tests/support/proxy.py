"""A TCP proxy on loopback that can stop passing bytes, as a hung member or network does."""

import socket
import threading
from collections import Counter
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit


class Hangable:
    """The base of a proxy that can hang. Subclasses wait for `flowing` before passing data on."""

    def __init__(self):
        self.flowing = threading.Event()
        self.flowing.set()

    @contextmanager
    def hanging(self):
        """Delays all traffic until the block ends, then delivers it even if its sender gave up."""
        self.flowing.clear()
        try:
            yield
        finally:
            self.flowing.set()


class Proxy(Hangable):
    def __init__(self, url):
        super().__init__()
        self._target = ("127.0.0.1", urlsplit(url).port)
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=512)
        self.url = f"https://127.0.0.1:{self._listener.getsockname()[1]}"
        self._sockets = set()
        self._silenced = set()
        #: The bytes that each client has been sent, by the client's port.
        self.received = Counter()
        threading.Thread(target=self._accept, daemon=True).start()

    def silence_open_connections(self):
        """Drops all further data on the open connections, without closing them. New ones work."""
        self._silenced |= self._sockets

    def refuse_new_connections(self):
        self._listener.shutdown(socket.SHUT_RDWR)

    def close(self):
        for each in (self._listener, *self._sockets):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, (_, port) = self._listener.accept()
                try:
                    server = socket.create_connection(self._target)
                except OSError:
                    client.close()
                    continue
                for ends in ((client, server, None), (server, client, port)):
                    source = ends[0]
                    source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    self._sockets.add(source)
                    threading.Thread(target=self._pump, args=ends, daemon=True).start()

    def _pump(self, source, sink, client_port):
        with suppress(OSError):
            while data := source.recv(65536):
                self.flowing.wait()
                if source not in self._silenced:
                    if client_port:
                        self.received[client_port] += len(data)
                    sink.sendall(data)
        if source not in self._silenced:
            with suppress(OSError):
                sink.shutdown(socket.SHUT_RDWR)
        self._sockets.discard(source)
        source.close()
