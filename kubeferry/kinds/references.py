"""Finds the objects of its namespace that a workload, an Ingress or a ServiceAccount refers to."""

from collections.abc import Iterator
from enum import Enum, auto
from typing import Any

from kubeferry.core.keys import (
    CLAIMS,
    CONFIGMAPS,
    GVR,
    INGRESSES,
    NAMESPACES,
    SECRETS,
    SERVICE_ACCOUNTS,
    SERVICES,
    Key,
    Object,
)
from kubeferry.kinds.rules import pod_spec_of

#: The types that can be referred to, with their kinds.
KINDS = {
    CLAIMS: "PersistentVolumeClaim",
    CONFIGMAPS: "ConfigMap",
    SECRETS: "Secret",
    SERVICE_ACCOUNTS: "ServiceAccount",
}
# The path to each name. `*` is each item of a list, or each value of a map.
_IN_CONTAINER = {
    "env.*.valueFrom.configMapKeyRef.name": CONFIGMAPS,
    "env.*.valueFrom.secretKeyRef.name": SECRETS,
    "envFrom.*.configMapRef.name": CONFIGMAPS,
    "envFrom.*.secretRef.name": SECRETS,
}
_IN_POD_SPEC = {
    **{f"containers.*.{path}": gvr for path, gvr in _IN_CONTAINER.items()},
    **{f"initContainers.*.{path}": gvr for path, gvr in _IN_CONTAINER.items()},
    "imagePullSecrets.*.name": SECRETS,
    "serviceAccountName": SERVICE_ACCOUNTS,
    "serviceAccount": SERVICE_ACCOUNTS,
    "volumes.*.configMap.name": CONFIGMAPS,
    "volumes.*.persistentVolumeClaim.claimName": CLAIMS,
    "volumes.*.projected.sources.*.configMap.name": CONFIGMAPS,
    "volumes.*.projected.sources.*.secret.name": SECRETS,
    "volumes.*.csi.nodePublishSecretRef.name": SECRETS,
    "volumes.*.*.secretName": SECRETS,
    "volumes.*.*.secretRef.name": SECRETS,
}
_FILES_IN_VOLUME = {
    "configMap.name": CONFIGMAPS,
    "secret.secretName": SECRETS,
    "projected.sources.*.configMap.name": CONFIGMAPS,
    "projected.sources.*.secret.name": SECRETS,
}
_BY_TYPE = {
    INGRESSES.type: {"spec.tls.*.secretName": SECRETS},
    SERVICE_ACCOUNTS.type: {"imagePullSecrets.*.name": SECRETS},
}
# Kubernetes creates these in every namespace.
_ALWAYS_THERE = {(SERVICE_ACCOUNTS, "default"), (CONFIGMAPS, "kube-root-ca.crt")}


class Reading(Enum):
    """How a container gets a ConfigMap or Secret."""

    #: Once, as environment variables or through a `subPath` mount.
    AT_START = auto()
    #: As a whole volume, whose files the kubelet updates.
    AS_FILES = auto()


def references(key: Key, obj: Object) -> dict[Key, bool]:
    """Returns each object that is referred to, and whether it is required."""
    pod_spec, found = pod_spec_of(key, obj), dict[Key, bool]()
    root, paths = (pod_spec, _IN_POD_SPEC) if pod_spec else (obj, _BY_TYPE.get(key.gvr.type, {}))
    for path, gvr in paths.items():
        for parent, name in _names(root, path.split(".")):
            if (gvr, name) not in _ALWAYS_THERE:
                other = Key(key.cluster, gvr, key.namespace, name)
                found[other] = found.get(other) or not parent.get("optional")
    return found


def configuration(key: Key, obj: Object) -> dict[Key, Reading]:
    """Returns the ConfigMaps and Secrets that a workload's containers read. No pull secrets."""
    pod_spec, found = pod_spec_of(key, obj) or {}, dict[Key, Reading]()

    def add(node: Object, paths: dict[str, GVR], reading: Reading) -> None:
        for path, gvr in paths.items():
            for _, name in _names(node, path.split(".")):
                other = Key(key.cluster, gvr, key.namespace, name)
                found[other] = reading if reading is Reading.AT_START else found.get(other, reading)

    volumes = {name: volume for volume, name in _names(pod_spec, ["volumes", "*", "name"])}
    for field in ("containers", "initContainers"):
        for container, _ in _names(pod_spec, [field, "*", "name"]):
            add(container, _IN_CONTAINER, Reading.AT_START)
            has_ended = field == "initContainers" and container.get("restartPolicy") != "Always"
            for mount, name in _names(container, ["volumeMounts", "*", "name"]):
                is_fixed = has_ended or mount.get("subPath") or mount.get("subPathExpr")
                reading = Reading.AT_START if is_fixed else Reading.AS_FILES
                add(volumes.get(name, {}), _FILES_IN_VOLUME, reading)
    return found


def may_refer(gvr: GVR) -> bool:
    """False for the common types that have no references, so that they need not be read."""
    return gvr not in (CLAIMS, CONFIGMAPS, NAMESPACES, SECRETS, SERVICES)


def _names(node: Any, steps: list[str]) -> Iterator[tuple[Object, str]]:
    step, rest = steps[0], steps[1:]
    if step == "*" and isinstance(node, list | dict):
        for inner in node.values() if isinstance(node, dict) else node:
            yield from _names(inner, rest)
    elif isinstance(node, dict) and rest:
        yield from _names(node.get(step), rest)
    elif isinstance(node, dict) and isinstance(name := node.get(step), str) and name:
        yield node, name
