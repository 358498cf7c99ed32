"""Compares sources with their copies as both are now. It needs no worker and no Redis.

It reads in batches, as the workers do, and writes only as a dry run. Whatever is suspended is left
out. So are copies of Events, which come and go too quickly to be waited for.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import partial

from kubeferry.apis.health import Health, passes_gate, type_name
from kubeferry.apis.records import Outcome, Record, State
from kubeferry.core.errors import KubeferryError
from kubeferry.core.keys import EVENTS, Key
from kubeferry.engine.apply.ownership import AlreadyExists
from kubeferry.engine.changes import DRY_RUN, Action
from kubeferry.engine.destination import Destination
from kubeferry.engine.plan.plan import Plan
from kubeferry.engine.plan.readahead import ReadAhead
from kubeferry.engine.plan.reader import Reader
from kubeferry.engine.prune.copies import list_copies, recorded_scopes
from kubeferry.engine.results import Result
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.kube.errors import Unreachable

_BATCH_SIZE = 64

#: Some sources, each with the copies that a listing found.
Batch = Mapping[Key, Mapping[Key, Record]]


@dataclass(frozen=True)
class Difference:
    """A copy that is out of sync with its source."""

    policy: str
    source: Key
    target: Key
    outcome: Outcome
    is_wanted: bool
    #: The copy was refused, and will be until someone acts.
    is_final: bool

    def __str__(self) -> str:
        target = self.target
        return f"{target.gvr.type} {target.path} on {target.cluster}: {self.outcome.message}"


@dataclass(frozen=True)
class ComparisonScope:
    #: Only the copies on these clusters are compared. Empty means all.
    clusters: Collection[str] = ()
    #: A copy whose health blocks a gate counts as a difference too.
    with_health: bool = False
    #: Asked before each listing and each copy. Once it is true, DeadlinePassed is raised.
    is_overdue: Callable[[], bool] = lambda: False
    #: By policy: the clusters on which its copies are not compared.
    left_out: Mapping[str, Collection[str]] = field(default_factory=dict)
    #: A copy that has yet to be pruned is no difference.
    only_wanted: bool = False


_EVERYTHING = ComparisonScope()


class DeadlinePassed(Exception):
    """Not a KubeferryError, so that nothing takes it for a cluster's failure."""


