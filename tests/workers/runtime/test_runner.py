from threading import Barrier
from types import SimpleNamespace
from unittest.mock import Mock

from kubeferry.apis.settings import Settings
from kubeferry.state.key_state import WHOLE_KEY
from kubeferry.state.queue.report import Report
from kubeferry.state.queue.request import Lane
from kubeferry.telemetry import watchdog
from tests.support.fake_redis import fake_redis
from tests.support.queue import Rig, key
from workers.runtime.runner import Runner
from workers.runtime.work import Work


def test_the_plans_of_a_tenants_batch_overlap_and_count_as_the_tasks_progress(monkeypatch):
    rig, together, beat = Rig(fake_redis(monkeypatch), window=1), Barrier(4, timeout=10), Mock()
    rig.queue.enqueue([key(f"c{number}", cluster="tenant") for number in range(4)], Lane.BULK)

    def reconcile(_request, _reads):
        together.wait()
        watchdog.progress()
        return Work([Report(WHOLE_KEY)])

    controller = SimpleNamespace(subject="source", reconcile=reconcile)
    with watchdog.expect_progress("the task"):
        monkeypatch.setattr(watchdog._current.watchdog, "beat", beat)
        Runner(rig.queue, Settings(), lambda _: controller).reconcile(rig.receive())
    assert not together.broken
    assert beat.call_count >= 4
