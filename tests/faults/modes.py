"""One entry for each mode: where its sources live, where their copies go, and what asks for it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

from tests.support import kubefed, objects, tenants

GROUP = "faults.example.com"
#: In seconds. A resync or a patrol would mend what the suite is there to find.
NEVER = 86400


@dataclass(frozen=True)
class Mode:
    #: Also the namespace of its sources, and the start of their names.
    name: str
    #: Takes a namespace, a name and the content.
    source: Callable
    #: Takes the rig and the namespace, and creates the policy.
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
    rig.ferry.hub.create(objects.propagation(ns, objects.CONFIGMAPS))


def _offer(ns, name, spec):
    return objects.offer(GROUP, ns, "us", name, **spec)


def _replication(rig, ns):
    rig.ferry.grant(GROUP, [GROUP])
    for name in ("hub", "us"):
        rig.clusters[name].serves(objects.crd(GROUP, "Offer"))
    rig.ferry.hub.create(objects.replication(ns, objects.replicated(GROUP), clusters=["us"]))


def _reflection(rig, ns):
    rig.ferry.hub.create(objects.reflection(ns, ns, cluster="us", resources=[objects.CONFIGMAPS]))


def _federated(ns, name, data):
    return kubefed.federated(objects.configmap(ns, name, data))


def _federation(rig, ns):
    rig.ferry.cli("install", "--kubefed")
    rig.ferry.hub.create(kubefed.federated_namespace(ns))


def _tenancy(rig, _):
    rig.ferry.grant("tenants", ["node.k8s.io"])
    rig.ferry.cli("join", "tenant", "--member-context=tenant", "--role=tenant", "--host=us")
    rig.ferry.edit(tenants.policy("tenant"), patrolSeconds=NEVER)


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
    Mode("hosted", objects.configmap, _tenancy, ("us",), home="tenant"),
)
