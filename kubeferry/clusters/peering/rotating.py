"""Gives two peers new tokens for each other, and revokes all earlier tokens. Safe to repeat.

A peer's token can request new tokens. So its ServiceAccount is recreated only after the server
refuses the earlier tokens. Otherwise a stolen token could be exchanged for a new one.
"""

from collections.abc import Sequence
from functools import partial

from kubeferry.clusters import credentials
from kubeferry.clusters.hub import cluster_id
from kubeferry.clusters.join.registration import Registration, registered
from kubeferry.clusters.join.rotating import issued_token, repeatable
from kubeferry.clusters.join.unjoining import Wait
from kubeferry.clusters.peering import handover, levels
from kubeferry.clusters.peering.access import PeerAccess
from kubeferry.clusters.revocation import Account
from kubeferry.core.errors import BadInput
from kubeferry.core.keys import SERVICE_ACCOUNTS, Key
from kubeferry.kube.client import Client
from kubeferry.kube.kubeconfig import Kubeconfig


class _PeerAccount(Account):
    """The ServiceAccount that one hub has for the other."""

    def __init__(self, registration: Registration) -> None:
        self.access = PeerAccess(registration.hub, registration.name)
        super().__init__(registration.hub, self.access.account, self.access.unlock)


def rotate_peer(registration: Registration, kubeconfig: Kubeconfig | None, wait: Wait) -> None:
    """Replaces both hubs' tokens and the hand-over key. Needs admin rights on both hubs."""
    name = registration.name
    peer = registration.connect_as_user(kubeconfig)
    if peer is None:
        raise BadInput(
            f"a peering's credentials are on both hubs; name a context with admin rights on {name} "
            f"in --member-context, or add --this-hub-only to replace only {name}'s token for this "
            "hub"
        )
    sides = (registration, _far_side(registration, peer))
    accounts = [_PeerAccount(side) for side in sides]
    # The token of each hub's ServiceAccount is stored on the other hub.
    pairs = list(zip(accounts, sides[::-1], strict=True))
    earlier = [issued_token(guest, account.key) for account, guest in pairs]
    for account, user in zip(accounts, earlier, strict=True):
        account.prepare(user)
    with repeatable():
        # The key is stored beside the token, so it may have leaked too. Discard it first, or a
        # worker would encrypt a new token with it.
        for side in sides:
            handover.discard(side.hub, side.name)
        _revoke(accounts, wait)
        new = [guest.replace_token(account.admin, account.key) for account, guest in pairs]
        handover.prepare(sides)
        for account, user in zip(accounts, new, strict=True):
            wait(partial(account.does_not_accept, user))


def rotate_on_this_hub(registration: Registration, wait: Wait) -> None:
    """Replaces the peer's token for this hub, and sends it encrypted with the existing key."""
    name, cluster, secret = registration.name, registration.cluster, registration.secret
    stored = registration.stored_kubeconfig()
    issued_token(registration, Key(name, SERVICE_ACCOUNTS, stored.namespace, levels.ACCOUNT))
    if not (cluster and secret and handover.has_key(secret)):
        raise BadInput(
            f"there is no key with which to hand {name} a new token; leave out --this-hub-only"
        )
    peer, account = registration.connect(stored), _PeerAccount(registration)
    account.prepare()
    with repeatable():
        _revoke([account], wait)
        new, _ = credentials.issue_token(registration.hub, account.key, registration.settings)
        wait(partial(account.does_not_accept, new))
        handover.send(registration.hub, peer, cluster, secret, registration.settings)


def _revoke(accounts: Sequence[_PeerAccount], wait: Wait) -> None:
    """Deletes the ServiceAccounts, and recreates them once the earlier tokens are refused."""

    def awaited() -> str:
        # Delete on every poll, because a worker that missed the lock may have recreated one.
        for account in accounts:
            account.delete()
        return next(filter(None, (account.still_accepts_earlier() for account in accounts)), "")

    for account in accounts:
        account.access.lock()
    wait(awaited)
    for account in accounts:
        account.access.unlock()


def _far_side(ours: Registration, peer: Client) -> Registration:
    our_id = cluster_id(ours.hub)
    for cluster in registered(peer):
        if cluster.is_peer and cluster.id == our_id:
            return Registration(peer, ours.settings, cluster.name)
    raise BadInput(
        f"{peer.name} does not have this hub as a peer; "
        f"run `kubeferry join {peer.name} --role peer` again, and then `rotate`"
    )
