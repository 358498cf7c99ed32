"""Runs a CoreDNS for a tenant on the host, and points the tenant's Pods at it.

The CoreDNS objects are copies of the tenant's Service `default/kubernetes`, which always exists.
That Service is never read, so the tenant cannot influence them. They live in the host namespace for
`kubeferry-system`, where no tenant object is copied.
"""

from collections.abc import Iterator

from kubeferry.apis import marks
from kubeferry.apis.selectors import LabelSelector, Scope
from kubeferry.core.errors import BadInput
from kubeferry.core.keys import (
    CONFIGMAPS,
    DEPLOYMENTS,
    NAMESPACES,
    NETWORK_POLICIES,
    SERVICES,
    SYSTEM_NAMESPACE,
    Key,
    Object,
)
from kubeferry.modes.tenants import network
from kubeferry.modes.tenants.corefile import ADDRESS, UPSTREAM, corefile
from kubeferry.modes.tenants.tenancy import ENFORCE, Tenancy
from kubeferry.sdk.context import Read
from kubeferry.sdk.desired import Desired, FullCopy, RenderError

_NAME = "dns"
_PORT = 5353
# These Pods do not get the tenant's labels, or they would count as the tenant's own Pods.
_POD_LABELS = {"app.kubernetes.io/name": "kubeferry-tenant-dns"}
_MOST_NAMESERVERS, _MOST_SEARCHES = 3, 32


def source(tenancy: Tenancy) -> Key:
    return Key(tenancy.spec.cluster, SERVICES, "default", "kubernetes")


def targets(tenancy: Tenancy) -> list[Key]:
    host, home = tenancy.spec.host, tenancy.namespace(SYSTEM_NAMESPACE)
    inside = (NETWORK_POLICIES, CONFIGMAPS, SERVICES, DEPLOYMENTS)
    return [Key(host, NAMESPACES, "", home), *(Key(host, gvr, home, _NAME) for gvr in inside)]


def desired(tenancy: Tenancy, read: Read) -> Iterator[Desired]:
    def copy(target: Key, kind: str, **content: object) -> FullCopy:
        body = tenancy.new_object(target, kind, **content)
        return FullCopy(target, body, makes_namespace=False)

    home, policy, config, service, deployment = targets(tenancy)
    namespace = copy(home, "Namespace")
    namespace.body["metadata"]["labels"][ENFORCE] = "restricted"
    yield namespace
    if tenancy.spec.network_isolation:
        yield copy(policy, "NetworkPolicy", spec=network.only_own_ingress(tenancy))
    try:
        text = corefile(tenancy, [*_namespaces(tenancy, read)], tenancy.api_server(read))
        yield copy(config, "ConfigMap", data={"Corefile": text})
    except BadInput as error:
        yield RenderError(config, "InvalidSpec", str(error))
    ports = [
        {"name": protocol.lower(), "protocol": protocol, "port": 53, "targetPort": _PORT}
        for protocol in ("UDP", "TCP")
    ]
    yield copy(service, "Service", spec={"selector": _POD_LABELS, "ports": ports})
    template = {"metadata": {"labels": _POD_LABELS}, "spec": _pod_spec(tenancy)}
    spec = {"replicas": 2, "selector": {"matchLabels": _POD_LABELS}, "template": template}
    yield copy(deployment, "Deployment", spec=spec)


def is_used_by(tenancy: Tenancy, spec: Object) -> bool:
    """Whether the Pod would use its cluster's DNS, and that is the tenant's."""
    policy = spec.get("dnsPolicy", "ClusterFirst")
    is_first = policy == "ClusterFirst" and not spec.get("hostNetwork")
    return tenancy.spec.dns == "Tenant" and (is_first or policy == "ClusterFirstWithHostNet")


