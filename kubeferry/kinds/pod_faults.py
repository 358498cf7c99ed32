"""Finds why one Pod does not work, from its status and its Warning Events.

A message stays the same for as long as its cause does. It never quotes text that a container or a
probe has produced, nor a runtime's error, which can contain the container's environment.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from kubeferry.core.keys import Object
from kubeferry.kinds.moment import NEVER, seconds

PULL_PATIENCE_SECONDS = 45
#: Longer, because a controller may be about to create the Secret, or to free some quota.
PATIENCE_SECONDS = 60
_FATAL_RESTARTS = 3
# A kubelet forgets a container's crashes once it has run for this long.
_LONG_RUN_SECONDS = 600
_SHORTEST_PROOF_SECONDS = 60
_RUN_VARIATION_SECONDS = 10

_PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff", "RegistryUnavailable", "ImageInspectError")
_PULL_DETAILS = {
    "no image for this platform": "no match for platform|no matching manifest",
    "rate limited": "toomanyrequests|too many requests",
    "access denied": "unauthorized|denied|forbidden|authorization failed",
    "not found": "not ?found|manifest unknown",
    "the registry's certificate is not trusted": "x509",
    "the registry is unreachable": "no such host|i/o timeout|connection refused",
}
_SETUP_FAILURES = ("FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox")
_MISSING = re.compile(r'(configmap|secret) "[^"]+" not found|references non-existent \w+ key: \S+')


@dataclass(frozen=True)
class Fault:
    message: str
    #: From when the fault is not expected to heal by itself.
    fatal_at: float = NEVER
    is_crash: bool = False


def fault_of(pod: Object, events: Sequence[Object], now: float) -> Fault | None:
    """Returns the Pod's most serious fault. `events` are the Warning Events about this Pod."""
    return min(_faults(pod, events, now), key=lambda each: each.fatal_at, default=None)


def condition(obj: Object, name: str) -> Object:
    conditions = (obj.get("status") or {}).get("conditions") or ()
    return next((each for each in conditions if each.get("type") == name), {})


def is_ready(pod: Object) -> bool:
    return condition(pod, "Ready").get("status") == "True"


def first_seen(event: Object) -> float:
    return seconds(event.get("firstTimestamp") or event.get("eventTime"))


def last_seen(event: Object) -> float:
    latest = (event.get("series") or {}).get("lastObservedTime") or event.get("lastTimestamp")
    return seconds(latest) or first_seen(event)


def _faults(pod: Object, events: Sequence[Object], now: float) -> Iterator[Fault]:
    status = pod.get("status") or {}
    if (scheduled := condition(pod, "PodScheduled")).get("status") == "False":
        # An autoscaler may be adding a node, so this is never fatal.
        why = scheduled.get("message", "").partition(" preemption:")[0]
        why = re.sub(r"^0/\d+ nodes are available: (\d+ )?|(?<=, )\d+ ", "", why)
        yield Fault(f"{scheduled.get('reason', 'Unschedulable')}: {why}".rstrip(":. "))
    started = seconds(status.get("startTime") or pod["metadata"].get("creationTimestamp"))
    initialized = max(started, seconds(condition(pod, "Initialized").get("lastTransitionTime")))
    restarts_always = pod["spec"].get("restartPolicy", "Always") == "Always"
    for field, label, since, may_finish in (
        ("initContainerStatuses", "init container", started, True),
        ("containerStatuses", "container", initialized, not restarts_always),
    ):
        for container in status.get(field) or ():
            if may_finish and container["state"].get("terminated", {}).get("exitCode") == 0:
                continue
            own = [each for each in events if _is_about(each, container)]
            found = _cannot_start(container, own, since) or _crash(container, own, now)
            if found := found or _failing_probe(container, own):
                yield replace(found, message=f"{label} {container['name']}: {found.message}")
    if _is_being_set_up(pod):
        yield from _setup_faults(events, now)


def _is_about(event: Object, container: Object) -> bool:
    path: str = event["involvedObject"].get("fieldPath", "")
    return path.endswith(f"{{{container['name']}}}")


