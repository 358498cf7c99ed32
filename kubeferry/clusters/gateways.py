"""Chooses how this process reaches the clusters that have agents.

A process that has Redis connects to the right gateway itself. A command uses the server's URL.
"""

from functools import cache

from kubeferry.apis.settings import Settings
from kubeferry.kube.tunnel import Gateways

_chosen: Gateways | None = None


def use(gateways: Gateways) -> None:
    """Call it at the start of a process that has Redis, before any member is reached."""
    global _chosen
    _chosen = gateways


def current(settings: Settings) -> Gateways:
    return _chosen or _local(settings)


@cache
def _local(settings: Settings) -> Gateways:
    # Imported here, so that it slows no command on a hub without agents.
    from kubeferry.clusters.local_gateway import LocalGateway

    return LocalGateway(settings)
