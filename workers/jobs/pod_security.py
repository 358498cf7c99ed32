"""Part of a resync: gives the hub's Pod Security labels to namespaces that kubeferry created."""

import logging
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from kubeferry.apis.selectors import Scope
from kubeferry.apis.tasks import ResyncArguments
from kubeferry.core.errors import KubeferryError
from kubeferry.core.keys import HUB, NAMESPACES, Object
from kubeferry.engine.apply.namespaces import follow_hub
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.handlers.services import Services
from kubeferry.kube.errors import Forbidden

log = logging.getLogger(__name__)


def run(
    services: Services, snapshot: Snapshot, asked: ResyncArguments, spared: set[str]
) -> list[str]:
    """Returns a message for each member on which it failed."""
    skipped = services.queue.unreachable_clusters() | spared
    members = [
        name
        for name, cluster in snapshot.clusters.items()
        if asked.cluster in ("", HUB, name) and name not in skipped and not cluster.is_peer
        if snapshot.index.policies_on(name) and snapshot.cluster_index.is_readable(name)
    ]
    if not members:
        return []
    listed = snapshot.clients.hub.list(Scope(HUB, NAMESPACES, name=asked.namespace))
    on_hub = {each["metadata"]["name"]: each for each in listed}
    with ThreadPoolExecutor(8) as pool:
        faults = pool.map(partial(_relabel, snapshot, on_hub, asked.namespace), members)
        return [fault for each in faults for fault in each]


def _relabel(
    snapshot: Snapshot, on_hub: Mapping[str, Object], only: str, cluster: str
) -> list[str]:
    listed: list[Object] = []
    try:
        # Credentials that may not list namespaces have created none.
        with suppress(Forbidden):
            listed += snapshot.clients.of(cluster).list(Scope(cluster, NAMESPACES, name=only))
    except KubeferryError as error:
        return [f"cannot list namespaces on {cluster}: {error}"]
    faults = []
    for live in listed:
        name = live["metadata"]["name"]
        try:
            if name in on_hub and follow_hub(snapshot, cluster, live, on_hub[name]):
                log.info("%s: namespace %s now has the hub's Pod Security labels", cluster, name)
        except KubeferryError as error:
            faults.append(f"cannot label namespace {name} on {cluster}: {error}")
    return faults
