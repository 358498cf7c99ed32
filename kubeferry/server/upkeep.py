"""Keeps the keys, the certificate and the advertisement of a running `serve` up to date."""

import logging
import threading
import time
from collections.abc import Callable

from kubeferry.apis.settings import Settings
from kubeferry.clusters import server_proof
from kubeferry.clusters.advertisement import Advertisement
from kubeferry.core.errors import KubeferryError
from kubeferry.kube.client import Client
from kubeferry.server.keys import Keys, ensure_seed
from kubeferry.server.listening import advertised_ca
from kubeferry.telemetry import watchdog
from kubeferry.telemetry.logs import Outage

log = logging.getLogger(__name__)

_INTERVAL_SECONDS = 30


class Advertiser:
    def __init__(self, settings: Settings, hub: Client) -> None:
        self._settings, self._hub = settings, hub
        self._published: Advertisement | None = None
        self.keys = Keys(ensure_seed(hub))

    def refresh(self) -> None:
        """Takes up a replaced key or CA, and restores a deleted advertisement."""
        self.keys.seed = ensure_seed(self._hub)
        public_key = server_proof.public_key(self.keys.signing)
        settings = self._settings
        own = Advertisement(
            settings.own_server_url, advertised_ca(settings), public_key, settings.agent_image
        )
        # What another replica wrote is left alone, or two with different settings would fight.
        if own != self._published or Advertisement.read(self._hub) is None:
            own.publish(self._hub)
            self._published = own


def repeat(subject: str, work: Callable[[], None]) -> None:
    def loop() -> None:
        outage = Outage(log, subject)
        with watchdog.expect_progress(subject, pauses=_INTERVAL_SECONDS):
            while True:
                time.sleep(_INTERVAL_SECONDS)
                watchdog.progress()
                try:
                    work()
                    outage.ended()
                except KubeferryError as error:
                    outage.failed(error)

    threading.Thread(target=loop, name=subject, daemon=True).start()
