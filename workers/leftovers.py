"""Shrinks a policy's footprint, once a listing on the member shows that nothing is left there."""

import logging
from collections.abc import Iterator
from functools import cached_property, partial

from kubeferry.api.backoff import backoff
from kubeferry.api.errors import KubeferryError
from kubeferry.api.footprint import Footprint
from kubeferry.api.keys import GVR
from kubeferry.api.peering import Admission
from kubeferry.engine.copies import list_copies
from kubeferry.engine.proof import may_withdraw
from kubeferry.engine.view import View, not_ready
from kubeferry.intake.services import Services
from kubeferry.kube.errors import Forbidden
from kubeferry.queue.index import UNKNOWN, SeenCopy
from kubeferry.queue.lease import Lane, Lease, Report, Step
from kubeferry.queue.ledger import Tally
from kubeferry.syncers.base import Syncer
from workers.events import warn
from workers.fanout import Job

log = logging.getLogger(__name__)

# A peer may have taken our rights for good, and must not be able to hold a policy for ever.
_ATTEMPTS_ON_A_PEER = 4


class Leftovers:
    def __init__(
        self, services: Services, view: View, syncer: Syncer, revision: str, tally: Tally
    ) -> None:
        self._services = services
        self._view = view
        self._syncer = syncer
        self._revision = revision
        self._tally = tally
        self._policy = syncer.policy
        self._wanted = Footprint() if self._policy.terminating else syncer.footprint
        # The copies of a cluster that is no longer registered are out of reach, and stay.
        self._recorded = {
            name: [gvr for gvr in self._policy.footprint.on(name) if not syncer.leaves(gvr)]
            for name in self._policy.footprint.clusters
            if name in view.destinations
        }
        self._sick: frozenset[str] = frozenset()

    @cached_property
    def _unwanted(self) -> dict[str, list[GVR]]:
        """By cluster: the types that may be there and should not be."""
        dropped = {
            name: [gvr for gvr in types if not self._wanted.has(name, gvr)]
            for name, types in self._recorded.items()
            if may_withdraw(self._view, self._syncer, name)
        }
        return {name: types for name, types in dropped.items() if types}

    @cached_property
    def _open(self) -> list[str]:
        return [name for name in self._unwanted if self._tally.leftovers.get(name) != ""]

    @property
    def footprint(self) -> Footprint:
        cleared = self._unwanted.keys() - self._open
        left = {
            name: [gvr for gvr in types if name not in cleared or self._wanted.has(name, gvr)]
            for name, types in self._recorded.items()
        }
        return Footprint.by_cluster(
            {name: types for name, types in left.items() if types or name in self._wanted.clusters},
            filter(self._wanted.has_type, self._policy.footprint.gvrs),
        )

    @property
    def waiting_for(self) -> str:
        return "; ".join(f"{name}: {self._why(name)}" for name in self._open[:5])

    def steps(self, lease: Lease) -> Iterator[Report | Job]:
        self._sick = lease.sick
        for name in lease.destinations - lease.busy - set(self._open):
            yield Report(name)
        for name in self._open:
            # While keys are unsettled, a worker with an older view may still be writing a copy.
            if self._view.hold(name) or self._tally.unsettled or name in lease.backing_off:
                continue
            if name in lease.sick and name not in lease.busy:
                yield Report(name, Step.PARK)
            else:
                yield Job(name, partial(self._search, name, lease.failures(name)))

    def _why(self, name: str) -> str:
        if hold := self._view.hold(name):
            return hold.message
        if name in self._sick:
            message = not_ready(self._view.destinations[name]).message
            return f"{message}, or end the wait with `kubeferry unjoin {name} --force`"
        return self._tally.leftovers.get(name) or "its copies are being removed"

    def _search(self, cluster: str, attempts: int) -> Report:
        note = partial(self._services.ledger.note_leftovers, self._policy.key, self._revision)
        try:
            left, refused = self._find(cluster)
        except KubeferryError as error:
            note(cluster, str(error))
            raise
        self._services.index.observe_copies(left, Lane.BULK)
        peer = self._view.destinations[cluster]
        closed = peer.is_peer and peer.peering.remote_incoming == Admission.CLOSED
        if left and not (closed and attempts >= _ATTEMPTS_ON_A_PEER):
            why = f"{len(left)} left, such as {left[0].address.gvr.type} {left[0].address.path}"
        elif refused and attempts < _ATTEMPTS_ON_A_PEER:
            why = f"it does not let this hub list {refused[0].type}"
        else:
            if left or refused:
                message = f"{cluster} does not let this hub withdraw; any copies left there stay"
                log.warning("%s: %s", self._policy.key, message)
                warn(self._view.client, self._policy.obj, "CopiesLeft", message)
            note(cluster, "")
            return Report(cluster, summary="no copies are left within reach")
        note(cluster, why)
        return Report(cluster, failed=True, after=backoff(attempts, cap=5), summary=why)

    def _find(self, cluster: str) -> tuple[list[SeenCopy], list[GVR]]:
        """The policy's unwanted copies, and the types that a peer does not let us see."""
        left, refused, namespace = [], [], self._syncer.copy_namespace
        for gvr in self._unwanted[cluster]:
            try:
                for copy in list_copies(self._view, cluster, gvr, namespace):
                    if copy.policy == self._policy.ref:
                        left.append(SeenCopy(copy.address, UNKNOWN, copy.source))
            except Forbidden as error:
                if not self._view.is_out_of_reach(cluster, error):
                    raise
                refused.append(gvr)
        return left, refused
