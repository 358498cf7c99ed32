"""Shrinks a policy's footprint, once a listing on the member shows that nothing is left there."""

from collections.abc import Iterator
from functools import cached_property, partial

from kubeferry.api.backoff import backoff
from kubeferry.api.errors import KubeferryError
from kubeferry.api.keys import GVR
from kubeferry.api.policy import Footprint
from kubeferry.engine.copies import list_copies
from kubeferry.engine.proof import may_withdraw
from kubeferry.engine.view import View, not_ready
from kubeferry.intake.services import Services
from kubeferry.queue.index import UNKNOWN, SeenCopy
from kubeferry.queue.lease import Lane, Lease, Report, Step
from kubeferry.queue.ledger import Tally
from kubeferry.syncers.base import Syncer
from workers.fanout import Job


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
        self._clusters = [name for name in self._policy.footprint.clusters if name in view.clusters]
        self._sick: frozenset[str] = frozenset()

    @cached_property
    def _unwanted(self) -> dict[str, list[GVR]]:
        """By cluster: the types that may be there and should not be."""
        types = self._policy.footprint.gvrs
        dropped = [gvr for gvr in types if not self._wanted.has_type(gvr)]
        return {
            name: dropped if name in self._wanted.clusters else list(types)
            for name in self._clusters
            if may_withdraw(self._view, self._syncer, name)
            and (dropped or name not in self._wanted.clusters)
        }

    @cached_property
    def _open(self) -> list[str]:
        return [name for name in self._unwanted if self._tally.leftovers.get(name) != ""]

    @property
    def footprint(self) -> Footprint:
        cleared = self._unwanted.keys() - self._open
        clusters = [
            name for name in self._clusters if name in self._wanted.clusters or name not in cleared
        ]
        types = self._policy.footprint.gvrs
        if cleared.issuperset(clusters):
            types = tuple(gvr for gvr in types if self._wanted.has_type(gvr))
        return Footprint.of(types, clusters)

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
            message = not_ready(self._view.clusters[name]).message
            return f"{message}, or end the wait with `kubeferry unjoin {name} --force`"
        return self._tally.leftovers.get(name) or "its copies are being removed"

    def _search(self, cluster: str, attempts: int) -> Report:
        note = partial(self._services.ledger.note_leftovers, self._policy.key, self._revision)
        types, namespace = self._unwanted[cluster], self._syncer.copy_namespace
        try:
            left = [
                SeenCopy(address, UNKNOWN, source)
                for address, source, policy in list_copies(self._view, cluster, types, namespace)
                if policy == self._policy.ref
            ]
        except KubeferryError as error:
            note(cluster, str(error))
            raise
        self._services.index.observe_copies(left, Lane.BULK)
        if not left:
            note(cluster, "")
            return Report(cluster, summary="no copies are left")
        why = f"{len(left)} left, such as {left[0].address.gvr.type} {left[0].address.path}"
        note(cluster, why)
        return Report(cluster, failed=True, after=backoff(attempts, cap=5), summary=why)
