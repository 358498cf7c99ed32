"""Puts one replica's gateway together, and starts and stops it."""

import asyncio
import socket
from contextlib import suppress

from kubeferry.server.gateway.admission import Admission
from kubeferry.server.gateway.agents import Agents
from kubeferry.server.gateway.routing import Router
from kubeferry.server.gateway.upgrades import Upgrades
from kubeferry.state.agents.directory import AgentDirectory
from kubeferry.tunnel.http_connect import ConnectServer

_STOP_SECONDS = 1


class Gateway:
    def __init__(
        self, listener: socket.socket, admission: Admission, directory: AgentDirectory
    ) -> None:
        """`listener` is for CONNECT. Other processes are told its address."""
        host, port = listener.getsockname()[:2]
        self.address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        self._listener = listener
        self._admission = admission
        self._agents = Agents(self.address, directory)
        self._router = Router(self._agents, admission.accepts)
        self.upgrades = Upgrades(admission, self._agents, self._router.open)

    async def start(self) -> None:
        self._admission.start()
        self._server = await asyncio.get_running_loop().create_server(
            ConnectServer(self._router.open), sock=self._listener, backlog=2048
        )
        reporting = self._agents.keep_reporting(lambda: self._admission.has_agents)
        self._reporting = asyncio.create_task(reporting)

    async def stop(self) -> None:
        """Sends the agents to other replicas at once, as waiting for a watch to end is futile."""
        self._server.close()
        self._agents.stop()
        self.upgrades.stop()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._reporting, _STOP_SECONDS)
        self._admission.stop()