def _cannot_start(container: Object, events: Sequence[Object], since: float) -> Fault | None:
    waiting, image = container["state"].get("waiting", {}), container.get("image", "")
    reason = waiting.get("reason", "")
    if reason in ("InvalidImageName", "ErrImageNeverPull"):
        return Fault(f'{reason}: image "{image}"', fatal_at=0)
    # The Events say when the first attempt failed, which can be long after a slow pull began.
    failures = [each for each in events if each.get("reason") == "Failed"]
    last_exit = seconds(container.get("lastState", {}).get("terminated", {}).get("finishedAt"))
    since = max(min(map(first_seen, failures), default=since), last_exit)
    if reason in _PULL_FAILURES:
        # A kubelet alternates between these reasons, and only some have the registry's answer.
        said = " ".join(each.get("message", "") for each in (waiting, *failures))
        said = said.replace(image, "").lower()
        details = (f" ({words})" for words, sign in _PULL_DETAILS.items() if re.search(sign, said))
        message = f'ImagePullBackOff: Back-off pulling image "{image}"{next(details, "")}'
        return Fault(message, since + PULL_PATIENCE_SECONDS)
    if reason == "CreateContainerConfigError":
        return Fault(f"{reason}: {waiting.get('message', '')}", since + PATIENCE_SECONDS)
    return Fault(reason, since + PATIENCE_SECONDS) if reason == "CreateContainerError" else None


def _crash(container: Object, events: Sequence[Object], now: float) -> Fault | None:
    state, restarts = container["state"], container.get("restartCount", 0)
    is_backing_off = state.get("waiting", {}).get("reason") == "CrashLoopBackOff"
    ended = state.get("terminated") or container.get("lastState", {}).get("terminated") or {}
    if not (ended or is_backing_off):
        return None
    # A container that could not be started has no start time.
    began = seconds(ended.get("startedAt"))
    last_run = seconds(ended.get("finishedAt")) - began if began > 0 else 0
    is_looping = is_backing_off or (restarts > 0 and last_run < _LONG_RUN_SECONDS)
    if "running" in state:
        uptime = now - seconds(state["running"].get("startedAt"))
        proof = min(_LONG_RUN_SECONDS, max(_SHORTEST_PROOF_SECONDS, 2 * last_run))
        if not is_looping or uptime >= proof or (restarts < 2 and container.get("ready")):
            return None
        # It stays fatal between crashes, until the container outlasts its previous run.
        is_fatal = restarts > _FATAL_RESTARTS and uptime < last_run + _RUN_VARIATION_SECONDS
    else:
        is_fatal = is_looping and restarts >= _FATAL_RESTARTS
    message = f"exit code {ended['exitCode']}" if "exitCode" in ended else "it keeps exiting"
    if ended.get("reason") not in (None, "Error", "Completed"):
        message += f" ({ended['reason']})"
    if probe := _failed_probe(events, "Liveness", "Startup"):
        message += f", and its {probe} probe fails"
    message = f"CrashLoopBackOff: {message}" if is_looping else message
    return Fault(message, 0 if is_fatal else NEVER, is_crash=True)


def _failing_probe(container: Object, events: Sequence[Object]) -> Fault | None:
    if "running" not in container["state"] or container.get("ready"):
        return None
    probe = _failed_probe(events, "Readiness", "Startup", "Liveness")
    return Fault(f"its {probe} probe fails") if probe else None


def _failed_probe(events: Sequence[Object], *probes: str) -> str:
    said = [each.get("message", "") for each in events if each.get("reason") == "Unhealthy"]
    return next((name.lower() for name in probes if any(it.startswith(name) for it in said)), "")


def _is_being_set_up(pod: Object) -> bool:
    """Whether the Pod still waits for its volumes or its network. Their Events outlast the wait."""
    status = pod.get("status") or {}
    containers = (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ()))
    reasons = {each["state"].get("waiting", {}).get("reason") for each in containers}
    has_sandbox = condition(pod, "PodReadyToStartContainers").get("status") == "True"
    return not has_sandbox and reasons <= {"ContainerCreating", "PodInitializing"}


def _setup_faults(events: Sequence[Object], now: float) -> Iterator[Fault]:
    for event in events:
        reason, said = event.get("reason"), event.get("message", "")
        if reason not in _SETUP_FAILURES or now - last_seen(event) > _LONG_RUN_SECONDS:
            continue
        if missing := _MISSING.search(said):
            yield Fault(f"{reason}: {missing[0]}", first_seen(event) + PATIENCE_SECONDS)
        else:
            volume = re.search(r'volume "[^"]+"', said)
            yield Fault(f"{reason}: {volume[0]}" if volume else reason)
