"""The schedule of searches for ownerless copies, which all workers share."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

import orjson

from kubeferry.core.keys import Object
from kubeferry.state.broker import PREFIX
from kubeferry.state.store import Store

_CLAIM_SECONDS = 120


class Types(StrEnum):
    """Which types a search lists."""

    ALL = "all"
    #: Only those of which the last search found ownerless copies.
    KNOWN = "known"


@dataclass(frozen=True)
class Search:
    cluster: str
    types: Types
    claim: int


class Searches:
    def __init__(self, store: Store) -> None:
        self._store = store

    def request(self, clusters: Iterable[str], types: Types, after: float = 0) -> None:
        """Schedules a search of these clusters in `after` seconds, unless one is due sooner."""
        if delays := dict.fromkeys(clusters, round(after * 1000)):
            self._store.run("searches", kind=types, schedule=delays, mode="LT")

    def ensure(self, cluster: str, after: float) -> None:
        """Schedules a search of all types, unless one is already scheduled."""
        delays = {cluster: round(after * 1000)}
        self._store.run("searches", kind=Types.ALL, schedule=delays, mode="NX")

    def recheck(self, after: float = 0) -> None:
        """Schedules an earlier search of every cluster that has ownerless copies."""
        with self._store.session() as redis:
            clusters = redis.zrange(f"{PREFIX}searches:{Types.KNOWN}", 0, -1)
        self.request(clusters, Types.KNOWN, after)

    def claim(self) -> Search | None:
        """Returns a search that is due, which no other worker then gets."""
        for types in (Types.KNOWN, Types.ALL):
            if due := self._store.run("searches", kind=types, claim_for=_CLAIM_SECONDS * 1000):
                return Search(due[0], types, due[1])
        return None

    def finish(self, search: Search, after: float | None) -> None:
        """Ends a search, and schedules the next of the same kind unless `after` is None."""
        delay = None if after is None else round(after * 1000)
        self._store.run(
            "searches", kind=search.types, finish=search.cluster, claim=search.claim, after=delay
        )

    def on_hub(self) -> Object:
        with self._store.session() as redis:
            return dict(orjson.loads(redis.get(f"{PREFIX}ownerless") or "{}"))

    def store_on_hub(self, found: Object) -> None:
        with self._store.session() as redis:
            redis.set(f"{PREFIX}ownerless", orjson.dumps(found))
