"""Reads the rollout from a policy's spec and status."""

from kubeferry.apis.policy import Policy, parse_spec
from kubeferry.apis.rollout import RolloutSpec, RolloutStatus
from kubeferry.core.keys import Object

#: The field's name, in both the spec and the status.
ROLLOUT = "rollout"


def has_rollout(policy: Policy) -> bool:
    return ROLLOUT in policy.obj["spec"]


def rollout_spec(policy: Policy) -> RolloutSpec:
    return parse_spec(RolloutSpec, policy.obj["spec"][ROLLOUT])


def rollout_status(status: Object) -> RolloutStatus | None:
    """Takes a policy's status. Returns None if no rollout has been recorded there."""
    stored = status.get(ROLLOUT)
    return RolloutStatus.load(stored, "status.rollout") if stored else None


def rollout_phase(status: Object) -> str:
    """Returns the phase, or "". It is much cheaper than `rollout_status`."""
    return str((status.get(ROLLOUT) or {}).get("phase", ""))


def without_rollout(policy: Policy) -> Policy:
    spec = {name: value for name, value in policy.obj["spec"].items() if name != ROLLOUT}
    return Policy(policy.kind, policy.obj | {"spec": spec}) if has_rollout(policy) else policy


def pinned_revisions(status: Object) -> dict[str, int]:
    """Returns each pinned cluster's revision."""
    return {pin["name"]: pin["revision"] for pin in (status.get(ROLLOUT) or {}).get("pins", ())}
