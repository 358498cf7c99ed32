"""The result of a plan at each target, and its outcome for each policy."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from kubeferry.apis import marks
from kubeferry.apis.records import Cause, Outcome, Record, State
from kubeferry.core.errors import KubeferryError, NotReadyYet
from kubeferry.core.keys import Key, Object
from kubeferry.engine.apply.preflight import Postponed
from kubeferry.engine.changes import Action, Change
from kubeferry.engine.plan.plan import Plan
from kubeferry.engine.prune.errors import Held
from kubeferry.sdk.write_back import CopyObservation

_MAX_MESSAGE_LENGTH = 1000


@dataclass(frozen=True)
class Result:
    """What happened at one target."""

    target: Key
    #: The policy that wants the copy or, if none does, the policy that prunes it.
    policy: str
    #: The record to store for the copy. None if there is no copy.
    record: Record | None
    #: The outcome for each policy concerned, with the winning policy first.
    outcomes: Mapping[str, Outcome] = field(default_factory=dict)
    change: Change = Change(Action.NONE)  # noqa: RUF009
    error: KubeferryError | None = None
    #: `seen`, `copy` and `occupied` mean the same as in `CopyObservation`.
    seen: bool = False
    copy: Object | None = field(default=None, repr=False)
    occupied: bool = False
    #: The policy wants the copy left as it is, so `outcomes` has no entry for it.
    is_ignored: bool = False

    @property
    def is_in_sync(self) -> bool:
        outcome = self.outcomes.get(self.policy)
        return outcome is not None and outcome.state is State.SYNCED

    @property
    def observed(self) -> CopyObservation:
        outcome = self.outcomes.get(self.policy)
        earlier = self.change.before if self.change.action is Action.DELETE else None
        assessment = self.record.assessment if self.is_in_sync and self.record else None
        found = self.seen, self.copy, self.occupied, earlier, assessment
        return CopyObservation(self.target, outcome, *found)


def outcome_of(plan: Plan, error: KubeferryError, live: Object | None = None) -> Outcome:
    """Returns the outcome that reports an error. Also masks secrets in the error itself."""
    message = " ".join(plan.mask(str(error), live).split())[:_MAX_MESSAGE_LENGTH]
    error.args = (message,)
    if isinstance(error, Held):
        return Outcome(State.HELD, error.reason, message)
    state = State.PENDING if isinstance(error, NotReadyYet) else State.FAILED
    cause = error.cause if isinstance(error, Postponed) else None
    return Outcome(state, error.reason, message, cause=cause)


def with_error(plan: Plan, result: Result, error: KubeferryError, live: Object | None) -> Result:
    record = result.record
    if record and not isinstance(error, Postponed):
        # The failed write may still have been stored, so the record can no longer be trusted.
        record = replace(record, fingerprint="")
    outcomes = {result.policy: outcome_of(plan, error, live)}
    later = Change(Action.NONE, due_in=error.due_in)
    return replace(result, record=record, outcomes=outcomes, change=later, error=error)


def unverified_record(live: Object) -> Record:
    """Returns the record of a copy that exists, but whose content has not been compared."""
    return Record(marks.annotations(live).get(marks.POLICY, ""), uid=live["metadata"]["uid"])


def by_policy(results: Iterable[Result]) -> dict[str, Outcome]:
    """Returns one outcome for each policy: the worst among its copies, with their counts."""
    found: dict[str, list[Outcome]] = {}
    for result in results:
        for ref, outcome in result.outcomes.items():
            found.setdefault(ref, []).append(outcome)
    return {ref: _worst(outcomes) for ref, outcomes in found.items()}


def _worst(outcomes: list[Outcome]) -> Outcome:
    if len(outcomes) == 1:
        return outcomes[0]
    worst = max(outcomes, key=lambda each: (list(State).index(each.state), not each.cause))
    healths = [each.health for each in outcomes if each.health]
    if not (healths or worst.cause is Cause.PRUNABLE):
        return worst
    counts = Counter(name for each in outcomes for name in each.counted_as)
    least_healthy = min(healths, key=lambda each: each.health.rank, default=None)
    cause = next((each for each in Cause if each in counts), None)
    return replace(worst, health=least_healthy, counts=tuple(sorted(counts.items())), cause=cause)
