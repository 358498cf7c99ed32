"""Pings the Ready clusters, and enqueues a cluster only when the result changes.

A worker then checks the cluster and writes its status. Workers ping peers and failing clusters
themselves.
"""

import asyncio
import logging
import random
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import count

from kubeferry.apis.remotecluster import Cluster
from kubeferry.clusters import claims
from kubeferry.core.errors import KubeferryError
from kubeferry.core.keys import NAMESPACES, Key
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.handlers.services import Services
from kubeferry.kube.async_client import AsyncClient
from kubeferry.state.queue.producers import Shard
from kubeferry.state.queue.request import Lane
from scheduler.event_loop import EventLoop

log = logging.getLogger(__name__)

# A ping reads the hub's Lease in the member. One ping in this many also reads its ID and version.
_THOROUGH_EVERY = 6


@dataclass(frozen=True)
class _Answer:
    cluster_id: str
    version: str
    #: Empty if the Lease is this hub's and needs no write. Otherwise it changes with the Lease.
    lease: str = ""
    failed: bool = False


class Pinger:
    def __init__(self, services: Services, loop: EventLoop, cluster: Cluster) -> None:
        self._services = services
        self._loop = loop
        self._cluster = cluster
        self._name = f"ping of {cluster.name}"
        self._client: AsyncClient | None = None
        self._lease_uid = ""
        self._answer = _Answer(cluster.id, cluster.obj["status"].get("version", ""))

    async def run(self) -> None:
        interval, clock = self._cluster.spec.health.interval_seconds, asyncio.get_running_loop()
        await asyncio.sleep(random.uniform(0, interval))
        for number in count():
            next_at = clock.time() + interval
            await self.ping(is_thorough=number % _THOROUGH_EVERY == 0)
            await asyncio.sleep(next_at - clock.time())

    async def ping(self, is_thorough: bool) -> None:
        try:
            answer = await self._ask(is_thorough)
        except Exception as error:
            if not isinstance(error, KubeferryError):
                log.exception("a ping failed unexpectedly")
            answer = replace(self._answer, failed=True)
        # Report a failure repeatedly, because the worker's own ping may have succeeded.
        if answer != self._answer or (answer.failed and is_thorough):
            enqueue = partial(self._services.queue.enqueue, [self._cluster.key], Lane.LIVE)
            with suppress(KubeferryError):
                await self._loop.call_in_turn(self._name, enqueue)
                self._answer = answer

    async def _ask(self, is_thorough: bool) -> _Answer:
        if self._client is None:
            self._client = await self._loop.call_in_turn(self._name, self._connect)
        cluster, client, hub = self._cluster, self._client, self._services.snapshots.latest().hub
        timeout, lease = cluster.spec.health.timeout_seconds, None
        with suppress(*claims.REFUSALS):
            lease = await client.get(claims.lease_key(cluster.name, hub.id), timeout)
        metadata = lease["metadata"] if lease else {"uid": "", "resourceVersion": "none"}
        is_held = lease and claims.is_held(lease, hub, cluster)
        answer = replace(
            self._answer, lease="" if is_held else metadata["resourceVersion"], failed=False
        )
        # A Lease with the same UID shows that this is still the same cluster.
        if is_thorough or not lease or metadata["uid"] != self._lease_uid:
            found = await client.get(Key(cluster.name, NAMESPACES, "", "kube-system"), timeout)
            answer = replace(answer, cluster_id=found["metadata"]["uid"] if found else "")
        if is_thorough:
            answer = replace(answer, version=await client.version(timeout))
        self._lease_uid = metadata["uid"]
        return answer

    def _connect(self) -> AsyncClient:
        client = self._services.snapshots.latest().clients.of(self._cluster.name)
        return AsyncClient(client, self._loop.multiplexer)


class Pingers:
    """Keeps this process's shard of the pings running."""

    def __init__(self, services: Services, loop: EventLoop) -> None:
        self._services = services
        self._loop = loop
        self._running: dict[str, tuple[object, Future[None]]] = {}
        self._basis: tuple[object, ...] = ()

    def keep(self, snapshot: Snapshot, shard: Shard) -> None:
        basis = snapshot.cluster_index, snapshot.secret_versions, shard
        if basis == self._basis:
            return
        self._basis = basis
        mine = {
            name: (each.digest, snapshot.secret_versions.get(each.spec.secret_ref.name))
            for name, each in snapshot.clusters.items()
            if each.is_pinged_by_watch and shard.includes(f"ping {name}")
        }
        self._stop_all_but(mine)
        for name in mine.keys() - self._running.keys():
            pinger = Pinger(self._services, self._loop, snapshot.clusters[name])
            self._running[name] = mine[name], self._loop.start(pinger.run())

    def stop(self) -> None:
        self._stop_all_but({})

    def _stop_all_but(self, wanted: Mapping[str, object]) -> None:
        for name, (stamp, running) in list(self._running.items()):
            if wanted.get(name) != stamp:
                running.cancel()
                del self._running[name]
