"""The Reflection kind."""

from collections.abc import Mapping
from dataclasses import dataclass

from marshmallow import fields

from kubeferry.apis.kinds import Kind, cluster_name
from kubeferry.apis.model import (
    ListOf,
    Model,
    Nested,
    declare,
    exactly_one,
    immutable,
    one_of,
    text,
)
from kubeferry.apis.policy import MAX_ENTRIES, PolicyStatus
from kubeferry.apis.pruning import PrunedSpec
from kubeferry.apis.selectors import LabelSelector, TypeName, namespace_name


def _mode() -> fields.String:
    return one_of("DenyList", "AllowList")


def _classes() -> fields.Dict:
    return fields.Dict(keys=fields.String(), values=fields.String())


@dataclass(frozen=True, kw_only=True)
class ReflectedType(TypeName):
    mode: str | None = declare(_mode(), "For this kind. Unset: as spec.mode.", None)


DEFAULT_TYPES = tuple(
    ReflectedType(api_version=api_version, kind=kind)
    for api_version, kind in (
        ("v1", "ConfigMap"),
        ("v1", "Secret"),
        ("v1", "Service"),
        ("discovery.k8s.io/v1", "EndpointSlice"),
        ("networking.k8s.io/v1", "Ingress"),
        ("v1", "ServiceAccount"),
        ("v1", "PersistentVolumeClaim"),
    )
)


@dataclass(frozen=True, kw_only=True)
class ReflectionSpec(PrunedSpec):
    cluster: str = declare(cluster_name(), "A RemoteCluster of role Member. It cannot be changed.")
    namespaces: tuple[str, ...] | None = declare(
        ListOf(namespace_name(), most=MAX_ENTRIES), "The hub's namespaces, by name.", None
    )
    namespace_selector: LabelSelector | None = declare(
        Nested(LabelSelector), "The hub's namespaces, by label.", None
    )
    remote_namespace: str = declare(
        text(r"([-a-z0-9]|\$\{namespace\})+", "a namespace name, which may hold ${namespace}"),
        "Its name on the member; it cannot be changed. "
        "Unset: ${namespace}- and six hex digits of the hub's ID.",
        "",
    )
    mode: str = declare(
        _mode(),
        "DenyList: all but objects annotated kubeferry.dev/skip-reflection. "
        "AllowList: only those annotated kubeferry.dev/allow-reflection.",
        "DenyList",
    )
    resources: tuple[ReflectedType, ...] = declare(
        ListOf(Nested(ReflectedType), most=MAX_ENTRIES),
        f"The kinds to reflect. Unset: {', '.join(each.kind for each in DEFAULT_TYPES)}.",
        DEFAULT_TYPES,
    )
    ingress_classes: Mapping[str, str] = declare(
        _classes(), "The member's name for each of the hub's. Any other is dropped.", {}
    )
    storage_classes: Mapping[str, str] = declare(
        _classes(), "The member's name for each of the hub's. Any other is dropped.", {}
    )
    pods: bool = declare(
        fields.Boolean(), "Adds Node kubeferry-CLUSTER, whose Pods run on the member.", False
    )

    # With another cluster or name, the ownership annotations on existing copies could no longer be
    # checked.
    rules = (
        exactly_one("namespaces", "namespaceSelector"),
        immutable("cluster"),
        immutable("remoteNamespace"),
    )


@dataclass(frozen=True, kw_only=True)
class ReflectedNamespace(Model):
    name: str = declare(fields.String(), "On the hub.")
    remote: str = declare(fields.String(), "On the member.")


@dataclass(frozen=True, kw_only=True)
class ReflectionStatus(PolicyStatus):
    namespaces: tuple[ReflectedNamespace, ...] = declare(
        ListOf(Nested(ReflectedNamespace)), "The namespaces being reflected.", ()
    )


REFLECTION = Kind(
    "Reflection",
    "Extends whole namespaces, and optionally their Pods, into one member.",
    ReflectionSpec,
    ReflectionStatus,
    columns=(("Cluster", ".spec.cluster"), ("Pods", ".spec.pods")),
)
