"""What every kind of watch does with what it sees."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from kubeferry.api.digests import fingerprint
from kubeferry.api.keys import Key, Object, ResourceType
from kubeferry.api.selectors import Scope
from kubeferry.intake.services import Services
from kubeferry.kube.client import Client
from kubeferry.kube.watch import Event
from kubeferry.queue.index import GONE
from kubeferry.queue.lease import Lane


@dataclass(frozen=True)
class Sighting:
    key: Key
    fingerprint: str
    #: Its metadata; None if it is only known to be missing from a listing.
    obj: Object | None


class Intake(ABC):
    #: For how many seconds an event may wait for others.
    coalesces = 0.0

    def __init__(self, services: Services, scope: Scope) -> None:
        self.services = services
        self.scope = scope
        self._served: ResourceType | None = None
        self._with_status = False

    def client(self) -> Client:
        return self.services.view().client_for(self.scope.cluster)

    def follows_status(self) -> bool:
        return self.services.view().follows_status(self.scope.gvr)

    def list_all(self, client: Client) -> tuple[Scope, str]:
        """Take in the whole scope. Returns it as it is served, and the version to watch from."""
        served = self._served = client.discovery.any_version(self.scope.gvr)
        self._with_status = self.follows_status()
        scope = replace(self.scope, gvr=served.gvr)
        listed, version = set(), ""
        for page in client.pages(scope):
            sightings = [self._sighting(obj, gone=False) for obj in page.items]
            self.take(sightings, Lane.BULK)
            listed |= {sighting.key.path for sighting in sightings}
            version = page.version
        missing = [key for key in self.known() if key.path not in listed]
        self.take([Sighting(key, GONE, None) for key in missing], Lane.BULK)
        return scope, version

    def take_events(self, events: Iterable[Event]) -> None:
        sightings = [self._sighting(event.obj, event.type == "DELETED") for event in events]
        if sightings:
            self.take(sightings, Lane.LIVE)

    @abstractmethod
    def take(self, sightings: Sequence[Sighting], lane: Lane) -> None: ...

    def known(self) -> Iterable[Key]:
        """The objects that were there before, to tell which have gone."""
        return ()

    def on_outage(self, began: bool) -> None:  # noqa: B027
        """The scope can no longer be listed, or can be again."""

    def _sighting(self, obj: Object, gone: bool) -> Sighting:
        assert self._served is not None
        key = Key.of(self.scope.cluster, self.scope.gvr, obj)
        return Sighting(
            key, GONE if gone else fingerprint(obj, self._served, self._with_status), obj
        )
