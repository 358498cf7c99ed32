"""Shrinks a policy's footprint, once a listing on the member shows that nothing is left there."""

import logging
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from itertools import islice

from propcache.api import cached_property

from kubeferry.apis import marks
from kubeferry.apis.footprint import Footprint
from kubeferry.apis.peering import Admission
from kubeferry.apis.records import State, not_ready
from kubeferry.core.backoff import backoff
from kubeferry.core.errors import KubeferryError
from kubeferry.core.keys import GVR, Key, Object
from kubeferry.engine.prune.copies import list_labelled, source_of
from kubeferry.engine.prune.proof import may_prune
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.handlers.services import Services
from kubeferry.kube.errors import Forbidden
from kubeferry.sdk.full_syncer import FullSyncer
from kubeferry.state.copies.index import UNKNOWN, SeenCopy
from kubeferry.state.key_state import KeyState
from kubeferry.state.queue.report import Report
from kubeferry.state.queue.request import Lane
from kubeferry.state.status.store import StatusCounts
from workers.controllers.events import warn
from workers.runtime.work import Job, Work

log = logging.getLogger(__name__)

# A peer may have revoked our rights permanently. After this many searches, its copies are left.
_ATTEMPTS_ON_A_PEER = 4


@dataclass
class FootprintCleanup:
    _services: Services
    _snapshot: Snapshot
    _syncer: FullSyncer
    _revision: str
    _counts: StatusCounts
    _unreachable: Collection[str]

    def __post_init__(self) -> None:
        syncer = self._syncer
        self._policy = syncer.policy
        self._wanted = Footprint() if self._policy.terminating else syncer.declared.footprint
        # The copies on a cluster that is no longer registered cannot be reached, so they stay.
        self._is_as_wanted = self._wanted == self._policy.footprint
        self._recorded = {
            name: [gvr for gvr in self._policy.footprint.on(name) if not syncer.abandons_type(gvr)]
            for name in self._policy.footprint.clusters
            if name in self._snapshot.destinations and not self._is_as_wanted
        }

    @cached_property
    def _unwanted(self) -> dict[str, list[GVR]]:
        """By cluster: the types that may be there and should not be."""
        dropped = {
            name: [gvr for gvr in types if not self._wanted.has(name, gvr)]
            for name, types in self._recorded.items()
            if may_prune(self._snapshot, self._syncer, name)
            if name not in self._syncer.declared.uninstalling
        }
        return {name: types for name, types in dropped.items() if types}

    @cached_property
    def _unconfirmed(self) -> list[str]:
        """The clusters that no search has yet found free of unwanted copies."""
        return [name for name in self._unwanted if self._counts.cleanup.get(name) != ""]

    @property
    def footprint(self) -> Footprint:
        """The recorded footprint, without what is confirmed to be gone."""
        if self._is_as_wanted:
            return self._policy.footprint
        confirmed = self._unwanted.keys() - self._unconfirmed
        left = {
            name: [gvr for gvr in types if name not in confirmed or self._wanted.has(name, gvr)]
            for name, types in self._recorded.items()
        }
        return Footprint.by_cluster(
            {name: types for name, types in left.items() if types or name in self._wanted.clusters},
            filter(self._wanted.has_type, self._policy.footprint.gvrs),
        )

    @property
    def waiting_for(self) -> str:
        awaited = {name: self._why(name) for name in self._unconfirmed[:5]}
        awaited |= islice(self._syncer.declared.uninstalling.items(), 5)
        return "; ".join(f"{name}: {why}" for name, why in awaited.items())

    def work(self, state: KeyState) -> Work:
        """Returns a search job for each cluster that may still have unwanted copies."""
        # An empty report clears the failure count of a cluster that needs no more searches.
        resets = [Report(name) for name in state.clusters - state.busy - set(self._unconfirmed)]
        if self._counts.pending_keys:
            # A worker with an older snapshot may still write a copy that a search would miss.
            return Work(resets)
        searches = [
            Job(name, partial(self._search, name, state.failures(name)))
            for name in self._unconfirmed
            # Where copies are held, a search would only find them again.
            if not (
                self._snapshot.cluster_index.blocked_reason(name)
                or (name, State.HELD) in self._counts.copies
            )
        ]
        return Work(resets, searches)

    def _why(self, name: str) -> str:
        if blocked := self._snapshot.cluster_index.blocked_reason(name):
            return blocked.message
        if name in self._unreachable:
            message = not_ready(name).message
            return f"{message}, or end the wait with `kubeferry unjoin {name} --force`"
        return self._counts.cleanup.get(name) or "its copies are being removed"

    def _search(self, cluster: str, attempts: int) -> Report:
        note = partial(self._services.statuses.note_cleanup, self._policy.key, self._revision)
        try:
            left, refused = self._find(cluster)
        except KubeferryError as error:
            note(cluster, str(error))
            raise
        self._services.index.observe_copies(left, Lane.BULK)
        peer = self._snapshot.destinations[cluster]
        closed = peer.is_peer and peer.peering.remote_incoming == Admission.CLOSED
        if left and not (closed and attempts >= _ATTEMPTS_ON_A_PEER):
            why = f"{len(left)} left, such as {left[0].target.gvr.type} {left[0].target.path}"
        elif refused and attempts < _ATTEMPTS_ON_A_PEER:
            why = f"it does not let this hub list {refused[0].type}"
        else:
            if left or refused:
                message = f"{cluster} does not let this hub delete; any copies left there stay"
                log.warning("%s: %s", self._policy.key, message)
                warn(self._snapshot.clients.hub, self._policy.obj, "CopiesLeft", message)
            note(cluster, "")
            return Report(cluster, summary="no copies are left within reach")
        note(cluster, why)
        return Report(cluster, failed=True, after=backoff(attempts, cap=5), summary=why)

    def _find(self, cluster: str) -> tuple[list[SeenCopy], list[GVR]]:
        """Returns the policy's unwanted copies, and the types that a peer forbids listing."""
        left, refused, namespace = [], [], self._syncer.declared.copy_namespace
        for gvr in self._unwanted[cluster]:
            try:
                # Policies that are deleted together share a listing.
                read = partial(_list_by_policy, self._snapshot, cluster, gvr, namespace)
                subject = "by policy", cluster, gvr, namespace
                listed = self._snapshot.singleflight.since(subject, self._counts.settled_at, read)
                for target, obj in listed.get(self._policy.ref, ()):
                    if source := source_of(self._snapshot, target, obj):
                        left.append(SeenCopy(target, UNKNOWN, Key.from_id(source, gvr.version)))
            except Forbidden as error:
                if not self._snapshot.clients.means_no_copies(cluster, error):
                    raise
                refused.append(gvr)
        return left, refused


def _list_by_policy(
    snapshot: Snapshot, cluster: str, gvr: GVR, namespace: str
) -> dict[str, list[tuple[Key, Object]]]:
    found: dict[str, list[tuple[Key, Object]]] = {}
    for target, obj in list_labelled(snapshot, cluster, gvr, namespace):
        found.setdefault(marks.annotations(obj).get(marks.POLICY, ""), []).append((target, obj))
    return found
