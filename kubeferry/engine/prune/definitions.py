"""Finds out whether an object was deleted by itself, or because its CRD was deleted."""

from kubeferry.apis import marks
from kubeferry.core.keys import CRDS, GVR, Key, Object
from kubeferry.kube.client import Client

_API_SERVICES = GVR("apiregistration.k8s.io", "v1", "apiservices")
_AUTOMANAGED = "kube-aggregator.kubernetes.io/automanaged"


def defined_since(client: Client, cluster: str, gvr: GVR) -> str | None:
    """Returns when the type's CRD was created.

    Returns an empty string if the type needs no CRD, and None if its CRD is gone or being deleted.
    """
    if "." not in gvr.group:
        return ""
    if crd := client.get(Key(cluster, CRDS, "", gvr.type)):
        return None if marks.is_terminating(crd) else made_at(crd)
    # Without a CRD, the type is built in or aggregated, or its CRD was deleted.
    service = client.get(Key(cluster, _API_SERVICES, "", f"{gvr.version}.{gvr.group}"))
    return None if service is None or marks.labels(service).get(_AUTOMANAGED) == "true" else ""


def is_crd_deleted(client: Client, cluster: str, gvr: GVR) -> bool:
    """Whether the type's CRD is gone or being deleted."""
    return defined_since(client, cluster, gvr) is None


def outlived_definition(made: str, since: str | None) -> bool:
    """Whether the CRD was deleted after an object was `made`, even if the CRD is back.

    `since` is the result of `defined_since`.
    """
    return since is None or since > made


def made_at(obj: Object) -> str:
    return str(obj["metadata"]["creationTimestamp"])
