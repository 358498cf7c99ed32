"""Caches one process's snapshot, and keeps it up to date from the log of changes."""

import math
import threading
import time
from collections.abc import Callable
from functools import cached_property

from kubeferry.apis.settings import Settings
from kubeferry.clusters.claims import MemberClaims
from kubeferry.clusters.connections import Connections
from kubeferry.clusters.hub import connect_hub
from kubeferry.engine.snapshot.loading import read_snapshot
from kubeferry.engine.snapshot.refresh import updated, with_changes
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.kube.client import Client
from kubeferry.plugins.registry import Registry

_REINTERPRET_SECONDS = 2
# One list costs about as much as reading a tenth of its objects, one by one.
_FEW_CHANGES, _SHARE_OF_CHANGES = 50, 0.1

#: Given a version, returns the current version and the IDs changed since, or None if unknown.
ChangesSince = Callable[[str], tuple[str, list[str] | None]]


class SnapshotCache:
    def __init__(self, settings: Settings, registry: Registry, changes_since: ChangesSince) -> None:
        self._changes_since = changes_since
        self._registry = registry
        self._settings = settings
        self._lock = threading.Condition()
        self._is_updating = False
        self._snapshot: Snapshot | None = None
        self._version = ""
        self._updated_at = self._interpreted_at = 0.0

    @cached_property
    def hub(self) -> Client:
        return connect_hub(self._settings)

    @cached_property
    def _connections(self) -> Connections:
        return Connections(self.hub, self._settings)

    @cached_property
    def claims(self) -> MemberClaims:
        return MemberClaims(self.hub)

    def get(self, version: str) -> Snapshot:
        """Returns a snapshot at least as new as `version`, which the caller has just read."""
        asked_at = time.monotonic()
        self._update_unless(
            lambda: _includes(self._version, version) or self._updated_at > asked_at, self._update
        )
        snapshot = self.latest()
        if snapshot.index.with_transient_problems:
            with self._lock:
                if asked_at - self._interpreted_at > _REINTERPRET_SECONDS:
                    self._interpreted_at = math.inf
                    threading.Thread(
                        target=self._reinterpret, args=(snapshot,), daemon=True
                    ).start()
        return snapshot

    def latest(self) -> Snapshot:
        """Returns the cached snapshot, without asking the queue whether it is current."""
        self._update_unless(lambda: self._snapshot is not None, self._load_first)
        assert self._snapshot is not None
        return self._snapshot

    def _update_unless(self, is_current: Callable[[], bool], update: Callable[[], None]) -> None:
        """Updates in one thread at a time, and without the lock, because syncers read the hub.

        So only the threads that need the new snapshot wait for it.
        """
        if is_current():
            return
        with self._lock:
            self._lock.wait_for(lambda: not self._is_updating or is_current())
            if is_current():
                return
            self._is_updating = True
        try:
            update()
        finally:
            with self._lock:
                self._is_updating = False
                self._lock.notify_all()

    def _load_first(self) -> None:
        self._snapshot = self._load()

    def _update(self) -> None:
        began_at, earlier = time.monotonic(), self._snapshot
        version, changed = self._changes_since(self._version)
        size = len(earlier.policies) + len(earlier.clusters) if earlier else 0
        if (
            earlier
            and changed is not None
            and len(changed) <= _FEW_CHANGES + size * _SHARE_OF_CHANGES
        ):
            snapshot = with_changes(earlier, changed)
        else:
            snapshot = self._load()
        if earlier is None or snapshot.clusters is not earlier.clusters:
            self._connections.keep_only(snapshot.clusters)
            self.claims.keep_only(snapshot.clusters)
        with self._lock:
            # Set the snapshot before its version, because `get` reads both without the lock.
            self._snapshot = snapshot
            self._version, self._updated_at = version, began_at

    def _load(self) -> Snapshot:
        snapshot = read_snapshot(
            self.hub, self._settings, self._registry, self._connections, self.claims
        )
        # Compile the policies once, before other threads share the snapshot.
        _ = snapshot.index
        return snapshot

    def _reinterpret(self, snapshot: Snapshot) -> None:
        """Recompiles the policies that have a transient problem, such as a missing CRD.

        Runs in a background thread, because looking up a policy's missing API can hang.
        """
        again = updated(
            snapshot, {each.ref: each for each in snapshot.index.with_transient_problems}, {}, {}
        )
        with self._lock:
            self._interpreted_at = time.monotonic()
            if self._snapshot is snapshot:
                self._snapshot = again


def _includes(known: str, version: str) -> bool:
    (known_log, _, known_number), (log, _, number) = known.partition(" "), version.partition(" ")
    return bool(known) and known_log == log and int(known_number) >= int(number)
