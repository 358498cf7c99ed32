"""Issues the credentials with which the hub uses this cluster."""

import time
from base64 import b64decode
from contextlib import suppress
from dataclasses import replace

from kubeferry.apis import marks
from kubeferry.core import times
from kubeferry.core.keys import NAMESPACES, Key, Object
from kubeferry.kube.errors import Forbidden, Unauthorized
from kubeferry.kube.token_client import TokenClient
from kubeferry.tunnel.login import Credentials

# An API server takes a moment to learn of a new ServiceAccount and its roles.
_PAUSES = (0.1, 0.4, 1, 2)


def issue(client: TokenClient, account: Key, seconds: int) -> Credentials:
    """Returns a token that has been seen to work. Recreates the ServiceAccount after `rotate`."""
    if client.get(account) is None:
        metadata = {"name": account.name, "labels": {marks.AGENT_LABEL: "true"}}
        client.apply(account, {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata})
    grant = client.request_token(account, seconds)
    kubeconfig = replace(client.kubeconfig, user={"token": grant["token"]})
    namespace = _read_kube_system(TokenClient(kubeconfig, client.name))
    return Credentials(
        cluster_id=namespace["metadata"]["uid"],
        ca=b64decode(kubeconfig.cluster.get("certificate-authority-data", "")).decode(),
        server_name=client.server_name,
        token=grant["token"],
        # A lifetime and not a time, because the hub's clock may differ from this cluster's.
        token_seconds=max(1, round(times.parse(grant["expirationTimestamp"]) - time.time())),
    )


def _read_kube_system(client: TokenClient) -> Object:
    key = Key(client.name, NAMESPACES, "", "kube-system")
    for pause in _PAUSES:
        with suppress(Unauthorized, Forbidden):
            if namespace := client.get(key):
                return namespace
        time.sleep(pause)
    raise Forbidden("a new token of the hub's ServiceAccount is refused; apply the manifest again")
