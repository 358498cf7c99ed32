from dataclasses import replace

import pytest

from kubeferry.apis.records import Record
from kubeferry.apis.remotecluster import REMOTE_CLUSTER
from kubeferry.core.keys import GVR
from kubeferry.state.broker import PREFIX
from kubeferry.state.queue.report import Report, Step
from kubeferry.state.queue.request import Lane, LeaseLost
from tests.support.queue import LEASE_SECONDS, POLICY, key

CONF = key()


def drain(rig):
    order = []
    while rig.messages:
        request = rig.start()
        order.append(request.key)
        rig.release(request, [])
    return order


def test_many_events_for_a_waiting_key_make_one_task(rig):
    for lane in (Lane.BULK, Lane.LIVE, Lane.LIVE):
        rig.queue.enqueue([CONF], lane)
    assert rig.messages == [CONF]


def test_events_during_a_reconcile_make_exactly_one_more(rig):
    request = rig.acquire(CONF)
    for _ in range(3):
        rig.queue.enqueue([CONF], Lane.LIVE)
    assert rig.messages == []
    rig.release(request, [])
    assert drain(rig) == [CONF]


def test_the_lock_ignores_the_api_version(rig):
    assert rig.acquire(CONF)
    assert rig.acquire(replace(CONF, gvr=GVR("", "v2", "configmaps"))) is None


def test_a_late_holder_commits_nothing_and_makes_the_key_dirty(rig):
    late = rig.acquire(CONF)
    rig.tick_after(LEASE_SECONDS + 1)
    rig.release(rig.start(), [])
    rig.queue.renew([late.lease])
    with pytest.raises(LeaseLost):
        late.lease.check()
    assert not rig.release(late, [Report("eu", records={CONF.on("eu"): Record("p")})])
    assert rig.start().state.records == {}


def test_backoff_is_per_destination_grows_and_is_capped(rig):
    def now():
        seconds, micros = rig.redis.time()
        return seconds * 1000 + micros // 1000

    request = rig.acquire(CONF)
    for longest in (250, 500, 1000, 2000, 4000, 8000, 16000, 20000, 20000):
        before = now()
        rig.release(request, [Report("eu", failed=True), Report("us")])
        ((slot, due),) = rig.redis.zrange(f"{PREFIX}timers", 0, -1, withscores=True)
        assert slot == f"eu {CONF.id}"
        assert before + longest * 0.7 < due <= now() + longest
        rig.tick_after(21)
        request = rig.start()


def test_one_destinations_retry_does_not_end_anothers_backoff(rig):
    reports = [Report("eu", failed=True, after=1), Report("us", failed=True, after=100)]
    rig.release(rig.acquire(CONF), reports)
    rig.tick_after(2)
    assert rig.start().backing_off == {"us"}


def test_an_edit_during_a_failing_reconcile_does_not_wait_out_its_backoff(rig):
    request = rig.acquire(CONF)
    rig.queue.enqueue([CONF], Lane.LIVE)
    rig.release(request, [Report("eu", failed=True, after=100)])
    assert rig.start().backing_off == set()


def test_a_live_edit_overtakes_a_backlog(rig):
    backlog = [key(f"c{number}") for number in range(100)]
    rig.queue.enqueue(backlog, Lane.BULK)
    assert rig.messages == backlog[:2]
    rig.tick_after(0)
    rig.tick_after(0)
    assert len(rig.messages) == rig.window
    rig.queue.enqueue([backlog[-1]], Lane.LIVE)
    order = drain(rig)
    assert order.index(backlog[-1]) == rig.window
    assert sorted(order) == sorted(backlog)


@pytest.mark.parametrize("lane", list(Lane))
@pytest.mark.parametrize("other", [key(namespace="quiet"), key(cluster="tenant")])
def test_a_busy_namespace_cannot_starve_another(rig, lane, other):
    rig.queue.enqueue((key(f"c{number}") for number in range(100)), Lane.LIVE)
    rig.queue.enqueue([other], lane)
    assert drain(rig).index(other) <= rig.window + 1


def test_a_lost_message_is_sent_again_but_a_waiting_one_is_not(rig):
    rig.queue.enqueue([CONF], Lane.LIVE)
    rig.tick_after(LEASE_SECONDS + 1)
    assert rig.messages == [CONF]
    rig.receive()
    rig.tick_after(LEASE_SECONDS + 1)
    assert rig.messages == [CONF]


def test_a_lost_message_is_noticed_while_the_broker_is_busy(rig):
    rig.queue.enqueue([CONF], Lane.LIVE)
    rig.receive()
    rig.wait(LEASE_SECONDS + 1)
    rig.queue.enqueue([key("later"), key("latest")], Lane.LIVE)
    rig.start()
    rig.queue.tick()
    assert rig.messages == [key("latest"), CONF]


def test_a_slow_cluster_does_not_keep_the_key_locked(rig):
    slow = rig.acquire(CONF)
    rig.release(slow, [Report("eu")], unfinished=["us"])
    rig.queue.enqueue([CONF], Lane.LIVE)
    request = rig.start()
    assert request.state.busy == {"us"}
    rig.release(request, [Report("eu"), Report("us", Step.RERUN)])
    assert rig.messages == []
    rig.queue.finish_batch([(slow, Report("us"))])
    assert rig.start().state.busy == set()


def test_slow_clusters_of_one_key_finish_together(rig):
    slow = rig.acquire(CONF)
    rig.release(slow, [], unfinished=["eu", "us", "asia"])
    assert rig.queue.finish_batch([(slow, Report("eu")), (slow, Report("us", failed=True))])
    state = rig.acquire(CONF).state
    assert (state.busy, state.failing) == ({"asia"}, ["us"])


