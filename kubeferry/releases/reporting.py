"""What a policy's status says of its release, for commands and metrics."""

from collections.abc import Sequence

from kubeferry.apis.health import Health
from kubeferry.apis.kinds import ready_condition
from kubeferry.apis.rollout import FAILED_PHASES, Phase
from kubeferry.core.keys import Object
from kubeferry.core.words import some
from kubeferry.releases.status import ROLLOUT, rollout_phase

EMPTY_STAGE, HOOK_FAILED, REVISION_LOST = "EmptyStage", "HookFailed", "RevisionLost"
#: Reasons of the Ready condition that mean that a release has failed, or cannot go on.
FAILURE_REASONS = (*FAILED_PHASES, EMPTY_STAGE, HOOK_FAILED)
RENDERING, WAITING_TO_RENDER = "Rendering", "WaitingToRender"
RENDER_FAILURES = ("FetchFailed", "RenderFailed")
#: Reasons that are about fetching and rendering. They say nothing of the copies that are there.
RENDER_REASONS = (RENDERING, WAITING_TO_RENDER, *RENDER_FAILURES)


def blocking_reason(status: Object) -> str:
    """Returns why a release needs a user although its rollout's phase does not say so, or ""."""
    reason: str = ready_condition({"status": status}).get("reason", "")
    is_partial = reason == Phase.ROLLED_BACK and rollout_phase(status) == Phase.COMPLETE
    return reason if is_partial or reason in (EMPTY_STAGE, HOOK_FAILED, REVISION_LOST) else ""


def naming_unhealthy_copy(message: str, status: Object) -> str:
    """Adds the worst unhealthy copy to a rollout's message, which names only clusters."""
    reason = ready_condition({"status": status}).get("reason")
    if not rollout_phase(status) or reason not in (Phase.PROGRESSING, Phase.ROLLING_BACK):
        return message
    # A copy that waits for its stage is Progressing too, but it is not in sync.
    ailing = {
        each["name"]
        for each in status.get("clusters", ())
        if each.get("synced", 0) > each.get("healthy", 0) + each.get("unchecked", 0)
    }
    for each in status.get("unhealthy", ()):
        if each["cluster"] in ailing and each["health"] != Health.UNCHECKED:
            path = "/".join(filter(None, (each.get("namespace"), each["name"])))
            return f"{message}; {each['kind']} {path} on {each['cluster']}: {each['message']}"
    return message


def unavailable(status: Object) -> list[str]:
    """Returns the clusters that `maxUnavailable` lets the rollout do without."""
    return list((status.get(ROLLOUT) or {}).get("unavailable", ()))


def describe_unavailable(names: Sequence[str]) -> str:
    if names[1:]:
        return f"{some(names, 10)} are unavailable, and catch up when they return"
    return f"{names[0]} is unavailable, and catches up when it returns"


def caveats(status: Object) -> list[str]:
    """Returns what the success of the latest revision does not cover."""
    rollout, names = status.get(ROLLOUT) or {}, unavailable(status)
    latest = (it for it in rollout.get("history", ()) if it["revision"] == rollout.get("revision"))
    notes = [f"revision {it['revision']}: {it['note']}" for it in latest if it.get("note")]
    return [describe_unavailable(names), *notes] if names else notes
