"""Where agents and commands reach the gateway."""

from dataclasses import dataclass

AGENT_PATH = "/tunnel/agent"
#: The cluster's name follows.
CLUSTERS_PATH = "/tunnel/clusters/"


@dataclass(frozen=True)
class GatewayUrl:
    #: That of `serve`: https://, or http:// on loopback.
    url: str
    #: In PEM. Empty means the system's CAs.
    ca: str = ""
