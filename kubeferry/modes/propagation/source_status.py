"""`sourceStatus: Aggregate`: writes onto a source one status for all of its copies."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from kubeferry.apis import fieldsets
from kubeferry.apis.health import CopyHealth, Health
from kubeferry.apis.marks import FIELD_MANAGER
from kubeferry.apis.remotecluster import Cluster
from kubeferry.core.keys import Key, Object
from kubeferry.kinds.aggregation import Copies, Member, condition, generation
from kubeferry.kinds.rules import rules_for
from kubeferry.modes.propagation.types import PropagationSpec
from kubeferry.sdk.context import Read
from kubeferry.sdk.write_back import CopyObservation

#: A source's status is written at most this often.
DEBOUNCE_SECONDS = 0.5


def is_on(spec: PropagationSpec) -> bool:
    return spec.source_status == "Aggregate" and spec.health.enabled


def contested(source: Object) -> str:
    """Returns a warning if someone else writes the source's status, and otherwise ""."""
    writers = {
        entry.get("manager", "")
        for entry in fieldsets.entries(source)
        if entry.get("subresource") == "status"
    }
    others = ", ".join(sorted(writers - {FIELD_MANAGER}))
    return others and f"{others} writes its status on the hub, so kubeferry does not"


def contests(kind: str, sources: Iterable[Object]) -> Iterator[str]:
    for source in sources:
        if why := contested(source):
            yield f"{kind} {source['metadata']['name']}: {why}"


def members(
    observations: Sequence[CopyObservation], clusters: Mapping[str, Cluster], is_strict: bool
) -> Iterator[Member]:
    for observed in observations:
        if observed.outcome and (health := observed.outcome.health):
            name, found = observed.target.cluster, observed.assessment
            if not clusters[name].is_ready or clusters[name].spec.suspend:
                health = CopyHealth(Health.UNKNOWN, "the cluster is not being read")
            elif health.health is Health.UNCHECKED and is_strict:
                health = replace(health, health=Health.PROGRESSING)
            is_current, status = (found.is_current, found.fields) if found else (False, {})
            yield Member(name, health.health, health.message, is_current, status)


def out_of_sync(member: Member, failure: str = "") -> Member:
    """Marks a copy that may be healthy, but lacks the source's current content."""
    health = min(member.health, Health.PROGRESSING, key=lambda each: each.rank)
    why = failure or "the rollout has not updated it yet"
    return replace(member, health=health, message=why, is_current=False)


def status_for(key: Key, source: Object, copies: Copies, read: Read) -> Object:
    if aggregation := rules_for(key).aggregation:
        return aggregation.combine(source, copies)
    worst = copies.worst
    if worst.is_current and worst.health is not Health.UNKNOWN:
        status = dict((read(key.on(worst.cluster)) or {}).get("status") or {})
    else:
        # That copy's status describes older content, or cannot be read.
        status = dict(source.get("status") or {})
        if "conditions" in status:
            ready = condition(source, "Ready", "Unknown", worst.health, copies.message)
            status["conditions"] = [
                each | ready if each.get("type") == "Ready" else each
                for each in status["conditions"]
            ]
    # A copy's generation is unrelated to its source's, so translate observedGeneration.
    observed = generation(source, copies)
    if isinstance(status.get("conditions"), list):
        status["conditions"] = [_at(observed, each) for each in status["conditions"]]
    return _at(observed, status)


def _at(observed: Object, part: Object) -> Object:
    if not isinstance(part, dict) or not isinstance(part.get("observedGeneration"), int):
        return part
    return part | {"observedGeneration": 0} | observed
