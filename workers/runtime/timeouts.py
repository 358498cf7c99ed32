"""Remembers when this worker last found each cluster unreachable.

The queue learns of a time-out only when its key is released. Until then, this keeps the reads and
jobs that were waiting behind it from timing out one after another.
"""

import time


class Timeouts:
    def __init__(self) -> None:
        self._last: dict[str, float] = {}

    def record(self, cluster: str) -> None:
        self._last[cluster] = time.monotonic()

    def since(self, cluster: str, start: float) -> bool:
        """Whether the cluster has been unreachable since `start`, by the monotonic clock."""
        return self._last.get(cluster, start) > start
