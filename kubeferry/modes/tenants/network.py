"""The NetworkPolicy of a tenant's host namespaces.

The policy depends only on the Tenant and on host namespace labels. A tenant can write neither.
"""

from collections.abc import Iterator
from ipaddress import ip_network

from kubeferry.core.keys import SERVICES, Key, Object
from kubeferry.modes.tenants.tenancy import ApiServer, Tenancy
from kubeferry.modes.tenants.types import TenantSpec
from kubeferry.sdk.checks import Problem
from kubeferry.sdk.context import Read

_NOT_PUBLIC = [
    "0.0.0.0/8",
    "10.0.0.0/8",
    "100.64.0.0/10",
    "127.0.0.0/8",
    # Azure's host agent.
    "168.63.129.16/32",
    # Link-local, with the clouds' metadata services.
    "169.254.0.0/16",
    "172.16.0.0/12",
    "192.0.0.0/24",
    "192.168.0.0/16",
    "198.18.0.0/15",
    # Multicast and reserved.
    "224.0.0.0/3",
]
_PUBLIC = [
    {"ipBlock": {"cidr": "0.0.0.0/0", "except": _NOT_PUBLIC}},
    {"ipBlock": {"cidr": "2000::/3"}},
]
_NODE_LOCAL_DNS = "169.254.20.10/32"
# Annotations by which Multus gives a Pod a network that no NetworkPolicy covers.
_OTHER_NETWORKS = ("k8s.v1.cni.cncf.io/networks", "v1.multus-cni.io/default-network")


def only_own_ingress(tenancy: Tenancy) -> Object:
    own = {"namespaceSelector": {"matchLabels": dict(tenancy.labels)}}
    return {"podSelector": {}, "policyTypes": ["Ingress"], "ingress": [{"from": [own]}]}


def isolation(tenancy: Tenancy, read: Read) -> Object:
    spec = only_own_ingress(tenancy)
    # The tenant's own CoreDNS is in one of its namespaces.
    dns = _host_dns() if tenancy.spec.dns == "Host" else []
    api_server = _api_server(tenancy, tenancy.api_server(read), read)
    egress = [{"to": spec["ingress"][0]["from"]}, *dns, *api_server, {"to": _PUBLIC}]
    return spec | {"policyTypes": ["Ingress", "Egress"], "egress": egress}


def drop_other_networks(pod: Object) -> list[str]:
    """Removes the annotations that ask for another network, and returns their names."""
    return [name for name in _OTHER_NETWORKS if pod["metadata"]["annotations"].pop(name, None)]


def problems(spec: TenantSpec) -> Iterator[Problem]:
    for number, text in enumerate(spec.api_server_addresses):
        try:
            ip_network(text)
        except ValueError as error:
            yield Problem("InvalidSpec", f"spec.apiServerAddresses[{number}]: {error}")


def find_warnings(tenancy: Tenancy, read: Read) -> Iterator[str]:
    if not tenancy.spec.network_isolation:
        return
    if tenancy.spec.pod_security == "privileged":
        yield "spec.networkIsolation: a privileged Pod can get around it; raise spec.podSecurity"
    if not any(_api_server(tenancy, server := tenancy.api_server(read), read)):
        yield (
            f"spec.networkIsolation: Pods reach {server.host} only at a public address; "
            "if it has a private one, list that in spec.apiServerAddresses"
        )


def _host_dns() -> list[Object]:
    def ports(number: int) -> list[Object]:
        return [{"protocol": protocol, "port": number} for protocol in ("UDP", "TCP")]

    usual = [_pods("kube-system", {"k8s-app": "kube-dns"}), {"ipBlock": {"cidr": _NODE_LOCAL_DNS}}]
    return [
        {"to": usual, "ports": ports(53)},
        {"to": [_pods("openshift-dns", {})], "ports": ports(5353)},
    ]


def _api_server(tenancy: Tenancy, server: ApiServer, read: Read) -> Iterator[Object]:
    addresses = [*filter(None, [server.address]), *tenancy.spec.api_server_addresses]
    if blocks := [{"ipBlock": {"cidr": str(ip_network(each))}} for each in addresses]:
        yield {"to": blocks, "ports": [{"protocol": "TCP", "port": server.port}]}
    # A control plane may run on the host. A policy then sees the Pods behind its Service.
    match server.host.removesuffix(f".{tenancy.spec.cluster_domain}").split("."):
        case [name, namespace, "svc"] if not tenancy.has_namespace(namespace):
            service = read(Key(tenancy.spec.host, SERVICES, namespace, name)) or {"spec": {}}
            for port in service["spec"].get("ports", ()):
                if port["port"] == server.port and (labels := service["spec"].get("selector")):
                    ports = [{"protocol": "TCP", "port": port["targetPort"]}]
                    yield {"to": [_pods(namespace, labels)], "ports": ports}


def _pods(namespace: str, labels: Object) -> Object:
    named = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}}}
    return named | ({"podSelector": {"matchLabels": labels}} if labels else {})
