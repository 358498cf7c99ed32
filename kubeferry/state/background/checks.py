"""What a policy's controller asks of its check tasks, and what they have measured.

checks:orders:POLICY    hash   a cluster and a check, and the measurement that is wanted
checks:results:POLICY   hash   a cluster and a check, and the last measurement
"""

import json
from collections.abc import Mapping, Sequence

from kubeferry.core.keys import Object
from kubeferry.state.broker import PREFIX
from kubeferry.state.store import Store

_KEPT_SECONDS = 24 * 3600

#: A cluster and a check.
Slot = tuple[str, str]


class CheckStore:
    """It uses `json` because a value may be infinite, which orjson would turn into null."""

    def __init__(self, store: Store, policy: str) -> None:
        self._store = store
        self._orders = f"{PREFIX}checks:orders:{policy}"
        self._results = f"{PREFIX}checks:results:{policy}"

    def replace_orders(self, orders: Mapping[Slot, Object]) -> None:
        self._write(self._orders, orders, replaces=True)

    def orders(self, slots: Sequence[Slot]) -> dict[Slot, Object]:
        return self._read(self._orders, slots)

    def write_result(self, slot: Slot, result: Object) -> None:
        self._write(self._results, {slot: result})

    def drop_results(self, slots: Sequence[Slot]) -> None:
        if slots:
            with self._store.session() as redis:
                redis.hdel(self._results, *(" ".join(each) for each in slots))

    def result(self, slot: Slot) -> Object | None:
        return self._read(self._results, [slot]).get(slot)

    def results(self) -> dict[Slot, Object]:
        with self._store.session() as redis:
            found = redis.hgetall(self._results)
        named = ((name.partition(" "), text) for name, text in found.items())
        return {(cluster, check): json.loads(text) for (cluster, _, check), text in named}

    def _read(self, name: str, slots: Sequence[Slot]) -> dict[Slot, Object]:
        with self._store.session() as redis:
            found = redis.hmget(name, [" ".join(each) for each in slots])
        return {slot: json.loads(text) for slot, text in zip(slots, found, strict=True) if text}

    def _write(self, name: str, values: Mapping[Slot, Object], replaces: bool = False) -> None:
        with self._store.session() as redis:
            writing = redis.pipeline()
            if replaces:
                writing.delete(name)
            if texts := {" ".join(slot): json.dumps(each) for slot, each in values.items()}:
                writing.hset(name, mapping=texts)
                writing.expire(name, _KEPT_SECONDS)
            writing.execute()
