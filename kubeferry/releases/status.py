"""Reads the rollout from a policy's spec and status."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from kubeferry.apis.policy import Policy, parse_spec
from kubeferry.apis.remotecluster import Cluster
from kubeferry.apis.rollout import Phase, Pin, RolloutSpec, RolloutStatus
from kubeferry.apis.steps import Progress, Step
from kubeferry.core.keys import Object

#: The field's name, in both the spec and the status.
ROLLOUT = "rollout"
STEPS = "steps"


def has_rollout(policy: Policy) -> bool:
    return ROLLOUT in policy.obj["spec"]


def rollout_spec(policy: Policy) -> RolloutSpec:
    return parse_spec(RolloutSpec, policy.obj["spec"][ROLLOUT])


def rollout_status(status: Object) -> RolloutStatus | None:
    """Takes a policy's status. Returns None if no rollout has been recorded there."""
    stored = status.get(ROLLOUT)
    if not stored:
        return None
    state = RolloutStatus.from_status(stored)
    earlier = {each["name"] for each in stored.get("pins", ()) if "verified" not in each}
    return state.with_pins(*(_migrated(pin, state) for pin in state.pins if pin.name in earlier))


def _migrated(pin: Pin, state: RolloutStatus) -> Pin:
    """Completes a pin of release 35b0c74, which always rolled back to the stable revision."""
    is_stable = pin.revision == state.stable_revision
    is_returning = is_stable and state.phase == Phase.ROLLING_BACK
    return replace(
        pin,
        rollback_to=state.stable_revision if is_returning or not is_stable else None,
        verified=pin.passed or (is_stable and not is_returning),
        healthy_since="" if is_stable or pin.passed else state.healthy_since,
    )


def recorded_steps(status: Object, without: Collection[str] = ()) -> dict[str, Progress]:
    """Returns each cluster's progress, by its name."""
    recorded = (each for each in status.get(STEPS, ()) if each["name"] not in without)
    return {each["name"]: Progress.from_status(each) for each in recorded}


def replaced_clusters(status: Object, clusters: Mapping[str, Cluster]) -> set[str]:
    """Returns the names that were another cluster's when the status recorded their progress."""
    recorded = ((each["name"], each.get("clusterID", "")) for each in status.get(STEPS, ()))
    return {name for name, id in recorded if name in clusters and clusters[name].differs_from(id)}


def rollout_phase(status: Object) -> str:
    """Returns the phase, or "". It is much cheaper than `rollout_status`."""
    return str((status.get(ROLLOUT) or {}).get("phase", ""))


def without_rollout(policy: Policy) -> Policy:
    """Returns the policy as if every cluster followed the sources at once."""
    spec, status = (
        {name: value for name, value in (policy.obj.get(part) or {}).items() if name != ROLLOUT}
        for part in ("spec", "status")
    )
    return Policy(policy.kind, policy.obj | {"spec": spec, "status": status}, skips_steps=True)


def positions(status: Object) -> dict[str, Object]:
    """Returns, by cluster, the `revision` that it runs and the `step` that it is at, if any."""
    pins = (status.get(ROLLOUT) or {}).get("pins", ())
    found: dict[str, Object] = {pin["name"]: {"revision": pin["revision"]} for pin in pins}
    for each in status.get(STEPS) or ():
        position = found.setdefault(each["name"], {})
        position |= {"revision": each["revision"]} if position and "revision" in each else {}
        position |= {} if each["step"] == Step.DONE else {"step": each["step"]}
    return found
