"""When a webhook configuration or an APIService may be created, judged by its Service's Pods.

Without a Pod behind it, such an object makes requests fail. But many operators become ready only
after they have written their CA into it, so a ready Pod cannot always come first.
"""

from collections.abc import Iterator
from contextlib import suppress

from kubeferry.apis import marks
from kubeferry.core.keys import SERVICES, Key, Object
from kubeferry.kinds.moment import seconds
from kubeferry.kinds.pod_faults import condition, is_ready

# After this long, a running Pod is assumed to be waiting for the object.
_RUNNING_SECONDS = 30
# The same for a Pod that waits for an init container, or for a Secret that a later hook creates.
_STARTING_SECONDS = 120
_STARTING = {"ContainerCreating", "PodInitializing", "CreateContainerConfigError"}


def services(target: Key, body: Object) -> Iterator[Key]:
    """Yields the Services behind a webhook configuration or an APIService."""
    with suppress(AttributeError, LookupError, TypeError):
        for config in (
            body.get("spec", {}),
            *(each["clientConfig"] for each in body.get("webhooks", ())),
        ):
            if service := config.get("service"):
                yield Key(target.cluster, SERVICES, service["namespace"], service["name"])


def can_block(body: Object) -> bool:
    """False if requests succeed while the Service is down."""
    try:
        return any(each.get("failurePolicy") != "Ignore" for each in body["webhooks"])
    except (AttributeError, LookupError, TypeError):
        return True


def is_enough(pod: Object, is_blocking: bool, now: float) -> bool:
    """Whether the object may be created, given this Pod of its Service."""
    status = pod.get("status") or {}
    if marks.is_terminating(pod) or status.get("phase") not in ("Pending", "Running"):
        return False
    if is_ready(pod):
        return True
    started = seconds(status.get("startTime") or pod["metadata"].get("creationTimestamp"))
    if status["phase"] == "Running":
        # The Ready condition is no guide, as it changes with every crash.
        initialized = seconds(condition(pod, "Initialized").get("lastTransitionTime"))
        return not is_blocking or now - max(started, initialized) >= _RUNNING_SECONDS
    containers = (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ()))
    reasons = {
        it["state"]["waiting"].get("reason") for it in containers if "waiting" in it["state"]
    }
    is_starting = bool(containers) and reasons <= {*_STARTING, "CrashLoopBackOff"}
    return is_starting and now - started >= _STARTING_SECONDS
