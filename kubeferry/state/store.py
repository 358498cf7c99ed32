"""Runs the Lua scripts, and sends the Celery tasks that they ask for."""

import secrets
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from itertools import islice
from typing import Any, Self, TypeVar

import orjson
from celery import Celery
from redis import Redis

from kubeferry.apis.kinds import Kind
from kubeferry.apis.remotecluster import REMOTE_CLUSTER
from kubeferry.apis.settings import Settings
from kubeferry.apis.tasks import RECONCILE, RECONCILE_OWN
from kubeferry.core.keys import GVR, HUB, Key
from kubeferry.state.broker import PREFIX, create_app
from kubeferry.state.connection import connect, translating_faults

#: How many tasks of each lane may wait in Celery. A slot is refilled when its task starts, so
#: this bounds how long a live edit waits without bounding how many workers are kept busy.
WINDOW = 32
# Pairs of a key and a cluster, in one call.
_MOST_ENQUEUED = 3000

#: Prepended to every script, in this order, because Redis's Lua has no imports.
_SHARED = (
    "lua/_prelude.lua",
    "queue/lua/_changes.lua",
    "queue/lua/_queue.lua",
    "status/lua/_status.lua",
    "copies/lua/_copies.lua",
    "queue/lua/_leases.lua",
    "queue/lua/_probes.lua",
    "background/lua/_background.lua",
    "agents/lua/_agents.lua",
)

Send = Callable[[str, dict[str, Any]], str]
Item = TypeVar("Item")


class Store:
    def __init__(
        self,
        redis: Redis,
        send: Send,
        settings: Settings,
        own_kinds: Iterable[Kind],
        window: int = WINDOW,
    ) -> None:
        self._own_types = {
            f"{HUB}:{kind.gvr.type}": "cluster" if kind is REMOTE_CLUSTER else "policy"
            for kind in own_kinds
        }
        self._redis = redis
        self._send = send
        self._url = settings.redis_url
        self._window = window
        self.lease_seconds = settings.lease_seconds
        #: The cluster ID of the hub that this process has claimed the database for.
        self.hub: str | None = None
        self._scripts = {name: redis.register_script(text) for name, text in _scripts().items()}

    @classmethod
    def open(cls, settings: Settings, own_kinds: Iterable[Kind], app: Celery | None = None) -> Self:
        celery = app or create_app(settings)

        def send(task: str, keywords: dict[str, Any]) -> str:
            return str(celery.send_task(task, kwargs=keywords, ignore_result=True).id)

        return cls(connect(settings), send, settings, own_kinds)

    def enqueue(
        self, keys: Sequence[object], lane: str, pending_for: Sequence[str], on: Sequence[str]
    ) -> None:
        """Runs enqueue.lua, in parts that are small enough not to stall Redis."""
        size = max(1, _MOST_ENQUEUED // len(keys))
        for start in range(0, len(on) or 1, size):
            dests = on[start : start + size]
            self.run("enqueue", keys=keys, lane=lane, pending_for=pending_for, dests=dests)

    def is_own_kind(self, key: Key) -> bool:
        return f"{key.cluster}:{key.gvr.type}" in self._own_types

    @contextmanager
    def session(self) -> Iterator[Any]:
        with translating_faults(self._url):
            yield self._redis

    def send(self, task: str, keywords: dict[str, Any]) -> str:
        with self.session():
            return self._send(task, keywords)

    def run(self, script: str, **arguments: Any) -> Any:
        """An argument of None reaches the script as nil."""
        arguments = {"hub": self.hub} | arguments
        given = {name: value for name, value in arguments.items() if value is not None}
        given |= {
            "own": self._own_types,
            "lease": round(self.lease_seconds * 1000),
            "nonce": secrets.token_hex(8),
        }
        with self.session():
            answer = self._scripts[script](args=[PREFIX, self._window, orjson.dumps(given)])
        reply = orjson.loads(answer)
        for key_id, gvr in reply["send"]:
            key = Key.from_id(key_id, GVR.parse(gvr).version)
            task = RECONCILE_OWN if self.is_own_kind(key) else RECONCILE
            self.send(task, {"cluster": key.cluster, "gvr": gvr, "name": key.path})
        return reply["result"]


@cache
def _scripts() -> dict[str, str]:
    root = files(__package__)
    shared = "".join(root.joinpath(path).read_text() for path in _SHARED)
    return {
        file.name.removesuffix(".lua"): shared + file.read_text()
        for folder in ("queue", "copies", "status", "background", "agents")
        for file in root.joinpath(folder, "lua").iterdir()
        if not file.name.startswith("_")
    }


def chunks(items: Iterable[Item], size: int = 200) -> Iterator[list[Item]]:
    """Redis does nothing else while a script runs, so a long list is sent in chunks."""
    remaining = iter(items)
    while chunk := list(islice(remaining, size)):
        yield chunk
