"""The facts on which a cluster's step may end."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from kubeferry.apis.health import passes_gate
from kubeferry.apis.records import Cause, Outcome, State
from kubeferry.releases.decisions import ClusterState


@dataclass(frozen=True)
class Evidence:
    """What the workers have reported of one cluster, at its current step."""

    cluster: ClusterState
    #: Given a source's ID, returns the outcome of its copies there.
    outcome_of: Callable[[str], Outcome | None]
    is_strict: bool = False
    #: The cluster's target namespaces. None if the policy has none, or has no hooks.
    namespaces: Collection[str] | None = None
    #: The manifests may be the wrong chart, so no hook may start.
    is_in_doubt: bool = False

    def are_in_sync(self, source_ids: Iterable[str]) -> bool:
        outcomes = map(self.outcome_of, source_ids)
        return all(each is not None and _is_in_sync(each) for each in outcomes)

    def are_healthy(self, source_ids: Iterable[str]) -> bool:
        healths = (each.health for each in map(self.outcome_of, source_ids) if each)
        return all(each is None or passes_gate(each.health, self.is_strict) for each in healths)


def _is_in_sync(outcome: Outcome) -> bool:
    """Copies in namespaces that the release drops do not count, as they go at a later step."""
    counts = dict(outcome.counts)
    unwanted = sum(counts.get(each, 0) for each in (Cause.PRUNABLE, Cause.PRUNING, Cause.KEPT))
    others = sum(counts.get(each, 0) for each in State if each is not State.SYNCED)
    return outcome.state is State.SYNCED or (State.SYNCED in counts and others == unwanted)
