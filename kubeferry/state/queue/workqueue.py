"""The life of a key: enqueued, acquired by a worker, and released."""

import secrets
import time
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import orjson

from kubeferry.apis.remotecluster import REMOTE_CLUSTER
from kubeferry.core.keys import Key
from kubeferry.state.broker import BROKER_QUEUE, PREFIX
from kubeferry.state.key_state import WHOLE_KEY, KeyState
from kubeferry.state.queue.report import Report
from kubeferry.state.queue.request import Lane, Lease, Request
from kubeferry.state.store import Store, chunks

#: A request, its reports so far, and the clusters that are still being written to.
Progress = tuple[Request, Sequence[Report], Collection[str]]

_REGISTRATION = {"id": REMOTE_CLUSTER.key("").id, "gvr": str(REMOTE_CLUSTER.gvr)}


@dataclass(frozen=True)
class Depth:
    live: int
    bulk: int
    #: Sources that are being reconciled, or written to a slow cluster.
    running: int
    #: Retries, pings and status writes that are not due yet.
    scheduled: int


class WorkQueue:
    def __init__(self, store: Store) -> None:
        self._store = store

    def enqueue(
        self,
        keys: Iterable[Key],
        lane: Lane,
        pending_for: Key | None = None,
        on: Sequence[str] = (),
    ) -> None:
        """The policy `pending_for` is not Ready until they are reconciled. `on` names clusters."""
        policies = [pending_for.id] if pending_for else []
        for chunk in chunks({"id": key.id, "gvr": str(key.gvr)} for key in keys):
            self._store.enqueue(chunk, lane, policies, on)

    def enqueue_after(self, key: Key, seconds: float) -> None:
        """Sets the key's timer, unless that is due sooner already."""
        self._store.run("schedule", id=key.id, gvr=str(key.gvr), delay=round(seconds * 1000))

    def acquire_batch(self, key: Key, size: int) -> list[Request]:
        """Takes the key's lease. A bulk key brings others of its type and namespace, up to `size`.

        Returns nothing if another worker has the lease, or if the key is bulk work and `size` is 0.
        The queue then sends the key again.
        """
        asked_at = time.monotonic()
        answer = self._store.run(
            "acquire", id=key.id, gvr=str(key.gvr), token=secrets.token_hex(8), size=size
        )
        grants = answer["grants"] if answer else ()
        return [self._request(answer | grant, key.gvr.version, asked_at) for grant in grants]

    def renew(self, leases: Collection[Lease]) -> None:
        valid_until = time.monotonic() + self._store.lease_seconds
        renewed = self._store.run("renew", tokens={lease.token: lease.key.id for lease in leases})
        for lease in leases:
            lease.valid_until = valid_until if lease.token in renewed else 0

    def release_batch(self, batch: Sequence[Progress]) -> bool:
        """Stores the reports and unlocks the keys. Returns False if a lease had been lost.

        A cluster that is still being written to stays locked until `finish`.
        """
        leases = [_encode(request, WHOLE_KEY, reports, left) for request, reports, left in batch]
        return self._release(leases, is_bulk=batch[0][0].lane is Lane.BULK)

    def finish_batch(self, batch: Sequence[tuple[Request, Report]]) -> bool:
        """Stores the reports of clusters that were unfinished at release, and unlocks those."""
        leases = [_encode(request, report.dest, [report], ()) for request, report in batch]
        return self._release(leases, is_bulk=False)

    def tick(self) -> str:
        """Fires timers, and recovers lost leases and messages. Returns the snapshot's version."""
        return str(self._store.run("tick", broker=BROKER_QUEUE))

    def unreachable_clusters(self) -> set[str]:
        with self._store.session() as redis:
            return set(redis.smembers(f"{PREFIX}unreachable"))

    def declare_unreachable(self, cluster: str) -> None:
        self._store.run("declare_unreachable", cluster=cluster)

    def recover(self, cluster: str) -> bool:
        """Resumes some of a cluster's waiting work. Returns True if more is left."""
        return bool(self._store.run("recover", cluster=cluster))

    def depth(self) -> Depth:
        with self._store.session() as redis:
            reading = redis.pipeline().hmget(f"{PREFIX}depth", Lane.LIVE, Lane.BULK)
            for name in ("sent:live", "sent:bulk", "timers"):
                reading.zcard(PREFIX + name)
            reading.zrange(f"{PREFIX}leases", 0, -1)
            (live, bulk), sent_live, sent_bulk, scheduled, leases = reading.execute()
        leased = (Key.from_id(lease.partition(" ")[2], "v1") for lease in leases)
        running = sum(not self._store.is_own_kind(key) for key in leased)
        return Depth(int(live or 0) + sent_live, int(bulk or 0) + sent_bulk, running, scheduled)

    def ages(self) -> dict[Lane, float]:
        """For how many seconds each lane's oldest dirty key has waited."""
        with self._store.session() as redis:
            reading = redis.pipeline()
            for lane in Lane:
                reading.zrange(f"{PREFIX}dirty:{lane}", 0, 0, withscores=True)
            *oldest, (seconds, microseconds) = reading.time().execute()
        now = seconds + microseconds / 1e6
        return {
            lane: max(0, now - first[0][1] / 1000) if first else 0
            for lane, first in zip(Lane, oldest, strict=True)
        }

    def has_messages(self) -> bool:
        """Whether any task waits in Celery."""
        with self._store.session() as redis:
            return bool(redis.llen(BROKER_QUEUE))

    def _request(self, grant: dict[str, Any], version: str, asked_at: float) -> Request:
        key = Key.from_id(grant["id"], version)
        return Request(
            lease=Lease(key, grant["token"], asked_at + self._store.lease_seconds),
            state=KeyState(key, _as_dict(grant["whole"]), _as_dict(grant["dests"]), grant["busy"]),
            only=frozenset(grant["only"]) if grant["only"] else None,
            lane=Lane(grant["lane"]),
            # Counted back from the answer, so that no read from before the event passes as newer.
            enqueued_at=time.monotonic() - grant["waited"] / 1000,
            started_at=asked_at,
            snapshot_version=grant["snapshot"],
            unreachable=frozenset(grant["unreachable"]),
            backing_off=frozenset(grant["backing_off"]),
            patrol=grant["patrol"] or "",
        )

    def _release(self, leases: list[dict[str, object]], is_bulk: bool) -> bool:
        return bool(
            self._store.run("release", leases=leases, bulk=is_bulk, registration=_REGISTRATION)
        )


def _as_dict(flat: Iterable[str]) -> dict[str, str]:
    items = iter(flat)
    return dict(zip(items, items, strict=True))


def _encode(
    request: Request, dest: str, reports: Sequence[Report], unfinished: Collection[str]
) -> dict[str, object]:
    # Skip unchanged reports only while the key is locked. After that, the state that was read at
    # the start may be stale.
    news = [each for each in reports if dest != WHOLE_KEY or each.is_news(request.state)]
    return {
        "id": request.key.id,
        "gvr": str(request.key.gvr),
        "token": request.lease.token,
        "snapshot": request.snapshot_version,
        "policies": list({policy for report in reports for policy in report.outcomes or ()}),
        "dest": dest,
        "reports": [report.encode(request.key, request.state) for report in news],
        "changes": [
            [policy, orjson.dumps(tuple(change)).decode()]
            for report in reports
            for policy, change in report.changes
        ],
        "unfinished": list(unfinished),
    }
