"""Keeps an idle connection open through NATs and proxies, and notices when it is dead."""

import asyncio
from collections.abc import Callable

#: A keepalive is sent after this long without sending.
KEEPALIVE_SECONDS = 12.0
#: The connection is dead after this long without receiving a byte. So a slow link is not dead.
SILENCE_SECONDS = 24.0

# The loop rounds its timers, so one can fire this early.
_ROUNDING_SECONDS = 0.01


class Keepalive:
    """Traffic only notes the time, so a busy connection costs no more timers than an idle one."""

    def __init__(self, send: Callable[[], None], on_dead: Callable[[str], None]) -> None:
        self._send, self._on_dead = send, on_dead
        self._loop = asyncio.get_running_loop()
        self._sent_at = self._received_at = self._loop.time()
        #: Silence proves nothing while we do not read.
        self.is_listening = True
        #: Once the connection is found dead: for how long it had been silent.
        self.silent_seconds = 0.0
        self._timer: asyncio.TimerHandle | None = None

    def start(self) -> None:
        self.note_received()
        self._timer = self._loop.call_later(KEEPALIVE_SECONDS, self._check)

    def note_sent(self) -> None:
        self._sent_at = self._loop.time()

    def note_received(self) -> None:
        self._received_at = self._loop.time()

    def stop(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _check(self) -> None:
        if not self.is_listening:
            self.note_received()
        now = self._loop.time() + _ROUNDING_SECONDS
        if now >= self._received_at + SILENCE_SECONDS:
            self.silent_seconds = now - self._received_at
            self._on_dead(f"nothing was received for {SILENCE_SECONDS:g} s")
            return
        if is_idle := now >= self._sent_at + KEEPALIVE_SECONDS:
            self.note_sent()
        due = min(self._sent_at + KEEPALIVE_SECONDS, self._received_at + SILENCE_SECONDS)
        self._timer = self._loop.call_at(due, self._check)
        if is_idle:
            self._send()
