"""Keeps a watch or worker process off a Redis database that another hub uses.

The process starts work only once its hub owns the database, and renews that ownership while it
runs. It stops if another hub has taken over, as can happen after a long pause.
"""

import logging
import os
import signal
import threading
import time
from contextlib import suppress
from dataclasses import replace

from kubeferry.clusters.hub import Hub, cluster_id, read_hub
from kubeferry.core.errors import KubeferryError
from kubeferry.handlers.services import Services
from kubeferry.state import plugins
from kubeferry.state.owner import DatabaseInUse, Owner, claim, read_owner
from kubeferry.telemetry import watchdog
from kubeferry.telemetry.logs import Outage

log = logging.getLogger(__name__)

_RENEW_SECONDS = 0.5
_IDENTIFY_SECONDS = 30


class DatabaseClaim:
    def __init__(self, services: Services) -> None:
        self._store = services.store
        self._snapshots = services.snapshots
        self._plugins = [each.name for each in services.registry.plugins if not each.error]
        for each in (each for each in services.registry.plugins if each.error):
            log.error("plug-in %s is not in use: %s", each.name, each.error)
        self._hub: Hub | None = None
        self._held: Owner | None = None
        #: The other hub that this process last saw using the database.
        self._other: Owner | None = None
        self._other_seen_at = 0.0
        #: Whether that hub's ownership was live at the last look.
        self._was_live = False

    def acquire(self, stopping: threading.Event) -> bool:
        """Waits to own the database, then keeps renewing. Returns False if `stopping` is set."""
        outage = Outage(log, "starting")
        while not stopping.is_set():
            watchdog.progress()
            try:
                self.renew()
            except KubeferryError as error:
                outage.failed(error)
                stopping.wait(1)
            else:
                outage.ended()
                for job in (self._keep_renewing, self._keep_identifying):
                    threading.Thread(target=job, args=(stopping,), daemon=True).start()
                return True
        return False

    def renew(self) -> None:
        """Takes or renews ownership. Raises DatabaseInUse if another hub owns the database."""
        if self._hub is None:
            # Ask Redis first, so that its outage is reported whatever state the hub is in.
            read_owner(self._store)
            self._hub = read_hub(self._snapshots.hub)
        hub, name = self._hub, self._hub.describe(self._snapshots.hub)
        # A flush or a Redis outage also ends the other hub's ownership, so give it time to renew.
        waited = time.monotonic() - self._other_seen_at
        only_look = bool(self._other) and (self._was_live or waited < self._store.lease_seconds / 2)
        try:
            owner = claim(self._store, hub.cluster_id, name, self._held, only_look)
        except KubeferryError:
            self._other_seen_at = time.monotonic()
            raise
        if owner.cluster == hub.cluster_id:
            self._held, self._other, self._store.hub = owner, None, hub.cluster_id
            return
        if owner.is_live:
            self._other, self._other_seen_at = owner, time.monotonic()
        elif self._was_live and not owner.cluster:
            # The time to renew counts from when the flush is noticed, however late that is.
            self._other_seen_at = time.monotonic()
        self._was_live = owner.is_live
        raise DatabaseInUse(self._other or replace(owner, is_live=True))

    def _keep_renewing(self, stopping: threading.Event) -> None:
        while not stopping.wait(_RENEW_SECONDS):
            # Other threads report an outage of Redis.
            with suppress(KubeferryError):
                try:
                    self.renew()
                    plugins.announce(self._store, self._plugins)
                except DatabaseInUse as error:
                    if not self._notice_rebuilt_hub():
                        log.error("stopping: %s", error)
                        os.kill(os.getpid(), signal.SIGTERM)
                        return

    def _keep_identifying(self, stopping: threading.Event) -> None:
        """Runs in its own thread, so that a hanging hub does not delay the renewal."""
        while not stopping.wait(_IDENTIFY_SECONDS):
            self._notice_rebuilt_hub()

    def _notice_rebuilt_hub(self) -> bool:
        """Returns whether the hub's address now reaches a different cluster than before."""
        with suppress(KubeferryError):
            if self._held and cluster_id(self._snapshots.hub) != self._held.cluster:
                self._hub = read_hub(self._snapshots.hub)
                return True
        return False
