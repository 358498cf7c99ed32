"""Connects a client to a cluster's API server, through whichever replica holds its agent."""

import asyncio
from collections.abc import Callable, Mapping

from kubeferry.core.addresses import split_address
from kubeferry.kube.tunnel import Refusal, Refused
from kubeferry.server.gateway.agents import Agents
from kubeferry.tunnel.http_connect import Credentials, request_connection
from kubeferry.tunnel.messages import Disconnected
from kubeferry.tunnel.splice import enable_tcp_keepalive

#: A request with this header is not forwarded again, so that no record in Redis can cause a loop.
_FORWARDED = "kubeferry-forwarded"
_FORWARD_SECONDS = 3


class Router:
    def __init__(self, agents: Agents, accepts: Callable[[str, str], bool]) -> None:
        self._agents = agents
        self._accepts = accepts

    async def open(self, credentials: Credentials, headers: Mapping[str, str]) -> asyncio.Transport:
        """Raises Refused. The caller must limit the time that this takes."""
        cluster = credentials.user
        if not self._accepts(cluster, credentials.password):
            raise Refused(Refusal.WRONG_PASSWORD)
        while True:
            try:
                return await self._attempt(credentials, may_forward=_FORWARDED not in headers)
            except Refused as refused:
                # Nothing has been relayed yet, so the client can wait for the agent's return.
                if refused.status != Refusal.INTERRUPTED or _FORWARDED in headers:
                    raise

    async def _attempt(self, credentials: Credentials, may_forward: bool) -> asyncio.Transport:
        cluster = credentials.user
        if not (session := self._agents.session(cluster)):
            location = await self._agents.locate(cluster)
            session = self._agents.session(cluster)
        if session:
            return await session.open()
        if not location.gateway:
            raise Refused(Refusal.NOT_CONNECTED)
        if location.is_awaited or location.gateway == self._agents.address or not may_forward:
            raise Refused(Refusal.INTERRUPTED)
        return await _forward(location.gateway, credentials)


async def _forward(gateway: str, credentials: Credentials) -> asyncio.Transport:
    async def connect(protocol: Callable[[], asyncio.Protocol]) -> None:
        async with asyncio.timeout(_FORWARD_SECONDS):
            await asyncio.get_running_loop().create_connection(protocol, *split_address(gateway))

    headers = {"Proxy-Authorization": credentials.header, _FORWARDED: "1"}
    try:
        status, transport = await request_connection(connect, "api-server:443", headers)
    except (OSError, Disconnected):
        raise Refused(Refusal.INTERRUPTED) from None
    if status != 200:
        raise Refused(status if status in list(Refusal) else Refusal.INTERRUPTED)
    enable_tcp_keepalive(transport)
    return transport
