"""Tests credentials before `join` stores them, so that a successful join also works."""

import time

from kubeferry.clusters.hub import cluster_id
from kubeferry.core.errors import BadInput
from kubeferry.kube.client import Client
from kubeferry.kube.errors import Forbidden, Unauthorized, Unreachable
from kubeferry.kube.kubeconfig import Kubeconfig
from kubeferry.telemetry.redaction import mask

_PROBE_SECONDS = 3
# An API server takes a moment to learn of a new ServiceAccount and its roles.
_PAUSES = (0.1, 0.4, 1, 2)


def try_credentials(admin: Client, kubeconfig: Kubeconfig, is_issued: bool) -> None:
    """Raises unless `kubeconfig` leads to the admin's cluster, and is accepted there.

    An address other than the admin's may work only from the hub, so it may be unreachable from
    here. `is_issued` says that the user is a ServiceAccount's token from `join`.
    """
    name, server = admin.name, mask(kubeconfig.server)
    is_elsewhere = kubeconfig.server != admin.kubeconfig.server
    try:
        client = Client(kubeconfig, name)
        seen_id = _read_id_with_retries(client, _PROBE_SECONDS if is_elsewhere else None)
    except Unreachable:
        if is_elsewhere:
            return
        raise
    except (Unauthorized, Forbidden) as error:
        if not is_issued:
            raise BadInput(f"{server} refuses the context's credentials ({error})") from None
        raise BadInput(
            f"{server} refuses the ServiceAccount token that {name} issued ({error}); if that is "
            "a proxy, such as Rancher's, give the API server's own address in --server, or store "
            "the context's credentials with --use-credentials"
        ) from None
    if seen_id != cluster_id(admin):
        raise BadInput(f"{server} is another cluster than {name}")


def _read_id_with_retries(client: Client, timeout: float | None) -> str:
    for pause in _PAUSES:
        try:
            return cluster_id(client, timeout)
        except (Unauthorized, Forbidden):
            time.sleep(pause)
    return cluster_id(client, timeout)
