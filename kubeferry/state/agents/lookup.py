"""Finds gateways for the processes that have Redis. It is their `kube.tunnel.Gateways`."""

import time
from dataclasses import dataclass

from kubeferry.state.agents.directory import AgentDirectory
from kubeferry.state.connection import SOCKET_SECONDS, QueueUnavailable

_FRESH_SECONDS = 1.0


@dataclass(frozen=True)
class _Answer:
    gateway: str
    expires: float


class GatewayLookup:
    """If Redis is down or has lost its data, the last answer is used for as long as it works."""

    def __init__(self, directory: AgentDirectory) -> None:
        self._directory = directory
        self._answers: dict[str, _Answer] = {}

    def cached(self, cluster: str) -> str | None:
        answer = self._answers.get(cluster)
        return answer.gateway if answer and time.monotonic() < answer.expires else None

    def find(self, cluster: str) -> str | None:
        last = self._answers.get(cluster)
        try:
            location = self._directory.locate(cluster)
        except QueueUnavailable:
            if last is None:
                raise
            # Asking can take this long to fail, so not every request should.
            return self._remember(cluster, last.gateway, SOCKET_SECONDS)
        if gateway := last.gateway if last and not location.is_known else location.gateway:
            return self._remember(cluster, gateway, _FRESH_SECONDS)
        self._answers.pop(cluster, None)
        return None

    def failed(self, cluster: str, cause: str) -> str:
        self._answers.pop(cluster, None)
        return f"{cause}; check that `kubeferry serve` runs, and its --gateway-address"

    def _remember(self, cluster: str, gateway: str, seconds: float) -> str:
        self._answers[cluster] = _Answer(gateway, time.monotonic() + seconds)
        return gateway
