"""Ends a peering, on both sides if the user has rights on both. It needs no worker."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from kubeferry.apis import marks
from kubeferry.apis.peering import PREFIX, is_peer_namespace, may_cross_to_peer, peer_namespace
from kubeferry.apis.selectors import Scope
from kubeferry.apis.settings import Settings
from kubeferry.clusters.hub import read_hub
from kubeferry.clusters.join.registration import Registration, registered
from kubeferry.clusters.join.unjoining import UnjoinRequest, reach, unreached
from kubeferry.clusters.peering.access import PeerAccess
from kubeferry.clusters.peering.levels import MAILBOX
from kubeferry.core.errors import BadInput
from kubeferry.core.keys import Key, Object
from kubeferry.kube.client import Client
from kubeferry.kube.errors import Forbidden, NotServed

#: Called with the users' objects that would be deleted. Raises to stop the unjoin.
Confirm = Callable[[list[Key]], None]

_EVENT_TYPES = ("events", "events.events.k8s.io")
_ACCESS_TYPES = ("serviceaccounts", "roles", "rolebindings")


def unjoin_peer(registration: Registration, request: UnjoinRequest, confirm: Confirm) -> str:
    """Ends the peering. Returns a message on what had to be left behind, or ""."""
    name, ours = registration.name, read_hub(registration.hub)
    connection = reach(registration, request)
    remote = _remote_namespace(registration)
    # Remove the peer's side first: the command can be repeated while our registration exists.
    sides = [registration]
    if connection and connection.is_admin:
        sides[:0] = _far_side(connection.client, registration.settings, ours.cluster_id, remote)
    contents = [each for side in sides for each in _contents(side.hub, peer_namespace(side.name))]
    if users := [key for key, obj in contents if _is_user_object(key, obj)]:
        confirm(users)

    for side in sides:
        access = PeerAccess(side.hub, side.name)
        side.deregister(withdraw=False, revoke=access.revoke)
        if connection and remote and not connection.is_admin:
            _delete_copies(connection.client, remote, lambda _, obj: marks.is_copy(obj, ours.id))
        side.hub.delete_if_present(access.namespace)
        # Revoke again, in case a worker was restoring the roles at the same moment.
        access.revoke()
        side.delete_secret()
    # A worker may recreate a copy until its namespace is terminating, so delete copies last.
    for side in sides:
        _delete_copies(side.hub, peer_namespace(side.name), _is_from_peer)
    if connection is None:
        return unreached(name)
    if not connection.is_admin:
        return f"without admin rights on {name}, its side of the peering stays; unjoin it there too"
    return ""


def _remote_namespace(registration: Registration) -> str:
    remote = registration.cluster.peering.remote_namespace if registration.cluster else ""
    with suppress(BadInput):
        remote = remote or registration.stored_kubeconfig().namespace
    return remote if is_peer_namespace(remote) else ""


def _far_side(peer: Client, settings: Settings, our_id: str, namespace: str) -> list[Registration]:
    """Returns the peer's registration of this hub or, if that has gone, what remains of it."""
    clusters = registered(peer)
    names = [each.name for each in clusters if each.id == our_id and each.is_peer]
    taken = {peer_namespace(each.name) for each in clusters}
    if namespace and not names and namespace not in taken:
        names = [namespace.removeprefix(PREFIX)]
    return [Registration(peer, settings, name) for name in names]


def _contents(
    client: Client, namespace: str, as_peer: bool = False
) -> Iterator[tuple[Key, Object]]:
    hidden = (NotServed, Forbidden) if as_peer else (NotServed,)
    for served in client.discovery.everything():
        if served.namespaced and served.watchable and served.gvr.type not in _EVENT_TYPES:
            with suppress(*hidden):
                for obj in client.list(Scope(client.name, served.gvr, namespace)):
                    yield Key.of(client.name, served.gvr, obj), obj


def _delete_copies(client: Client, namespace: str, chosen: Callable[[Key, Object], bool]) -> None:
    for key, obj in list(_contents(client, namespace, as_peer=True)):
        if chosen(key, obj):
            with suppress(Forbidden):
                client.delete(key, {"uid": obj["metadata"]["uid"]})


def _is_from_peer(key: Key, obj: Object) -> bool:
    """Whether a peer sent this copy. Another hub's policy may have placed one here too."""
    source = marks.source_key(obj, key.gvr.version)
    is_sent = source and is_peer_namespace(source.namespace) and may_cross_to_peer(key.gvr)
    return bool(is_sent) and marks.HUB_LABEL in marks.labels(obj)


def _is_user_object(key: Key, obj: Object) -> bool:
    """Returns whether the object is a user's, as opposed to the peering's or Kubernetes' own."""
    is_ours = key.gvr.resource in _ACCESS_TYPES and key.name.startswith("kubeferry-")
    is_standard = (key.gvr.type, key.name) in {
        ("serviceaccounts", "default"),
        ("configmaps", "kube-root-ca.crt"),
        ("configmaps", MAILBOX),
    }
    return not (is_ours or is_standard or _is_from_peer(key, obj))
