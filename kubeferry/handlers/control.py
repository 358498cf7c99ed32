"""Handles policies, RemoteClusters and credentials. Their changes update every snapshot."""

from collections.abc import Iterable, Sequence

from kubeferry.apis.health import HEALTH_RULES
from kubeferry.core.keys import SECRETS, Key
from kubeferry.handlers.base import EventHandler, Observation
from kubeferry.kube.client import Client
from kubeferry.state.copies.index import SeenSource
from kubeferry.state.queue.request import Lane


class _ControlHandler(EventHandler):
    """Lists and watches without a snapshot, so it keeps running while none can be loaded."""

    def client(self) -> Client:
        return self.services.snapshots.hub


class KindHandler(_ControlHandler):
    """Enqueues changed policies and RemoteClusters, on the same queue as sources."""

    def handle(self, observations: Sequence[Observation], lane: Lane) -> None:
        seen = [SeenSource(each.key, each.fingerprint) for each in observations]
        if self.after_gap and seen:
            # A policy's revision depends on its generation, which repeats after an etcd restore. So
            # its last listing cannot be trusted.
            self.services.changes.restart()
            self.services.statuses.drop_listings(*(each.key for each in seen))
        self.services.index.observe_sources(seen, Lane.LIVE, force=self.after_gap)

    def known(self) -> Iterable[Key]:
        return self.services.index.sources(self.scope)


class CredentialsHandler(_ControlHandler):
    """Handles the kubeconfig Secrets and the ConfigMaps that configure the hub."""

    def handle(self, observations: Sequence[Observation], lane: Lane) -> None:
        if not observations:
            return
        if self.scope.gvr != SECRETS:
            self.services.changes.restart()
            if any(each.key == HEALTH_RULES for each in observations):
                syncers = self.services.snapshot().syncers.values()
                assessing = (each.policy.key for each in syncers if each.declared.assesses_health)
                self.services.queue.enqueue(assessing, Lane.LIVE)
            return
        changed = {observation.key for observation in observations}
        clusters = self.services.snapshot().clusters.values()
        users = [cluster for cluster in clusters if cluster.secret_key in changed]
        self.services.changes.add(cluster.secret_key for cluster in users)
        self.services.queue.enqueue((cluster.key for cluster in users), Lane.LIVE)
