"""Describes Pods and Events for the failure report, and chooses the log to show first."""

import time
from collections.abc import Iterable, Iterator, Sequence

from kubeferry.core.keys import Object
from kubeferry.fleet.failure.replies import Container, Event, LogLocation, Pod
from kubeferry.fleet.visibility.ownership import Owned
from kubeferry.fleet.visibility.secrets import SecretValues, masked
from kubeferry.kinds.pod_faults import fault_of, is_ready, last_seen

_MAX_EVENTS = 10


def cause_of(pod: Object, events: Sequence[Object]) -> str:
    status = pod.get("status") or {}
    if fault := fault_of(pod, events, time.time()):
        return fault.message
    said = filter(None, (status.get("reason"), status.get("message")))
    return ": ".join(said) if status.get("phase") == "Failed" else ""


def worst_first(pods: Iterable[Object], events: Sequence[Object]) -> list[Object]:
    """Among equals the newest comes first, as it is of the latest release."""

    def rank(pod: Object) -> tuple[bool, bool, str]:
        has_cause = bool(cause_of(pod, about(pod, events)))
        return has_cause, not is_ready(pod), pod["metadata"]["creationTimestamp"]

    return sorted(pods, key=rank, reverse=True)


def about(obj: Object, events: Sequence[Object]) -> list[Object]:
    return [it for it in events if it["involvedObject"].get("uid") == obj["metadata"]["uid"]]


def describe_pod(owned: Owned, events: Sequence[Object], known: SecretValues) -> Pod:
    pod, metadata, secrets = owned.obj, owned.obj["metadata"], known.around(owned)
    return Pod(
        namespace=metadata["namespace"],
        name=metadata["name"],
        phase=(pod.get("status") or {}).get("phase", "Pending"),
        ready=is_ready(pod),
        node=pod["spec"].get("nodeName", ""),
        cause=masked(cause_of(pod, events), secrets),
        created=metadata["creationTimestamp"],
        containers=list(_containers(owned, known, secrets)),
        events=describe_events(owned, events, known, secrets),
    )


def describe_events(
    subject: Owned, events: Iterable[Object], known: SecretValues, secrets: set[str]
) -> list[Event]:
    return [
        Event(
            type=each.get("type", ""),
            reason=masked(each.get("reason", ""), secrets),
            message=masked(known.text(subject, each.get("message", "")), secrets),
            count=(each.get("series") or each).get("count") or 1,
            last_seen=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(last_seen(each))),
        )
        for each in sorted(events, key=last_seen, reverse=True)[:_MAX_EVENTS]
    ]


def first_log(pods: Iterable[Pod]) -> LogLocation | None:
    """Returns the log of the first container that has run, and is not well."""
    for pod in pods:
        for each in pod.containers:
            has_run = each.state != "Waiting" or each.has_previous
            is_done = each.state == "Terminated" and each.exit_code == 0 and not each.restarts
            is_crashing = each.has_previous and bool(pod.cause)
            if has_run and not is_done and (is_crashing or not each.ready):
                previous = is_crashing and each.state != "Terminated"
                return LogLocation(
                    namespace=pod.namespace, pod=pod.name, container=each.name, previous=previous
                )
    return None


def _containers(owned: Owned, known: SecretValues, secrets: set[str]) -> Iterator[Container]:
    pod, names = owned.obj, known.container_names(owned)
    for field in ("initContainer", "container"):
        reported = (pod.get("status") or {}).get(f"{field}Statuses") or ()
        for spec in pod["spec"].get(f"{field}s") or ():
            status: Object = next((it for it in reported if it["name"] == spec["name"]), {})
            state, details = next(iter((status.get("state") or {"waiting": {}}).items()))
            earlier = status.get("lastState", {}).get("terminated", {})
            message = details.get("message") or earlier.get("message", "")
            yield Container(
                name=names[spec["name"]],
                image=masked(known.text(owned, spec.get("image", "")), secrets),
                init=field == "initContainer",
                ready=bool(status.get("ready")),
                restarts=status.get("restartCount", 0),
                state=state.title(),
                reason=details.get("reason", ""),
                message=masked(known.text(owned, message), secrets),
                exit_code=details.get("exitCode", earlier.get("exitCode")),
                has_previous=bool(earlier),
            )
