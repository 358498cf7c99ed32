"""One entry for each mode: where its sources live, where their copies go, and what asks for it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

from tests.support import kubefed, objects

GROUP = "faults.example.com"


@dataclass(frozen=True)
class Mode:
    #: Also the namespace of its sources, and the start of their names.
    name: str
    #: Takes a namespace, a name and the content.
    source: Callable
    #: Takes the rig and the namespace, and returns the policy to create.
    set_up: Callable
    members: tuple[str, ...]
    home: str = "hub"
    in_source: tuple[str, ...] = ("data",)
    in_copy: tuple[str, ...] = ("data",)
    #: The copy's type, if it is not the source's.
    copied_as: dict | None = None

    @property
    def sources(self):
        return self.source(self.name, "", {})

    @property
    def copies(self):
        return self.copied_as or objects.type_of(self.sources)

    def owns(self, obj):
        return obj["metadata"].get("name", "").startswith(f"{self.name}-")


def content(obj, path):
    return reduce(lambda inner, name: inner.get(name, {}), path, obj)


def _propagation(rig, ns):
    return objects.propagation(ns, objects.CONFIGMAPS)


def _offer(ns, name, spec):
    return objects.offer(GROUP, ns, "us", name, **spec)


def _replication(rig, ns):
    rig.ferry.grant(GROUP, [GROUP])
    for name in ("hub", "us"):
        rig.clusters[name].serves(objects.crd(GROUP, "Offer"))
    return objects.replication(ns, objects.replicated(GROUP), clusters=["us"])


def _reflection(rig, ns):
    return objects.reflection(ns, ns, cluster="us", resources=[objects.CONFIGMAPS])


def _federated(ns, name, data):
    return kubefed.federated(objects.configmap(ns, name, data))


def _federation(rig, ns):
    rig.ferry.cli("install", "--kubefed")
    return kubefed.federated_namespace(ns)


MODES = (
    Mode("propagated", objects.configmap, _propagation, ("eu", "us")),
    Mode("replicated", _offer, _replication, ("us",), in_source=("spec",), in_copy=("spec",)),
    Mode("reflected", objects.configmap, _reflection, ("us",)),
    Mode(
        "federated",
        _federated,
        _federation,
        ("eu", "us"),
        in_source=("spec", "template", "data"),
        copied_as=objects.CONFIGMAPS,
    ),
)