class Comparison:
    """Works through the sources of some policies, until each has been seen in sync once.

    A source is not compared again after that, so a fleet that keeps changing still gets through.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        policies: Collection[str],
        scope: ComparisonScope = _EVERYTHING,
        only: Callable[[Key], bool] = lambda _: True,
    ) -> None:
        """Lists the policies' sources and copies. Raises if a cluster cannot be listed."""
        self._scope = scope
        self._snapshot = snapshot
        self._policies = {ref for ref in policies if not snapshot.policies[ref].suspended}
        # Other policies may place the same sources elsewhere.
        self._clusters: set[str] = set()
        for ref in self._policies:
            footprint = snapshot.syncers[ref].declared.footprint | snapshot.policies[ref].footprint
            self._clusters |= set(footprint.clusters).difference(scope.left_out.get(ref, ()))
        if scope.clusters:
            self._clusters &= set(scope.clusters)
        #: By policy and copy: the type of each copy that was Unchecked when it was last compared.
        self._unchecked: dict[tuple[str, str], str] = {}
        self._batches = deque(_batched(self._list(), only))

    @property
    def unchecked_types(self) -> list[str]:
        return sorted(set(self._unchecked.values()))

    def next_differences(self, snapshot: Snapshot | None = None) -> list[Difference]:
        """Compares until a batch has differences. Returns nothing once all sources are in sync.

        The next call starts with the sources that differed. It may pass a newer snapshot, if the
        policies' digests are the same.
        """
        self._snapshot = snapshot or self._snapshot
        while self._batches:
            batch = self._batches[0]
            if found := self._compare(batch):
                self._batches[0] = {each.source: batch[each.source] for each in found}
                return found
            self._batches.popleft()
        return []

    def all_differences(self) -> Iterator[Difference]:
        for batch in self._batches:
            yield from self._compare(batch)

    def _list(self) -> Batch:
        snapshot = self._snapshot
        syncers = [snapshot.syncers[ref] for ref in sorted(self._policies)]
        sources: dict[str, Key] = {}
        for syncer in syncers:
            sources |= syncer.declared.stored
            for scope in syncer.declared.sources:
                if self._is_compared(scope.cluster, scope.gvr.resource):
                    self._check_deadline()
                    found = snapshot.clients.of(scope.cluster).list(scope)
                    keys = (Key.of(scope.cluster, scope.gvr, obj) for obj in found)
                    sources |= {key.id: key for key in keys if syncer.covers(key)}
        copies: dict[Key, dict[Key, Record]] = {key: {} for key in sources.values()}
        for cluster, gvr in sorted(recorded_scopes(snapshot)):
            is_used = any(syncer.policy.footprint.has(cluster, gvr) for syncer in syncers)
            if not (
                is_used and cluster in self._clusters and self._is_compared(cluster, gvr.resource)
            ):
                continue
            self._check_deadline()
            try:
                for copy in list_copies(snapshot, cluster, gvr):
                    if copy.policy in self._policies and not copy.is_abandoned:
                        source = sources.setdefault(copy.source.id, copy.source)
                        copies.setdefault(source, {})[copy.target] = Record(copy.policy)
            except KubeferryError as error:
                if not snapshot.clients.means_no_copies(cluster, error):
                    raise
        return copies

    def _compare(self, batch: Batch) -> list[Difference]:
        ahead = ReadAhead(key.name for key in batch)
        plans = []
        for key in batch:
            self._check_deadline()
            with suppress(_Suspended):
                read = Reader(self._snapshot, self._unless_suspended, ahead=ahead)
                plans.append(Plan(self._snapshot, key, read))
        clusters = {name for plan in plans for name in plan.clusters}
        clusters |= {target.cluster for records in batch.values() for target in records}
        clusters &= self._clusters
        active = sorted(name for name in clusters if not self._is_suspended(name))
        with ThreadPoolExecutor(16) as pool:
            parts = pool.map(partial(self._compare_on, plans, batch, ahead), active)
            return [difference for part in parts for difference in part]

    def _compare_on(
        self, plans: list[Plan], batch: Batch, ahead: ReadAhead, cluster: str
    ) -> list[Difference]:
        found: list[Difference] = []
        blocked, options = (
            self._snapshot.cluster_index.blocked_reason(cluster),
            replace(DRY_RUN, ahead=ahead),
        )
        for plan in plans:
            self._check_deadline()
            destination = Destination(plan, cluster, batch[plan.key])
            for result in destination.skip(blocked) if blocked else destination.run(options):
                if isinstance(result.error, Unreachable):
                    raise result.error
                found += self._differences(plan, result)
        return found

    def _differences(self, plan: Plan, result: Result) -> Iterator[Difference]:
        outcomes = {
            ref: outcome
            for ref, outcome in result.outcomes.items()
            if outcome.state is not State.SYNCED
        }
        if (action := result.change.action) is not Action.NONE:
            pending = Outcome(State.PENDING, "OutOfStep", f"it is yet to be {action}")
            outcomes = dict.fromkeys((result.policy, *result.outcomes), pending) | outcomes
        may_recover = _may_recover(result.error) if result.error else plan.due_in is not None
        is_wanted = result.target.id in plan.copies
        if self._scope.only_wanted and not is_wanted:
            return
        for ref, outcome in outcomes.items():
            if self._concerns(ref, result):
                is_final = outcome.state is State.FAILED and not may_recover
                yield Difference(ref, plan.key, result.target, outcome, is_wanted, is_final)
        for ref in result.outcomes if self._scope.with_health else ():
            if self._concerns(ref, result):
                yield from self._health_differences(ref, plan, result)

    def _concerns(self, ref: str, result: Result) -> bool:
        is_left_out = result.target.cluster in self._scope.left_out.get(ref, ())
        return ref in self._policies and not is_left_out

    def _health_differences(self, ref: str, plan: Plan, result: Result) -> Iterator[Difference]:
        found, target = result.outcomes[ref].health, result.target
        if found is None:
            return
        self._unchecked.pop((ref, target.id), None)
        if found.health is Health.UNCHECKED and result.copy:
            self._unchecked[ref, target.id] = type_name(result.copy["kind"], target.gvr.group)
        if not passes_gate(found.health, self._snapshot.syncers[ref].declared.has_strict_health):
            outcome = Outcome(State.PENDING, found.health, found.message)
            yield Difference(ref, plan.key, target, outcome, True, found.health is Health.DEGRADED)

    def _check_deadline(self) -> None:
        if self._scope.is_overdue():
            raise DeadlinePassed

    def _is_compared(self, cluster: str, resource: str) -> bool:
        return resource != EVENTS.resource and not self._is_suspended(cluster)

    def _is_suspended(self, name: str) -> bool:
        return name in self._snapshot.clusters and self._snapshot.clusters[name].spec.suspend

    def _unless_suspended(self, cluster: str) -> AbstractContextManager[object]:
        if self._is_suspended(cluster):
            raise _Suspended(f"{cluster} is suspended")
        return nullcontext()


class _Suspended(KubeferryError):
    """A plan needs to read a suspended cluster, so the workers leave its source alone too."""


def _may_recover(error: KubeferryError) -> bool:
    # AlreadyExists is retried only to notice when someone has removed the object.
    return error.retryable and not isinstance(error, AlreadyExists)


def _batched(sources: Batch, only: Callable[[Key], bool]) -> Iterator[Batch]:
    """A batch has one type and namespace, so that one list request reads it."""
    neighbours = defaultdict(list)
    for key in sorted(filter(only, sources)):
        neighbours[key.cluster, key.gvr, key.namespace].append(key)
    for keys in neighbours.values():
        for start in range(0, len(keys), _BATCH_SIZE):
            yield {key: sources[key] for key in keys[start : start + _BATCH_SIZE]}