def test_parked_work_waits_for_the_cluster_and_then_all_comes_back(rig):
    rig.release(rig.acquire(CONF), [Report("us", Step.UNREACHABLE)])
    parked = [key(f"c{number}") for number in range(50)]
    for each in parked:
        request = rig.acquire(each)
        assert request.unreachable == {"us"}
        rig.release(request, [Report("us", Step.PARK)])
    rig.tick_after(100)
    probe = rig.start()
    assert (probe.key.id, rig.messages) == (f"hub:{REMOTE_CLUSTER.gvr.type}:us", [])
    rig.release(probe, [])
    assert rig.queue.recover("us")
    done = []
    while rig.messages:
        request = rig.start()
        done.append(request.key)
        rig.release(request, [Report("us")])
    assert sorted(done) == sorted(parked)


def test_a_key_that_was_only_ever_parked_is_not_forgotten(rig):
    rig.queue.declare_unreachable("us")
    rig.release(rig.acquire(CONF), [Report("us", Step.PARK)])
    rig.queue.recover("us")
    assert rig.messages == [CONF]


def test_work_planned_from_an_outdated_snapshot_runs_again(rig):
    request = rig.acquire(CONF)
    rig.changes.restart()
    rig.release(request, [])
    assert rig.start().snapshot_version != request.snapshot_version


def test_nothing_is_kept_of_a_key_with_no_copies(rig):
    rig.release(rig.acquire(CONF), [Report("eu", records={CONF.on("eu"): Record("p")})])
    rig.release(rig.acquire(CONF), [Report("eu", records={CONF.on("eu"): None})])
    assert [name for name in rig.redis.scan_iter() if "configmaps" in name] == []


def test_a_ping_alone_does_not_resume_work_for_a_suspended_cluster(rig):
    cluster = REMOTE_CLUSTER.key("us")
    rig.release(rig.acquire(CONF), [Report("us", Step.PARK)])
    rig.release(rig.acquire(cluster), [Report("us")])
    assert rig.messages == []


def test_deferred_keys_run_again_to_be_parked_when_their_cluster_becomes_unreachable(rig):
    deferred = [key(f"c{number}") for number in range(50)]
    for each in deferred:
        rig.release(rig.acquire(each), [Report("us", Step.DEFER)])
    rig.queue.declare_unreachable("us")
    parked = []
    while rig.messages:
        request = rig.start()
        parked.append(request.key)
        rig.release(request, [Report("us", Step.PARK)])
    assert sorted(parked) == sorted(deferred)


def test_a_batch_has_the_bulk_keys_of_one_type_and_namespace_and_misses_no_change(rig):
    backlog = [key(f"c{number:02}") for number in range(12)]
    other_type = replace(CONF, gvr=GVR("", "v1", "secrets"))
    rig.queue.enqueue([*backlog[:6], other_type, *backlog[6:]], Lane.BULK)
    rig.queue.enqueue([backlog[5]], Lane.LIVE)
    batch = rig.queue.acquire_batch(rig.receive(), 5)
    assert [request.key.name for request in batch] == ["c00", "c04", "c06", "c07"]
    assert rig.acquire(backlog[4]) is None
    assert rig.queue.release_batch([(request, [], ()) for request in batch])
    left = {*backlog, other_type} - {request.key for request in batch} | {backlog[4]}
    assert sorted(drain(rig)) == sorted(left)


def test_a_live_key_takes_no_batch(rig):
    rig.queue.enqueue([key(f"c{number}") for number in range(12)], Lane.BULK)
    rig.queue.enqueue([CONF], Lane.LIVE)
    assert len(rig.queue.acquire_batch(CONF, 5)) == 1


def test_a_key_that_is_edited_after_its_bulk_task_was_sent_runs_on_a_full_worker(rig):
    rig.queue.enqueue([CONF], Lane.BULK)
    rig.queue.enqueue([CONF], Lane.LIVE)
    assert rig.queue.acquire_batch(rig.receive(), 0)


def test_a_key_that_finds_the_worker_full_keeps_its_turn_and_is_not_sent_in_circles(rig):
    backlog = [key(f"c{number:02}") for number in range(30)]
    rig.queue.enqueue(backlog, Lane.BULK)
    batch = rig.queue.acquire_batch(rig.receive(), 5)
    while rig.messages:
        assert rig.queue.acquire_batch(rig.receive(), 0) == []
    rig.queue.enqueue([CONF], Lane.LIVE)
    assert rig.queue.acquire_batch(rig.receive(), 0)
    assert rig.messages == []
    rig.queue.release_batch([(request, [], ()) for request in batch])
    assert rig.messages == [backlog[1]]
    assert sorted(drain(rig)) == sorted(set(backlog) - {request.key for request in batch})


def test_an_apps_few_bulk_keys_run_together_while_large_flows_take_turns(rig):
    rig.queue.enqueue([key(namespace=f"busy{number}") for number in range(2)], Lane.BULK)
    for namespace, size in (("a", 3), ("b", 3), ("x", 40), ("y", 40)):
        rig.queue.enqueue([key(f"c{number}", namespace) for number in range(size)], Lane.BULK)
    assert "".join(each.namespace for each in drain(rig)[2:12]) == "aaabbbxyxy"


def test_a_policy_reports_at_once_when_its_bulk_work_ends(rig):
    rig.queue.enqueue([POLICY], Lane.LIVE)
    rig.redis.hset(f"{PREFIX}sources:hub:{POLICY.gvr.type}", POLICY.path, "1")
    rig.release(rig.start(), [])
    rig.queue.enqueue([CONF], Lane.BULK, pending_for=POLICY)
    rig.release(rig.start(), [])
    rig.tick_after(0)
    assert [each.id for each in rig.messages] == [POLICY.id]
