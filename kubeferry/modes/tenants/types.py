"""The Tenant kind."""

from collections.abc import Mapping
from dataclasses import dataclass

from marshmallow import fields

from kubeferry.apis.kinds import Kind, Spec, cluster_name
from kubeferry.apis.model import ListOf, Nested, Quantity, declare, immutable, integer, one_of, text
from kubeferry.apis.policy import MAX_ENTRIES, PolicyStatus
from kubeferry.apis.selectors import TypeName
from kubeferry.core.keys import DNS_NAME, HUB

#: A Tenant's name is a label value on every copy, which limits its length.
LONGEST_NAME = 63


@dataclass(frozen=True, kw_only=True)
class TenantSpec(Spec):
    cluster: str = declare(cluster_name(), "A RemoteCluster of role Tenant. It cannot be changed.")
    host: str = declare(
        cluster_name(), "A RemoteCluster of role Member, or the hub. It cannot be changed.", HUB
    )
    patrol_seconds: int = declare(integer(1), "Time between comparisons of both sides.", 60)
    pod_security: str = declare(
        one_of("privileged", "baseline", "restricted"),
        "The Pod Security level that its host namespaces enforce.",
        "baseline",
    )
    allowed_tolerations: tuple[str, ...] = declare(
        ListOf(fields.String(), most=MAX_ENTRIES),
        "Keys of the host's taints that its Pods may tolerate.",
        (),
    )
    node_grace_seconds: int = declare(
        integer(), "How long a virtual Node outlives the last Pod on it.", 120
    )
    api_server: str = declare(
        text(r"https://([-.A-Za-z0-9]+|\[[0-9A-Fa-f:]+\])(:[0-9]{1,5})?", "https://HOST:PORT"),
        "Its API server as its Pods reach it. Unset: as the hub does.",
        "",
    )
    dns: str = declare(
        one_of("Host", "Tenant"), "Whose Service names its new Pods resolve.", "Host"
    )
    dns_image: str = declare(
        text(r"\S+", "an image"),
        "The CoreDNS that runs for `dns: Tenant`.",
        "registry.k8s.io/coredns/coredns:v1.12.1",
    )
    cluster_domain: str = declare(
        text(DNS_NAME, "a domain", longest=100),
        "The host's cluster domain. The tenant's Service names end in it too.",
        "cluster.local",
    )
    network_isolation: bool = declare(
        fields.Boolean(), "Confine its Pods by a NetworkPolicy in each host namespace.", False
    )
    api_server_addresses: tuple[str, ...] = declare(
        ListOf(text(r"[0-9A-Fa-f:.]+(/[0-9]{1,3})?", "an address or CIDR"), most=MAX_ENTRIES),
        "For networkIsolation: the private addresses or CIDRs behind its API server's name.",
        (),
    )
    quota: Mapping[str, str] = declare(
        fields.Dict(keys=fields.String(), values=Quantity()),
        "The `hard` of a ResourceQuota in each host namespace.",
        {},
    )
    extra_resources: tuple[TypeName, ...] = declare(
        ListOf(Nested(TypeName), most=MAX_ENTRIES),
        "Further namespaced types that go to the host, and whose status comes back.",
        (),
    )

    # With another cluster or host, the ownership annotations on existing copies could no longer be
    # checked.
    rules = (immutable("cluster"), immutable("host"))


TENANT = Kind(
    "Tenant",
    "A control plane without nodes, whose workloads run on a shared cluster.",
    TenantSpec,
    PolicyStatus,
    columns=(("Cluster", ".spec.cluster"), ("Host", ".spec.host")),
)
