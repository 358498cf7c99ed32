"""Reads the logs of a workload's Pods, each in a thread, and masks their Secrets' values."""

import math
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace

from kubeferry.apis import marks
from kubeferry.core.errors import BadInput, KubeferryError
from kubeferry.core.keys import SECRETS, Key, Object
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.fleet.members import Failures, Parallel
from kubeferry.fleet.pod_search import FoundPod, PodSearch
from kubeferry.fleet.visibility.secrets import SecretValues
from kubeferry.kube.errors import Forbidden
from kubeferry.kube.log import LogOptions
from kubeferry.kube.stream import Stream
from kubeferry.telemetry.redaction import mask, secret_values

_READS_FOR_EACH_CLUSTER = 8
# Shorter values, such as `true` or `admin`, would be masked all over a log.
_SHORTEST_SECRET = 6


@dataclass(frozen=True)
class Lines:
    """A part of one container's log. The first part of each log is empty."""

    pod: Key
    container: str
    lines: Sequence[str] = ()


class Logs:
    def __init__(self, options: LogOptions, max_followed: float = math.inf) -> None:
        self._options = options
        self._max_pods = max_followed if options.follow else math.inf
        self._streams: list[Stream] = []
        self._is_stopped = False

    def read(
        self,
        snapshot: Snapshot,
        search: PodSearch,
        failures: Failures,
        on_lines: Callable[[Lines], None],
    ) -> None:
        """Passes lines to `on_lines` as they arrive.

        A Pod is read as soon as it is found, so a slow cluster delays no other.
        """
        work, pods = Parallel[FoundPod | Lines](), set[Key]()
        secrets = SecretValues(snapshot, search.may_read)
        slots = defaultdict[str, threading.Semaphore](
            lambda: threading.Semaphore(_READS_FOR_EACH_CLUSTER)
        )
        for clusters in search.rounds():
            for name in clusters:
                work.start(search.start_at(name))
            for item in work:
                if isinstance(item, Lines):
                    on_lines(item)
                elif item.key not in pods and not self._is_stopped:
                    pods.add(item.key)
                    if len(pods) > self._max_pods:
                        self.stop()
                        continue
                    on_lines(Lines(item.key, self._container(item, secrets)[1]))
                    slot = slots[item.key.cluster]
                    work.start(self._read_one(snapshot, item, slot, failures, secrets))
        if len(pods) > self._max_pods:
            raise BadInput(
                f"at most {self._max_pods} Pods can be followed at once; name a Pod or a --cluster"
            )
        if not (pods or failures.entries):
            raise BadInput(search.why_none())

    def stop(self) -> None:
        """Makes `read` return soon. Any thread may call it."""
        self._is_stopped = True
        for stream in self._streams:
            stream.interrupt()

    def _opened(self, stream: Stream) -> None:
        self._streams.append(stream)
        if self._is_stopped:
            stream.interrupt()

    def _container(self, pod: FoundPod, known: SecretValues) -> tuple[str, str]:
        """Returns the name of the container to read, and what the reader may know it as."""
        shown = known.container_names(pod.owned) if pod.owned else {}
        if asked := self._options.container:
            return next((name for name in shown if shown[name] == asked), asked), asked
        names = [each["name"] for each in pod.obj["spec"]["containers"]]
        default = marks.annotations(pod.obj).get(marks.DEFAULT_CONTAINER, "")
        name = default if default in names else names[0]
        return name, shown.get(name, name)

    def _read_one(
        self,
        snapshot: Snapshot,
        pod: FoundPod,
        slots: threading.Semaphore,
        failures: Failures,
        known: SecretValues,
    ) -> Iterator[Lines]:
        container, shown = self._container(pod, known)
        key, options = pod.key, replace(self._options, container=container)
        # A followed log would never give its slot back.
        with nullcontext() if options.follow else slots, failures.noting(key.cluster, key.name):
            if self._is_stopped:
                return
            secrets = _secrets_of(snapshot, pod)
            if pod.owned:
                secrets |= _with_their_lines(known.around(pod.owned))
            try:
                batches = snapshot.clients.of(key.cluster).log(key, options, self._opened)
            except KubeferryError as error:
                if isinstance(error, Forbidden) and 'resource "pods/log"' in str(error):
                    raise Forbidden(f"{error}; grant `get` on pods/log there") from None
                # The kubelet's refusal names the container.
                error.args = (mask(str(error), secrets),)
                raise
            for lines in batches:
                text = "\n".join(lines)
                quoted = [each for each in secrets if each in text]
                yield Lines(key, shown, [mask(line, quoted) for line in lines])


class Transcript:
    """Keeps logs for a document."""

    def __init__(self) -> None:
        self._pods: dict[Key, Object] = {}

    def add(self, part: Lines) -> None:
        key = part.pod
        place = {"cluster": key.cluster, "namespace": key.namespace, "name": key.name}
        entry = self._pods.setdefault(key, place | {"container": part.container, "lines": []})
        entry["lines"] += part.lines

    def document(self) -> Object:
        return {"pods": [self._pods[key] for key in sorted(self._pods)]}


def _with_their_lines(values: set[str]) -> set[str]:
    """A log is masked line by line, so a value of several lines would not be found whole."""
    lines = (line.strip() for each in values for line in each.splitlines())
    return values | {each for each in lines if len(each) >= _SHORTEST_SECRET}


def _secrets_of(snapshot: Snapshot, pod: FoundPod) -> set[str]:
    """Returns the values of the Secrets that a Pod uses, as far as we may read those."""
    values: set[str] = set()
    for name in set(_secret_names(pod.obj["spec"])):
        with suppress(Forbidden):
            values.update(
                secret_values(snapshot.clients.read(replace(pod.key, gvr=SECRETS, name=name)))
            )
    return {value for value in values if len(value) >= _SHORTEST_SECRET}


def _secret_names(node: object) -> Iterator[str]:
    """Secrets are named in volumes, projections and variables, so the whole spec is searched."""
    if isinstance(node, list):
        for inner in node:
            yield from _secret_names(inner)
    elif isinstance(node, dict):
        for field, inner in node.items():
            if field in ("secret", "secretRef", "secretKeyRef") and isinstance(inner, dict):
                yield from filter(None, (inner.get("name"), inner.get("secretName")))
            else:
                yield from _secret_names(inner)
