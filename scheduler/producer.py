"""The `watch` process: its share of the watches, and the queue's clock."""

import logging
import threading
import time
from contextlib import suppress

from prometheus_client import REGISTRY

from kubeferry.api import liveness
from kubeferry.api.backoff import backoff
from kubeferry.api.errors import KubeferryError
from kubeferry.api.logs import Outage
from kubeferry.api.settings import Settings
from kubeferry.engine.view import View
from kubeferry.intake.services import Services
from kubeferry.queue.producers import Membership, Share
from scheduler import heartbeats
from scheduler.gauges import Gauges
from scheduler.watches import Watches, wanted_watches

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.1
_HEARTBEAT_SECONDS = 0.5


class Clock:
    """Fires timers and renews this process's lease. It never waits for an API server."""

    def __init__(self, services: Services, stopping: threading.Event) -> None:
        self._services = services
        self._stopping = stopping
        self._membership = Membership(services.store)
        #: The view's version and this process's share; None while Redis is away.
        self.reading: tuple[str, Share] | None = None

    @liveness.at_work("clock", pauses=1)
    def run(self) -> None:
        outage, outages = Outage(log, "queue"), 0
        share, renewed_at = None, 0.0
        while not self._stopping.wait(1 if outage.failures else _TICK_SECONDS):
            try:
                if share is None or time.monotonic() - renewed_at > _HEARTBEAT_SECONDS:
                    # Redis may have come back without its last writes, which only a list mends.
                    share, renewed_at = self._membership.renew(outages), time.monotonic()
                self.reading = self._services.queue.tick(), share
                outage.ended()
            except KubeferryError as error:
                outage.failed(error)
                self.reading, share, outages = None, None, outages + 1
        with suppress(KubeferryError):
            self._membership.leave()


def run(settings: Settings, stopping: threading.Event) -> None:
    services = Services.open(settings)
    clock, watches, outage = Clock(services, stopping), Watches(services), Outage(log, "watch")
    ticking = threading.Thread(target=clock.run, name="clock", daemon=True)
    ticking.start()
    threading.Thread(target=heartbeats.run, args=(services.views, stopping), daemon=True).start()
    gauges = Gauges(services)
    REGISTRY.register(gauges)
    kept: tuple[View, Share] | None = None
    while ticking.is_alive() and not stopping.wait(_TICK_SECONDS):
        liveness.progress()
        if (reading := clock.reading) is None:
            continue
        version, share = reading
        try:
            view = gauges.view = services.views.get(version)
        except KubeferryError as error:
            outage.failed(error)
            stopping.wait(backoff(outage.failures, cap=3))
            continue
        outage.ended()
        if kept is None or kept[0] is not view or kept[1] != share:
            if kept is None:
                log.info("watching hub %s", view.hub.id)
            watches.keep(wanted_watches(view), share)
            kept = view, share
    watches.stop()
    ticking.join(timeout=2)
