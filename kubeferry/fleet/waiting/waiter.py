"""The procedure behind both `wait` and `status --wait`.

A status may be older than the last edit, and does not change while kubeferry is stopped. So:

1. While a status reports an obstacle, keep waiting. Fail only once the obstacle is confirmed.
2. When no status does, compare the sources with their copies.
3. If the caller cannot reach or read the members, have the workers compare them.
"""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from kubeferry.apis.peering import phase
from kubeferry.apis.settings import Settings
from kubeferry.app import registry
from kubeferry.clusters.connections import Connections
from kubeferry.clusters.credentials import BadCredentials
from kubeferry.core.errors import KubeferryError
from kubeferry.engine.preview.comparison import (
    Comparison,
    ComparisonScope,
    DeadlinePassed,
    Difference,
)
from kubeferry.engine.snapshot.digest import policy_digest
from kubeferry.engine.snapshot.loading import read_snapshot
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.kube.client import Client
from kubeferry.kube.errors import Forbidden, Unreachable
from kubeferry.releases.reporting import unavailable

#: After these errors, the workers may still be able to compare the copies.
NO_ACCESS = (Unreachable, Forbidden, BadCredentials)
WAITING_FOR_WORKERS = "waiting for the workers to compare the copies"

# An obstacle is examined once it has stood this long. Until then, a worker may be acting on what
# was done just before, such as `resync --prune`.
_SETTLE_SECONDS = 3
# With a shorter time-out, the comparison still gets this long, so that it can give an answer.
_SHORTEST_COMPARISON_SECONDS = 10


class Stuck(KubeferryError):
    """Waiting longer would not help: someone has to act."""


@dataclass(frozen=True)
class Obstacle:
    """What a status says is missing."""

    #: The full name of a policy, or the name of a cluster.
    subject: str
    reason: str
    message: str
    #: The status says that a copy or a rollout has failed. That is examined at once.
    is_failure: bool = False


class Waiter(ABC):
    #: An obstacle that was not confirmed is examined again after this long.
    _recheck_seconds: float

    def __init__(
        self,
        hub: Client,
        settings: Settings,
        timeout: float,
        clusters: Collection[str] = (),
        with_health: bool = False,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """A `timeout` of 0 asks for one answer, so it does not cut the comparison short."""
        self._hub = hub
        self._settings = settings
        self._clock = clock
        deadline = clock() + max(timeout or math.inf, _SHORTEST_COMPARISON_SECONDS)
        self._scope = ComparisonScope(clusters, with_health, lambda: clock() > deadline)
        self._connections = Connections(hub, settings)
        self._due_at: dict[Obstacle, float] = {}
        self._comparison: Comparison | None = None
        #: The policies' digests when the comparison began.
        self._digests: dict[str, str] = {}

    def awaited(self) -> str:
        """Returns what is still awaited, or "" if nothing is. Raises Stuck if it cannot come."""
        obstacles = list(self._obstacles())
        with suppress(DeadlinePassed):
            for each in filter(self._is_due, obstacles):
                if fault := self._confirm(each):
                    raise Stuck(fault)
            if not obstacles:
                return self._verify()
        return self._describe(obstacles) if obstacles else "comparing the copies"

    @abstractmethod
    def _obstacles(self) -> Iterable[Obstacle]:
        """Reads the statuses."""

    @abstractmethod
    def _describe(self, obstacles: Sequence[Obstacle]) -> str: ...

    @abstractmethod
    def _confirm(self, obstacle: Obstacle) -> str:
        """Returns the error to fail with if the obstacle lasts until someone acts, or else ""."""

    @abstractmethod
    def _verify(self) -> str:
        """Returns what `_differences`, or else the workers, found to be missing."""

    def _read_snapshot(self) -> Snapshot:
        snapshot = read_snapshot(self._hub, self._settings, registry(), self._connections)
        return _as_workers_see_it(snapshot)

    def _differences(self, snapshot: Snapshot, refs: Sequence[str]) -> list[Difference]:
        """Continues the comparison, or starts it again if a policy has changed."""
        digests = {ref: policy_digest(snapshot, snapshot.syncers[ref]) for ref in refs}
        scope = replace(self._scope, left_out={ref: self._left_out(snapshot, ref) for ref in refs})
        if self._comparison is None or digests != self._digests or scope != self._scope:
            self._scope = scope
            self._comparison, self._digests = Comparison(snapshot, refs, self._scope), digests
        return self._comparison.next_differences(snapshot)

    def _left_out(self, snapshot: Snapshot, ref: str) -> set[str]:
        """Returns the clusters on which the policy's copies are not waited for."""
        return set(unavailable(snapshot.policies[ref].status))

    def _is_due(self, obstacle: Obstacle) -> bool:
        now, settle_seconds = self._clock(), 0 if obstacle.is_failure else _SETTLE_SECONDS
        if now < self._due_at.setdefault(obstacle, now + settle_seconds):
            return False
        self._due_at[obstacle] = now + self._recheck_seconds
        return True


def _as_workers_see_it(snapshot: Snapshot) -> Snapshot:
    """Infers the settings that decide which copies are wanted, which a waiting user seldom has.

    The allow settings are assumed to be on, because the policy is Ready. Auto-peering is inferred
    from the peers' status.
    """
    sending = {phase(outgoing=True, incoming=incoming) for incoming in (True, False)}
    auto_peering = any(
        each.spec.peering.outgoing == "Auto" and each.peering.phase in sending
        for each in snapshot.clusters.values()
    )
    settings = replace(allowing(snapshot.settings, True), auto_peering=auto_peering)
    return replace(snapshot, settings=settings)


def allowing(settings: Settings, allowed: bool) -> Settings:
    return replace(settings, allow_namespaced_adopt=allowed, allow_namespaced_rbac=allowed)
