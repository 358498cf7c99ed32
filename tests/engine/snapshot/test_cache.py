from concurrent.futures import ThreadPoolExecutor
from threading import Event
from types import SimpleNamespace

from kubeferry import app
from kubeferry.engine.snapshot.cache import SnapshotCache
from tests.support import objects
from tests.support.fleet import POLICY, Fleet, key_of


def test_a_policy_whose_inputs_are_slow_to_read_delays_only_tasks_that_need_the_change():
    fleet, log = Fleet(), SimpleNamespace(version="log 1")
    # A kind that is not served is looked for again, which takes the cache's lock in each task.
    fleet.add_policy({"apiVersion": "example.com/v1", "kind": "Missing"}, name="other")
    cache = SnapshotCache(
        fleet.settings, app.registry(), lambda _: (log.version, [key_of(POLICY).id])
    )
    cache.hub = fleet.snapshot().clients.hub
    cache.get("log 1")

    is_reading, may_answer = Event(), Event()
    fleet.hub.add(objects.from_manifests("shop", fleet.hub.add(objects.stored("shop"))))
    fleet.hub.before("get", lambda: (is_reading.set(), may_answer.wait(30)), "configmaps")
    log.version = "log 2"
    with ThreadPoolExecutor() as pool:
        newer = [pool.submit(cache.get, "log 2") for _ in range(2)]
        assert is_reading.wait(30)
        assert len(pool.submit(cache.get, "log 1").result(10).policies) == 1
        may_answer.set()
    assert [len(each.result().policies) for each in newer] == [2, 2]
