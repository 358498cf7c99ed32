"""The agents that this replica holds, and their record in Redis."""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from kubeferry.core.errors import KubeferryError
from kubeferry.core.threads import in_thread
from kubeferry.state.agents.directory import AgentDirectory, Location
from kubeferry.telemetry import metrics
from kubeferry.telemetry.logs import Outage
from kubeferry.tunnel.closing import Close
from kubeferry.tunnel.session import GatewaySession

log = logging.getLogger(__name__)

#: Reports are sent at most this far apart, and at least this far.
_HEARTBEAT_SECONDS, _PAUSE_SECONDS = 0.5, 0.1
#: For each report. So when all agents reconnect at once, the hub sees 20 to 100 checks a second.
_MOST_ENQUEUED = 10


@dataclass(frozen=True)
class _Agent:
    session: GatewaySession
    since: float = field(default_factory=time.monotonic)


class Agents:
    """All calls to Redis go through `keep_reporting`, one at a time and off the event loop."""

    def __init__(self, address: str, directory: AgentDirectory) -> None:
        self.address = address
        self._directory = directory
        self._agents: dict[str, _Agent] = {}
        #: The clusters whose agent came or left since the last report, and its seconds of silence.
        self._changed: dict[str, float] = {}
        #: Whether Redis had exactly our agents after the last report.
        self._is_in_step = False
        self._has_reported = self._is_stopping = False
        self._wanted: dict[str, asyncio.Future[Location]] = {}
        self._news = asyncio.Event()

    def session(self, cluster: str) -> GatewaySession | None:
        agent = self._agents.get(cluster)
        return agent.session if agent and not agent.session.websocket.is_closing() else None

    def add(self, cluster: str, session: GatewaySession) -> None:
        if earlier := self.session(cluster):
            earlier.websocket.end(Close.REPLACED)
        self._agents[cluster] = _Agent(session)
        self._note_change(cluster, session)

    def remove(self, cluster: str, session: GatewaySession) -> None:
        if (agent := self._agents.get(cluster)) and agent.session is session:
            del self._agents[cluster]
            self._note_change(cluster, session)

    async def locate(self, cluster: str) -> Location:
        """Waits for the next report, which answers for all callers. Without Redis, finds none."""
        if cluster not in self._wanted:
            self._wanted[cluster] = asyncio.get_running_loop().create_future()
            self._news.set()
        return await asyncio.shield(self._wanted[cluster])

    async def keep_reporting(self, hub_has_agents: Callable[[], bool]) -> None:
        """Runs until `stop`. It leaves Redis alone while the hub has no cluster with an agent."""
        outage = Outage(log, "recording the connected agents")
        while not self._is_stopping:
            self._news.clear()
            if self._agents or self._changed or self._wanted or hub_has_agents():
                try:
                    await self._report()
                    outage.ended()
                except KubeferryError as error:
                    outage.failed(error)
                except Exception:
                    log.exception("recording the connected agents failed unexpectedly")
            await asyncio.sleep(_PAUSE_SECONDS)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._news.wait(), _HEARTBEAT_SECONDS - _PAUSE_SECONDS)
        if self._has_reported:
            with suppress(KubeferryError):
                await in_thread(self._directory.withdraw, self.address)

    def stop(self) -> None:
        self._is_stopping = True
        self._news.set()

    def _note_change(self, cluster: str, session: GatewaySession) -> None:
        metrics.AGENTS.set(len(self._agents))
        self._changed[cluster] = session.websocket.keepalive.silent_seconds
        self._news.set()

    async def _report(self) -> None:
        is_complete, self._is_in_step = not self._is_in_step, False
        changed, self._changed = self._changed, {}
        wanted, self._wanted = self._wanted, {}
        agents, now = dict(self._agents), time.monotonic()
        ages = {
            name: now - agents[name].since if name in agents else None
            for name in (agents if is_complete else changed)
        }
        report = partial(
            self._directory.report,
            is_complete=is_complete,
            silences=changed,
            wanted=list(wanted),
            most_enqueued=_MOST_ENQUEUED,
        )
        locations: Mapping[str, Location] = {}
        try:
            receipt = await in_thread(report, self.address, ages)
            locations = receipt.locations
        finally:
            for name, answer in wanted.items():
                answer.set_result(locations.get(name, Location()))
        for name in receipt.replaced:
            agents[name].session.websocket.end(Close.REPLACED)
        self._has_reported = True
        self._is_in_step = receipt.count == len(agents)
        if not self._is_in_step:
            self._news.set()
