"""Gives a peer a new token after its ServiceAccount on this hub has been recreated.

Recreating the ServiceAccount invalidates the peer's token, so the peer cannot ask for a new one.
This hub therefore leaves one in a ConfigMap on the peer, encrypted with a key that `join` gave to
both.
"""

import base64
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from cryptography.fernet import Fernet, InvalidToken

from kubeferry.apis import marks
from kubeferry.apis.peering import peer_namespace
from kubeferry.apis.remotecluster import Cluster
from kubeferry.apis.settings import Settings
from kubeferry.clusters import credentials
from kubeferry.clusters.hub import cluster_id
from kubeferry.clusters.join.registration import Registration
from kubeferry.clusters.peering.access import PeerAccess
from kubeferry.clusters.peering.levels import MAILBOX
from kubeferry.core.keys import CONFIGMAPS, HUB, SECRETS, SYSTEM_NAMESPACE, Key, Object
from kubeferry.kube.client import Client
from kubeferry.kube.errors import Unauthorized

_KEY = "handover-key"
#: On this hub's Secret for the peer: the UID of the ServiceAccount that the peer has a token for.
_PEER_ACCOUNT = f"{marks.DOMAIN}/peer-account"
_DUE_AT_ONCE = "1970-01-01T00:00:00+00:00"


def prepare(sides: Sequence[Registration]) -> None:
    """Gives both hubs the same encryption key, and records their ServiceAccounts' UIDs.

    Both hubs must have valid tokens already.
    """
    keys = [Key(HUB, SECRETS, SYSTEM_NAMESPACE, side.name) for side in sides]
    secrets = [side.hub.get(key) or {} for side, key in zip(sides, keys, strict=True)]
    present = {secret.get("data", {}).get(_KEY) for secret in secrets}
    agreed = present.pop() if len(present) == 1 else None
    shared = agreed or base64.b64encode(Fernet.generate_key()).decode()
    for side, key in zip(sides, keys, strict=True):
        handed = {_PEER_ACCOUNT: _account_uid(side.hub, side.name)}
        side.hub.patch(key, {"metadata": {"annotations": handed}, "data": {_KEY: shared}})


def discard(hub: Client, peer: str) -> None:
    """Removes a hub's key, and any token that was encrypted with it. `prepare` makes a new key."""
    hub.patch(Key(HUB, SECRETS, SYSTEM_NAMESPACE, peer), {"data": {_KEY: None}})
    hub.patch(Key(HUB, CONFIGMAPS, peer_namespace(peer), MAILBOX), {"data": None})


def has_key(secret: Object) -> bool:
    return _cipher(secret) is not None


def send(hub: Client, peer: Client, cluster: Cluster, secret: Object, settings: Settings) -> bool:
    """Sends the peer a new token if its ServiceAccount was recreated. Returns True if sent."""
    cipher, account = _cipher(secret), _account_uid(hub, cluster.name)
    if not (cipher and account) or marks.annotations(secret).get(_PEER_ACCOUNT) == account:
        return False
    user, _ = credentials.issue_token(hub, PeerAccess(hub, cluster.name).account, settings)
    mailbox = Key(cluster.name, CONFIGMAPS, peer.kubeconfig.namespace, MAILBOX)
    peer.patch(mailbox, {"data": {"token": cipher.encrypt(user["token"].encode()).decode()}})
    hub.patch(cluster.secret_key, {"metadata": {"annotations": {_PEER_ACCOUNT: account}}})
    return True


def receive(hub: Client, peer: Client, cluster: Cluster, secret: Object) -> bool:
    """Stores the token that the peer left here, if it works. Returns whether there was one.

    Called when the peer refuses the stored token.
    """
    cipher = _cipher(secret)
    mailbox = hub.get(Key(HUB, CONFIGMAPS, peer_namespace(cluster.name), MAILBOX)) or {}
    with suppress(InvalidToken, ValueError, Unauthorized):
        token = cipher.decrypt(mailbox.get("data", {}).get("token", "")).decode() if cipher else ""
        if re.fullmatch(r"[\w.-]+", token, re.ASCII):
            kubeconfig = replace(peer.kubeconfig, user={"token": token})
            cluster_id(Client(kubeconfig, peer.name), cluster.spec.health.timeout_seconds)
            # The token's lifetime is not known here, so it is renewed at the next ping.
            credentials.replace_kubeconfig(hub, cluster, secret, kubeconfig, _DUE_AT_ONCE)
            return True
    return False


def _cipher(secret: Object) -> Fernet | None:
    with suppress(KeyError, ValueError):
        if credentials.JOINED_FROM in marks.annotations(secret):
            return Fernet(base64.b64decode(secret["data"][_KEY]))
    return None


def _account_uid(hub: Client, peer: str) -> str:
    account = hub.get(PeerAccess(hub, peer).account)
    return str(account["metadata"]["uid"]) if account else ""
