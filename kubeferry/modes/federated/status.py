"""A federated object's status, in KubeFed's shape and with its codes."""

from collections.abc import Mapping, Sequence

from kubeferry.apis.records import State
from kubeferry.apis.remotecluster import Cluster
from kubeferry.core import times
from kubeferry.core.keys import Object
from kubeferry.sdk.write_back import CopyObservation

NOT_READY = "ClusterNotReady"

_CODES = (
    "AlreadyExists",
    "ComputeResourceFailed",
    "ManagedLabelFalse",
    "ApplyOverridesFailed",
    "NamespaceNotAllowed",
)


def listed(source: Object) -> dict[str, Object]:
    """Returns the cluster entries in the source's current status, by cluster name."""
    return {each["name"]: each for each in (source.get("status") or {}).get("clusters") or ()}


def entries(
    source: Object,
    placed: set[str],
    observations: Sequence[CopyObservation],
    members: Mapping[str, Cluster],
    collecting: bool,
) -> dict[str, Object]:
    """Returns the cluster entries that the status should have, by cluster name."""
    earlier, by_cluster = listed(source), {each.target.cluster: each for each in observations}
    found = {}
    for name in sorted((placed | by_cluster.keys()) & members.keys()):
        observed, before = by_cluster.get(name), earlier.get(name, {})
        if observed and observed.is_gone and name not in placed:
            continue
        code = _code(observed, name in placed, before) if observed else ""
        if not members[name].is_ready and not (observed and observed.failure):
            code = NOT_READY
        remote = before.get("remoteStatus")
        if observed and observed.seen:
            remote = (observed.copy or {}).get("status")
        fields = {"name": name, "status": code, "remoteStatus": remote if collecting else None}
        found[name] = {field: value for field, value in fields.items() if value}
    return found


def _code(observed: CopyObservation, is_placed: bool, earlier: Object) -> str:
    """Returns KubeFed's status code for a copy, or "" if the copy is in sync."""
    outcome = observed.outcome
    if outcome and outcome.reason in (NOT_READY, "ClusterSuspended"):
        return NOT_READY
    if outcome is None or outcome.state is not State.FAILED:
        return "" if is_placed else "WaitingForRemoval"
    if outcome.reason in _CODES:
        return outcome.reason
    if not (observed.seen or observed.occupied):
        return str(earlier.get("status") or "RetrievalFailed")
    write = "Update" if observed.occupied else "Creation"
    attempt = write if is_placed else "Deletion"
    return f"{attempt}TimedOut" if outcome.reason == "Unreachable" else f"{attempt}Failed"


def federated_status(source: Object, clusters: list[Object], reason: str) -> Object:
    """Returns the whole status. Its timestamps change only when something else in it does."""
    earlier = source.get("status") or {}
    conditions = earlier.get("conditions") or ()
    before: Object = next((each for each in conditions if each["type"] == "Propagation"), {})
    reason = reason or ("CheckClusters" if any("status" in each for each in clusters) else "")
    condition = {"type": "Propagation", "status": str(not reason)}
    condition |= {"reason": reason} if reason else {}
    status: Object = {"observedGeneration": source["metadata"]["generation"]}
    status |= {"clusters": clusters} if clusters else {}
    same_condition = before.get("status") == str(not reason) and before.get("reason", "") == reason
    same_rest = all(
        earlier.get(name) == status.get(name) for name in ("observedGeneration", "clusters")
    )
    for field, unchanged in (
        ("lastTransitionTime", same_condition),
        ("lastUpdateTime", same_condition and same_rest),
    ):
        condition[field] = before[field] if unchanged and field in before else times.now()
    return status | {"conditions": [condition]}
