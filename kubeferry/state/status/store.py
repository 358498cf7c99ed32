"""The running totals from which a policy's status is written."""

import math
import time
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import orjson

from kubeferry.apis.health import Health
from kubeferry.apis.policy import MAX_FAILURES
from kubeferry.apis.records import IGNORED, Cause, CopyChange, Outcome, State
from kubeferry.core.keys import Key
from kubeferry.state.broker import PREFIX
from kubeferry.state.key_state import KeyState
from kubeferry.state.queue.eviction import check_intact
from kubeferry.state.queue.request import Lane
from kubeferry.state.status.outcomes import (
    CopyIssue,
    UnhealthyCopy,
    decode_issue,
    decode_unhealthy,
    range_on,
    unhealthy_orders,
)
from kubeferry.state.store import Store, chunks

_CLEANUP = "cleanup "
Class = TypeVar("Class", State, Health, Cause)


@dataclass(frozen=True)
class StatusCounts:
    #: The policy digest for which the sources were listed in full, or empty. Here and in
    #: `status.revision`, "revision" means that digest, and not a rollout's revision.
    listed: str
    #: The policy's status describes this revision already, as after a flush of Redis.
    repeat: bool
    #: The number of the policy's sources, and how many of them have yet to be reconciled.
    keys: int
    pending_keys: int
    #: By cluster and state.
    copies: Mapping[tuple[str, State], int]
    issues: list[CopyIssue]
    #: By cluster: why its unwanted copies are not gone yet, or empty if they are.
    cleanup: Mapping[str, str]
    #: Since when no key has been pending, by this process's monotonic clock.
    settled_at: float = math.inf
    #: By cluster and health.
    health: Mapping[tuple[str, Health], int] = field(default_factory=dict)
    unhealthy: list[UnhealthyCopy] = field(default_factory=list)
    #: By cluster and cause.
    causes: Mapping[tuple[str, Cause], int] = field(default_factory=dict)
    #: For each type of source that has an Unchecked copy, a key with a placeholder name.
    unchecked_types: list[Key] = field(default_factory=list)

    @property
    def has_held(self) -> bool:
        return any(state is State.HELD for _, state in self.copies)


@dataclass(frozen=True)
class ListedFor:
    """The digests for which a policy's sources were listed: shared, and for each cluster."""

    shared: str
    by_cluster: Mapping[str, str]


