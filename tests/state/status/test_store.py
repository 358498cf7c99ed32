from dataclasses import replace

from kubeferry.apis.health import CopyHealth, Health
from kubeferry.apis.records import SYNCED, Outcome, State
from kubeferry.state.copies.index import SeenSource
from kubeferry.state.queue.report import Report, Step
from kubeferry.state.queue.request import Lane
from kubeferry.state.status.store import ListedFor
from tests.support.queue import POLICY, key

CONF = key()
FAILED = Outcome(State.FAILED, "Invalid", "no")


def report(rig, source, outcome):
    outcomes = {POLICY.id: outcome} if outcome else {}
    rig.release(rig.acquire(source), [Report("eu", outcomes=outcomes)])


def test_each_outcome_replaces_the_last(rig):
    report(rig, CONF, FAILED)
    assert [each.outcome for each in rig.statuses.counts(POLICY).issues] == [FAILED]
    report(rig, CONF, SYNCED)
    counts = rig.statuses.counts(POLICY)
    assert (counts.copies, counts.issues, counts.keys) == ({("eu", State.SYNCED): 1}, [], 1)
    report(rig, CONF, None)
    counts = rig.statuses.counts(POLICY)
    assert (counts.copies, counts.keys) == ({}, 0)


def test_the_first_twenty_failures_come_before_what_is_pending(rig):
    report(rig, key("a"), Outcome(State.PENDING, "Suspended"))
    for number in reversed(range(30)):
        report(rig, key(f"c{number:02}"), FAILED)
    listed = [each.source_id for each in rig.statuses.counts(POLICY).issues]
    assert listed == [key(f"c{number:02}").id for number in range(20)]


def test_a_copy_that_does_not_work_comes_before_those_that_wait_for_it(rig):
    waiting = CopyHealth(Health.PROGRESSING, "revision 2 waits for stage prod")
    cause = CopyHealth(Health.PROGRESSING, "Unschedulable")
    for number in range(30):
        report(rig, key(f"a{number}"), Outcome(State.PENDING, "Waiting", health=waiting))
    report(rig, key("z"), Outcome(State.SYNCED, health=cause))
    assert [each.health for each in rig.statuses.counts(POLICY).unhealthy[:2]] == [cause, waiting]
    on_eu = [each.health for each in rig.statuses.unhealthy_on(POLICY, "eu")]
    assert on_eu == [cause, *[waiting] * 30]


def test_a_key_is_pending_until_all_its_clusters_are_done(rig):
    rig.index.observe_sources([SeenSource(CONF, "1", [POLICY])], Lane.BULK, pending=True)
    slow = rig.start()
    rig.release(slow, [Report("eu", Step.DEFER)], unfinished=["us"])
    rig.queue.finish_batch([(slow, Report("us"))])
    assert rig.statuses.counts(POLICY).pending_keys == 1
    rig.queue.recover("eu")
    rig.release(rig.start(), [Report("eu")])
    assert rig.statuses.counts(POLICY).pending_keys == 0


def test_many_outcomes_wake_the_policy_once(rig):
    rig.index.observe_sources([SeenSource(POLICY, "1")], Lane.LIVE)
    rig.release(rig.start(), [])
    for number in range(10):
        report(rig, key(f"c{number}"), SYNCED)
    rig.tick_after(2)
    assert [each.id for each in rig.messages] == [POLICY.id]


def test_a_listing_that_a_flush_cut_in_two_does_not_count(rig):
    rig.statuses.begin_listing(POLICY, ListedFor("", {}))
    rig.redis.flushall()
    rig.statuses.end_listing(POLICY, "revision", repeat=False)
    assert rig.statuses.counts(POLICY).listed == ""


def test_a_degraded_copy_puts_its_policy_ahead_of_those_that_wait(rig):
    others = [replace(POLICY, name=f"p{number}") for number in range(2 * rig.window)]
    rig.queue.enqueue([*others, POLICY], Lane.LIVE)
    report(rig, CONF, Outcome(State.SYNCED, health=CopyHealth(Health.DEGRADED, "it crashes")))
    rig.start()
    assert rig.messages[-1].id == POLICY.id


def test_a_listing_drops_a_timer_that_would_fire_before_anything_can_be_decided(rig):
    rig.queue.enqueue_after(POLICY, 0.1)
    rig.statuses.begin_listing(POLICY, ListedFor("shared", {}))
    rig.queue.enqueue([CONF], Lane.BULK, pending_for=POLICY)
    rig.statuses.end_listing(POLICY, "revision", repeat=False)
    source = rig.start()
    rig.tick_after(5)
    assert not rig.messages
    rig.release(source, [Report("eu")])
    rig.tick_after(1)
    assert [each.id for each in rig.messages] == [POLICY.id]


def test_progress_is_written_less_often_while_many_namespaces_have_work(rig):
    rig.index.observe_sources([SeenSource(POLICY, "1")], Lane.LIVE)
    rig.release(rig.start(), [Report("*")])
    rig.queue.enqueue([key(namespace=f"n{number}") for number in range(24)], Lane.BULK)
    rig.queue.enqueue([CONF], Lane.BULK, pending_for=POLICY)
    rig.tick_after(5)
    assert len(rig.messages) == rig.window
    rig.tick_after(25)
    assert rig.messages[-1].id == POLICY.id
