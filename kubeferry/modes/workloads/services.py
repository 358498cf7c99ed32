"""Drops or changes the fields of Services and endpoints that hold only in the source's cluster."""

from kubeferry.apis import marks
from kubeferry.core.keys import Object

SERVICE_NAME = "kubernetes.io/service-name"
MANAGED_BY = "endpointslice.kubernetes.io/managed-by"


def drop_addresses(spec: Object) -> list[str]:
    """Removes external addresses from a Service's spec, and returns the fields that had one."""
    dropped = [name for name in ("externalIPs", "loadBalancerIP") if spec.pop(name, None)]
    if spec.get("type", "ClusterIP") == "ClusterIP":
        # The API server refuses this field on a Service that has no external address.
        spec.pop("externalTrafficPolicy", None)
    return dropped


def take_over_slice(body: Object) -> None:
    """Labels an EndpointSlice as managed by kubeferry, and drops its endpoints' placement.

    A cluster's own controller would delete a slice that bears its name but that it did not make.
    """
    body["metadata"]["labels"][MANAGED_BY] = marks.DOMAIN
    for endpoint in body["endpoints"] or ():
        drop_placement(endpoint)


def drop_placement(endpoint: Object) -> None:
    for name in ("nodeName", "targetRef", "zone", "hints", "deprecatedTopology"):
        endpoint.pop(name, None)
