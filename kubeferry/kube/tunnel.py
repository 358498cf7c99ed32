"""How a client reaches a cluster that has an agent: a gateway is its proxy."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Protocol

from kubeferry.kube.errors import AgentNotConnected, Unreachable
from kubeferry.kube.proxy import Proxy


class Refusal(IntEnum):
    """The statuses with which a gateway refuses a connection."""

    WRONG_PASSWORD = 407
    INTERRUPTED = 410
    TOO_MANY = 429
    NO_API_SERVER = 502
    NOT_CONNECTED = 503
    TIMED_OUT = 504


class Refused(Exception):
    def __init__(self, status: int) -> None:
        super().__init__(status)
        self.status = status


_CAUSES: dict[int, str] = {
    Refusal.WRONG_PASSWORD: "the gateway does not accept the password in the cluster's Secret",
    Refusal.INTERRUPTED: "the connection broke",
    Refusal.TOO_MANY: "the agent has too many connections",
    Refusal.NO_API_SERVER: "the agent cannot connect to its API server",
    Refusal.TIMED_OUT: "no answer in time",
}


class Gateways(Protocol):
    """Says where a process finds each cluster's gateway. An address is HOST:PORT."""

    def cached(self, cluster: str) -> str | None:
        """Returns the address if that needs no I/O."""

    def find(self, cluster: str) -> str | None:
        """Returns None if the agent is not connected. It may block."""

    def failed(self, cluster: str, cause: str) -> str:
        """Notes that the gateway was of no use, and returns why."""


@dataclass(frozen=True)
class Tunnel:
    """The proxy's user is the name of the client, which must be that of the cluster."""

    gateways: Gateways
    password: str = field(repr=False)

    def proxy(self, cluster: str, address: str) -> Proxy:
        return Proxy(f"http://{address}", f"the gateway at {address}", cluster, self.password)

    def explain(self, cluster: str, gateway: Proxy, status: int | None, cause: str) -> Unreachable:
        """`cause` is how the failure would be described with any other proxy.

        `status` is the answer to CONNECT. It is 0 without one, and None without a connection.
        """
        if status == Refusal.NOT_CONNECTED:
            return not_connected(cluster)
        if status is not None and status in _CAUSES:
            cause = _CAUSES[status]
        elif status is None or status > 200:
            cause = cause.removesuffix(", at the proxy")
            cause = self.gateways.failed(cluster, f"cannot use {gateway.description} ({cause})")
        error = Unreachable(f"cannot reach {cluster} through its agent: {cause}")
        error.unreachable = cluster
        return error


def not_connected(cluster: str) -> AgentNotConnected:
    error = AgentNotConnected(f"the agent of {cluster} is not connected")
    error.unreachable = cluster
    return error
