"""What all of kubeferry's kinds share."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import orjson
from marshmallow import fields

from kubeferry.apis.marks import DOMAIN, STATUS, annotations
from kubeferry.apis.model import ListOf, Model, Nested, declare, integer, one_of, text
from kubeferry.core.keys import DNS_NAME, GVR, HUB, Key, Object

VERSION = "v1alpha1"


@dataclass(frozen=True)
class Foreign:
    """Describes a policy kind that another project, such as KubeFed, defines.

    Its schema has no fields for kubeferry's status, so that status is kept in an annotation. Only
    objects in one namespace take effect. That namespace is chosen when the kind is installed.
    """

    gvr: GVR
    #: Given an object, returns the status that the other project's schema expects.
    own_status: Callable[[Object], Object]
    #: The other project's finalizer. kubeferry removes it together with its own.
    finalizer: str
    #: The spec field that takes the place of `suspend`. The value Disabled suspends the policy.
    switch: str
    #: The command that installs the kind, for messages.
    install_command: str


@dataclass(frozen=True)
class Kind:
    """A kind that configures kubeferry: a policy kind, or RemoteCluster."""

    name: str
    doc: str
    spec: type[Model]
    status: type[Model]
    namespaced: bool = False
    #: Additional printer columns: heading and JSONPath.
    columns: tuple[tuple[str, str], ...] = ()
    #: A name that no object of this kind may have.
    reserved_name: str = ""
    foreign: Foreign | None = None
    #: For a plug-in's kind, which is in an API group of its own.
    plugin_gvr: GVR | None = None
    #: The types that a policy of this kind exchanges with a peer, given the policy's spec and the
    #: peer's name and labels. The peer gets rights to these on the hub.
    peer_types: Callable[[Object, str, dict[str, str]], Iterable[GVR]] | None = None

    @property
    def gvr(self) -> GVR:
        if self.foreign:
            return self.foreign.gvr
        return self.plugin_gvr or GVR(DOMAIN, VERSION, f"{self.name.lower()}s")

    @property
    def is_optional(self) -> bool:
        """Whether this kind's CRD is optional. A missing policy may then not have been deleted."""
        return bool(self.foreign or self.plugin_gvr)

    def key(self, name: str, namespace: str = "") -> Key:
        return Key(HUB, self.gvr, namespace, name)

    def status_of(self, obj: Object) -> Object:
        """Returns kubeferry's status of the object. A foreign kind keeps it in an annotation."""
        if not self.foreign:
            return obj.get("status") or {}
        try:
            status = orjson.loads(annotations(obj).get(STATUS, "{}"))
        except orjson.JSONDecodeError:
            return {}
        return status if isinstance(status, dict) else {}


def cluster_name() -> fields.String:
    return text(DNS_NAME, "the name of a RemoteCluster")


@dataclass(frozen=True, kw_only=True)
class Spec(Model):
    suspend: bool = declare(fields.Boolean(), "Stops all writes and deletes until unset.", False)


@dataclass(frozen=True, kw_only=True)
class Condition(Model):
    type: str = declare(fields.String(), "Ready, or Healthy.")
    status: str = declare(one_of("True", "False", "Unknown"), "Whether the condition holds.")
    reason: str = declare(fields.String(), "The cause, as one word.")
    message: str = declare(fields.String(), "The cause, as a sentence.")
    observed_generation: int = declare(integer(), "The generation that was judged.")
    last_transition_time: str = declare(fields.String(), "When the status last changed.")


@dataclass(frozen=True, kw_only=True)
class Status(Model):
    observed_generation: int | None = declare(integer(), "The generation described here.", None)
    conditions: tuple[Condition, ...] = declare(ListOf(Nested(Condition)), "Ready comes first.", ())


@dataclass(frozen=True)
class ReadyCondition:
    """The content of a Ready or Healthy condition."""

    ready: bool
    reason: str
    message: str

    @classmethod
    def of(cls, obj: Object, name: str = "Ready") -> "ReadyCondition":
        """Returns the object's condition, or Pending if it is for another generation."""
        condition = ready_condition(obj, name)
        if condition.get("observedGeneration") != obj["metadata"]["generation"]:
            return cls(False, "Pending", "no worker has reported on this generation yet")
        return cls(condition["status"] == "True", condition["reason"], condition["message"])


def ready_condition(obj: Object, name: str = "Ready") -> Object:
    conditions = (obj.get("status") or {}).get("conditions", [])
    return next((each for each in conditions if each["type"] == name), {})
