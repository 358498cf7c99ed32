"""The ConfigMap that says where each cluster's API server reaches the kubelet API.

`serve` writes it, and the modes copy from it into the status of their virtual Nodes.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from ipaddress import ip_address
from typing import Self

from kubeferry.apis.selectors import Scope
from kubeferry.core.keys import CONFIGMAPS, HUB, SYSTEM_NAMESPACE, Key, Object

KUBELET_CONFIG = Key(HUB, CONFIGMAPS, SYSTEM_NAMESPACE, "kubeferry-kubelet")
KUBELET_CONFIG_SCOPE = Scope(
    HUB,
    CONFIGMAPS,
    SYSTEM_NAMESPACE,
    KUBELET_CONFIG.name,
    fields=f"metadata.name={KUBELET_CONFIG.name}",
)

_PORT_LINE = re.compile(r"^(\S+): ([0-9]{1,5})$", re.MULTILINE)


@dataclass(frozen=True)
class KubeletConfig:
    #: Empty while the kubelet API is off.
    address: str = ""
    #: By the name of the cluster that calls there, in the order in which they were assigned.
    ports: Mapping[str, int] = field(default_factory=dict)

    @classmethod
    def of(cls, configmap: Object | None) -> Self:
        data = (configmap or {}).get("data") or {}
        ports = {name: int(port) for name, port in _PORT_LINE.findall(data.get("ports", ""))}
        return cls(data.get("address", ""), ports)

    @property
    def data(self) -> dict[str, str]:
        lines = "".join(f"{name}: {port}\n" for name, port in self.ports.items())
        return {"address": self.address, "ports": lines}

    def with_ports_for(self, clusters: Collection[str], available: range) -> Self:
        """Assigns a port to each cluster that has none, for as long as any is left.

        A former tenant's Nodes still name its port, so that port is reused only as a last resort.
        """
        ports = {name: port for name, port in self.ports.items() if port in available}
        unused = sorted(set(available) - set(ports.values()))
        former = [name for name in ports if name not in clusters]
        for name in clusters:
            if name not in ports and (unused or former):
                ports[name] = unused.pop(0) if unused else ports.pop(former.pop(0))
        return type(self)(self.address, ports)

    def node_status(self, cluster: str) -> Object:
        """Returns the fields of a Node's status that tell this cluster's API server where to call.

        The address is listed under two types, as API servers differ in the types that they accept.
        """
        if not (self.address and cluster in self.ports):
            return {}
        types = ("InternalIP" if is_ip_address(self.address) else "InternalDNS", "Hostname")
        return {
            "addresses": [{"type": each, "address": self.address} for each in types],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": self.ports[cluster]}},
        }


def is_ip_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True
