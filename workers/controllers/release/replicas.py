"""Finds out how many replicas of a split workload run on each cluster, and whether they are well.

The workers' reports cover only a copy that is in sync and has a fixed size. Other copies are read
from their clusters, and only while replicas move.
"""

from contextlib import suppress

from jsonpointer import resolve_pointer

from kubeferry.apis.health import passes_gate
from kubeferry.apis.split import Share, Shares
from kubeferry.core.errors import KubeferryError
from kubeferry.core.keys import Key, Object
from kubeferry.kinds import custom_health, health
from kubeferry.kinds.moment import Moment
from kubeferry.kinds.rules import rules_for
from kubeferry.modes.propagation.syncer import PropagationSyncer
from kubeferry.releases.shares import growing
from kubeferry.sdk.context import Read
from workers.controllers.release.observations import Observations

_POLL_SECONDS = 2


class Replicas:
    def __init__(self, syncer: PropagationSyncer, read: Read, seen: Observations, now: float):
        self._syncer = syncer
        self._read = read
        self._seen = seen
        self._now = now
        #: Set once a move waits for a copy whose changes no worker reports.
        self.due_in: float | None = None

    def healthy_on(self, source: Key, shares: Shares) -> list[str]:
        """Returns clusters on which the workload is healthy at its new size."""
        healthy = [] if shares.scales else self._seen.healthy_on(source)
        for name in growing(shares):
            if shares.scales or not self._seen.evidence(name).are_in_sync([source.id]):
                self.due_in = _POLL_SECONDS
                healthy += [name] if self._has_grown(shares, shares.by_cluster[name]) else []
        return healthy

    def running(self, shares: Shares) -> int:
        """Returns the replicas of an autoscaled workload. An unread cluster has its minimum."""
        counts = []
        for share in (each for each in shares.clusters if each.serving):
            live = self._live(shares, share.name)
            counts.append(_size(live, shares) if live else share.min_replicas or 0)
        return sum(counts)

    def _has_grown(self, shares: Shares, share: Share) -> bool:
        wanted = (share.min_replicas or 0) if shares.scales else share.replicas
        live = self._live(shares, share.name)
        if live is None or _size(live, shares) < wanted:
            return False
        if (rule := self._syncer.health.for_body(live)) is None:
            return True
        judge = rule.assess or rules_for(Key.from_id(shares.workload, "v1")).health
        # A custom resource's status can have any shape.
        with suppress(KubeferryError, AttributeError, LookupError, TypeError):
            age = Moment.of(live, self._now).age
            found = judge(live) if judge else custom_health.judge(live, has_status=True, age=age)
            is_strict = self._syncer.declared.has_strict_health
            return health.is_observed(live) and passes_gate(found.health, is_strict)
        return False

    def _live(self, shares: Shares, cluster: str) -> Object | None:
        key = self._syncer.release.splitting.key_of(shares.workload)
        is_known = cluster in self._syncer.context.clusters
        with suppress(KubeferryError):
            if key and is_known and not self._seen.on(cluster).unavailable_reason:
                return self._read(key.on(cluster))
        return None


def _size(live: Object, shares: Shares) -> int:
    count = resolve_pointer(live, shares.path, 0)
    return count if isinstance(count, int) else 0
