"""Lists one scope and then watches it, for as long as it is wanted."""

import asyncio
import logging
import random
import time
from concurrent.futures import Future
from contextlib import suppress
from functools import partial

from kubeferry.apis.selectors import Scope
from kubeferry.core.backoff import backoff
from kubeferry.core.errors import KubeferryError
from kubeferry.core.keys import HUB
from kubeferry.handlers.base import EventHandler
from kubeferry.handlers.copies import CopyHandler, handle_together
from kubeferry.kube.async_client import AsyncClient
from kubeferry.kube.errors import (
    AgentNotConnected,
    Expired,
    Forbidden,
    NotServed,
    Throttled,
    Unavailable,
    Unreachable,
)
from kubeferry.kube.watch import Event
from kubeferry.telemetry import metrics
from kubeferry.telemetry.logs import Outage
from scheduler.coalescing import Coalescer
from scheduler.event_loop import EventLoop

log = logging.getLogger(__name__)

# A dead connection is detected only when its watch fails to end on time. A quiet watch proves
# nothing, because a server sends no bookmarks while its etcd is idle. So watches are short while
# there are few, and get longer to keep the rate of new watches at about this many a second.
_OPENED_PER_SECOND = 4
_SHORTEST_SECONDS, _LONGEST_SECONDS = 15, 150
# An agent's tunnel finds a dead link by itself, and ends its watches. The link may be metered.
_AGENT_SECONDS = 900
# A watch that outlasts its time by this much was not being read, as when the process is paused.
_OVERDUE_SECONDS = 5
# The longest waits between attempts. An unserved type is retried sooner, because its CRD is often
# about to be installed.
_FAILED_SECONDS, _UNSERVED_SECONDS = 10, 4
_COALESCE_SECONDS = 0.1
# A cluster's watches all fail together, and a check for each would use up its failureThreshold.
_LOSS_SECONDS = 10


def watch_seconds(cluster: str, watches: int, has_agent: bool = False) -> int:
    """Returns a watch's timeout. The hub's are always short, because every edit depends on them."""
    spread = 0 if cluster == HUB else watches / _OPENED_PER_SECOND
    seconds = _AGENT_SECONDS if has_agent else min(_LONGEST_SECONDS, max(_SHORTEST_SECONDS, spread))
    return round(seconds * random.uniform(1, 4 / 3))


class Reflectors:
    """What the reflectors of one process share."""

    def __init__(self, loop: EventLoop) -> None:
        self.loop = loop
        self.count = 0
        # Most events of copies are echoes of our own writes, so they can wait to be batched.
        self._copies = Coalescer(self._handle_copies, _COALESCE_SECONDS)
        self._quiet_until: dict[str, float] = {}

    def start(self, name: str, handler: EventHandler) -> Future[None]:
        """The reflector runs until its future is cancelled."""
        return self.loop.start(self._run(_Reflector(name, handler, self)))

    async def handle(self, name: str, handler: EventHandler, events: list[Event]) -> None:
        if isinstance(handler, CopyHandler):
            await self._copies.add((handler, events))
        else:
            await self.loop.call(name, partial(handler.handle_events, events))

    async def report_loss(self, name: str, handler: EventHandler) -> None:
        cluster, now = handler.scope.cluster, time.monotonic()
        if cluster != HUB and now >= self._quiet_until.get(cluster, 0):
            self._quiet_until[cluster] = now + _LOSS_SECONDS
            with suppress(KubeferryError):
                await self.loop.call(name, handler.on_cluster_lost)

    async def _run(self, reflector: "_Reflector") -> None:
        self.count += 1
        try:
            await reflector.run()
        finally:
            self.count -= 1

    async def _handle_copies(self, batches: list[tuple[CopyHandler, list[Event]]]) -> None:
        await self.loop.call("watch on copies", partial(handle_together, batches))


