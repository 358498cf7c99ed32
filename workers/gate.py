"""Keeps a plan's reads from tying up the worker's threads on a cluster that does not answer."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from kubeferry.api.errors import Awaited
from kubeferry.api.keys import HUB
from kubeferry.engine.view import View
from kubeferry.kube.errors import Unreachable
from kubeferry.queue.lease import Lease, Report, Step

_PATIENCE = 0.25


class Closed(Awaited):
    def __init__(self, report: Report) -> None:
        super().__init__(f"{report.dest}: {report.summary}")
        self.report = report


@cache
def _slots(threads: int) -> defaultdict[str, threading.Semaphore]:
    return defaultdict(lambda: threading.Semaphore(max(1, threads // 2)))


class Gate:
    def __init__(self, view: View, lease: Lease, silent: set[str]) -> None:
        """`silent` is shared by the keys of a page, which would otherwise time out in turn."""
        self._view = view
        self._silent = silent
        self._lease = lease
        #: The clusters that were read, beside the hub.
        self.passed: set[str] = set()

    @contextmanager
    def __call__(self, cluster: str) -> Iterator[None]:
        if cluster == HUB:
            yield
            return
        if self._view.hold(cluster) or cluster in self._lease.sick | self._silent:
            raise Closed(Report(cluster, Step.PARK, summary="it cannot be read just now"))
        slots = _slots(self._view.settings.concurrency)[cluster]
        if not slots.acquire(timeout=_PATIENCE):
            raise Closed(Report(cluster, Step.DEFER, summary="waiting for room"))
        try:
            yield
            self.passed.add(cluster)
        except Unreachable as error:
            if error.cluster != cluster:
                raise
            self._silent.add(cluster)
            report = Report(cluster, Step.UNREACHABLE, failed=True, summary=str(error))
            raise Closed(report) from None
        finally:
            slots.release()
