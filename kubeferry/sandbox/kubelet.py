"""A stand-in kubelet. It writes Pods' statuses, and leaves their owners' to the controllers.

`containers.py` says how an image's tag chooses what its container does.
"""

import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self

from kubeferry.apis import marks
from kubeferry.apis.selectors import Scope
from kubeferry.core.errors import KubeferryError
from kubeferry.core.hashing import digest
from kubeferry.core.keys import CONFIGMAPS, EVENTS, GVR, PODS, SECRETS, Key, Object
from kubeferry.kube.client import Client, conditional
from kubeferry.sandbox import containers
from kubeferry.sandbox.containers import Missing, stamp

_POLL_SECONDS = 0.15
_ENDED = ("Succeeded", "Failed")


@dataclass
class PodRun:
    """A Pod that the kubelet took on. Times are in seconds since 1970."""

    key: Key
    labels: Mapping[str, str]
    images: list[str]
    #: When the kubelet first saw the Pod, and when it reported that the Pod had ended.
    seen_at: float
    ended_at: float | None = None
    #: The status that was last written, without its conditions' times.
    status: Object = field(default_factory=dict)
    #: The Pod's start as it is reported, which includes the head start.
    started: float = 0
    is_waiting_for_config: bool = True
    warnings: set[tuple[str, str, str]] = field(default_factory=set)


class Kubelet:
    """Runs the Pods of one namespace, or of all, on several clusters. Use it in a `with` block."""

    def __init__(self, clusters: Mapping[str, Client], namespace: str = "") -> None:
        self._clusters, self._namespace = clusters, namespace
        #: The names of the clusters on which no further Pod starts.
        self.stalled: set[str] = set()
        #: A new Pod is reported as if it had started this many seconds ago, so that a fault that
        #: takes a minute to count does so at once.
        self.head_start: float = 0
        self._runs: dict[str, PodRun] = {}
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._work, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()

    @property
    def ran(self) -> list[PodRun]:
        """Every Pod that was started, in order, including those that are gone."""
        return list(self._runs.values())

    def _work(self) -> None:
        while not self._stopping.wait(_POLL_SECONDS):
            for name, client in self._clusters.items():
                with suppress(KubeferryError):
                    for pod in client.list(Scope(name, PODS, self._namespace), metadata_only=False):
                        with suppress(KubeferryError):
                            self._sync(client, Key.of(name, PODS, pod), pod)

    def _sync(self, client: Client, key: Key, pod: Object) -> None:
        uid, now, has_ended = pod["metadata"]["uid"], time.time(), pod["status"]["phase"] in _ENDED
        run = self._runs.get(uid)
        if marks.is_terminating(pod):
            if not has_ended:
                _write(client, key, pod, {"phase": "Failed"})
            if run:
                run.ended_at = run.ended_at or now
            client.delete(key, {"uid": uid}, grace_seconds=0)
            return
        if has_ended or (run is None and key.cluster in self.stalled):
            return
        if run is None:
            images = [each["image"] for each in pod["spec"]["containers"]]
            run = PodRun(key, marks.labels(pod), images, now, started=now - self.head_start)
            self._runs[uid] = run
        missing = _first_missing(client, key, pod) if run.is_waiting_for_config else None
        if run.is_waiting_for_config and not missing:
            run.is_waiting_for_config, run.started = False, now - self.head_start
        found = containers.report(pod, run.started, now, missing)
        for warning in found.warnings:
            if warning not in run.warnings:
                _warn(client, key, pod, warning, run.started)
                run.warnings.add(warning)
        # Only a change is written, so that a test can overwrite the status.
        if found.status != run.status:
            _write(client, key, pod, _with_times(found.status, pod, run))
            run.status = found.status
            run.ended_at = now if found.status["phase"] in _ENDED else None


def _write(client: Client, key: Key, pod: Object, status: Object) -> None:
    client.patch_status(key, conditional({"status": status}, {"uid": pod["metadata"]["uid"]}))


def _with_times(status: Object, pod: Object, run: PodRun) -> Object:
    earlier = {
        (each["type"], each["status"]): each.get("lastTransitionTime")
        for each in pod["status"].get("conditions", ())
    }
    changed = stamp(time.time() if run.status else run.started)
    conditions = [
        each | {"lastTransitionTime": earlier.get((each["type"], each["status"])) or changed}
        for each in status["conditions"]
    ]
    return status | {"conditions": conditions, "podIP": "10.0.0.7", "podIPs": [{"ip": "10.0.0.7"}]}


def _warn(
    client: Client, key: Key, pod: Object, warning: tuple[str, str, str], since: float
) -> None:
    reason, path, message = warning
    uid = pod["metadata"]["uid"]
    about = {"apiVersion": "v1", "kind": "Pod", "namespace": key.namespace, "name": key.name}
    event = {
        "metadata": {"name": f"{key.name}.{digest([uid, warning])}"},
        "involvedObject": about | {"uid": uid, "fieldPath": path},
        "type": "Warning",
        "reason": reason,
        "message": message,
        "source": {"component": "kubelet"},
        "count": 1,
        "firstTimestamp": stamp(since),
        "lastTimestamp": stamp(time.time()),
    }
    client.create(Key(key.cluster, EVENTS, key.namespace, ""), event)


def _first_missing(client: Client, pod_key: Key, pod: Object) -> Missing | None:
    for gvr, reference, volume, container in _references(pod["spec"]):
        name = reference.get("name") or reference["secretName"]
        key = Key(pod_key.cluster, gvr, pod_key.namespace, name)
        if not (reference.get("optional") or client.get(key)):
            kind = gvr.resource.removesuffix("s")
            return Missing(f'{kind} "{name}" not found', volume, container)
    return None


def _references(spec: Object) -> Iterator[tuple[GVR, Object, str, str]]:
    """Yields each reference to a ConfigMap or Secret, with the volume or container that has it."""
    types = {"configMap": CONFIGMAPS, "secret": SECRETS}
    for volume in spec.get("volumes", ()):
        yield from ((types[it], volume[it], volume["name"], "") for it in types if it in volume)
    for container in (*spec.get("initContainers", ()), *spec.get("containers", ())):
        values = (each.get("valueFrom", {}) for each in container.get("env", ()))
        for source in (*container.get("envFrom", ()), *values):
            for name, gvr in types.items():
                if reference := source.get(f"{name}Ref") or source.get(f"{name}KeyRef"):
                    yield gvr, reference, "", container["name"]