def address(tenancy: Tenancy, read: Read) -> str:
    """Returns the cluster IP of the tenant's CoreDNS, or "" if there is none yet."""
    home = tenancy.namespace(SYSTEM_NAMESPACE)
    service = read.shared(Key(tenancy.spec.host, SERVICES, home, _NAME))
    return service["spec"].get("clusterIP", "") if service and tenancy.owns(service) else ""


def point_pod(tenancy: Tenancy, spec: Object, namespace: str, nameserver: str) -> None:
    """Gives the Pod the resolv.conf that a kubelet in the tenant would, with its own additions."""
    own, domain = spec.get("dnsConfig", {}), tenancy.spec.cluster_domain
    nameservers = dict.fromkeys([nameserver, *own.get("nameservers", ())])
    usual = [f"{namespace}.svc.{domain}", f"svc.{domain}", domain]
    searches = dict.fromkeys([*usual, *own.get("searches", ())])
    options = [{"name": "ndots", "value": "5"}, *own.get("options", ())]
    spec["dnsPolicy"] = "None"
    spec["dnsConfig"] = {
        "nameservers": list(nameservers)[:_MOST_NAMESERVERS],
        "searches": list(searches)[:_MOST_SEARCHES],
        "options": list({each["name"]: each for each in options}.values()),
    }


def on_host(tenancy: Tenancy, name: str) -> str:
    """Returns the host's name for one of the tenant's Services. Any other name is unchanged."""
    ending = f".svc.{tenancy.spec.cluster_domain}"
    if tenancy.spec.dns != "Tenant" or not name.rstrip(".").endswith(ending):
        return name
    service, dot, namespace = name.rstrip(".").removesuffix(ending).rpartition(".")
    return f"{service}{dot}{tenancy.namespace(namespace)}{ending}"


def find_warnings(tenancy: Tenancy, read: Read) -> Iterator[str]:
    if tenancy.spec.dns == "Tenant" and (port := tenancy.api_server(read).port) != 443:
        yield (
            f"spec.apiServer: its port is {port}, so a Pod that asks for kubernetes.default must "
            "name that port"
        )


def _namespaces(tenancy: Tenancy, read: Read) -> Iterator[str]:
    """Yields the tenant's namespaces.

    Reads only the host, because the tenant may be unreachable.
    """
    own = LabelSelector(match_labels=dict(tenancy.labels))
    for copy in read.list(Scope(tenancy.spec.host, NAMESPACES, selector=own)):
        key = marks.source_key(copy, "v1")
        if key and key.gvr == NAMESPACES:
            yield key.name


def _pod_spec(tenancy: Tenancy) -> Object:
    container = {
        "name": "coredns",
        "image": tenancy.spec.dns_image,
        "args": ["-conf", "/etc/coredns/Corefile", "-dns.port", str(_PORT)],
        "env": [
            {"name": ADDRESS, "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}},
            {"name": UPSTREAM, "value": "/etc/resolv.conf"},
        ],
        "volumeMounts": [{"name": "config", "mountPath": "/etc/coredns", "readOnly": True}],
        "readinessProbe": {"tcpSocket": {"port": _PORT}, "periodSeconds": 5},
        "resources": {"requests": {"cpu": "10m", "memory": "32Mi"}, "limits": {"memory": "170Mi"}},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            # The CoreDNS binary has this file capability, and does not start without it.
            "capabilities": {"drop": ["ALL"], "add": ["NET_BIND_SERVICE"]},
        },
    }
    apart = {"labelSelector": {"matchLabels": _POD_LABELS}, "topologyKey": "kubernetes.io/hostname"}
    spec = {
        "containers": [container],
        "volumes": [{"name": "config", "configMap": {"name": _NAME}}],
        "automountServiceAccountToken": False,
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "topologySpreadConstraints": [
            apart | {"maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway"}
        ],
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": 65532,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }
    taints = filter(None, tenancy.spec.allowed_tolerations)
    tolerations = [{"key": key, "operator": "Exists"} for key in taints]
    return spec | ({"tolerations": tolerations} if tolerations else {})
