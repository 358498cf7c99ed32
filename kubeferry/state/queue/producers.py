"""Divides the watches among the watch processes that are alive."""

import secrets
from contextlib import suppress
from dataclasses import dataclass

from redis import ResponseError

from kubeferry.core.hashing import digest
from kubeferry.state.broker import PREFIX
from kubeferry.state.queue.eviction import CANARIES
from kubeferry.state.store import Store


@dataclass(frozen=True)
class Shard:
    """The watches and pings that are assigned to this process."""

    me: str
    everyone: frozenset[str]
    #: Changes when Redis is flushed, restarted or failed over: then all must be listed again.
    epoch: str

    def includes(self, watch: str) -> bool:
        # Rendezvous hashing: when a process comes or goes, only its own watches move. For a
        # moment two may run the same watch, which only repeats an event.
        if self.everyone == {self.me}:
            return True
        return self.me == max(self.everyone, key=lambda name: digest([name, watch]))


class Membership:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._name = secrets.token_hex(8)

    def renew(self, outages: int = 0) -> Shard:
        alive = self._store.run("heartbeat", name=self._name, canaries=CANARIES)
        epoch = f"{alive['epoch']} {outages} "
        # Some hosted services refuse INFO. There a failover is noticed by the errors it causes.
        with self._store.session() as redis, suppress(ResponseError):
            epoch += str(redis.info("server").get("run_id"))
        return Shard(self._name, frozenset(alive["producers"]), epoch)

    def leave(self) -> None:
        with self._store.session() as redis:
            redis.zrem(f"{PREFIX}producers", self._name)