class StatusStore:
    def __init__(self, store: Store) -> None:
        self._store = store

    def counts(self, policy: Key) -> StatusCounts:
        """Raises Evicted instead of returning counts that may have lost a part."""
        with self._store.session() as redis:
            listing, keys, pending_keys, counts, issues, unhealthy, unchecked, clock = (
                redis.pipeline()
                .hgetall(_name("listing", policy))
                .hlen(_name("keys", policy))
                .scard(_name("pending", policy))
                .hgetall(_name("counts", policy))
                .zrange(_name("issues", policy), 0, MAX_FAILURES - 1)
                .zrange(_name("unhealthy", policy), 0, MAX_FAILURES - 1)
                .hkeys(_name("unchecked", policy))
                .time()
                .execute()
            )
        check_intact(self._store)
        now = clock[0] * 1000 + clock[1] / 1000
        return StatusCounts(
            settled_at=time.monotonic() - (now - float(listing.get("settled", now))) / 1000,
            listed=listing.get("revision", ""),
            repeat="repeat" in listing,
            keys=keys,
            pending_keys=pending_keys,
            copies=_counts_by(State, counts),
            health=_counts_by(Health, counts),
            causes=_counts_by(Cause, counts),
            unhealthy=[decode_unhealthy(text) for text in unhealthy],
            unchecked_types=[Key.from_id(f"{each}:any", "v1") for each in unchecked],
            issues=[decode_issue(text) for text in issues],
            cleanup={
                name.removeprefix(_CLEANUP): why
                for name, why in listing.items()
                if name.startswith(_CLEANUP)
            },
        )

    def held(self, policy: Key) -> list[CopyIssue]:
        """All of the policy's held copies."""
        with self._store.session() as redis:
            start, end = f"[{State.HELD} ", f"({State.HELD}!"
            return list(map(decode_issue, redis.zrangebylex(_name("issues", policy), start, end)))

    def unhealthy_on(self, policy: Key, cluster: str) -> list[UnhealthyCopy]:
        """All of one cluster's copies that are not Healthy, worst first."""
        entries = self._entries_on("unhealthy", policy, cluster, unhealthy_orders())
        return list(map(decode_unhealthy, entries))

    def issues_on(self, policy: Key, cluster: str) -> list[CopyIssue]:
        """All of one cluster's copies that are out of sync, failures first."""
        states = (State.FAILED, State.HELD, State.PENDING)
        return list(map(decode_issue, self._entries_on("issues", policy, cluster, states)))

    def is_steady(self, policy: Key, subject: str, value: object, seconds: float) -> bool:
        """Whether every call for this subject has passed the same value for that long."""
        last, changed = _name(f"last-{subject}", policy), _name(f"{subject}-changed", policy)
        with self._store.session() as redis:
            if redis.set(last, str(value), get=True, ex=60) != str(value):
                redis.set(changed, 1, px=round(seconds * 1000))
            return not redis.exists(changed)

    def forget_steady(self, policy: Key, subject: str) -> None:
        with self._store.session() as redis:
            redis.delete(_name(f"last-{subject}", policy))

    def lapses(self, policy: Key, is_strict: bool) -> set[str]:
        """The clusters with a copy that blocked a gate at some time since `forget_lapses`."""
        with self._store.session() as redis:
            found = [each.partition(" ") for each in redis.smembers(_name("lapses", policy))]
        return {cluster for cluster, _, unchecked in found if is_strict or not unchecked}

    def forget_lapses(self, policy: Key, clusters: Collection[str]) -> None:
        unchecked = (f"{name} {Health.UNCHECKED}" for name in clusters)
        with self._store.session() as redis:
            redis.srem(_name("lapses", policy), *clusters, *unchecked)

    def outcomes(self, policy: Key, source: Key) -> dict[str, Outcome]:
        """By cluster: the outcome of the policy's copies of one source."""
        with self._store.session() as redis:
            state = KeyState.read(redis, source)
        found = {name: state.outcomes(name).get(policy.id) for name in state.clusters}
        return {name: each for name, each in found.items() if each and each != IGNORED}

    def take_changes(self, policy: Key) -> dict[CopyChange, int]:
        """Returns the prunes and repairs since the last call."""
        with self._store.session() as redis:
            name = _name("events", policy)
            counts, _ = redis.pipeline().hgetall(name).delete(name).execute()
        return {CopyChange(*orjson.loads(text)): int(counts[text]) for text in sorted(counts)}

    def totals(self, policies: Iterable[Key], by: type[Class]) -> Counter[tuple[str, Class]]:
        """The counts of these policies, added up by destination and by state or health."""
        totals: Counter[tuple[str, Class]] = Counter()
        with self._store.session() as redis:
            reading = redis.pipeline(transaction=False)
            for policy in policies:
                reading.hgetall(_name("counts", policy))
            for counts in reading.execute():
                totals.update(_counts_by(by, counts))
        return totals

    def enqueue_known_keys(
        self,
        policy: Key,
        except_for: Collection[str] = (),
        pending: bool = True,
        on: Sequence[str] = (),
        lane: Lane = Lane.BULK,
    ) -> None:
        """Enqueues every key that has an outcome for the policy, or that the policy waits for."""
        with self._store.session() as redis:
            known = [key_id for key_id, _ in redis.hscan_iter(_name("keys", policy), count=1000)]
        for chunk in chunks({"id": key_id} for key_id in known if key_id not in except_for):
            policies = [policy.id] if pending else []
            self._store.enqueue(chunk, lane, policies, on)

    def begin_listing(self, policy: Key, listed_for: ListedFor) -> ListedFor | None:
        """Returns the previous listing's digests, unless it was dropped or is incomplete."""
        name = _name("listing", policy)
        with self._store.session() as redis:
            transaction = redis.pipeline().hmget(name, "revision", "for").delete(name)
            transaction.hset(name, mapping={"begun": 1, "for": orjson.dumps(listed_for)})
            (revision, earlier), *_ = transaction.execute()
        return ListedFor(**orjson.loads(earlier)) if revision and earlier else None

    def end_listing(self, policy: Key, revision: str, repeat: bool) -> None:
        """If the listing was dropped meanwhile, as by a flush, this enqueues the policy again."""
        self._store.run("end_listing", policy=policy.id, revision=revision, repeated=repeat)

    def end_repeat(self, policy: Key) -> None:
        with self._store.session() as redis:
            redis.hdel(_name("listing", policy), "repeat")

    def note_cleanup(self, policy: Key, revision: str, cluster: str, why: str) -> None:
        self._store.run(
            "note_cleanup", policy=policy.id, revision=revision, cluster=cluster, why=why
        )

    def list_again(self, policies: Iterable[Key]) -> None:
        """Makes these policies list their sources again."""
        for chunk in chunks(policies):
            self.drop_listings(*chunk)
            keys = [{"id": policy.id, "gvr": str(policy.gvr)} for policy in chunk]
            self._store.run("enqueue", keys=keys, lane=Lane.LIVE, pending_for=[])

    def claim_patrol(self, policy: Key, seconds: float) -> float:
        """Returns the seconds until the next patrol, or 0 if the caller must start one now."""
        name, interval = _name("patrolled", policy), round(seconds * 1000)
        with self._store.session() as redis:
            if 0 < (left := redis.pttl(name)) <= interval:
                return float(left / 1000)
            redis.set(name, 1, px=interval)
        return 0

    def drop_listings(self, *policies: Key) -> None:
        with self._store.session() as redis:
            redis.delete(*(_name("listing", policy) for policy in policies))

    def _entries_on(
        self, kind: str, policy: Key, cluster: str, orders: Iterable[object]
    ) -> list[str]:
        with self._store.session() as redis:
            reading = redis.pipeline()
            for order in orders:
                reading.zrangebylex(_name(kind, policy), *range_on(order, cluster))
            return [entry for entries in reading.execute() for entry in entries]


def _name(kind: str, policy: Key) -> str:
    return f"{PREFIX}{kind}:{policy.id}"


def _counts_by(by: type[Class], counts: Mapping[str, str]) -> dict[tuple[str, Class], int]:
    classes, found = {each.value: each for each in by}, {}
    for name, count in counts.items():
        cluster, _, word = name.partition(" ")
        if word in classes:
            found[cluster, classes[word]] = int(count)
    return found