class _Reflector:
    def __init__(self, name: str, handler: EventHandler, shared: Reflectors) -> None:
        self._name = f"watch on {name}"
        self._handler = handler
        self._shared = shared
        self._loop = shared.loop
        self._outage = Outage(log, self._name)
        self._refused = False
        #: Failures since a watch last worked. Opening a watch does not reset the count, because a
        #: watch can open and then fail at once, repeatedly.
        self._failures = 0
        #: The resourceVersion that the last list or event had.
        self._version = ""
        #: Whether a watch has been open since a list last failed.
        self._was_watching = False

    async def run(self) -> None:
        while True:
            try:
                await self._list_and_watch()
            except Expired:
                self._count_restart("expired")
                await asyncio.sleep(self._back_off(first=0.1))
            except Exception as error:
                await asyncio.sleep(await self._recover_from(error))

    async def _list_and_watch(self) -> None:
        # Failing clusters bypass the concurrency limit, so that they do not delay healthy clusters.
        goes_at_once = self._handler.scope.cluster == HUB or self._failures > 1
        call = self._loop.call if goes_at_once else self._loop.call_in_turn
        try:
            client, scope = await call(self._name, self._list)
        except (Unreachable, Unavailable) as error:
            # The gateway reports an agent that has left, but not its API server.
            if self._was_watching and not isinstance(error, AgentNotConnected):
                await self._shared.report_loss(self._name, self._handler)
            self._was_watching = False
            raise
        while True:
            try:
                await self._watch(client, scope)
                self._failures = 0
            except Throttled as error:
                # The server is busy, and a new list would only add to its load.
                asked = min(error.retry_after, _SHORTEST_SECONDS)
                await asyncio.sleep(max(asked, await self._recover_from(error)))

    def _list(self) -> tuple[AsyncClient, Scope]:
        client = self._handler.client()
        scope, self._version = self._handler.list_after_gap(client)
        if self._refused:
            self._handler.on_outage(began=False)
            self._refused = False
        return AsyncClient(client, self._loop.multiplexer), scope

    async def _watch(self, client: AsyncClient, scope: Scope) -> None:
        """Runs one watch to its end, and notes the resourceVersion to continue from."""
        seconds = watch_seconds(scope.cluster, self._shared.count, client.has_agent)
        version = self._version
        overdue_at, was_silent = time.monotonic() + seconds + _OVERDUE_SECONDS, True
        async with client.watch(scope, version, seconds) as batches:
            self._outage.ended()
            self._was_watching = True
            async for events in batches:
                if changes := [event for event in events if event.type != "BOOKMARK"]:
                    await self._shared.handle(self._name, self._handler, changes)
                self._version = events[-1].obj["metadata"]["resourceVersion"]
                self._failures, was_silent = 0, False
        if time.monotonic() > overdue_at or self._loop.was_just_paused:
            # The server may have been restored meanwhile, and have reached our version again.
            raise Expired("the watch was not read for a while")
        if was_silent:
            # The watch sent nothing, not even a bookmark. That happens after an etcd restore, when
            # our resourceVersion is ahead of the server's and only a new list helps.
            await asyncio.sleep(0.1)
            present = await client.current_version(scope)
            if not (present.isdigit() and version.isdigit()) or int(present) < int(version):
                raise Expired(f"version {version} is unknown to the server")

    def _count_restart(self, cause: str) -> None:
        metrics.WATCH_RESTARTS.labels(self._handler.scope.cluster, cause).inc()

    async def _recover_from(self, error: Exception) -> float:
        """Reports a failed list or watch, and returns how many seconds to wait."""
        if not isinstance(error, KubeferryError):
            log.error("a watch failed unexpectedly", exc_info=error)
        self._outage.failed(error)
        self._count_restart("refused" if isinstance(error, Forbidden | NotServed) else "failed")
        if isinstance(error, Forbidden | NotServed) and not self._refused:
            with suppress(KubeferryError):
                await self._loop.call(self._name, partial(self._handler.on_outage, began=True))
                self._refused = True
        return self._back_off(
            cap=_UNSERVED_SECONDS if isinstance(error, NotServed) else _FAILED_SECONDS
        )

    def _back_off(self, first: float = 0.8, cap: float = _FAILED_SECONDS) -> float:
        self._failures += 1
        return backoff(self._failures - 1, first, cap)
