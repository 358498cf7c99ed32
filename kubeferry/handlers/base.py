"""The base of all handlers: turns lists and watch events into observations."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from kubeferry.apis.fingerprint import fingerprint
from kubeferry.apis.selectors import Scope
from kubeferry.core.keys import Key, Object, ResourceType
from kubeferry.handlers.services import Services
from kubeferry.kube.client import Client
from kubeferry.kube.watch import Event
from kubeferry.sdk.full_syncer import FullSyncer
from kubeferry.state.copies.index import GONE
from kubeferry.state.queue.request import Lane


@dataclass(frozen=True)
class Observation:
    """One object, as a list or a watch event showed it."""

    key: Key
    fingerprint: str
    #: The object's metadata. None if the object was known before and is missing from a list.
    obj: Object | None

    @property
    def version(self) -> str:
        return self.obj["metadata"]["resourceVersion"] if self.obj else ""

    def fingerprint_for(self, syncers: Iterable[FullSyncer]) -> str:
        """Returns the fingerprint. It also covers the status if one of these policies uses it."""
        is_followed = any(self.key.gvr.type in syncer.declared.status_types for syncer in syncers)
        is_present = self.fingerprint != GONE
        return (
            f"{self.fingerprint} {self.version}" if is_followed and is_present else self.fingerprint
        )


class EventHandler(ABC):
    def __init__(self, services: Services, scope: Scope) -> None:
        self.services = services
        self.scope = scope
        self._served: ResourceType | None = None
        #: True during `list_after_gap`: an unchanged fingerprint then proves nothing.
        self.after_gap = False

    def client(self) -> Client:
        return self.services.snapshot().clients.of(self.scope.cluster)

    def list_all(self, client: Client) -> tuple[Scope, str]:
        """Lists the scope and handles every object in it, and every known one that has gone.

        Returns the scope in the API version that is served, and the resourceVersion to watch from.
        """
        served = self._served = client.discovery.any_version(self.scope.gvr)
        scope = replace(self.scope, gvr=served.gvr)
        listed, version = set(), ""
        for page in client.pages(scope):
            observations = [self._observation(obj, gone=False) for obj in page.items]
            self.handle(observations, Lane.BULK)
            listed |= {observation.key.path for observation in observations}
            version = page.version
        missing = [key for key in self.known() if key.path not in listed]
        self.handle([Observation(key, GONE, None) for key in missing], Lane.BULK)
        return scope, version

    def list_after_gap(self, client: Client) -> tuple[Scope, str]:
        """Like `list_all`, but treats every object as changed.

        The cluster may have been restored from an etcd backup while it was not watched. Its
        generations and resourceVersions then repeat, with other content.
        """
        self.after_gap = True
        try:
            return self.list_all(client)
        finally:
            self.after_gap = False

    def handle_events(self, events: Iterable[Event]) -> None:
        if observations := self.observations(events):
            self.handle(observations, Lane.LIVE)

    def observations(self, events: Iterable[Event]) -> list[Observation]:
        return [self._observation(event.obj, event.type == "DELETED") for event in events]

    @abstractmethod
    def handle(self, observations: Sequence[Observation], lane: Lane) -> None: ...

    def known(self) -> Iterable[Key]:
        """Returns the keys seen earlier, so that a list can tell which objects have gone."""
        return ()

    def on_outage(self, began: bool) -> None:  # noqa: B027
        """Called when the scope becomes forbidden or unserved (`began`), and when that ends."""

    def on_cluster_lost(self) -> None:
        """Has a cluster with an agent checked now, since its pings are minutes apart."""
        cluster = self.services.snapshots.latest().clusters.get(self.scope.cluster)
        if cluster and cluster.has_agent and cluster.is_pinged_by_watch:
            self.services.queue.enqueue([cluster.key], Lane.LIVE)

    def _observation(self, obj: Object, gone: bool) -> Observation:
        assert self._served is not None
        key = Key.of(self.scope.cluster, self.scope.gvr, obj)
        return Observation(key, GONE if gone else fingerprint(obj, self._served), obj)
