"""What a worker hands back to the queue: one report for each cluster, and one for the whole key."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from kubeferry.apis.records import CopyChange, Outcome, Record, State
from kubeferry.core.backoff import backoff
from kubeferry.core.errors import KubeferryError
from kubeferry.core.keys import Key
from kubeferry.state.key_state import KeyState, encode_record
from kubeferry.state.status.outcomes import encode_outcome


class Step(StrEnum):
    """What the queue does next with a key's work for one cluster. The runtime sets this."""

    DONE = "done"
    #: The job was skipped, because an earlier write there is still running or has timed out. The
    #: key runs again.
    RERUN = "rerun"
    #: The cluster is unreachable or blocked. The key runs again when it is available.
    PARK = "parked"
    #: The worker has no capacity for the cluster. The key runs again soon, and stays pending.
    DEFER = "deferred"
    #: The cluster is unreachable. It gets no more work until a ping succeeds.
    UNREACHABLE = "unreachable"


@dataclass(frozen=True)
class Report:
    #: A cluster's name, or WHOLE_KEY.
    dest: str
    step: Step = Step.DONE
    #: What to remember of each copy. None forgets the copy.
    records: Mapping[Key, Record | None] = field(default_factory=dict)
    #: By policy ID. They replace all earlier outcomes for `dest`. None keeps the earlier ones.
    outcomes: Mapping[str, Outcome] | None = None
    #: The work is to be retried.
    failed: bool = False
    #: Seconds until the key runs again. Unset after a failure: the usual backoff.
    after: float | None = None
    #: Names a failure that is not about this one object. Keys that share it take turns to retry.
    cause: str = ""
    #: A few words for Flower and the log.
    summary: str = ""
    #: For the log: what was done to each copy that was written, such as "created".
    writes: Sequence[str] = ()
    #: Prunes and repairs, each paired with its policy's ID.
    changes: Sequence[tuple[str, CopyChange]] = ()
    errors: Sequence[KubeferryError] = ()
    #: This report completes the reconcile, so the next one may cover only dirty clusters.
    completes: bool = False

    @property
    def is_failure(self) -> bool:
        """Whether to show this as a failure. Pending work is retried, but is not a failure."""
        states = {outcome.state for outcome in (self.outcomes or {}).values()}
        return State.FAILED in states or (self.failed and State.PENDING not in states)

    def is_news(self, state: KeyState) -> bool:
        """False if storing the report would change nothing."""
        if self.step is not Step.DONE or self.failed or self.completes or self.after is not None:
            return True
        return (
            state.is_held_up(self.dest)
            or self.records != state.records.get(self.dest, {})
            or self.outcomes != state.outcomes(self.dest)
        )

    def encode(self, key: Key, state: KeyState) -> dict[str, object]:
        """For release.lua, with the backoff worked out. `false` removes a record or an outcome."""
        failures = state.failures(self.dest)
        after = backoff(failures) if self.failed and self.after is None else self.after
        outcomes: dict[str, str | bool] = {}
        if self.outcomes is not None:
            outcomes = dict.fromkeys(state.outcomes(self.dest), False)
            for policy, outcome in self.outcomes.items():
                outcomes[policy] = encode_outcome(self.dest, key, outcome)
        return {
            "dest": self.dest,
            "step": self.step,
            "records": {
                target.id: encode_record(record) if record else False
                for target, record in self.records.items()
            },
            "outcomes": outcomes,
            "failures": failures + 1 if self.failed else 0,
            "completes": self.completes,
            "cause": self.cause or False,
            "after": False if after is None else round(after * 1000),
        }
