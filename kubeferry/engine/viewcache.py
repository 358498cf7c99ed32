"""One process's view, loaded again when the queue says that it is out of date."""

import threading
import time
from dataclasses import replace
from functools import cached_property

from kubeferry.api.settings import Settings
from kubeferry.clusters.connections import Connections
from kubeferry.clusters.hub import connect_hub
from kubeferry.engine.view import View
from kubeferry.kube.client import Client

_REINTERPRET_SECONDS = 2


class ViewCache:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._lock = threading.Lock()
        self._view: View | None = None
        self._version = ""
        self._loaded_at = self._interpreted_at = 0.0

    @cached_property
    def hub(self) -> Client:
        return connect_hub(self._settings)

    @cached_property
    def _connections(self) -> Connections:
        return Connections(self.hub, self._settings)

    def get(self, version: str) -> View:
        """A view that is at least as new as `version`, which the caller has just read."""
        asked_at = time.monotonic()
        with self._lock:
            now = time.monotonic()
            if not self._view or (version != self._version and self._loaded_at < asked_at):
                self._view = View.load(self.hub, self._settings, self._connections)
                self._version, self._loaded_at, self._interpreted_at = version, now, now
            elif now - self._interpreted_at > _REINTERPRET_SECONDS:
                if self._view.has_passing_problems:
                    self._view = replace(self._view)
                self._interpreted_at = now
            # Interpreted here, once, rather than by every thread that is waiting for it.
            _ = self._view.syncers
            return self._view
