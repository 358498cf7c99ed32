"""Notices that Redis has evicted keys, after which nothing that it still holds can be trusted.

INFO counts evictions exactly, but some hosted services refuse it. So there are also canaries: keys
that are never used, which makes them the first choice of an LRU or LFU policy.
"""

from contextlib import suppress
from dataclasses import dataclass

from redis import ResponseError

from kubeferry.core.errors import KubeferryError
from kubeferry.state.broker import PREFIX
from kubeferry.state.store import Store

CANARIES = 128

_CANARY_NAMES = [f"{PREFIX}canary:{number}" for number in range(1, CANARIES + 1)]


class Evicted(KubeferryError):
    reason = "RedisEvicting"

    def __init__(self) -> None:
        super().__init__(
            "Redis has evicted keys, so the state of the copies is unknown until that stops; "
            "give it more memory, and set maxmemory-policy noeviction"
        )


@dataclass(frozen=True)
class Evictions:
    """Evidence of eviction. The values keep changing while Redis is evicting."""

    #: INFO's evicted_keys. 0 if that is unknown, or if only keys that expire are evicted.
    count: int
    #: The count at the last rebuild.
    rebuilt_at: int
    canaries_lost: int

    @property
    def need_rebuild(self) -> bool:
        return self.canaries_lost > 0 or self.count not in (0, self.rebuilt_at)


def read_evictions(store: Store) -> Evictions:
    count = 0
    with store.session() as redis:
        # Not in a transaction, which a Redis that is out of memory refuses.
        reading = redis.pipeline(transaction=False).exists(f"{PREFIX}epoch")
        reading.exists(*_CANARY_NAMES).exists(f"{PREFIX}epoch").get(f"{PREFIX}evictions")
        had_epoch, canaries, has_epoch, rebuilt_at = reading.execute()
        with suppress(ResponseError):
            evicted = redis.info("stats").get("evicted_keys", 0)
            if evicted and not redis.info("memory")["maxmemory_policy"].startswith("volatile"):
                count = evicted
    # A new or flushed database has no canaries until its first heartbeat.
    is_new = not canaries and not (had_epoch and has_epoch)
    return Evictions(count, int(rebuilt_at or 0), 0 if is_new else CANARIES - canaries)


def check_intact(store: Store) -> None:
    if read_evictions(store).need_rebuild:
        raise Evicted


def rebuild(store: Store, seen: Evictions) -> None:
    """Deletes all cached state. As after a flush, the watches then list everything again."""
    store.run("rebuild", evictions=seen.count, canaries=CANARIES)
