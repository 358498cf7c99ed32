"""Searches the clusters for ownerless copies, and stores the counts for `kubeferry status`.

A search lists every type, so it is rare: when a cluster joins, when a policy vanishes, and about
once an hour, or once a day through an agent, whose link may be metered. It runs in threads of its
own, so that it holds up no reconcile.
"""

import logging
import random
import threading
import time
from collections import Counter
from contextlib import suppress

from kubeferry.apis.remotecluster import Cluster
from kubeferry.core.errors import KubeferryError
from kubeferry.core.keys import GVR, HUB, Object
from kubeferry.engine.prune.copies import find_ownerless, is_ownerless
from kubeferry.engine.snapshot.loading import read_cluster
from kubeferry.handlers.services import Services
from kubeferry.kube.client import unchanged
from kubeferry.state.copies.searches import Search, Types

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
# A search sends dozens of requests, one after another, so it mostly waits.
_AT_ONCE = 8
_PERIOD_SECONDS = (2700, 4500)
_RECHECK_SECONDS = _RETRY_SECONDS = 20
_MOST_POLICIES = 100


def ensure_planned(services: Services, cluster: Cluster, was_ready: bool) -> None:
    """Schedules searches of a reachable cluster. This also restores a schedule that Redis lost."""
    if not cluster.ownerless and not was_ready:
        services.searches.request([cluster.name], Types.ALL)
    after = _period(cluster) if cluster.ownerless else 0
    services.searches.ensure(cluster.name, after)
    if cluster.ownerless.get("copies"):
        services.searches.request([cluster.name], Types.KNOWN, _RECHECK_SECONDS)


def monitor(services: Services) -> None:
    slots = threading.Semaphore(_AT_ONCE)

    def run_in_slot(search: Search) -> None:
        try:
            with suppress(KubeferryError):
                services.searches.finish(search, _run(services, search))
        finally:
            slots.release()

    while slots.acquire():
        search = None
        # Outages of Redis and the hub are logged by the work that they stop.
        with suppress(KubeferryError):
            services.searches.ensure(HUB, after=0)
            search = services.searches.claim()
        if search:
            threading.Thread(target=run_in_slot, args=(search,), daemon=True).start()
        else:
            slots.release()
            time.sleep(_POLL_SECONDS)


def _run(services: Services, search: Search) -> float | None:
    """Returns the seconds until the next search of this kind, or None if none is needed."""
    name, snapshot = search.cluster, services.snapshot()
    if name not in snapshot.destinations:
        return None
    if (
        not snapshot.cluster_index.is_readable(name)
        or name in services.queue.unreachable_clusters()
    ):
        return _RETRY_SECONDS
    try:
        found = _search(services, search)
    except KubeferryError as error:
        log.debug("cannot search %s for ownerless copies: %s", name, error)
        return _RETRY_SECONDS
    if search.types is Types.KNOWN:
        return _RECHECK_SECONDS if found else None
    if found:
        services.searches.request([name], Types.KNOWN, _RECHECK_SECONDS)
    return _period(snapshot.clusters.get(name))


def _period(cluster: Cluster | None) -> float:
    return random.uniform(*_PERIOD_SECONDS) * (24 if cluster and cluster.has_agent else 1)


def _search(services: Services, search: Search) -> bool:
    """Stores the counts if they have changed. Returns whether there are ownerless copies."""
    name, hub = search.cluster, services.snapshots.hub
    types = None
    if search.types is Types.KNOWN:
        if not (known := _stored(services, name)[1].get("types")):
            return False
        types = list(map(GVR.parse, known))
    copies = list(find_ownerless(services.snapshot(), name, types))
    # A policy that was made during the search may have written some of these copies.
    later = services.snapshot()
    copies = [each for each in copies if is_ownerless(later, each.policy, each.target)]
    found: Object = {"copies": len(copies)}
    if copies:
        counts = Counter(sorted(each.policy for each in copies)).most_common(_MOST_POLICIES)
        found["policies"] = [{"name": policy, "copies": count} for policy, count in sorted(counts)]
        found["types"] = sorted({str(each.target.gvr) for each in copies})
    cluster, stored = _stored(services, name)
    if name == HUB:
        services.searches.store_on_hub(found)
    elif cluster and found != stored:
        status = {"ownerless": {"policies": None, "types": None} | found}
        hub.patch_status(cluster.key, {"metadata": unchanged(cluster.obj), "status": status})
    return bool(copies)


def _stored(services: Services, name: str) -> tuple[Cluster | None, Object]:
    if name == HUB:
        return None, services.searches.on_hub()
    cluster = read_cluster(services.snapshots.hub, name)
    return cluster, cluster.ownerless if cluster else {}
