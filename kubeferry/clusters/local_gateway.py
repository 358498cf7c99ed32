"""A command's `Gateways`: a proxy on loopback that passes each connection on to `serve`.

libcurl cannot use a WebSocket as its proxy, and an ingress does not pass CONNECT. The proxy holds
no cluster's password, so it is of no use to other programs on the machine.
"""

import asyncio
import socket
import threading
from collections.abc import Mapping
from http import HTTPStatus
from urllib.parse import quote

import uvloop

from kubeferry.apis.settings import Settings
from kubeferry.clusters.hub import connect_hub
from kubeferry.clusters.server_access import ServerAccess
from kubeferry.core.errors import KubeferryError
from kubeferry.core.ports import LOOPBACK
from kubeferry.core.threads import in_thread
from kubeferry.kube.tunnel import Refused
from kubeferry.tunnel.dialing import dial
from kubeferry.tunnel.gateway_url import CLUSTERS_PATH, GatewayUrl
from kubeferry.tunnel.http_connect import ConnectServer, Credentials

# Less than a request's usual timeout, so that the error names the server if that is silent.
_DIAL_SECONDS = 9


class LocalGateway:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._starting = threading.Lock()
        self._address: str | None = None
        self._server: ServerAccess | None = None
        #: Why the last attempt to reach the server failed. Empty if it succeeded.
        self._fault = ""

    def cached(self, cluster: str) -> str | None:
        return self._address

    def find(self, cluster: str) -> str | None:
        with self._starting:
            if self._address is None:
                listener = socket.create_server((LOOPBACK, 0), backlog=1024)
                serving = self._serve(listener)
                threading.Thread(target=uvloop.run, args=(serving,), daemon=True).start()
                self._address = f"{LOOPBACK}:{listener.getsockname()[1]}"
        return self._address

    def failed(self, cluster: str, cause: str) -> str:
        return self._fault or cause

    async def _serve(self, listener: socket.socket) -> None:
        loop = asyncio.get_running_loop()
        server = await loop.create_server(ConnectServer(self._open), sock=listener, backlog=1024)
        await server.serve_forever()

    async def _open(self, credentials: Credentials, _: Mapping[str, str]) -> asyncio.Transport:
        path = CLUSTERS_PATH + quote(credentials.user, safe="")
        try:
            url = await in_thread(self._verified_url)
            websocket = await dial(url, path, credentials, _DIAL_SECONDS)
        except KubeferryError as error:
            self._fault, self._server = str(error), None
            raise Refused(HTTPStatus.MISDIRECTED_REQUEST) from None
        self._fault = ""
        return websocket

    def _verified_url(self) -> GatewayUrl:
        server = self._server or ServerAccess.find(connect_hub(self._settings), self._settings)
        server.verify()
        self._server = server
        return GatewayUrl(server.url, server.advertised.ca)
