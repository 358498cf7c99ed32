"""Serves /metrics and /healthz."""

import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from socketserver import ThreadingTCPServer
from urllib.parse import urlsplit

from prometheus_client import REGISTRY, CollectorRegistry, MetricsHandler, disable_created_metrics

from kubeferry.apis.settings import Settings
from kubeferry.core.addresses import split_address
from kubeferry.telemetry import watchdog

_REDIS_DEADLINE_SECONDS = 5


def serve_process(settings: Settings) -> None:
    """Serves this process's metrics and liveness, if a metrics address is set."""
    if settings.metrics_address:
        deadline = max(settings.request_timeout_seconds, _REDIS_DEADLINE_SECONDS)
        stuck = partial(watchdog.stuck, deadline + settings.stuck_seconds)
        serve(settings.metrics_address, REGISTRY, stuck)


def serve(address: str, registry: CollectorRegistry, stuck: Callable[[], list[str]]) -> None:
    """Serves in a background thread. /healthz fails while `stuck` returns any names."""
    host, port = split_address(address)

    class Handler(MetricsHandler):
        timeout = 30

        def do_GET(self) -> None:
            match urlsplit(self.path).path:
                case "/metrics":
                    super().do_GET()
                case "/healthz" if names := stuck():
                    self._reply(HTTPStatus.SERVICE_UNAVAILABLE, f"stuck: {', '.join(names)}")
                case "/healthz":
                    self._reply(HTTPStatus.OK, "ok")
                case _:
                    self._reply(HTTPStatus.NOT_FOUND, "try /metrics or /healthz")

        def handle(self) -> None:
            # A scraper that gives up is not worth a traceback.
            with suppress(ConnectionError):
                super().handle()

        def _reply(self, status: HTTPStatus, line: str) -> None:
            self.send_response(status)
            self.send_header("Content-Type", "text/plain; charset=utf-8")
            self.end_headers()
            self.wfile.write(f"{line}\n".encode())

    class Server(ThreadingTCPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        allow_reuse_address = daemon_threads = True

    disable_created_metrics()  # type: ignore[no-untyped-call]
    server = Server((host, port), Handler.factory(registry))
    threading.Thread(target=server.serve_forever, name="endpoint", daemon=True).start()
