"""Gives two peers new tokens for each other, and revokes all earlier tokens. Safe to repeat.

A peer's token can request new tokens. So its ServiceAccount is recreated only after the server
refuses the earlier tokens. Otherwise a stolen token could be exchanged for a new one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from kubeferry.apis.settings import Settings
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


@dataclass(frozen=True)
class _Hub:
    """One hub, with its registration of the other hub and that hub's ServiceAccount."""

    registration: Registration

    @cached_property
    def access(self) -> PeerAccess:
        return PeerAccess(self.registration.hub, self.registration.name)

    @cached_property
    def account(self) -> Account:
        return Account(self.registration.hub, self.access.account, self.access.unlock)

    @property
    def hub_and_name(self) -> tuple[Client, str]:
        return self.registration.hub, self.registration.name


def rotate_peer(
    registration: Registration, settings: Settings, kubeconfig: Kubeconfig | None, wait: Wait
) -> None:
    """Replaces both hubs' tokens and the hand-over key. Needs admin rights on both hubs."""
    name = registration.name
    peer = registration.connect_as_user(kubeconfig)
    if peer is None:
        raise BadInput(
            f"a peering's credentials are on both hubs; name a context with admin rights on {name} "
            f"in --member-context, or add --this-hub-only to replace only {name}'s token for this "
            "hub"
        )
    sides = (_Hub(registration), _Hub(_far_side(registration.hub, peer, settings)))
    pairs = (sides, sides[::-1])
    earlier = [issued_token(guest.registration, host.account.key) for host, guest in pairs]
    for side, user in zip(sides, earlier, strict=True):
        side.account.prepare(user)
    with repeatable():
        # The key is stored beside the token, so it may have leaked too. Discard it first, or a
        # worker would encrypt a new token with it.
        for side in sides:
            handover.discard(*side.hub_and_name)
        _revoke(sides, wait)
        new = [
            guest.registration.replace_token(host.account.admin, host.account.key)
            for host, guest in pairs
        ]
        handover.prepare(*(side.hub_and_name for side in sides))
        for side, user in zip(sides, new, strict=True):
            wait(partial(side.account.does_not_accept, user))


def rotate_on_this_hub(registration: Registration, settings: Settings, wait: Wait) -> None:
    """Replaces the peer's token for this hub, and sends it encrypted with the existing key."""
    name, cluster, secret = registration.name, registration.cluster, registration.secret
    stored = registration.stored_kubeconfig()
    issued_token(registration, Key(name, SERVICE_ACCOUNTS, stored.namespace, levels.ACCOUNT))
    if not (cluster and secret and handover.has_key(secret)):
        raise BadInput(
            f"there is no key with which to hand {name} a new token; leave out --this-hub-only"
        )
    peer, side = registration.connect(stored), _Hub(registration)
    side.account.prepare()
    with repeatable():
        _revoke([side], wait)
        new, _ = credentials.issue_token(registration.hub, side.account.key, settings)
        wait(partial(side.account.does_not_accept, new))
        handover.send(registration.hub, peer, cluster, secret, settings)


def _revoke(sides: Sequence[_Hub], wait: Wait) -> None:
    """Deletes the ServiceAccounts, and recreates them once the earlier tokens are refused."""

    def awaited() -> str:
        # Delete on every poll, because a worker that missed the lock may have recreated one.
        for side in sides:
            side.account.delete()
        return next(filter(None, (side.account.still_accepts_earlier() for side in sides)), "")

    for side in sides:
        side.access.lock()
    wait(awaited)
    for side in sides:
        side.access.unlock()


def _far_side(hub: Client, peer: Client, settings: Settings) -> Registration:
    our_id = cluster_id(hub)
    for cluster in registered(peer):
        if cluster.is_peer and cluster.id == our_id:
            return Registration(peer, settings, cluster.name)
    raise BadInput(
        f"{peer.name} does not have this hub as a peer; "
        f"run `kubeferry join {peer.name} --role peer` again, and then `rotate`"
    )
