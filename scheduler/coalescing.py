"""Groups the events of many watches into batches, because each batch costs a call to Redis."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Coalescer(Generic[Item]):
    """Passes on the first item at once, and later items in one batch every `seconds`."""

    def __init__(self, take: Callable[[list[Item]], Awaitable[None]], seconds: float) -> None:
        self._take = take
        self._seconds = seconds
        self._waiting: list[tuple[Item, asyncio.Future[None]]] = []
        self._flushing: asyncio.Task[None] | None = None

    async def add(self, item: Item) -> None:
        """Returns once the item has been taken, and raises if its batch failed."""
        taken = asyncio.get_running_loop().create_future()
        self._waiting.append((item, taken))
        if self._flushing is None or self._flushing.done():
            self._flushing = asyncio.create_task(self._flush())
        await taken

    async def _flush(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting, []
            next_at, failure = time.monotonic() + self._seconds, None
            try:
                await self._take([item for item, _ in batch])
            except Exception as error:
                failure = error
            for _, taken in batch:
                if failure and not taken.done():
                    taken.set_exception(failure)
                elif not taken.done():
                    taken.set_result(None)
            await asyncio.sleep(next_at - time.monotonic())
