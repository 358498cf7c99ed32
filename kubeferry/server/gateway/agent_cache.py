"""Follows the agents' Secrets and RemoteClusters, so that a login costs the hub no request."""

from dataclasses import dataclass
from typing import Self

from kubeferry.apis import marks
from kubeferry.apis.remotecluster import REMOTE_CLUSTER, Cluster
from kubeferry.apis.selectors import LabelSelector, Scope
from kubeferry.clusters.agents.record import AgentRecord, Entry
from kubeferry.core.keys import HUB, SECRETS, SYSTEM_NAMESPACE, Object
from kubeferry.kube.client import Client
from kubeferry.server.cache.reflector import Reflector

_AGENTS = LabelSelector(match_labels={marks.AGENT_CREDENTIALS_LABEL: "true"})


@dataclass(frozen=True)
class _Registration:
    name: str
    cluster_id: str
    has_agent: bool

    @classmethod
    def of(cls, obj: Object) -> Self:
        # The spec is not parsed, so that one invalid RemoteCluster cannot stop all logins.
        cluster, spec = Cluster(obj), obj["spec"]
        has_agent = spec.get("connection") == "Agent" and spec["secretRef"]["name"] == cluster.name
        return cls(cluster.name, cluster.id, has_agent)


class AgentCache:
    def __init__(self, hub: Client) -> None:
        secrets = Scope(HUB, SECRETS, SYSTEM_NAMESPACE, selector=_AGENTS)
        self._secrets = Reflector(hub, secrets, AgentRecord, ())
        self._clusters = Reflector(hub, Scope(HUB, REMOTE_CLUSTER.gvr), _Registration.of, ())
        self._basis: object = None
        self._by_name: dict[str, AgentRecord] = {}

    def start(self) -> None:
        self._secrets.start()
        self._clusters.start()

    def stop(self) -> None:
        self._secrets.stop()
        self._clusters.stop()

    @property
    def has_listed(self) -> bool:
        return self._secrets.has_listed and self._clusters.has_listed

    def records(self) -> dict[str, AgentRecord]:
        """By name, for each cluster that is registered with an agent."""
        basis = records, clusters = self._secrets.records, self._clusters.records
        if basis != self._basis:
            names = {each.name for each in clusters if each.has_agent}
            self._by_name = {each.name: each for each in records if each.name in names}
            self._basis = basis
        return self._by_name

    def names_of(self, cluster_id: str) -> set[str]:
        """Returns the names under which the cluster with this ID is joined."""
        ids = {each.name: each.cluster_id for each in self._clusters.records}
        # A status lags behind an enrolment.
        ids |= {it.name: it[Entry.CLUSTER_ID] for it in self.records().values() if it.is_enrolled}
        return {name for name, each in ids.items() if each == cluster_id}
