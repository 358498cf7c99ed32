"""Removes the agent of a cluster that the hub now reaches directly."""

from kubeferry.apis import marks
from kubeferry.clusters.agents.manifest import AgentObjects
from kubeferry.clusters.agents.record import AgentRecord, Entry
from kubeferry.clusters.join.registration import Registration
from kubeferry.core.secret_data import as_data
from kubeferry.kube.client import Client


def remove_agent(registration: Registration, admin: Client, hub_id: str) -> None:
    """Does nothing if the cluster has no agent. The hub's identity in the cluster stays."""
    hub, key = registration.hub, registration.own_secret
    if not AgentRecord(hub.get(key) or {}).exists:
        return
    for each in AgentObjects(registration.name, hub_id).keys:
        admin.delete_if_present(each)
    no_label = {"labels": {marks.AGENT_LABEL: None}}
    hub.patch(key, {"metadata": no_label, "data": as_data(dict.fromkeys(Entry))})
