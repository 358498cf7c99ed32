"""The one thread in which all of a process's watches and pings wait for their clusters.

Whatever blocks, such as a list or a call to Redis, gets a thread for as long as it takes.
"""

import asyncio
import logging
import math
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import TypeVar

from kubeferry.core.threads import in_thread
from kubeferry.kube import throttling
from kubeferry.kube.multiplexer import Multiplexer
from kubeferry.telemetry import watchdog

log = logging.getLogger(__name__)

Result = TypeVar("Result")

# At most this many calls start at once. A slow call frees its slot and keeps running.
_TURNS, _TURN_SECONDS = 16, 0.5
# A call may be idle for this long, as when a server asks it to wait.
_IDLE_SECONDS = 20
# If the loop has not run for this long, the process was suspended.
_PAUSE_SECONDS = 15


class EventLoop:
    def __init__(self) -> None:
        self.multiplexer = Multiplexer()
        self._loop = asyncio.new_event_loop()
        self._turns = asyncio.Semaphore(_TURNS)
        self._ran_at, self._resumed_at = time.monotonic(), -math.inf
        threading.Thread(target=self._loop.run_forever, name="watches", daemon=True).start()
        self._beating = self.start(self._beat())

    def start(self, coroutine: Coroutine[object, object, None]) -> Future[None]:
        """Runs the coroutine until its future is cancelled. Any thread may call this."""
        running = asyncio.run_coroutine_threadsafe(coroutine, self._loop)
        running.add_done_callback(_report_if_broken)
        return running

    async def call(self, name: str, blocking: Callable[[], Result]) -> Result:
        def run() -> Result:
            throttling.wait_in_this_thread()
            with watchdog.expect_progress(name, pauses=_IDLE_SECONDS):
                return blocking()

        return await in_thread(run)

    async def call_in_turn(self, name: str, blocking: Callable[[], Result]) -> Result:
        """Like `call`, but limits how many start at once.

        Use it for calls made for every cluster.
        """
        async with self._turns:
            running = asyncio.ensure_future(self.call(name, blocking))
            try:
                await asyncio.wait([running], timeout=_TURN_SECONDS)
            except asyncio.CancelledError:
                running.cancel()
                raise
        return await running

    @property
    def was_just_paused(self) -> bool:
        now = time.monotonic()
        return now - self._ran_at > _PAUSE_SECONDS or now - self._resumed_at < _PAUSE_SECONDS

    async def _beat(self) -> None:
        alive = watchdog.Watchdog("watches", pauses=_IDLE_SECONDS)
        while True:
            await asyncio.sleep(1)
            alive.beat()
            now = time.monotonic()
            if now - self._ran_at > _PAUSE_SECONDS:
                self._resumed_at = now
            self._ran_at = now


def _report_if_broken(running: Future[None]) -> None:
    if not running.cancelled() and (error := running.exception()):
        log.error("a watch or ping has stopped", exc_info=error)
        # Nothing ends this watchdog, so the liveness probe restarts the process.
        watchdog.Watchdog("a watch or ping")
