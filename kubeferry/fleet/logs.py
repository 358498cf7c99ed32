"""Reads the logs of a workload's Pods, each in a thread, and masks their Secrets' values."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace

from kubeferry.apis import marks
from kubeferry.core.errors import BadInput
from kubeferry.core.keys import SECRETS, Key, Object
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.fleet.members import Failures, Parallel
from kubeferry.fleet.pod_search import FoundPod, PodSearch
from kubeferry.kube.errors import Forbidden
from kubeferry.kube.log import LogOptions
from kubeferry.telemetry.redaction import mask, secret_values

_DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"
_READS_FOR_EACH_CLUSTER = 8
# Shorter values, such as `true` or `admin`, would be masked all over a log.
_SHORTEST_SECRET = 6


@dataclass(frozen=True)
class _Lines:
    pod: Key
    lines: Sequence[str]


class Logs:
    def __init__(self, options: LogOptions) -> None:
        self._options = options
        self._pods: dict[Key, Object] = {}

    def read(
        self,
        snapshot: Snapshot,
        search: PodSearch,
        failures: Failures,
        on_lines: Callable[[Key, Sequence[str]], None] | None = None,
    ) -> None:
        """Passes lines to `on_lines` as they arrive, or else keeps them for `document`.

        A Pod is read as soon as it is found, so a slow cluster delays no other.
        """
        work = Parallel[FoundPod | _Lines]()
        slots = defaultdict[str, threading.Semaphore](
            lambda: threading.Semaphore(_READS_FOR_EACH_CLUSTER)
        )
        for clusters in search.rounds():
            for name in clusters:
                work.start(search.start_at(name))
            for item in work:
                if isinstance(item, _Lines):
                    (on_lines or self._keep)(item.pod, item.lines)
                elif (key := item.key) not in self._pods:
                    options = replace(self._options, container=self._container(item.obj))
                    place = {"cluster": key.cluster, "namespace": key.namespace, "name": key.name}
                    self._pods[key] = place | {"container": options.container, "lines": []}
                    work.start(_read(snapshot, item, options, slots[key.cluster], failures))
        if not (self._pods or failures.entries):
            raise BadInput(search.why_none())

    def document(self) -> Object:
        return {"pods": [self._pods[key] for key in sorted(self._pods)]}

    def _container(self, pod: Object) -> str:
        names = [each["name"] for each in pod["spec"]["containers"]]
        default = marks.annotations(pod).get(_DEFAULT_CONTAINER, "")
        return self._options.container or (default if default in names else names[0])

    def _keep(self, pod: Key, lines: Sequence[str]) -> None:
        self._pods[pod]["lines"] += lines


def _read(
    snapshot: Snapshot,
    pod: FoundPod,
    options: LogOptions,
    slots: threading.Semaphore,
    failures: Failures,
) -> Iterator[_Lines]:
    key = pod.key
    # A followed log would never give its slot back.
    with nullcontext() if options.follow else slots, failures.noting(key.cluster, key.name):
        secrets = _secrets_of(snapshot, pod)
        try:
            batches = snapshot.clients.of(key.cluster).log(key, options)
        except Forbidden as error:
            if 'resource "pods/log"' not in str(error):
                raise
            raise Forbidden(f"{error}; grant `get` on pods/log there") from None
        for lines in batches:
            text = "\n".join(lines)
            quoted = [each for each in secrets if each in text]
            yield _Lines(key, [mask(line, quoted) for line in lines])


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
