"""Reports on a rollout: its stages, and the revision and health of their clusters."""

import time
from collections.abc import Iterator
from contextlib import suppress

from kubeferry.apis import marks
from kubeferry.apis.remotecluster import REMOTE_CLUSTER
from kubeferry.apis.rollout import LAST_STAGE, Phase, RolloutStatus
from kubeferry.apis.selectors import Scope
from kubeferry.apis.settings import Settings
from kubeferry.core.errors import KubeferryError
from kubeferry.core.keys import HUB, Object
from kubeferry.fleet.rollouts import RolloutHandle
from kubeferry.fleet.waiting.policy import PolicyWaiter
from kubeferry.fleet.waiting.polling import TimedOut
from kubeferry.kube.errors import Forbidden
from kubeferry.releases.status import rollout_spec

_ENDS = (Phase.COMPLETE, Phase.ROLLED_BACK, Phase.PAUSED)
_POLL_SECONDS = 0.5


def read(rollout: RolloutHandle) -> Object:
    policy, state = rollout.policy, rollout.state
    counts = {each["name"]: each for each in policy.status.get("clusters", ())}
    labels: dict[str, dict[str, str]] = {name: {} for name in counts}
    # Without the right to list RemoteClusters, clusters are matched to stages by name only.
    with suppress(Forbidden):
        for obj in rollout.hub.list(Scope(HUB, REMOTE_CLUSTER.gvr)):
            if obj["metadata"]["name"] in labels:
                labels[obj["metadata"]["name"]] = marks.labels(obj)
    passed = {pin.name for pin in state.pins if pin.passed or state.phase == Phase.COMPLETE}
    stages = [
        {
            "name": stage.name,
            "state": _stage_state(state, stage.name, names, passed),
            "clusters": [_cluster(counts[name]) for name in names],
        }
        for stage, names in rollout_spec(policy).members(labels)
        if names or stage is not LAST_STAGE
    ]
    # The Ready condition shows an edit that has not become a revision yet.
    has_new_edit = policy.ready.reason in ("Pending", Phase.PROGRESSING) and state.phase in _ENDS
    entry, unchecked = state.entry(state.revision), policy.status.get("uncheckedTypes")
    return {
        "policy": policy.ref,
        "phase": Phase.PROGRESSING if has_new_edit else state.phase,
        "revision": state.revision,
        "stableRevision": state.stable_revision,
        "message": policy.ready.message
        if has_new_edit or state.phase == Phase.COMPLETE
        else state.message,
        "stages": stages,
        **({"failure": entry.failure.dump()} if entry and entry.failure else {}),
        **({"uncheckedTypes": unchecked} if unchecked else {}),
    }


def follow(rollout: RolloutHandle, timeout: float, settings: Settings | None) -> Iterator[Object]:
    """Yields the report at each change until the rollout ends. Raises unless it is Complete.

    A status may be older than the last edit. Given `settings`, Complete is checked as by `wait`.
    """
    deadline, last = time.monotonic() + timeout, None
    waiter = settings and PolicyWaiter(rollout.hub, settings, timeout, rollout.policy, False)
    while True:
        if (report := read(rollout)) != last:
            yield (last := report)
        awaited = report["message"]
        if report["phase"] == Phase.COMPLETE:
            if not (awaited := waiter.awaited() if waiter else ""):
                return
        elif report["phase"] in _ENDS:
            raise KubeferryError(awaited)
        if time.monotonic() > deadline:
            raise TimedOut(timeout, awaited)
        time.sleep(_POLL_SECONDS)
        rollout.refresh()


def _stage_state(state: RolloutStatus, name: str, clusters: list[str], passed: set[str]) -> str:
    if not clusters:
        return "Skipped"
    if passed.issuperset(clusters):
        return "Passed"
    if name == state.stage:
        return state.phase
    return "Waiting" if state.phase not in (*_ENDS, Phase.ROLLING_BACK) else "-"


def _cluster(counts: Object) -> Object:
    otherwise = "Progressing" if counts["pending"] or counts["failed"] else "Healthy"
    worst_first = ("Degraded", "Unknown", "Progressing")
    health = next((each for each in worst_first if counts.get(each.lower())), otherwise)
    if health == "Healthy" and counts.get("unchecked"):
        health = "Unchecked"
    return {"name": counts["name"], "revision": counts.get("revision"), "health": health}
