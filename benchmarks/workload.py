"""The objects, and the three ways of copying them: directly, by Kopf, and by kubeferry."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count, islice
from typing import TypeVar

import orjson

from benchmarks.lab import PATIENCE, Lab
from kubeferry.apis.kinds import ReadyCondition
from kubeferry.apis.selectors import Scope
from kubeferry.clusters.hub import new_object
from kubeferry.core.keys import CONFIGMAPS, GVR, HUB, SERVICE_ACCOUNTS, Key, Object
from kubeferry.kube.client import Client
from kubeferry.modes.propagation.types import PROPAGATION

Item = TypeVar("Item")

_THREADS = 16
_edits = count()


@dataclass(frozen=True)
class Sample:
    gvr: GVR
    kind: str
    content: Object
    #: As `kubectl apply` makes it, with the whole object repeated in an annotation.
    by_kubectl: bool = False

    def at(self, key: Key) -> Object:
        obj = new_object(key, self.kind, **self.content)
        if self.by_kubectl:
            applied = orjson.dumps(obj).decode()
            obj["metadata"]["annotations"] = {
                "kubectl.kubernetes.io/last-applied-configuration": applied
            }
        return obj

    @property
    def entry(self) -> Object:
        return {"apiVersion": self.gvr.api_version, "kind": self.kind}


CONFIGMAP = Sample(CONFIGMAPS, "ConfigMap", {"data": {"payload": "x" * 1024}})
POD_SPEC = {"containers": [{"name": "web", "image": "web:1"}]}
_APP = {"app": "web"}
_TEMPLATE = {"metadata": {"labels": _APP}, "spec": POD_SPEC}
DEPLOYMENT = Sample(
    GVR("apps", "v1", "deployments"),
    "Deployment",
    {"spec": {"selector": {"matchLabels": _APP}, "template": _TEMPLATE}},
)
#: The three objects of a small app.
APP = (CONFIGMAP, DEPLOYMENT, Sample(SERVICE_ACCOUNTS, "ServiceAccount", {}))


def in_parallel(do: Callable[[Item], object], items: Iterable[Item]) -> None:
    with ThreadPoolExecutor(_THREADS) as pool:
        for _ in pool.map(do, items):
            pass


def write(
    lab: Lab, clusters: Sequence[str], namespace: str, number: int, sample: Sample = CONFIGMAP
) -> None:
    keys = (Key(each, sample.gvr, namespace, f"c{n}") for n in range(number) for each in clusters)
    in_parallel(lambda key: bool(lab.clients[key.cluster].apply(key, sample.at(key))), keys)


def propagate(
    lab: Lab, namespace: str, *resources: Object, name: str = "all", **more: object
) -> Key:
    key = PROPAGATION.key(name, namespace)
    spec = {"resources": resources, "placement": {"clusterSelector": {}}, **more}
    lab.hub.apply(key, new_object(key, PROPAGATION.name, spec=spec))
    return key


def is_synced(lab: Lab, policy: Key) -> bool:
    return ReadyCondition.of(lab.hub.get(policy) or {}).reason == "Synced"


def direct_rate(lab: Lab, number: int, sample: Sample = CONFIGMAP) -> float:
    """The limit: a lean client that only applies the same copies to the members."""
    namespace, started = lab.new_namespace(), time.perf_counter()
    write(lab, lab.members, namespace, number, sample)
    return number * len(lab.members) / (time.perf_counter() - started)


def kopf_rate(lab: Lab, number: int) -> float:
    """Measured from the first copy to the last, so the operator's start does not count."""
    namespace = sources(lab, number)
    with watching(lab.clients[lab.members[-1]], CONFIGMAPS, namespace) as seen:
        lab.run("kopf_operator", namespace, *lab.members)
        times = [time.perf_counter() for _ in islice(seen, number)]
    lab.sandbox.processes.stop("kopf_operator")
    return (number - 1) * len(lab.members) / (times[-1] - times[0])


def sources(lab: Lab, number: int, sample: Sample = CONFIGMAP) -> str:
    """Returns their namespace."""
    namespace = lab.new_namespace()
    write(lab, [HUB], namespace, number, sample)
    return namespace


def first_sync_rate(
    lab: Lab, number: int, sample: Sample = CONFIGMAP, namespace: str = ""
) -> float:
    """From creating the policy until its status says that every copy is in sync."""
    namespace = namespace or sources(lab, number, sample)
    started = time.perf_counter()
    policy = propagate(lab, namespace, sample.entry)
    lab.wait(lambda: is_synced(lab, policy), pause=0.1)
    elapsed = time.perf_counter() - started
    for name in lab.members:
        if (
            copies := len(list(lab.clients[name].list(Scope(name, sample.gvr, namespace))))
        ) != number:
            raise RuntimeError(f"the policy is Ready with {copies} copies on {name}")
    return number * len(lab.members) / elapsed


@contextmanager
def watching(
    client: Client, gvr: GVR, namespace: str, name: str = ""
) -> Iterator[Iterator[Object]]:
    """The metadata of each change from now on."""
    scope = Scope(client.name, gvr, namespace, name)
    watch = client.watch(scope, client.current_version(scope), PATIENCE)
    events = (event for batch in watch.batches() for event in batch if event.type != "BOOKMARK")
    try:
        yield (event.obj["metadata"] for event in events)
    finally:
        watch.interrupt()


def edit(lab: Lab, key: Key) -> str:
    """Returns the value of the label `edit`, which no other edit has had."""
    value = str(next(_edits))
    lab.clients[key.cluster].patch(key, {"metadata": {"labels": {"edit": value}}})
    return value


def release(lab: Lab, deployment: Key, image: str = "web") -> None:
    """Gives a Deployment a tag of the image that none has had."""
    containers = [{"name": "web", "image": f"{image}:edit-{next(_edits)}"}]
    lab.hub.patch(deployment, {"spec": {"template": {"spec": {"containers": containers}}}})


def await_edit(seen: Iterator[Object], value: str) -> None:
    next(each for each in seen if each.get("labels", {}).get("edit") == value)


def edit_delays(lab: Lab, cluster: str, namespace: str, pause: float = 0.03) -> Iterator[float]:
    """Milliseconds from sending an edit until a watch on the first member sees it, without end."""
    with watching(lab.clients[lab.members[0]], CONFIGMAPS, namespace, "c0") as seen:
        while True:
            time.sleep(pause)
            started = time.perf_counter()
            await_edit(seen, edit(lab, Key(cluster, CONFIGMAPS, namespace, "c0")))
            yield (time.perf_counter() - started) * 1000
