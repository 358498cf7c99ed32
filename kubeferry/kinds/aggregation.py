"""Aggregates the statuses of a source's copies into one that kubectl, Helm and Flux can wait on.

The result looks complete only if every copy is Healthy. Unchecked counts as Healthy.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from kubeferry.apis.health import Health
from kubeferry.core import times
from kubeferry.core.keys import Object

_REPLICAS = ("replicas", "updatedReplicas", "readyReplicas", "availableReplicas")
_DAEMONS = ("desiredNumberScheduled", "currentNumberScheduled", "updatedNumberScheduled")
_DAEMONS_UP = ("numberReady", "numberAvailable")


@dataclass(frozen=True)
class Member:
    """What is known of one copy."""

    cluster: str
    health: Health
    message: str
    #: The copy has the source's current content, and its controller has observed that.
    is_current: bool
    #: The `fields` of its status, and its `spec.replicas` as `wanted`.
    status: Object


@dataclass(frozen=True)
class Copies:
    members: Sequence[Member]
    #: The source's replicas are divided among the copies.
    are_split: bool = False

    @property
    def worst(self) -> Member:
        def is_up(each: Member) -> float:
            wanted = each.status.get("wanted") or each.status.get("desiredNumberScheduled") or 1
            up = each.status.get("availableReplicas") or each.status.get("numberAvailable", 0)
            return float(up / wanted)

        return min(self.members, key=lambda each: (each.health.rank, is_up(each), each.cluster))

    @property
    def are_healthy(self) -> bool:
        return self.worst.health in (Health.HEALTHY, Health.UNCHECKED)

    @property
    def message(self) -> str:
        # An Unchecked copy counts as healthy, but has a message.
        suspects = self.members if self.are_healthy else [self.worst]
        said = (f"{each.cluster}: {each.message}" for each in suspects if each.message)
        return min(said, default="every copy is healthy" if self.are_healthy else "")


@dataclass(frozen=True)
class Aggregation:
    #: The fields of a copy's status that are remembered for `combine`.
    fields: tuple[str, ...]
    combine: Callable[[Object, Copies], Object]


def generation(source: Object, copies: Copies, can_show_progress: bool = True) -> Object:
    """Returns `observedGeneration`, which advances once every copy has observed the content.

    If the counters cannot show progress, as with 0 replicas, it also waits until the least healthy
    copy is Healthy, Unchecked or Degraded.
    """
    is_due = can_show_progress or copies.are_healthy or copies.worst.health is Health.DEGRADED
    if is_due and all(each.is_current for each in copies.members):
        return {"observedGeneration": source["metadata"]["generation"]}
    earlier = (source.get("status") or {}).get("observedGeneration")
    return {"observedGeneration": earlier} if earlier else {}


def condition(source: Object, name: str, status: object, reason: str, message: str) -> Object:
    before = (source.get("status") or {}).get("conditions") or ()
    same = (each for each in before if (each["type"], each["status"]) == (name, str(status)))
    since = next((each.get("lastTransitionTime") for each in same), None) or times.now()
    words = {"reason": reason, "message": message}
    return {"type": name, "status": str(status), **words, "lastTransitionTime": since}


def _replicas(source: Object, copies: Copies) -> Object:
    total, worst = source["spec"].get("replicas", 1), copies.worst.status
    if copies.are_healthy and not copies.are_split:
        counts = dict.fromkeys(_REPLICAS, total)
    elif copies.are_split:
        known = [each.status for each in copies.members if each.health is not Health.UNKNOWN]
        counts = {name: sum(each.get(name, 0) for each in known) for name in _REPLICAS}
    else:
        counts = {
            name: worst.get(name, 0) * total // (worst.get("wanted") or 1) for name in _REPLICAS
        }
    if not copies.are_healthy:
        counts["updatedReplicas"] = min(counts["updatedReplicas"], total)
        for name in ("readyReplicas", "availableReplicas"):
            counts[name] = max(0, min(counts[name], total - 1))
    return _without_zeros(counts) | generation(source, copies, can_show_progress=total > 0)


def _deployment(source: Object, copies: Copies) -> Object:
    healthy, message = copies.are_healthy, copies.message
    progress = {
        Health.HEALTHY: (True, "NewReplicaSetAvailable"),
        Health.UNCHECKED: (True, "NewReplicaSetAvailable"),
        # kubectl and Argo CD detect a failure by this reason alone.
        Health.DEGRADED: (False, "ProgressDeadlineExceeded"),
    }.get(copies.worst.health, (True, "ReplicaSetUpdated"))
    availability = "MinimumReplicasAvailable" if healthy else "MinimumReplicasUnavailable"
    conditions = [
        condition(source, "Available", healthy, availability, message),
        condition(source, "Progressing", *progress, message),
    ]
    return _replicas(source, copies) | {"conditions": conditions}


def _statefulset(source: Object, copies: Copies) -> Object:
    counts = {"replicas": 0, "availableReplicas": 0} | _replicas(source, copies)
    current = _without_zeros({"currentReplicas": counts.get("updatedReplicas", 0)})
    return counts | current | {"conditions": [_ready(source, copies)]}


def _daemonset(source: Object, copies: Copies) -> Object:
    counts = {name: copies.worst.status.get(name, 0) for name in (*_DAEMONS, *_DAEMONS_UP)}
    total = counts["desiredNumberScheduled"]
    for name in () if copies.are_healthy else _DAEMONS_UP:
        counts[name] = max(0, min(counts[name], total - 1))
    # The API server returns these four even if they are 0.
    always = dict.fromkeys((*_DAEMONS[:2], "numberReady", "numberMisscheduled"), 0)
    observed = generation(source, copies, can_show_progress=total > 0)
    return always | _without_zeros(counts) | observed | {"conditions": [_ready(source, copies)]}


def _job(source: Object, copies: Copies) -> Object:
    """Aggregates Jobs. The API server forbids lowering a counter or changing a final condition."""
    before, worst = source.get("status") or {}, copies.worst
    if any(each["type"] in ("Complete", "Failed") for each in before.get("conditions", ())):
        return before
    least = min(each.status.get("succeeded", 0) for each in copies.members)
    counts = {"succeeded": least, "failed": worst.status.get("failed", 0)}
    status = _without_zeros({name: max(counts[name], before.get(name, 0)) for name in counts})
    is_complete = all("completionTime" in each.status for each in copies.members)
    if worst.health is Health.DEGRADED:
        ends, reason = ("FailureTarget", "Failed"), "CopyFailed"
    elif copies.are_healthy and is_complete:
        ends, reason = ("SuccessCriteriaMet", "Complete"), "CompletionsReached"
        status["completionTime"] = max(each.status["completionTime"] for each in copies.members)
    else:
        # Leave out startTime, because Flux and Helm treat a started Job as done.
        return status | _without_zeros({"active": worst.status.get("active", 0)})
    started = min(each.status.get("startTime") or times.now() for each in copies.members)
    conditions = [condition(source, name, True, reason, copies.message) for name in ends]
    return status | {"startTime": before.get("startTime", started), "conditions": conditions}


def _addresses(source: Object, copies: Copies) -> Object:
    """Aggregates load balancer addresses.

    None is reported until every copy is healthy. After that, a copy that fails loses only its own
    addresses.
    """
    had_some = (source.get("status") or {}).get("loadBalancer", {}).get("ingress")
    found: list[Object] = []
    for member in copies.members if copies.are_healthy or had_some else ():
        listed = member.status.get("loadBalancer", {}).get("ingress", ())
        found += [each for each in listed if each not in found and member.health != Health.UNKNOWN]
    return {"loadBalancer": {"ingress": found} if found else {}}


def _service(source: Object, copies: Copies) -> Object:
    if source["spec"].get("type") != "LoadBalancer":
        return {"loadBalancer": {}}
    return _addresses(source, copies) | {"conditions": [_ready(source, copies)]}


def _ready(source: Object, copies: Copies) -> Object:
    return condition(source, "Ready", copies.are_healthy, copies.worst.health, copies.message)


def _without_zeros(counts: dict[str, int]) -> Object:
    return {name: count for name, count in counts.items() if count}


DEPLOYMENT = Aggregation(_REPLICAS, _deployment)
STATEFULSET = Aggregation(_REPLICAS, _statefulset)
DAEMONSET = Aggregation((*_DAEMONS, *_DAEMONS_UP), _daemonset)
JOB = Aggregation(("active", "succeeded", "failed", "startTime", "completionTime"), _job)
SERVICE = Aggregation(("loadBalancer",), _service)
INGRESS = Aggregation(("loadBalancer",), _addresses)
