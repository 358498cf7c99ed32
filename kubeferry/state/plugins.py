"""Which plug-ins the running processes have loaded, so that `check` can tell if they differ."""

from collections.abc import Sequence

import orjson

from kubeferry.state.broker import PREFIX
from kubeferry.state.store import Store

_NAME = f"{PREFIX}plugins"
_LIFETIME_SECONDS = 3


def announce(store: Store, names: Sequence[str]) -> None:
    """Records this process's plug-ins. Call it again before the entry expires."""
    with store.session() as redis:
        now = redis.time()[0]
        writing = redis.pipeline().zremrangebyscore(_NAME, 0, now)
        writing.zadd(_NAME, {orjson.dumps(names): now + _LIFETIME_SECONDS}).execute()


def running(store: Store) -> list[list[str]]:
    """Returns the distinct lists of plug-ins that running processes have loaded."""
    with store.session() as redis:
        return list(map(orjson.loads, redis.zrangebyscore(_NAME, redis.time()[0], "+inf")))
