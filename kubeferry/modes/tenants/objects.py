"""Builds the host's copies of a tenant's objects. Pods and PVCs have their own modules."""

from collections.abc import Iterator

from kubeferry.apis import marks
from kubeferry.core.keys import (
    CONFIGMAPS,
    ENDPOINT_SLICES,
    ENDPOINTS,
    NAMESPACES,
    SECRETS,
    SERVICE_ACCOUNTS,
    SERVICES,
    Key,
    Object,
)
from kubeferry.kinds.portable import portable
from kubeferry.modes.tenants import dns, guards
from kubeferry.modes.tenants.tenancy import ENFORCE, Tenancy, namespace_label
from kubeferry.modes.workloads import services
from kubeferry.sdk.context import Read
from kubeferry.sdk.desired import Desired, FullCopy, Skip, Warn

_TOKEN_TYPE = "kubernetes.io/service-account-token"
_MIRRORED = "endpointslicemirroring-controller.k8s.io"
_HOST_MANAGES_ENDPOINTS = Skip(
    "NotSelected", "the host works out the endpoints of this Service itself"
)


def desired(tenancy: Tenancy, key: Key, source: Object, read: Read) -> Iterator[Desired]:
    target = tenancy.target(key)
    body = tenancy.with_tenant_marks(portable(target, source), source)
    if key.gvr == NAMESPACES:
        yield _namespace(tenancy, target, source)
        yield from guards.desired(tenancy, target, read)
    elif key.gvr in (ENDPOINTS, ENDPOINT_SLICES):
        yield _endpoints(key, target, body, read)
    elif key.gvr == SERVICES:
        yield from _service(tenancy, target, body)
    elif key.gvr == SERVICE_ACCOUNTS:
        body["automountServiceAccountToken"] = False
        yield FullCopy(target, body, optional=target.name == "default", makes_namespace=False)
    elif key.gvr in (CONFIGMAPS, SECRETS):
        if body.get("type") == _TOKEN_TYPE:
            # The host would fill a Secret of this type with a token of its own.
            body["type"] = "Opaque"
        # If an immutable field changed, the object was recreated in the tenant, so do the same.
        yield FullCopy(target, body, recreate=True, makes_namespace=False)
    else:
        # An Ingress, or a type in `spec.extraResources`, which may hold data: never recreate it.
        yield FullCopy(target, body, makes_namespace=False, reports_back=True)


def _namespace(tenancy: Tenancy, target: Key, source: Object) -> FullCopy:
    labels = {namespace_label(key): value for key, value in marks.labels(source).items()}
    metadata = {"name": target.name, "labels": labels | {ENFORCE: tenancy.spec.pod_security}}
    body = {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}
    return FullCopy(target, tenancy.with_tenant_marks(body, source))


def _endpoints(key: Key, target: Key, body: Object, read: Read) -> FullCopy | Skip:
    labels = marks.labels(body)
    name = key.name if key.gvr == ENDPOINTS else labels.get(services.SERVICE_NAME)
    service = read(Key(key.cluster, SERVICES, key.namespace, name)) if name else None
    if service is None:
        return Skip("NotSelected", "it belongs to no Service")
    if service["spec"].get("selector") or labels.get(services.MANAGED_BY) == _MIRRORED:
        return _HOST_MANAGES_ENDPOINTS
    if key.gvr == ENDPOINT_SLICES:
        services.take_over_slice(body)
    for subset in body.get("subsets", ()):
        for each in (*subset.get("addresses", ()), *subset.get("notReadyAddresses", ())):
            services.drop_placement(each)
    # Adopt Endpoints: the host's controller leaves its own behind when a Service loses its
    # selector.
    return FullCopy(target, body, adopt=key.gvr == ENDPOINTS, recreate=True, makes_namespace=False)


def _service(tenancy: Tenancy, target: Key, body: Object) -> Iterator[Desired]:
    spec = body["spec"]
    if external := spec.get("externalName"):
        # The host's DNS resolves this name, so translate it to the host's namespace.
        spec["externalName"] = dns.on_host(tenancy, external)
    for name in services.drop_addresses(spec):
        yield Warn("AddressNotAllowed", f"spec.{name} is dropped: the host gives out addresses")
    spec.pop("healthCheckNodePort", None)
    for port in spec.get("ports", ()):
        port.pop("nodePort", None)
    has_status = spec.get("type") == "LoadBalancer"
    yield FullCopy(target, body, recreate=True, makes_namespace=False, reports_back=has_status)
