"""Runs an app on a socket until SIGTERM or SIGINT."""

import asyncio
import signal
import socket
import ssl
from typing import cast

import uvicorn
from starlette.types import ASGIApp

from kubeferry.server.gateway.gateway import Gateway

# A followed log never ends, so it is cut off.
_SHUTDOWN_SECONDS = 3


class Server(uvicorn.Server):
    """Runs the gateway, if there is one, for as long as it accepts connections."""

    def __init__(self, app: ASGIApp, tls: ssl.SSLContext | None, gateway: Gateway | None) -> None:
        super().__init__(_config(app, tls, gateway))
        self._gateway = gateway

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        if self._gateway:
            await self._gateway.start()
        await super().startup(sockets)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # Stop listening first, or an agent that is sent away could come back.
        for each in self.servers:
            each.close()
        if self._gateway:
            await self._gateway.stop()
        await super().shutdown(sockets)


def run(
    app: ASGIApp,
    listener: socket.socket,
    tls: ssl.SSLContext | None = None,
    gateway: Gateway | None = None,
) -> None:
    server = Server(app, tls, gateway)
    # uvicorn raises the signal again after its shutdown. With this handler, the exit code is 0.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, server.handle_exit)
    server.run([listener])


def _config(app: ASGIApp, tls: ssl.SSLContext | None, gateway: Gateway | None) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        loop="uvloop",
        # The gateway takes over WebSockets below ASGI, which costs less for each message.
        ws=cast(type[asyncio.Protocol], gateway.upgrades) if gateway else "none",
        log_config=None,
        access_log=False,
        server_header=False,
        # Nothing relies on forwarded headers, so none is trusted.
        proxy_headers=False,
        ssl_context_factory=(lambda *_: tls) if tls else None,
        # Longer than the usual proxies keep an idle connection, or they would answer 502.
        timeout_keep_alive=75,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
