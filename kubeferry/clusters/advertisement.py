"""The ConfigMap in which `serve` tells commands where it is, and how to recognise it."""

from dataclasses import astuple, dataclass
from typing import Self

from kubeferry.clusters.hub import new_object
from kubeferry.core.keys import CONFIGMAPS, HUB, SYSTEM_NAMESPACE, Key
from kubeferry.kube.client import Client

#: Every authenticated user may read it.
ADVERTISEMENT = Key(HUB, CONFIGMAPS, SYSTEM_NAMESPACE, "kubeferry-server")
#: In the order of the fields below.
_ENTRIES = ("url", "ca.crt", "publicKey", "agentImage")


@dataclass(frozen=True)
class Advertisement:
    url: str
    #: In PEM. Empty means the system's CAs.
    ca: str = ""
    #: Verifies the proof that a server gives on loopback, where it may have no certificate.
    public_key: str = ""
    #: The image that `join --agent` puts into manifests.
    agent_image: str = ""

    @classmethod
    def read(cls, hub: Client) -> Self | None:
        data = (hub.get(ADVERTISEMENT) or {}).get("data") or {}
        if not data.get("url"):
            return None
        return cls(*(data.get(entry, "") for entry in _ENTRIES))

    def publish(self, hub: Client) -> None:
        if self.read(hub) != self:
            data = dict(zip(_ENTRIES, astuple(self), strict=True))
            hub.apply(ADVERTISEMENT, new_object(ADVERTISEMENT, "ConfigMap", data=data))
