"""The few reads that the `watch` process makes all the time, for an asyncio loop."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress

from kubeferry.apis.selectors import Scope
from kubeferry.core.keys import Key, Object
from kubeferry.kube import errors
from kubeferry.kube.client import Client
from kubeferry.kube.multiplexer import Exchange, Multiplexer
from kubeferry.kube.paths import ACCEPT_METADATA, path_of, watch_request
from kubeferry.kube.request import HttpRequest, HttpResponse
from kubeferry.kube.watch import Event, EventParser


class AsyncClient:
    """Uses the address and credentials of `client`, and the connections of `multiplexer`."""

    def __init__(self, client: Client, multiplexer: Multiplexer) -> None:
        self._client = client
        self._multiplexer = multiplexer

    @property
    def has_agent(self) -> bool:
        return self._client.kubeconfig.tunnel is not None

    async def get(self, key: Key, timeout: float) -> Object | None:
        with suppress(errors.NotFound):
            return await self._call(HttpRequest.build("GET", path_of(key)), key, timeout)
        return None

    async def version(self, timeout: float) -> str:
        reply = await self._call(HttpRequest.build("GET", "/version"), None, timeout)
        return str(reply.get("gitVersion", ""))

    async def current_version(self, scope: Scope) -> str:
        """Returns the current resourceVersion of the scope's type."""
        about = Key(scope.cluster, scope.gvr, scope.namespace, "")
        headers = {"Accept": ACCEPT_METADATA.format("List")}
        request = HttpRequest.build("GET", path_of(about), {"limit": 1}, headers)
        reply = await self._call(request, about, self._client.timeout)
        return str(reply["metadata"].get("resourceVersion", ""))

    @asynccontextmanager
    async def watch(
        self, scope: Scope, version: str, seconds: int
    ) -> AsyncIterator[AsyncIterator[list[Event]]]:
        """Yields batches of events. A batch has all that arrived while the last one was handled."""
        request = watch_request(scope, version, seconds)
        with closing(await self._start(request, seconds + self._client.timeout)) as exchange:
            if (status := await exchange.status()) != 200:
                data, resource = await exchange.read_all(), scope.gvr.resource
                raise errors.from_reply(status, data, "", resource, exchange.retry_after)
            yield _batches(exchange, EventParser(scope.gvr))

    async def _call(self, request: HttpRequest, about: Key | None, timeout: float) -> Object:
        with closing(await self._start(request, timeout)) as exchange:
            response = HttpResponse(await exchange.status(), await exchange.read_all())
        return self._client.decode(self._client.data_of(response, about))

    async def _start(self, request: HttpRequest, timeout: float) -> Exchange:
        return await self._client.transport.exchange(self._multiplexer, request, timeout)


async def _batches(exchange: Exchange, parser: EventParser) -> AsyncIterator[list[Event]]:
    while chunk := await exchange.read():
        for events in parser.feed(chunk):
            yield events
