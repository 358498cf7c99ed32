"""All that one key's plan means for one cluster."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from kubeferry.api import marks
from kubeferry.api.digests import fingerprint
from kubeferry.api.errors import KubeferryError
from kubeferry.api.keys import Key, Object
from kubeferry.api.policy import Policy
from kubeferry.api.records import SYNCED, Outcome, Record, State
from kubeferry.engine.apply import Applier
from kubeferry.engine.changes import Action, Change, Mode
from kubeferry.engine.plan import Plan, Wanted
from kubeferry.engine.proof import Kept, Left
from kubeferry.engine.statuses import carry_status
from kubeferry.engine.withdraw import find_copy, hand_over, withdraw
from kubeferry.syncers.base import Copy, Refusal

_LONGEST_MESSAGE = 1000
_NOT_RECORDED = Outcome(State.PENDING, "Progressing", "the policy is being read")


@dataclass(frozen=True)
class Result:
    address: Key
    #: What to remember of the copy; None if there is none.
    record: Record | None
    #: What each policy concerned has to report, the winner first.
    outcomes: Mapping[str, Outcome] = field(default_factory=dict)
    change: Change = Change(Action.NONE)  # noqa: RUF009
    error: KubeferryError | None = None


class Destination:
    def __init__(self, plan: Plan, cluster: str, records: Mapping[Key, Record]) -> None:
        self._plan = plan
        self._cluster = cluster
        self._records = {key.id: record for key, record in records.items()}
        self._wanted = [
            each for each in plan.wanted.values() if each.wish.address.cluster == cluster
        ]
        self._unwanted = [
            key for key in records if key.cluster == cluster and key.id not in plan.wanted
        ]

    @property
    def needs_requests(self) -> bool:
        return bool(self._unwanted) or any(map(self._needs_requests, self._wanted))

    def run(self, mode: Mode) -> list[Result]:
        return [
            *(self._with_losers(each, self._bring_about(each, mode)) for each in self._wanted),
            *(self._let_go(address, mode) for address in self._unwanted),
        ]

    def held(self, why: Outcome) -> list[Result]:
        """How things stand if the cluster is left alone."""
        records = ((address, self._records[address.id]) for address in self._unwanted)
        results = [Result(address, record, {record.policy: why}) for address, record in records]
        for wanted in self._wanted:
            outcome = self._foregone(wanted) or why
            result = Result(wanted.wish.address, self._record(wanted), {wanted.policy.ref: outcome})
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

    def _needs_requests(self, wanted: Wanted) -> bool:
        if not wanted.policy.has_recorded(wanted.wish.address):
            return False
        record = self._record(wanted)
        contenders = (policy.ref for policy in (wanted.policy, *wanted.losers))
        return not self._foregone(wanted) or (
            record is not None and record.policy not in contenders
        )

    def _bring_about(self, wanted: Wanted, mode: Mode) -> Result:
        address, ref, record = wanted.wish.address, wanted.policy.ref, self._record(wanted)
        foregone = self._foregone(wanted)
        if not (mode.dry_run or self._needs_requests(wanted)):
            return Result(address, record, {ref: foregone or _NOT_RECORDED})
        applier = None
        try:
            if foregone or not isinstance(wanted.wish, Copy):
                record = self._hand_over(wanted, mode)
                return Result(address, record, {ref: foregone or _NOT_RECORDED})
            applier = Applier(self._plan, wanted, wanted.wish, record or Record(), mode)
            change = carry_status(self._plan, wanted, wanted.wish, applier.run(), mode)
            record = self._record_of(wanted, change.after) if not mode.dry_run else None
            return Result(address, record, {ref: SYNCED}, change)
        except KubeferryError as error:
            live = applier.live if applier else None
            if live and marks.is_copy_of(live, self._plan.view.hub.id, self._plan.key.id):
                record = self._hand_over_after(wanted, record, mode)
            return self._failed(address, ref, record, error, live)

    def _hand_over(self, wanted: Wanted, mode: Mode) -> Record | None:
        found = find_copy(self._plan, wanted.wish.address)
        if found is None:
            return None
        live = hand_over(self._plan, wanted, *found, mode)
        return Record(marks.annotations(live).get(marks.POLICY, ""), uid=live["metadata"]["uid"])

    def _hand_over_after(self, wanted: Wanted, record: Record | None, mode: Mode) -> Record | None:
        """A copy that could not be written may still be in an earlier policy's name."""
        if record and record.policy == wanted.policy.ref:
            return record
        try:
            return self._hand_over(wanted, mode)
        except KubeferryError:
            return record

    def _let_go(self, address: Key, mode: Mode) -> Result:
        record, live = self._records[address.id], None
        try:
            found = find_copy(self._plan, address)
            if found is None:
                return Result(address, None)
            address, live = found
            record = Record(
                marks.annotations(live).get(marks.POLICY, ""), uid=live["metadata"]["uid"]
            )
            return Result(address, None, change=withdraw(self._plan, address, live, mode))
        except Left:
            return Result(address, None)
        except Kept as why:
            kept = Outcome(State.PENDING, why.reason, f"the copy is not wanted, but {why}")
            return Result(address, record, {record.policy: kept})
        except KubeferryError as error:
            return self._failed(address, record.policy, record, error, live)

    def _record_of(self, wanted: Wanted, obj: Object | None) -> Record:
        assert obj is not None
        address, metadata = wanted.wish.address, obj["metadata"]
        view = self._plan.view
        served = view.client_for(self._cluster).discovery.by_gvr(address.gvr)
        echo = fingerprint(obj, served, view.follows_status(address.gvr))
        versions = (metadata["uid"], metadata["resourceVersion"], echo)
        return Record(wanted.policy.ref, wanted.digest, *versions)

    def _failed(
        self,
        address: Key,
        ref: str,
        record: Record | None,
        error: KubeferryError,
        live: Object | None,
    ) -> Result:
        message = " ".join(self._plan.mask(str(error), live).split())[:_LONGEST_MESSAGE]
        error.args = (message,)
        # The write may have happened after all, so the record no longer vouches for the copy.
        record = replace(record, fingerprint="") if record else None
        outcome = Outcome(State.FAILED, error.reason, message)
        return Result(address, record, {ref: outcome}, error=error)

    def _with_losers(self, wanted: Wanted, result: Result) -> Result:
        lost = Outcome(State.FAILED, "PolicyConflict", f"{wanted.policy.ref} places this copy")
        losers = {policy.ref: lost for policy in wanted.losers}
        return replace(result, outcomes={**result.outcomes, **losers})


def by_policy(
    results: Iterable[Result], policies: Mapping[str, Policy]
) -> Iterator[tuple[Policy, Outcome]]:
    for result in results:
        for ref, outcome in result.outcomes.items():
            if ref in policies:
                yield policies[ref], outcome
