"""Asks the workers for a resync through Redis, and follows it."""

from contextlib import suppress
from dataclasses import replace
from typing import Self

from kubeferry.apis.remotecluster import REMOTE_CLUSTER
from kubeferry.apis.settings import Settings
from kubeferry.apis.tasks import NOT_LISTED, RESYNC, ResyncArguments
from kubeferry.app import open_store
from kubeferry.clusters.hub import Hub, connect_hub
from kubeferry.core.errors import BadInput, KubeferryError
from kubeferry.core.keys import HUB, Object
from kubeferry.core.words import plural
from kubeferry.kube.errors import KubeError
from kubeferry.state.owner import DatabaseInUse, read_owner
from kubeferry.state.queue.receipts import read_receipt
from kubeferry.state.queue.workqueue import WorkQueue
from kubeferry.state.store import Store

_HUB_SECONDS = 2


class Resync:
    def __init__(self, store: Store, arguments: Object) -> None:
        self._store = store
        #: The unreachable clusters, in words, once a worker has listed the others.
        self.skipped = ""
        # Query Redis first. If it is down this fails at once, whereas Celery would retry.
        WorkQueue(store).depth()
        self.task_id = store.send(RESYNC, arguments)

    @classmethod
    def request(cls, settings: Settings, arguments: Object) -> Self:
        """Validates a user's arguments, and that the queue belongs to the user's hub."""
        asked = ResyncArguments.load(arguments)
        store = open_store(settings)
        _check_hub(store, settings, asked.cluster)
        return cls(store, arguments)

    def has_listed(self) -> bool:
        """Whether a worker has enqueued everything in scope. Raises if that failed."""
        receipt = read_receipt(self._store, self.task_id)
        if receipt is None:
            return False
        succeeded, summary = receipt
        if not succeeded:
            raise KubeferryError(summary)
        self.skipped = summary.partition(NOT_LISTED)[2]
        return True

    def awaited(self) -> str:
        if not self.has_listed():
            return "no worker has finished listing yet"
        depth = WorkQueue(self._store).depth()
        left = depth.bulk + depth.running
        return f"{plural(left, 'object')} left to reconcile" if left else ""


def _check_hub(store: Store, settings: Settings, cluster: str) -> None:
    """Raises if the kubeconfig leads to a hub that does not own the queue, or lacks the cluster.

    A resync needs no kubeconfig, so a kubeconfig that leads to no hub is ignored.
    """
    if not (owner := read_owner(store)):
        return
    try:
        client = connect_hub(replace(settings, request_timeout_seconds=_HUB_SECONDS))
        hub = Hub.read(client)
    except KubeferryError:
        return
    if hub.cluster_id != owner.cluster:
        raise DatabaseInUse(owner)
    with suppress(KubeError):
        if cluster not in ("", HUB) and not client.get(REMOTE_CLUSTER.key(cluster)):
            raise BadInput(f"there is no RemoteCluster {cluster!r}; see `kubeferry status`")
