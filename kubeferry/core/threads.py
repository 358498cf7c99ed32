"""Lets a coroutine wait for a call that blocks."""

import asyncio
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import TypeVar, TypeVarTuple

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")

_Inbox = SimpleQueue[Callable[[], None]]
# A few threads are kept, because starting one takes longer than most calls to Redis.
_MOST_IDLE = 4
_idle: deque[_Inbox] = deque()


async def in_thread(call: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
    """Never waits for a thread. In a bounded pool, a cluster that hangs would delay the others."""
    outcome: Future[Result] = Future()

    def run() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(call(*arguments))
            except Exception as error:
                outcome.set_exception(error)

    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = SimpleQueue()
        threading.Thread(target=_serve, args=(inbox,), daemon=True).start()
    inbox.put(run)
    return await asyncio.wrap_future(outcome)


def _serve(inbox: _Inbox) -> None:
    inbox.get()()
    while len(_idle) < _MOST_IDLE:
        _idle.append(inbox)
        inbox.get()()
