"""The log of changed policies, clusters and credentials. `lua/_changes.lua` describes it."""

from collections.abc import Iterable

from kubeferry.core.keys import Key
from kubeferry.state.broker import PREFIX
from kubeferry.state.store import Store, chunks


class ChangeLog:
    def __init__(self, store: Store) -> None:
        self._store = store

    def version(self) -> str:
        with self._store.session() as redis:
            log, number = redis.hmget(f"{PREFIX}snapshot", "log", "number")
        return f"{log} {number or 0}" if log else str(self._store.run("log_changes", ids=[]))

    def since(self, version: str) -> tuple[str, list[str] | None]:
        """Returns the current version and the changed IDs. None means that anything may differ."""
        known_log, _, known_number = version.partition(" ")
        with self._store.session() as redis:
            reading = redis.pipeline().hmget(f"{PREFIX}snapshot", "log", "number")
            reading.zrangebyscore(f"{PREFIX}changes", f"({known_number or 0}", "+inf")
            (log, number), changed = reading.execute()
        if log is None:
            return self.version(), None
        # After a failover, Redis may have lost the last entries.
        is_continued = log == known_log and int(number or 0) >= int(known_number)
        return f"{log} {number or 0}", changed if is_continued else None

    def add(self, keys: Iterable[Key]) -> None:
        for chunk in chunks(key.id for key in keys):
            self._store.run("log_changes", ids=chunk)

    def restart(self) -> None:
        """Makes every process reload its whole snapshot."""
        with self._store.session() as redis:
            redis.delete(f"{PREFIX}snapshot")

    def is_published(self, key: Key, digest: str | None) -> bool:
        with self._store.session() as redis:
            return bool(redis.hget(f"{PREFIX}published", key.id) == digest)

    def publish(self, key: Key, digest: str | None, dependants: Iterable[Key] = ()) -> None:
        """Records a policy's or cluster's digest. A new one is logged and wakes `dependants`."""
        ids = [each.id for each in dependants]
        self._store.run("publish", id=key.id, digest=digest, dependants=ids)
