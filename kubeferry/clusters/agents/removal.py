"""Removes the agent of a cluster that the hub now reaches directly."""

from contextlib import suppress

from kubeferry.apis import marks
from kubeferry.clusters.agents.manifest import AgentObjects
from kubeferry.clusters.agents.record import AgentRecord, Entry
from kubeferry.clusters.identity import identity_keys
from kubeferry.clusters.join.registration import Registration
from kubeferry.core.secret_data import as_data
from kubeferry.kube.client import Client
from kubeferry.kube.errors import NotFound


def remove_agent(registration: Registration, admin: Client, hub_id: str) -> None:
    """Does nothing if the cluster has no agent. The hub's identity in the cluster stays."""
    hub, key = registration.hub, registration.own_secret
    if not AgentRecord(hub.get(key) or {}).exists:
        return
    for each in AgentObjects(registration.name, hub_id).keys:
        admin.delete_if_present(each)
    for each in identity_keys(admin.name, hub_id):
        with suppress(NotFound):
            admin.patch(each, {"metadata": {"labels": {marks.AGENT_LABEL: None}}})
    no_label = {"labels": {marks.AGENT_CREDENTIALS_LABEL: None}}
    hub.patch(key, {"metadata": no_label, "data": as_data(dict.fromkeys(Entry))})
