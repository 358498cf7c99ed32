"""Summarizes a batch in one line. This is the task's result, which Flower shows."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from kubeferry.core.keys import Key
from kubeferry.state.key_state import WHOLE_KEY
from workers.runtime.fanout import Reconcile

# More clusters than this with the same outcome are counted instead of named.
_MOST_NAMED = 5


def summarise(batch: Sequence[Reconcile]) -> str:
    """Keys with the same outcome share a sentence. Failures come first."""
    by_outcome: defaultdict[str, list[Key]] = defaultdict(list)
    for each in sorted(batch, key=lambda each: not has_failed(each)):
        by_outcome[_outcome(each)].append(each.request.key)
    return " | ".join(
        f"{first}: {outcome}"
        + (f" (also {', '.join(key.name for key in others)})" if others else "")
        for outcome, (first, *others) in by_outcome.items()
    )


def has_failed(reconcile: Reconcile) -> bool:
    return any(report.is_failure for report in reconcile.reports)


def _outcome(reconcile: Reconcile) -> str:
    said = sorted((report.dest, report.summary) for report in reconcile.reports if report.summary)
    said += [(cluster, "no answer yet") for cluster in reconcile.unfinished]
    counts = Counter(summary for _, summary in said)
    parts = [
        summary if dest == WHOLE_KEY else f"{dest}: {summary}"
        for dest, summary in said
        if counts[summary] <= _MOST_NAMED
    ]
    parts += [f"{n} clusters: {summary}" for summary, n in counts.items() if n > _MOST_NAMED]
    return "; ".join(parts) or "nothing to do"
