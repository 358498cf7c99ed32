"""Recognises the objects that a cluster makes itself, or that belong to it."""

from collections.abc import Iterator
from dataclasses import replace

from kubeferry.apis import marks
from kubeferry.core.keys import GVR, SYSTEM_NAMESPACE, Key, Object

_STATEFULSETS = GVR("apps", "v1", "statefulsets")


def is_blank_service_account(body: Object) -> bool:
    """Kubernetes makes `default` in each namespace, and OpenShift the other two."""
    has_fields = body.keys() - {"apiVersion", "kind", "metadata"}
    has_metadata = (marks.labels(body) | marks.annotations(body)).keys() - marks.ALL
    is_built_in = body["metadata"]["name"] in ("default", "builder", "deployer")
    return is_built_in and not (has_fields or has_metadata)


def is_openshift_binding(body: Object) -> bool:
    names = ("system:deployers", "system:image-builders", "system:image-pullers")
    return body["metadata"]["name"] in names


def statefulsets_of(pvc: Key) -> Iterator[Key]:
    """Yields possible owners of a PVC named TEMPLATE-STATEFULSET-ORDINAL. Both may have dashes."""
    *words, ordinal = pvc.name.split("-")
    for start in range(1, len(words)) if ordinal.isdigit() else ():
        yield replace(pvc, gvr=_STATEFULSETS, name="-".join(words[start:]))


def is_kubernetes_service(key: Key, _: Object) -> bool:
    return key.path == "default/kubernetes"


def is_local_configmap(key: Key, _: Object) -> bool:
    is_authority = key.name in ("kube-root-ca.crt", "openshift-service-ca.crt")
    return is_authority or key.path == f"{SYSTEM_NAMESPACE}/kubeferry-hub"


def is_credential(key: Key, obj: Object) -> bool:
    return (
        obj.get("type") == "kubernetes.io/service-account-token"
        or key.namespace == SYSTEM_NAMESPACE
        or _is_issued_by_openshift(obj)
    )


def asks_for_token(key: Key, obj: Object) -> bool:
    is_token = obj.get("type") == "kubernetes.io/service-account-token"
    has_token = any((obj.get(field) or {}).get("token") for field in ("data", "stringData"))
    return is_token and not has_token and key.namespace != SYSTEM_NAMESPACE


def _is_issued_by_openshift(secret: Object) -> bool:
    """A pull secret for the cluster's own registry, or a certificate for one of its Services."""
    names = marks.annotations(secret).keys()
    is_for_account = names & {
        "kubernetes.io/service-account.name",
        "openshift.io/internal-registry-auth-token.service-account",
    }
    is_pull_secret = bool(is_for_account) and secret.get("type") == "kubernetes.io/dockercfg"
    return is_pull_secret or "service.beta.openshift.io/originating-service-name" in names
