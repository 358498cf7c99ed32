"""Has the workers compare sources with copies, for a user who cannot reach a member."""

from kubeferry.apis.records import State
from kubeferry.core.errors import KubeferryError
from kubeferry.core.keys import Key
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.fleet.narrowing import Narrowing
from kubeferry.fleet.resync import Resync
from kubeferry.releases.reporting import unavailable
from kubeferry.state.queue.workqueue import WorkQueue
from kubeferry.state.status.store import StatusStore
from kubeferry.state.store import Store


class RemoteComparison:
    """Starts a resync, and then waits only for the keys of the policies that were asked about."""

    def __init__(self, store: Store, only: Narrowing) -> None:
        self._queue, self._statuses = WorkQueue(store), StatusStore(store)
        self._only = only
        self._resync = Resync(store, {})
        #: By policy: whether all its keys have been reconciled since the resync listed them.
        self._is_reconciled: dict[Key, bool] = {}

    def has_passed(self, snapshot: Snapshot, refs: list[str]) -> bool:
        """Whether the workers have found every copy in sync. Raises if a copy is not."""
        chosen = [snapshot.policies[ref] for ref in refs]
        policies = [each.key for each in chosen if not each.suspended]
        if not (self._resync.has_listed() and self._are_reconciled(policies)):
            return False
        active = {name for name, each in snapshot.destinations.items() if not each.spec.suspend}
        active = set(filter(self._only.has_cluster, active))
        if self._only.names_policies:
            active &= {name for policy in chosen for name in policy.footprint.clusters}
        excused = {name for policy in chosen for name in unavailable(policy.status)}
        needed = (set(it.footprint.clusters).difference(unavailable(it.status)) for it in chosen)
        active -= excused.difference(*needed)
        totals = self._statuses.totals(policies, State)
        out_of_sync = {name for name, state in totals if state is not State.SYNCED}
        if names := (out_of_sync | self._queue.unreachable_clusters()) & active:
            raise KubeferryError(f"the workers have not brought {min(names)} in sync")
        return True

    def _are_reconciled(self, policies: list[Key]) -> bool:
        # A policy's own listing marks each of its keys as pending, which a resync does not.
        self._statuses.list_again(key for key in policies if key not in self._is_reconciled)
        for key in policies:
            if not self._is_reconciled.get(key):
                counts = self._statuses.counts(key)
                self._is_reconciled[key] = bool(counts.listed) and not counts.pending_keys
        return all(self._is_reconciled[key] for key in policies)
