"""The part of a health check that is about a cluster's agent."""

import logging
from base64 import b64encode
from contextlib import suppress
from dataclasses import replace

from kubeferry.apis.kinds import ReadyCondition
from kubeferry.apis.remotecluster import AgentStatus, Cluster
from kubeferry.clusters.agents.record import AgentRecord, Entry, version_fault
from kubeferry.clusters.credentials import BadCredentials, as_text
from kubeferry.clusters.hub import cluster_id
from kubeferry.core import times
from kubeferry.core.errors import KubeferryError
from kubeferry.core.keys import CONFIGMAPS, SYSTEM_NAMESPACE, Key, Object
from kubeferry.kube.client import Client
from kubeferry.kube.errors import AgentNotConnected, Conflict, NotFound

log = logging.getLogger(__name__)


class AgentNotJoined(KubeferryError):
    reason = "AgentNotJoined"


def check_joined(cluster: Cluster, secret: Object) -> None:
    """Raises if the Secret does not fit spec.connection.

    A cluster that is moving to an agent uses its earlier kubeconfig until that agent joins.
    """
    record, name = AgentRecord(secret), cluster.name
    if record.is_enrolled and not cluster.has_agent:
        raise BadCredentials(
            f"spec.connection is Direct, but the credentials of {name} work only through its "
            f"agent; set it to Agent, or run `kubeferry join {name} --member-context CONTEXT`"
        )
    if not cluster.has_agent or cluster.spec.secret_ref.key in secret.get("data", {}):
        return
    again = f"apply a new manifest from `kubeferry join {name} --agent`"
    expires = record[Entry.JOIN_TOKEN_EXPIRES]
    if not expires:
        raise AgentNotJoined(f"{name} has no agent and no join token; {again}")
    if record.has_join_token_expired:
        raise AgentNotJoined(f"the join token of {name} expired at {expires}; {again}")
    raise AgentNotJoined(
        f"the agent of {name} has not joined yet; apply its manifest before {expires}, "
        "or see the agent's log"
    )


def route(secret: Object) -> str:
    """Ends the message of a cluster that is Ready."""
    record = AgentRecord(secret)
    if record.is_enrolled:
        return " through its agent"
    return " directly, as its agent has not joined" if record.exists else ""


def status(secret: Object, disconnected_since: str = "") -> Object:
    record = AgentRecord(secret)
    if record.protocol is None:
        return {}
    return AgentStatus(
        version=record[Entry.AGENT_VERSION],
        protocol=record.protocol,
        disconnected_since=disconnected_since,
    ).dump()


def explain(
    cluster: Cluster, secret: Object, error: KubeferryError, silent_seconds: float = 0
) -> tuple[ReadyCondition, Object]:
    """Returns the Ready condition and status.agent after a health check has failed."""
    record, since = AgentRecord(secret), ""
    ready = ReadyCondition(False, error.reason, str(error))
    if isinstance(error, AgentNotConnected):
        since = cluster.agent.disconnected_since or times.now(-silent_seconds)
        message = f"the agent of {cluster.name} has been disconnected since {since}"
        ready = ReadyCondition(False, "AgentDisconnected", message)
        # Enrolment causes a health check, which may come before the tunnel is open.
        is_first_try = not cluster.agent.disconnected_since
        if is_first_try and ReadyCondition.of(cluster.obj).reason == AgentNotJoined.reason:
            message = f"the agent of {cluster.name} has enrolled, and is connecting"
            ready = ReadyCondition(False, AgentNotJoined.reason, message)
    is_absent = isinstance(error, AgentNotConnected | AgentNotJoined)
    if is_absent and record.protocol is not None:
        fault = version_fault(cluster.name, record[Entry.AGENT_VERSION], record.protocol)
        ready = ReadyCondition(False, *fault) if fault else ready
    return ready, status(secret, since)


def ask_for_token(hub: Client, secret: Object) -> None:
    """Has the agent replace a token that the cluster has refused."""
    record = AgentRecord(secret)
    if record.is_enrolled and not record[Entry.NEEDS_TOKEN]:
        # After a conflict, the Secret may already have a new token.
        with suppress(Conflict, NotFound):
            record.update(hub, {Entry.NEEDS_TOKEN: "true"})
            log.info("%s refuses its token, so its agent is asked for a new one", record.name)


def follow_ca(hub: Client, member: Client, cluster: Cluster, secret: Object) -> None:
    """Takes up the cluster's new CA while the old one still verifies the connection.

    An agent's key alone cannot change the CA. Without this, a CA rotation would need a visit.
    """
    if not AgentRecord(secret).is_enrolled:
        return
    stored = member.kubeconfig
    with suppress(KubeferryError):
        published = member.get(Key(cluster.name, CONFIGMAPS, SYSTEM_NAMESPACE, "kube-root-ca.crt"))
        bundle = ((published or {}).get("data") or {}).get("ca.crt", "")
        trust = {"certificate-authority-data": b64encode(bundle.encode()).decode()}
        if bundle and stored.cluster | trust != stored.cluster:
            updated = replace(stored, cluster=stored.cluster | trust)
            cluster_id(Client(updated, cluster.name, member.timeout))
            AgentRecord(secret).update(hub, {cluster.spec.secret_ref.key: as_text(updated)})
            log.info("%s: CA updated", cluster.key)
