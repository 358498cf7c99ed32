"""The statuses and Events that a kubelet would report for a Pod. No container really runs.

The tag of an image chooses what its container does, alone or as the last word, as in `2-crash`:

    bad, typo   cannot be pulled
    crash       exits with code 1 at once
    oom         is OOMKilled at once
    flap        is ready for 8 s of every 14, and exits with code 1 in between
    unready     runs, but its readiness probe fails
    done, fail  exits after a second, with code 0 or 1, as a Job's container does

Any other container runs and is ready, and any other init container succeeds. An image whose name
has a capital letter is invalid.
"""

from dataclasses import dataclass, field

from kubeferry.core import times
from kubeferry.core.keys import Object

_FIRST_BACK_OFF_SECONDS, _LONGEST_BACK_OFF_SECONDS = 10, 300
_PULL_ERROR_SECONDS = 1


@dataclass(frozen=True)
class _Run:
    seconds: float
    exit_code: int
    reason: str = "Error"
    is_ready: bool = False
    #: The wait before each restart. If None, it starts at 0 and then doubles from 10 s.
    pause: float | None = None


_COMPLETES = _Run(0, 0, "Completed")
_RUNS = {
    "crash": _Run(0, 1),
    "oom": _Run(0, 137, "OOMKilled"),
    "flap": _Run(8, 1, is_ready=True, pause=6),
    "done": _Run(1, 0, "Completed", is_ready=True),
    "fail": _Run(1, 1, is_ready=True),
}


@dataclass(frozen=True)
class Missing:
    """A ConfigMap or Secret that a Pod needs, and that does not exist."""

    #: As a kubelet words it: `configmap "settings" not found`.
    message: str
    #: What needs it: a volume, or else a container's environment.
    volume: str = ""
    container: str = ""


@dataclass
class Report:
    status: Object = field(default_factory=dict)
    #: The Warning Events so far, each as its reason, the field that it is about, and its message.
    warnings: list[tuple[str, str, str]] = field(default_factory=list)


def report(pod: Object, started: float, now: float, missing: Missing | None = None) -> Report:
    """Returns what a kubelet says at `now` about a Pod that it took on at `started`."""
    found, spec = Report(), pod["spec"]
    policy, status = spec.get("restartPolicy", "Always"), found.status
    has_volumes = not (missing and missing.volume)
    if missing and missing.volume:
        failure = f'MountVolume.SetUp failed for volume "{missing.volume}" : {missing.message}'
        found.warnings.append(("FailedMount", "", failure))
    is_initialized = True
    for group, name in (
        ("initContainers", "initContainerStatuses"),
        ("containers", "containerStatuses"),
    ):
        for container in spec.get(group, ()):
            must_finish = group == "initContainers" and "restartPolicy" not in container
            if not (has_volumes and is_initialized):
                reason = "PodInitializing" if "initContainers" in spec else "ContainerCreating"
                state, warnings = _waiting(reason), list[tuple[str, str]]()
            elif missing and missing.container == container["name"]:
                state = _waiting("CreateContainerConfigError", missing.message)
                warnings = [("Failed", f"Error: {missing.message}")]
            else:
                own_policy = "OnFailure" if must_finish and policy == "Always" else policy
                state, warnings = _state(container["image"], must_finish, own_policy, started, now)
            is_initialized &= not must_finish or _exit_code(state) == 0
            identity = {"name": container["name"], "image": container["image"], "imageID": ""}
            defaults = {"ready": False, "restartCount": 0, "started": "running" in state["state"]}
            status.setdefault(name, []).append(identity | defaults | state)
            path = f"spec.{group}{{{container['name']}}}"
            found.warnings += ((reason, path, message) for reason, message in warnings)
    is_ready = all(each["ready"] for each in status["containerStatuses"])
    conditions = {
        "PodScheduled": True,
        "PodReadyToStartContainers": has_volumes,
        "Initialized": is_initialized,
        "ContainersReady": is_ready,
        "Ready": is_ready,
    }
    status["conditions"] = [{"type": name, "status": str(it)} for name, it in conditions.items()]
    status |= {"phase": _phase(status), "startTime": stamp(started)}
    return found


def stamp(seconds: float) -> str:
    return times.at(seconds).partition(".")[0] + "Z"


def _state(
    image: str, must_finish: bool, policy: str, started: float, now: float
) -> tuple[Object, list[tuple[str, str]]]:
    repository, _, tag = image.partition(":")
    word = tag.rpartition("-")[2]
    if repository != repository.lower():
        message = f'Failed to apply default image tag "{image}": invalid reference format'
        return _waiting("InvalidImageName", message), [("InspectFailed", message)]
    if word in ("bad", "typo"):
        error = f'rpc error: code = NotFound desc = failed to resolve "{image}": not found'
        warnings = [("Failed", f'Failed to pull image "{image}": {error}')]
        if now - started < _PULL_ERROR_SECONDS:
            return _waiting("ErrImagePull", error), warnings
        return _waiting("ImagePullBackOff", f'Back-off pulling image "{image}"'), warnings
    if run := _RUNS.get(word, _COMPLETES if must_finish else None):
        state = _restarting(run, policy, started, now)
        back_off = ("BackOff", "Back-off restarting failed container")
        return state, [back_off] if "waiting" in state["state"] else []
    running = {"state": {"running": {"startedAt": stamp(started)}}, "ready": word != "unready"}
    probe = ("Unhealthy", "Readiness probe failed: HTTP probe failed with statuscode: 503")
    return running, [] if running["ready"] else [probe]


def _restarting(run: _Run, policy: str, began: float, now: float) -> Object:
    restarts, last_state = 0, dict[str, Object]()
    while True:
        status: Object = {"restartCount": restarts, "lastState": last_state}
        ended = began + run.seconds
        if now < ended:
            running = {"running": {"startedAt": stamp(began)}}
            return status | {"state": running, "ready": run.is_ready}
        period = {"startedAt": stamp(began), "finishedAt": stamp(ended)}
        last_state = {"terminated": {"exitCode": run.exit_code, "reason": run.reason, **period}}
        if policy == "Never" or (policy == "OnFailure" and run.exit_code == 0):
            return status | {"state": last_state}
        doubled = min(_LONGEST_BACK_OFF_SECONDS, _FIRST_BACK_OFF_SECONDS * 2 ** (restarts - 1))
        pause = run.pause or (doubled if restarts else 0)
        if now < ended + pause:
            message = f"back-off {pause:.0f}s restarting failed container"
            return status | _waiting("CrashLoopBackOff", message) | {"lastState": last_state}
        restarts, began = restarts + 1, ended + pause


def _waiting(reason: str, message: str = "") -> Object:
    return {"state": {"waiting": {"reason": reason, "message": message}}}


def _exit_code(container: Object) -> int | None:
    code: int | None = container["state"].get("terminated", {}).get("exitCode")
    return code


def _phase(status: Object) -> str:
    containers = status["containerStatuses"]
    codes = [_exit_code(each) for each in containers]
    if any(map(_exit_code, status.get("initContainerStatuses", ()))):
        return "Failed"
    if None not in codes:
        return "Failed" if any(codes) else "Succeeded"
    have_run = ("waiting" not in each["state"] or each.get("lastState") for each in containers)
    return "Running" if all(have_run) else "Pending"
