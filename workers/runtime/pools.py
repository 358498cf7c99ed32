"""Shares a bounded number of threads among the clusters, so that one that hangs delays no other.

Jobs start oldest first, and live jobs before bulk jobs. A job whose cluster has its share of the
threads already is held back until another job there ends.

Threads that compete for the GIL only slow each other down. So few are woken at a time, and each
wakes the next once it runs. A worker that is short of CPU therefore uses few threads, and a worker
that waits for distant clusters uses many.
"""

import heapq
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from itertools import count
from queue import SimpleQueue
from typing import NamedTuple

from kubeferry.state.queue.report import Report
from kubeferry.state.queue.request import Lane

MOST_THREADS = 256
# Busy clusters share this many threads evenly, and each gets at least one.
_SHARED_THREADS = 128
# The last threads are only for clusters that have none, in case the others hang.
_RESERVED_THREADS = 96
_MOST_WAKING = 4
# How many jobs a pool takes, as a multiple of its requests in flight. Live work gets more.
_CAPACITY = {Lane.BULK: 5, Lane.LIVE: 12}
# A pool has stalled when none of its jobs has ended for this long. With many busy pools each gets
# less of the core, so the time grows with their number.
_STALL_SECONDS, _STALL_SECONDS_PER_POOL = 0.25, 0.01


@dataclass
class _Pool:
    """One cluster's jobs."""

    #: A heap. While it has jobs, another job of this pool is running or in the queue.
    held: list["_Job"] = field(default_factory=list)
    running: int = 0
    unfinished: int = 0
    #: When a job last ended, or the pool last got its first thread.
    progressed_at: float = 0


class _Job(NamedTuple):
    """Sorts live jobs before bulk jobs, and then oldest first."""

    is_bulk: bool
    number: int
    pool: _Pool
    run: Callable[[], Report]
    future: Future[Report]


#: An idle thread waits on its own inbox. False ends the thread.
_Inbox = SimpleQueue[bool]


class Pools:
    def __init__(self, requests_in_flight: int) -> None:
        self._requests_in_flight = requests_in_flight
        self._pools: defaultdict[str, _Pool] = defaultdict(_Pool)
        #: A heap of the jobs that are neither running nor held.
        self._queue: list[_Job] = []
        self._numbers = count()
        self._busy_pools = 0
        self._running = 0
        #: Threads that have been woken or started, and have not looked for a job yet.
        self._waking = 0
        self._idle: list[_Inbox] = []
        self._lock = threading.Lock()
        self._all_ended = threading.Condition(self._lock)

    def submit(
        self, cluster: str, lane: Lane, run: Callable[[], Report]
    ) -> tuple[Future[Report], bool] | None:
        """Returns the job's future and whether its pool has stalled. None: the pool is full."""
        future: Future[Report] = Future()
        with self._lock:
            pool = self._pools[cluster]
            if pool.unfinished >= self._requests_in_flight * _CAPACITY[lane]:
                return None
            self._busy_pools += not pool.unfinished
            pool.unfinished += 1
            job = _Job(lane is Lane.BULK, next(self._numbers), pool, run, future)
            heapq.heappush(self._queue, job)
            limit = max(_STALL_SECONDS, _STALL_SECONDS_PER_POOL * self._busy_pools)
            has_stalled = pool.running > 0 and time.monotonic() - pool.progressed_at > limit
            needs_thread = self._wake_one()
        if needs_thread:
            self._add_thread()
        return future, has_stalled

    def wait_for_turn(self, seconds: float) -> None:
        """Waits until each job that was submitted so far has started, or is held back."""
        if submitted := self.submit("", Lane.BULK, lambda: Report("")):
            wait([submitted[0]], seconds)

    def drain(self) -> None:
        """Waits for every job, and ends the threads."""
        with self._all_ended:
            self._all_ended.wait_for(lambda: not (self._busy_pools or self._waking))
            while self._idle:
                self._idle.pop().put(False)

    def _add_thread(self) -> None:
        threading.Thread(target=self._serve, name="job", daemon=True).start()

    def _serve(self) -> None:
        inbox: _Inbox = SimpleQueue()
        job = self._next_job(inbox, None)
        while job or inbox.get():
            if job:
                job.future.set_result(job.run())
            job = self._next_job(inbox, job)

    def _next_job(self, inbox: _Inbox, ended: _Job | None) -> _Job | None:
        """Called after a job has ended, or after waking. None means that the thread is now idle."""
        with self._lock:
            if ended:
                self._end(ended.pool)
            else:
                self._waking -= 1
            if not self._may_start():
                self._idle.append(inbox)
                if not self._busy_pools:
                    self._all_ended.notify_all()
                return None
            job = heapq.heappop(self._queue)
            if not job.pool.running:
                job.pool.progressed_at = time.monotonic()
            job.pool.running += 1
            self._running += 1
            needs_thread = self._wake_one()
        if needs_thread:
            self._add_thread()
        return job

    def _end(self, pool: _Pool) -> None:
        self._running -= 1
        pool.running -= 1
        pool.unfinished -= 1
        self._busy_pools -= not pool.unfinished
        pool.progressed_at = time.monotonic()
        for _ in range(min(len(pool.held), self._share - pool.running)):
            heapq.heappush(self._queue, heapq.heappop(pool.held))

    def _wake_one(self) -> bool:
        """Wakes a thread if a job can start. Returns True if the caller has to add that thread."""
        if not self._may_start() or len(self._queue) <= self._waking:
            return False
        self._waking += 1
        if not self._idle:
            return True
        self._idle.pop().put(True)
        return False

    def _may_start(self) -> bool:
        """Whether one more thread may take a job. Holds back the jobs that have to wait."""
        if self._waking >= _MOST_WAKING or self._running + self._waking >= MOST_THREADS:
            return False
        while self._queue and (pool := self._queue[0].pool).running >= self._share:
            heapq.heappush(pool.held, heapq.heappop(self._queue))
        return bool(self._queue)

    @property
    def _share(self) -> int:
        """How many threads one cluster may have now."""
        if self._running >= MOST_THREADS - _RESERVED_THREADS:
            return 1
        return max(1, min(self._requests_in_flight, _SHARED_THREADS // max(1, self._busy_pools)))
