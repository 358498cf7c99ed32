"""What a tenant's objects, but for Pods and claims, lose or gain on their way to the host."""

from collections.abc import Callable, Iterator

from kubeferry.api import marks
from kubeferry.api.keys import (
    ENDPOINT_SLICES,
    ENDPOINTS,
    INGRESSES,
    NAMESPACES,
    SECRETS,
    SERVICE_ACCOUNTS,
    SERVICES,
    Key,
    Object,
)
from kubeferry.syncers.base import Read
from kubeferry.syncers.portable import portable
from kubeferry.syncers.tenants.tenancy import ENFORCE, Tenancy, namespace_label
from kubeferry.syncers.wishes import Copy, Skip, Warn, Wish
from kubeferry.syncers.workloads import endpoints, services

_TOKEN_TYPE = "kubernetes.io/service-account-token"
_MIRRORED = "endpointslicemirroring-controller.k8s.io"
_HOSTS_OWN = Skip("NotSelected", "the host works out the endpoints of this Service itself")


def down(tenancy: Tenancy, key: Key, source: Object, read: Read) -> Iterator[Wish]:
    address = tenancy.address(key)
    body = tenancy.marked(portable(address, source), source)
    if key.gvr == NAMESPACES:
        yield _namespace(tenancy, address, source)
    elif key.gvr in (ENDPOINTS, ENDPOINT_SLICES):
        yield _endpoints(key, address, body, read)
    else:
        yield from _TRANSLATORS.get(key.gvr.type, _plain)(address, body)


def _namespace(tenancy: Tenancy, address: Key, source: Object) -> Copy:
    labels = {namespace_label(key): value for key, value in marks.labels(source).items()}
    metadata = {"name": address.name, "labels": labels | {ENFORCE: tenancy.spec.pod_security}}
    body = {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}
    return Copy(address, tenancy.marked(body, source))


def _endpoints(key: Key, address: Key, body: Object, read: Read) -> Copy | Skip:
    labels = marks.labels(body)
    name = key.name if key.gvr == ENDPOINTS else labels.get(endpoints.SERVICE_NAME)
    service = read(Key(key.cluster, SERVICES, key.namespace, name)) if name else None
    if service is None:
        return Skip("NotSelected", "it belongs to no Service")
    if service["spec"].get("selector") or labels.get(endpoints.MANAGED_BY) == _MIRRORED:
        return _HOSTS_OWN
    if key.gvr == ENDPOINT_SLICES:
        endpoints.hand_slice_over(body)
    for subset in body.get("subsets", ()):
        for each in (*subset.get("addresses", ()), *subset.get("notReadyAddresses", ())):
            endpoints.drop_placement(each)
    # The host's controller leaves its Endpoints behind when a Service loses its selector.
    return Copy(address, body, adopt=key.gvr == ENDPOINTS, recreate=True, makes_namespace=False)


def _plain(address: Key, body: Object) -> Iterator[Wish]:
    # The tenant's own server took the change, so an immutable object was made again there.
    yield Copy(address, body, recreate=True, makes_namespace=False)


def _secret(address: Key, body: Object) -> Iterator[Wish]:
    if body.get("type") == _TOKEN_TYPE:
        # The host would fill a Secret of this type with a token of its own.
        body["type"] = "Opaque"
    yield from _plain(address, body)


def _account(address: Key, body: Object) -> Iterator[Wish]:
    body["automountServiceAccountToken"] = False
    yield Copy(address, body, optional=address.name == "default", makes_namespace=False)


def _service(address: Key, body: Object) -> Iterator[Wish]:
    spec = body["spec"]
    for name in services.drop_addresses(spec):
        yield Warn("AddressNotAllowed", f"spec.{name} is dropped: the host gives out addresses")
    spec.pop("healthCheckNodePort", None)
    for port in spec.get("ports", ()):
        port.pop("nodePort", None)
    has_status = spec.get("type") == "LoadBalancer"
    yield Copy(address, body, recreate=True, makes_namespace=False, reports_back=has_status)


def _ingress(address: Key, body: Object) -> Iterator[Wish]:
    yield Copy(address, body, makes_namespace=False, reports_back=True)


_TRANSLATORS: dict[str, Callable[[Key, Object], Iterator[Wish]]] = {
    SECRETS.type: _secret,
    SERVICE_ACCOUNTS.type: _account,
    SERVICES.type: _service,
    INGRESSES.type: _ingress,
}
