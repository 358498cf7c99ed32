"""All that one key's plan means for one cluster."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from kubeferry.api import marks
from kubeferry.api.digests import fingerprint
from kubeferry.api.errors import Awaited, KubeferryError
from kubeferry.api.keys import Key, Object
from kubeferry.api.policy import Policy
from kubeferry.api.records import NOT_RECORDED, SYNCED, Outcome, Record, State
from kubeferry.engine.apply import Applier
from kubeferry.engine.changes import Action, Change, Mode
from kubeferry.engine.plan import Plan, Wanted
from kubeferry.engine.proof import Held, Kept, Left
from kubeferry.engine.statuses import push_status
from kubeferry.engine.withdraw import find_copy, hand_over, withdraw
from kubeferry.syncers.replies import Fate
from kubeferry.syncers.wishes import Copy, Refusal

_LONGEST_MESSAGE = 1000


@dataclass(frozen=True)
class Result:
    address: Key
    #: The policy that wants the copy or, if none does, that lets it go.
    policy: str
    #: What to remember of the copy; None if there is none.
    record: Record | None
    #: What each policy concerned has to report, the winner first.
    outcomes: Mapping[str, Outcome] = field(default_factory=dict)
    change: Change = Change(Action.NONE)  # noqa: RUF009
    error: KubeferryError | None = None
    #: These three are as in `Fate`.
    seen: bool = False
    copy: Object | None = field(default=None, repr=False)
    occupied: bool = False

    @property
    def fate(self) -> Fate:
        outcome = self.outcomes.get(self.policy)
        earlier = self.change.before if self.change.action is Action.DELETE else None
        return Fate(self.address, outcome, self.seen, self.copy, self.occupied, earlier)


class Destination:
    def __init__(self, plan: Plan, cluster: str, records: Mapping[Key, Record]) -> None:
        self._plan = plan
        self._cluster = cluster
        self._records = {key.id: record for key, record in records.items()}
        self._wanted = plan.wanted_on(cluster)
        unwanted = {key.id: (key, record) for key, record in records.items()}
        for address_id, (policy, removal) in plan.removals.items():
            unwanted[address_id] = removal.address, Record(policy.ref)
        self._unwanted = [
            (key, record)
            for key, record in unwanted.values()
            if key.cluster == cluster and key.id not in plan.wanted
        ]

    @property
    def needs_requests(self) -> bool:
        return bool(self._unwanted) or any(map(self._needs_requests, self._wanted))

    def run(self, mode: Mode) -> list[Result]:
        return [
            *(self._with_losers(each, self._bring_about(each, mode)) for each in self._wanted),
            *(self._let_go(address, record, mode) for address, record in self._unwanted),
        ]

    def held(self, why: Outcome) -> list[Result]:
        """How things stand if the cluster is left alone."""
        results = [
            Result(address, record.policy, self._records.get(address.id), {record.policy: why})
            for address, record in self._unwanted
        ]
        for wanted in self._wanted:
            result = self._untouched(wanted, self._record(wanted), why)
            results.append(self._with_losers(wanted, result))
        return results

    def _record(self, wanted: Wanted) -> Record | None:
        return self._records.get(wanted.wish.address.id)

    def _foregone(self, wanted: Wanted) -> Outcome | None:
        """The outcome, if it is known without touching the copy."""
        record, wish = self._record(wanted), wanted.wish
        if isinstance(wish, Refusal):
            return Outcome(State.FAILED, wish.reason, self._plan.mask(wish.message))
        if record and record.fingerprint and record.digest == wanted.digest:
            return SYNCED
        if wanted.policy.suspended:
            return Outcome(State.PENDING, "Suspended", f"{wanted.policy.ref} is suspended")
        return None

    def _to_examine(self, wanted: Wanted) -> Copy | None:
        wish = wanted.wish
        if isinstance(wish, Refusal) or wanted.policy.suspended:
            return None
        return wish if wish.reports_back or not self._foregone(wanted) else None

    def _needs_requests(self, wanted: Wanted) -> bool:
        if not wanted.policy.has_recorded(wanted.wish.address):
            return False
        record = self._record(wanted)
        contenders = (policy.ref for policy in (wanted.policy, *wanted.losers))
        return bool(self._to_examine(wanted) or (record and record.policy not in contenders))

    def _untouched(self, wanted: Wanted, record: Record | None, otherwise: Outcome) -> Result:
        ref = wanted.policy.ref
        return Result(wanted.wish.address, ref, record, {ref: self._foregone(wanted) or otherwise})

    def _bring_about(self, wanted: Wanted, mode: Mode) -> Result:
        address, ref, record = wanted.wish.address, wanted.policy.ref, self._record(wanted)
        if not (mode.dry_run or self._needs_requests(wanted)):
            return self._untouched(wanted, record, NOT_RECORDED)
        applier = None
        try:
            if (copy := self._to_examine(wanted)) is None:
                return self._untouched(wanted, self._hand_over(wanted, mode), NOT_RECORDED)
            applier = Applier(self._plan, wanted, copy, record or Record(), mode)
            member = self._plan.view.client_for(self._cluster)
            change = push_status(member, copy, applier.run(), mode)
            record = self._record_of(wanted, change.after) if not mode.dry_run else None
            return Result(address, ref, record, {ref: SYNCED}, change, seen=True, copy=change.after)
        except KubeferryError as error:
            if applier is None:
                return self._failed(Result(address, ref, record), error, None)
            if ours := applier.sources_copy:
                record = self._hand_over_after(wanted, record, mode)
            occupied = bool(applier.live if applier.seen else record)
            found = Result(address, ref, record, seen=applier.seen, copy=ours, occupied=occupied)
            return self._failed(found, error, applier.live)

    def _hand_over(self, wanted: Wanted, mode: Mode) -> Record | None:
        found = find_copy(self._plan, wanted.wish.address)
        if found is None or marks.is_terminating(found[1]):
            return None
        return _sighted(hand_over(self._plan, wanted, *found, mode))

    def _hand_over_after(self, wanted: Wanted, record: Record | None, mode: Mode) -> Record | None:
        """A copy that could not be written may still be in an earlier policy's name."""
        if record and record.policy == wanted.policy.ref:
            return record
        try:
            return self._hand_over(wanted, mode)
        except KubeferryError:
            return record

    def _let_go(self, address: Key, record: Record, mode: Mode) -> Result:
        result, live = Result(address, record.policy, record), None
        gone = replace(result, record=None, seen=True)
        try:
            found = find_copy(self._plan, address)
            if found is None:
                return gone
            address, live = found
            record = _sighted(live)
            result = Result(address, record.policy, record, seen=True, copy=live, occupied=True)
            change = withdraw(self._plan, address, live, mode)
            if change.action is Action.NONE:
                return replace(result, change=change)
            # A finalizer or a grace period may keep it, and its source waits for that to end.
            is_awaited = address.id in self._plan.removals and not mode.dry_run
            if is_awaited and (left := find_copy(self._plan, address)):
                return replace(result, change=change, copy=left[1])
            return replace(gone, change=change)
        except Left:
            return gone
        except Kept as why:
            state = State.HELD if isinstance(why, Held) else State.PENDING
            kept = Outcome(state, why.reason, f"the copy is not wanted, but {why}")
            return replace(result, outcomes={result.policy: kept})
        except KubeferryError as error:
            return self._failed(result, error, live)

    def _record_of(self, wanted: Wanted, obj: Object | None) -> Record | None:
        if obj is None:
            return None
        address, metadata = wanted.wish.address, obj["metadata"]
        view = self._plan.view
        served = view.client_for(self._cluster).discovery.by_gvr(address.gvr)
        echo = fingerprint(obj, served, view.follows_status(address.gvr))
        versions = (metadata["uid"], metadata["resourceVersion"], echo)
        return Record(wanted.policy.ref, wanted.digest, *versions)

    def _failed(self, result: Result, error: KubeferryError, live: Object | None) -> Result:
        outcome = outcome_of(self._plan, error, live)
        # The write may have happened after all, so the record no longer vouches for the copy.
        record = replace(result.record, fingerprint="") if result.record else None
        return replace(result, record=record, outcomes={result.policy: outcome}, error=error)

    def _with_losers(self, wanted: Wanted, result: Result) -> Result:
        outcome = Outcome(State.FAILED, "PolicyConflict", f"{wanted.policy.ref} places this copy")
        if isinstance(wanted.wish, Copy) and wanted.wish.shared:
            outcome = result.outcomes[result.policy]
        losers = {policy.ref: outcome for policy in wanted.losers}
        return replace(result, outcomes={**result.outcomes, **losers})


def outcome_of(plan: Plan, error: KubeferryError, live: Object | None = None) -> Outcome:
    """The error's own text is masked too."""
    message = " ".join(plan.mask(str(error), live).split())[:_LONGEST_MESSAGE]
    error.args = (message,)
    state = State.PENDING if isinstance(error, Awaited) else State.FAILED
    return Outcome(state, error.reason, message)


def by_policy(
    results: Iterable[Result], policies: Mapping[str, Policy]
) -> Iterator[tuple[Policy, Outcome]]:
    """Where a policy has several copies of one source on a cluster, the worst comes last."""
    outcomes = [pair for result in results for pair in result.outcomes.items()]
    for ref, outcome in sorted(outcomes, key=lambda pair: list(State).index(pair[1].state)):
        if ref in policies:
            yield policies[ref], outcome


def _sighted(live: Object) -> Record:
    return Record(marks.annotations(live).get(marks.POLICY, ""), uid=live["metadata"]["uid"])
