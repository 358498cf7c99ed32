"""Removes a member's registration and the objects that `join` created. Safe to repeat."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from kubeferry.apis import marks
from kubeferry.apis.kinds import ReadyCondition
from kubeferry.clusters import claims, credentials
from kubeferry.clusters.agents.manifest import AgentObjects
from kubeferry.clusters.agents.record import AgentRecord
from kubeferry.clusters.hub import Hub, cluster_id, read_hub
from kubeferry.clusters.identity import remove_identity
from kubeferry.clusters.join.registration import Registration
from kubeferry.core.errors import BadInput, KubeferryError
from kubeferry.kube.client import Client
from kubeferry.kube.errors import Unreachable
from kubeferry.kube.kubeconfig import Kubeconfig

#: Polls a function until it returns "". Any other result says what is still being waited for.
Wait = Callable[[Callable[[], str]], None]


@dataclass(frozen=True)
class UnjoinRequest:
    withdraw: bool = False
    force: bool = False
    #: The user's own credentials for the cluster. Unset: the context that `join` used, if
    #: available.
    kubeconfig: Kubeconfig | None = None


@dataclass(frozen=True)
class Connection:
    client: Client
    #: True if the client has the user's own credentials, and False if it has the stored ones.
    is_admin: bool


def unjoin(
    registration: Registration,
    request: UnjoinRequest,
    wait: Wait,
    vacate: Callable[[Client, str], str],
) -> str:
    """Unjoins a member or tenant. Returns a message on what had to be left behind, or "".

    `vacate` moves the cluster's replicas away and deletes the policies that exist only for it. It
    returns what it still waits for, and is called until that is "".
    """
    name, secret = registration.name, registration.secret
    hub = read_hub(registration.hub)
    if not registration.cluster and not registration.secret_is_ours:
        raise BadInput(f"there is no RemoteCluster {name!r}; see `kubeferry status`")
    has_identity = bool(
        secret
        and registration.secret_is_ours
        and credentials.RENEW_AFTER in marks.annotations(secret)
    )
    needed = has_identity or request.withdraw
    # A leftover Lease only delays the next hub, so failing to delete it is not an error.
    connection = reach(registration, request if needed else replace(request, force=True))
    if request.withdraw:
        wait(lambda: vacate(registration.hub, name))
    has_agent = AgentRecord(secret or {}).exists
    if registration.cluster:
        registration.keep_for_agent(has_agent and connection is not None)
        registration.deregister(withdraw=request.withdraw and connection is not None)
        if request.force and connection:
            connection = _wait_while_reachable(registration, connection, wait)
        wait(lambda: _waiting_for(registration))
    left = unreached(name) if needed and not connection else ""
    if connection:
        left = _leave(registration, connection, hub, has_identity, has_agent)
    elif has_agent and not left:
        left = f"the agent of {name} never joined; if its manifest was applied, those objects stay"
    registration.delete_secret()
    registration.keep_for_agent(False)
    return left


def _wait_while_reachable(
    registration: Registration, connection: Connection, wait: Wait
) -> Connection | None:
    """Waits for the copies to be pruned. If the cluster is lost, leaves them and returns None."""
    is_lost = False

    def check() -> str:
        nonlocal is_lost
        if awaited := _waiting_for(registration):
            try:
                cluster_id(connection.client)
            except Unreachable:
                is_lost = True
        return "" if is_lost else awaited

    wait(check)
    if is_lost:
        registration.deregister(withdraw=False)
    return None if is_lost else connection


def _leave(
    registration: Registration,
    connection: Connection,
    hub: Hub,
    has_identity: bool,
    has_agent: bool,
) -> str:
    """Deletes the Lease, the ServiceAccount and the agent, unless something else needs them."""
    member = connection.client
    agent = AgentObjects(registration.name, hub.id).keys if has_agent else []
    if agent and (other := registration.joined_as_other(cluster_id(member))):
        for key in agent:
            member.delete_if_present(key)
        return f"this cluster is also joined as {other.name}, so the ServiceAccount there stays"
    try:
        claims.check_holder(member, hub)
    except claims.ManagedElsewhere:
        return f"another hub with this ID manages {member.name}, so its ServiceAccount there stays"
    claims.release(member, hub)
    if has_identity or agent:
        remove_identity(member, hub.id, as_itself=not connection.is_admin, agent=agent)
    return ""


def unreached(name: str) -> str:
    return f"{name} could not be reached, so whatever kubeferry still has there stays"


def reach(registration: Registration, request: UnjoinRequest) -> Connection | None:
    """Connects to the cluster, with the user's credentials if possible, else the stored ones.

    Raises if the cluster cannot be reached. With `--force`, returns None instead.
    """
    try:
        if admin := registration.connect_as_user(request.kubeconfig):
            return Connection(admin, is_admin=True)
        return Connection(registration.connect(registration.stored_kubeconfig()), is_admin=False)
    except KubeferryError as error:
        if request.force:
            return None
        raise KubeferryError(
            f"{error}; try again later, or use --force to unjoin without it"
        ) from None


def _waiting_for(registration: Registration) -> str:
    """Returns why the RemoteCluster still has our finalizer, or "" once it does not."""
    obj = registration.hub.get(registration.key)
    if obj is None or marks.FINALIZER not in obj["metadata"].get("finalizers", ()):
        return ""
    return ReadyCondition.of(obj).message
