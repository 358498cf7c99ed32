"""Gives a Pod on the host its tenant's API server, tokens, CA certificate and namespace name."""

import base64
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from kubeferry.apis import marks
from kubeferry.core import times
from kubeferry.core.hashing import digest
from kubeferry.core.keys import SECRETS, SERVICE_ACCOUNTS, Key, Object
from kubeferry.modes.tenants.tenancy import ROOT_CA, TENANTS_ROOT_CA, Tenancy
from kubeferry.modes.workloads import pods
from kubeferry.sdk.context import Read
from kubeferry.sdk.desired import Desired, FullCopy, RenderError, RequeueAfter

_NAMESPACE = f"{marks.DOMAIN}/namespace"
_RENEW_AFTER = f"{marks.DOMAIN}/renew-after"
_DOWNWARD = {"metadata.namespace": _NAMESPACE, "metadata.uid": marks.SOURCE_UID}
_CONFIGMAP_REFERENCES = ("configMap", "configMapRef", "configMapKeyRef")
_RETRY_SECONDS = 10


def token_target(pod: Key) -> Key:
    """Returns the key of the Secret with a Pod's tokens, which is beside the Pod's copy."""
    name = f"{pod.name[:200].rstrip('.-')}-token-{digest(pod.name)[:8]}"
    return Key(pod.cluster, SECRETS, pod.namespace, name)


def point_at_tenant(body: Object, key: Key, target: Key, server: str) -> None:
    """Changes a Pod's copy so that in-cluster clients in it talk to the tenant, not the host."""
    body["metadata"]["annotations"][_NAMESPACE] = key.namespace
    _redirect(body["spec"])
    for entry, projection in _token_projections(body["spec"]).items():
        item = {"key": entry, "path": projection.pop("serviceAccountToken")["path"]}
        projection["secret"] = {"name": token_target(target).name, "items": [item]}
    url = urlsplit(server)
    ours = {
        "KUBERNETES_SERVICE_HOST": url.hostname,
        "KUBERNETES_SERVICE_PORT": str(url.port or 443),
        "KUBERNETES_SERVICE_PORT_HTTPS": str(url.port or 443),
    }
    for container in pods.containers(body["spec"]):
        own = container.get("env", [])
        added = sorted(ours.keys() - {each["name"] for each in own})
        container["env"] = [*({"name": name, "value": ours[name]} for name in added), *own]


def tokens(tenancy: Tenancy, key: Key, pod: Object, read: Read) -> Iterator[Desired]:
    """Yields the Secret with the tenant's tokens for a Pod, and when to renew them.

    Tokens are reused for half their lifetime, so an unchanged Pod causes no writes in between.
    """
    asked = _token_projections(pod["spec"])
    if not asked:
        return
    target = token_target(tenancy.target(key))
    live = None if read.is_new and not pods.has_started(pod) else read(target)
    if live and _is_still_valid(live, pod) and live.get("data", {}).keys() == asked.keys():
        data, renew_after = live["data"], marks.annotations(live)[_RENEW_AFTER]
    elif issued := _issue(key, pod, asked, read):
        data, renew_after = issued
    else:
        message = f"the tenant has no ServiceAccount {_service_account(key, pod).path}"
        yield from (
            RenderError(target, "ServiceAccountNotFound", message),
            RequeueAfter(_RETRY_SECONDS),
        )
        return
    renewal = {_RENEW_AFTER: renew_after}
    metadata = {"name": target.name, "namespace": target.namespace, "annotations": renewal}
    body = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data}
    yield FullCopy(target, tenancy.with_tenant_marks(body, pod), makes_namespace=False)
    yield RequeueAfter(max(1, _seconds_until(renew_after)))


def _is_still_valid(secret: Object, pod: Object) -> bool:
    is_fresh = _seconds_until(marks.annotations(secret).get(_RENEW_AFTER, "")) > 0
    return is_fresh and marks.source_uid(secret) == pod["metadata"]["uid"]


def _issue(
    key: Key, pod: Object, asked: dict[str, Object], read: Read
) -> tuple[dict[str, str], str] | None:
    """Returns the Secret's data and its renewal time, or None if the ServiceAccount is missing."""
    bound_to = {"apiVersion": "v1", "kind": "Pod", "name": key.name, "uid": pod["metadata"]["uid"]}
    data, lifetimes = {}, []
    for entry, projection in asked.items():
        wanted = projection["serviceAccountToken"]
        request = {
            "audiences": [wanted["audience"]] if wanted.get("audience") else [],
            "expirationSeconds": wanted.get("expirationSeconds", 3600),
            "boundObjectRef": bound_to,
        }
        issued = read.token(_service_account(key, pod), request)
        if issued is None:
            return None
        data[entry] = base64.b64encode(issued["token"].encode()).decode()
        lifetimes.append(_seconds_until(issued["expirationTimestamp"]))
    # Wait at least a minute, so that short-lived tokens cannot keep a worker renewing.
    return data, times.now(max(60, min(*lifetimes, 2 * 86400) / 2))


def _service_account(key: Key, pod: Object) -> Key:
    name = pod["spec"].get("serviceAccountName", "default")
    return Key(key.cluster, SERVICE_ACCOUNTS, key.namespace, name)


def _token_projections(spec: Object) -> dict[str, Object]:
    """Returns the Pod's token projections, keyed by their entry in the token Secret."""
    return {
        f"{volume['name']}.{number}": projection
        for volume in spec.get("volumes", ())
        for number, projection in enumerate(volume.get("projected", {}).get("sources") or ())
        if "serviceAccountToken" in projection
    }


def _redirect(node: Any) -> None:
    """Points references to the root CA, and to the Pod's namespace and UID, at the tenant's.

    They occur in volumes, projections and environment variables, so the whole spec is searched.
    """
    for inner in node.values() if isinstance(node, dict) else node:
        if isinstance(inner, dict | list):
            _redirect(inner)
    if not isinstance(node, dict):
        return
    for name in _CONFIGMAP_REFERENCES:
        if isinstance(node.get(name), dict) and node[name].get("name") == ROOT_CA:
            node[name]["name"] = TENANTS_ROOT_CA
    if isinstance(field := node.get("fieldRef"), dict) and field["fieldPath"] in _DOWNWARD:
        field["fieldPath"] = f"metadata.annotations['{_DOWNWARD[field['fieldPath']]}']"


def _seconds_until(time: str) -> float:
    return -(times.seconds_since(time) or 0)
