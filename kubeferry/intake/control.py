"""kubeferry's own objects: a change outdates every cached view."""

from collections.abc import Iterable, Sequence

from kubeferry.api.keys import Key
from kubeferry.intake.base import Intake, Sighting
from kubeferry.kube.client import Client
from kubeferry.queue.index import SeenSource
from kubeferry.queue.lease import Lane


class _ControlIntake(Intake):
    """It needs no view, so it goes on while none can be loaded."""

    def client(self) -> Client:
        return self.services.views.hub

    def follows_status(self) -> bool:
        return False


class KindIntake(_ControlIntake):
    """Policies and RemoteClusters, which are keys on the same queue as sources."""

    def take(self, sightings: Sequence[Sighting], lane: Lane) -> None:
        seen = [SeenSource(each.key, each.fingerprint) for each in sightings]
        self.services.index.observe_sources(seen, Lane.LIVE)

    def known(self) -> Iterable[Key]:
        return self.services.index.sources(self.scope)


class CredentialsIntake(_ControlIntake):
    """The Secrets that hold kubeconfigs, and the ConfigMaps that say how the hub is set up."""

    def take(self, sightings: Sequence[Sighting], lane: Lane) -> None:
        if not sightings:
            return
        self.services.queue.outdate_views()
        changed = {sighting.key for sighting in sightings}
        clusters = self.services.view().clusters.values()
        users = (cluster.key for cluster in clusters if cluster.secret_key in changed)
        self.services.queue.mark(users, Lane.LIVE)
