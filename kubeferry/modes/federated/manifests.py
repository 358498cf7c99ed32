"""The CRDs and FederatedTypeConfigs for a hub that has never had KubeFed's own."""

from dataclasses import replace

from kubeferry.apis.crds import definition, object_schema
from kubeferry.core.keys import (
    CONFIGMAPS,
    GVR,
    INGRESSES,
    NAMESPACES,
    SECRETS,
    SERVICE_ACCOUNTS,
    SERVICES,
    Object,
    ResourceType,
)
from kubeferry.modes.federated.preferences import ENABLED, PREFERENCES, PreferenceSpec
from kubeferry.modes.federated.types import (
    TYPE_CONFIG,
    TYPES_GROUP,
    VERSION,
    FederatedSpec,
    TypeConfigSpec,
)

#: The types that are federated at installation, each with its federated type's short name.
DEFAULT_TYPES = {
    ResourceType(GVR("rbac.authorization.k8s.io", "v1", "clusterroles"), "ClusterRole", False): "",
    ResourceType(CONFIGMAPS, "ConfigMap", True): "fcm",
    ResourceType(GVR("apps", "v1", "deployments"), "Deployment", True): "fdeploy",
    ResourceType(INGRESSES, "Ingress", True): "fing",
    ResourceType(GVR("batch", "v1", "jobs"), "Job", True): "",
    ResourceType(NAMESPACES, "Namespace", False): "fns",
    ResourceType(GVR("apps", "v1", "replicasets"), "ReplicaSet", True): "frs",
    ResourceType(SECRETS, "Secret", True): "",
    ResourceType(SERVICE_ACCOUNTS, "ServiceAccount", True): "fsa",
    ResourceType(SERVICES, "Service", True): "fsvc",
}

_OPEN = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
_PROPAGATION = '.status.conditions[?(@.type=="Propagation")]'


def federated_type(target: ResourceType, group: str = TYPES_GROUP) -> ResourceType:
    gvr = GVR(group, VERSION, f"federated{target.gvr.resource}")
    # A FederatedNamespace lives in the namespace that it federates.
    return ResourceType(
        gvr, f"Federated{target.kind}", target.namespaced or target.gvr == NAMESPACES
    )


def type_config_crd() -> Object:
    served = ResourceType(TYPE_CONFIG.gvr, TYPE_CONFIG.name, True, aliases=("ftc",))
    schema = _root(TYPE_CONFIG.doc, object_schema(TypeConfigSpec)) | {"required": ["spec"]}
    columns = (("Kind", ".spec.federatedType.kind"), ("Propagation", ".spec.propagation"))
    return definition(served, schema, columns)


def federated_crd(target: ResourceType, federated: ResourceType) -> Object:
    short_name = DEFAULT_TYPES.get(ResourceType(target.gvr, target.kind, target.namespaced))
    served = replace(federated, aliases=(short_name,) if short_name else ())
    schema = _root(f"Places a {target.kind} on member clusters.", object_schema(FederatedSpec))
    columns = (("Propagated", f"{_PROPAGATION}.status"), ("Reason", f"{_PROPAGATION}.reason"))
    return definition(served, schema, columns)


def preference_crd() -> Object:
    schema = _root("Divides the replicas of a federated workload.", object_schema(PreferenceSpec))
    made = definition(PREFERENCES, schema, (("Kind", ".spec.targetKind"),))
    made["metadata"]["labels"] = {ENABLED: "true"}
    return made


def type_config(target: ResourceType, federated: ResourceType, namespace: str) -> Object:
    return {
        "apiVersion": TYPE_CONFIG.gvr.api_version,
        "kind": TYPE_CONFIG.name,
        "metadata": {"name": target.gvr.type, "namespace": namespace},
        "spec": {
            "targetType": _api_resource(target),
            "federatedType": _api_resource(federated),
            "propagation": "Enabled",
        },
    }


def _root(doc: str, spec: Object) -> Object:
    return {
        "type": "object",
        "description": doc,
        "properties": {
            "spec": spec | {"description": "What is asked for."},
            "status": _OPEN | {"description": "What kubeferry last saw, in KubeFed's shape."},
        },
    }


def _api_resource(served: ResourceType) -> Object:
    return {
        **({"group": served.gvr.group} if served.gvr.group else {}),
        "version": served.gvr.version,
        "kind": served.kind,
        "pluralName": served.gvr.resource,
        "scope": "Namespaced" if served.namespaced else "Cluster",
    }
