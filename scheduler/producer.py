"""The `watch` process. It runs its shard of the watches and pings, and fires the queue's timers."""

import logging
import threading
import time
from contextlib import suppress

from prometheus_client import REGISTRY

from kubeferry.apis.settings import Settings
from kubeferry.app import open_services, use_gateways_directly
from kubeferry.core.backoff import backoff
from kubeferry.core.errors import KubeferryError
from kubeferry.core.memory import collect_less_often
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.handlers.database_claim import DatabaseClaim
from kubeferry.handlers.services import Services
from kubeferry.state.agents.directory import AgentDirectory
from kubeferry.state.queue.producers import Membership, Shard
from kubeferry.telemetry import watchdog
from kubeferry.telemetry.logs import Outage
from scheduler import heartbeats
from scheduler.event_loop import EventLoop
from scheduler.gauges import Gauges
from scheduler.pings import Pingers
from scheduler.watches import Watches

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.1
_HEARTBEAT_SECONDS = 0.5


class Clock:
    """Fires timers and renews this process's lease. It never waits for an API server."""

    def __init__(self, services: Services, stopping: threading.Event) -> None:
        self._services = services
        self._stopping = stopping
        self._membership = Membership(services.store)
        self._agents = AgentDirectory(services.store)
        #: The snapshot version and this process's shard of the watches. None while Redis is down.
        self.reading: tuple[str, Shard] | None = None

    @watchdog.expect_progress("clock", pauses=1)
    def run(self) -> None:
        outage, outages = Outage(log, "queue"), 0
        shard, renewed_at = None, 0.0
        while not self._stopping.wait(1 if outage.failures else _TICK_SECONDS):
            try:
                if shard is None or time.monotonic() - renewed_at > _HEARTBEAT_SECONDS:
                    # Redis may lose its last writes in an outage. Reporting the number of outages
                    # makes the watches list again, which repairs that.
                    shard, renewed_at = self._membership.renew(outages), time.monotonic()
                    self._agents.expire_gateways()
                self.reading = self._services.queue.tick(), shard
                outage.ended()
            except KubeferryError as error:
                outage.failed(error)
                self.reading, shard, outages = None, None, outages + 1
        with suppress(KubeferryError):
            self._membership.leave()


def run(settings: Settings, stopping: threading.Event) -> None:
    collect_less_often()
    services = open_services(settings)
    use_gateways_directly(services.store)
    clock, loop, outage = Clock(services, stopping), EventLoop(), Outage(log, "watch")
    watches, pings = Watches(services, loop), Pingers(services, loop)
    threading.Thread(
        target=heartbeats.run, args=(services.snapshots, stopping), daemon=True
    ).start()
    gauges = Gauges(services)
    REGISTRY.register(gauges)
    if not DatabaseClaim(services).acquire(stopping):
        return
    ticking = threading.Thread(target=clock.run, name="clock", daemon=True)
    ticking.start()
    applied: tuple[Snapshot, Shard] | None = None
    while ticking.is_alive() and not stopping.wait(_TICK_SECONDS):
        watchdog.progress()
        if (reading := clock.reading) is None:
            continue
        version, shard = reading
        try:
            snapshot = gauges.snapshot = services.snapshots.get(version)
        except KubeferryError as error:
            outage.failed(error)
            stopping.wait(backoff(outage.failures, cap=3))
            continue
        outage.ended()
        if applied is None or applied[0] is not snapshot or applied[1] != shard:
            if applied is None:
                log.info("watching hub %s", snapshot.hub.id)
            watches.keep(snapshot, shard)
            pings.keep(snapshot, shard)
            applied = snapshot, shard
    watches.stop()
    pings.stop()
    ticking.join(timeout=2)
