"""One process's view, loaded again when the queue says that it is out of date."""

import math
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
            view = self._view
            # This interprets the policies: once, rather than in every thread that waits here.
            if view.has_passing_problems and now - self._interpreted_at > _REINTERPRET_SECONDS:
                self._interpreted_at = math.inf
                threading.Thread(target=self._reinterpret, args=(view,), daemon=True).start()
            return view

    def latest(self) -> View:
        """Without asking the queue whether there is a newer one."""
        return self._view or self.get("")

    def _reinterpret(self, view: View) -> None:
        """Aside, since the API that a policy waits for may hang."""
        again = replace(view)
        _ = again.syncers
        with self._lock:
            if self._view is view:
                self._view, self._interpreted_at = again, time.monotonic()
