import threading
from concurrent.futures import wait
from functools import partial
from types import SimpleNamespace

import pytest

from kubeferry.apis.records import NOT_RECORDED, Outcome, State, not_ready
from kubeferry.kube.errors import Unreachable
from kubeferry.state.key_state import KeyState
from kubeferry.state.queue.report import Report, Step
from kubeferry.state.queue.request import Lane
from tests.support.queue import key
from workers.runtime.fanout import Fanout
from workers.runtime.pools import MOST_THREADS
from workers.runtime.timeouts import Timeouts
from workers.runtime.work import Job, Work

SUSPENDED = Outcome(State.PENDING, "ClusterSuspended")


def request(lane=Lane.BULK, busy=(), unreachable=(), backing_off=()):
    state = KeyState(key(), {}, {}, busy)
    return SimpleNamespace(
        key=key(), lane=lane, state=state, unreachable=unreachable, backing_off=backing_off
    )


@pytest.mark.parametrize(
    ("queue", "job", "calls", "steps"),
    [
        ({}, {}, ["run"], [Step.DONE]),
        ({"busy": {"eu"}}, {}, [], [Step.RERUN]),
        ({}, {"blocked": SUSPENDED}, [SUSPENDED], [Step.PARK]),
        ({"unreachable": {"eu"}}, {}, [not_ready("eu")], [Step.PARK]),
        ({"unreachable": {"eu"}}, {"needs_requests": False}, [not_ready("eu")], [Step.DONE]),
        ({"unreachable": {"eu"}, "backing_off": {"eu"}}, {"is_ping": True}, ["run"], [Step.DONE]),
        ({"backing_off": {"eu"}}, {}, [NOT_RECORDED], []),
        ({"backing_off": {"eu"}}, {"needs_requests": False}, ["run"], [Step.DONE]),
    ],
)
def test_whether_a_job_runs_or_waits(queue, job, calls, steps):
    fanout, called = Fanout(1, Timeouts()), []

    def call(what="run"):
        called.append(what)
        return Report("eu")

    reconcile = fanout.start(request(**queue), Work([], [Job("eu", call, call, **job)]))
    fanout.drain()
    fanout.collect([reconcile])
    assert (called, [report.step for report in reconcile.reports]) == (calls, steps)


@pytest.mark.parametrize(
    ("culprit", "steps"), [("eu", [Step.UNREACHABLE, Step.RERUN]), ("the hub", [Step.DONE] * 2)]
)
def test_jobs_behind_a_time_out_of_their_own_cluster_do_not_run(culprit, steps):
    fanout, may_fail = Fanout(1, Timeouts()), threading.Event()

    def run():
        may_fail.wait()
        error = Unreachable("no answer")
        error.unreachable = culprit
        raise error

    batch = [fanout.start(request(), Work([], [Job("eu", run)])) for _ in steps]
    may_fail.set()
    assert [each.unfinished["eu"].result(timeout=30).step for each in batch] == steps


def test_a_live_job_goes_before_the_bulk_jobs_that_wait():
    fanout, order = Fanout(1, Timeouts()), []
    begun, may_end = threading.Event(), threading.Event()

    def start(name, lane):
        def run():
            order.append(name)
            begun.set()
            may_end.wait()
            return Report("eu")

        fanout.start(request(lane), Work([], [Job("eu", run)]))

    start("first", Lane.BULK)
    begun.wait()
    for name, lane in (("second", Lane.BULK), ("third", Lane.BULK), ("edit", Lane.LIVE)):
        start(name, lane)
    may_end.set()
    fanout.drain()
    assert order == ["first", "edit", "second", "third"]


@pytest.mark.parametrize(("hung", "is_ping"), [(1, False), (90, False), (300, True)])
def test_clusters_that_hang_one_after_another_keep_no_other_waiting(hung, is_ping):
    fanout, may_end = Fanout(16, Timeouts()), threading.Event()

    def hang():
        may_end.wait()
        return Report("")

    for number in range(hung):
        for _ in range(16):
            fanout.start(request(), Work([], [Job(f"m{number}", hang, is_ping=is_ping)]))
    healthy = fanout.start(request(), Work([], [Job("eu", lambda: Report("eu"))]))
    try:
        assert healthy.unfinished["eu"].result(timeout=30) == Report("eu")
    finally:
        may_end.set()
        fanout.drain()


@pytest.mark.parametrize(("clusters", "at_once"), [(1, 16), (4, 64), (1000, MOST_THREADS)])
def test_jobs_that_wait_fill_every_connection_up_to_a_fixed_number_of_threads(clusters, at_once):
    fanout, threads, is_full = Fanout(16, Timeouts()), set(), threading.Event()

    def run():
        threads.add(threading.current_thread())
        if len(threads) >= at_once:
            is_full.set()
        return Report("", failed=not is_full.wait(30))

    jobs = [Job(f"m{number}", run) for number in range(clusters)]
    batch = [fanout.start(request(), Work([], jobs)) for _ in range(max(2, 80 // clusters))]
    fanout.drain()
    assert not any(job.result(0).failed for each in batch for job in each.unfinished.values())
    assert at_once <= len(threads) <= MOST_THREADS


def test_clusters_that_got_the_same_write_share_a_line_and_a_slow_one_gets_its_own(caplog):
    fanout, may_end = Fanout(1, Timeouts()), threading.Event()
    writes = {"eu": ["created"], "us": ["created", "created", "deleted"], "ap": []}
    jobs = [Job(name, partial(Report, name, writes=done)) for name, done in writes.items()]
    jobs.append(Job("slow", lambda: may_end.wait() and Report("slow", writes=["created"])))
    reconcile = fanout.start(request(), Work([], jobs))
    wait([reconcile.unfinished[name] for name in writes])
    with caplog.at_level("INFO", "workers"):
        fanout.collect([reconcile])
        may_end.set()
        fanout.drain()
    lines = ["created on eu, us (2 copies)", "deleted on us", "created on slow"]
    assert caplog.messages == [f"{key()}: {line}" for line in lines]


def test_a_bulk_key_stays_locked_while_its_jobs_wait_for_a_thread():
    fanout = Fanout(1, Timeouts())

    def run():
        threading.Event().wait(0.05)
        return Report("")

    jobs = [Job("first", partial(Report, "")), *(Job(f"m{n}", run) for n in range(1000))]
    reconcile = fanout.start(request(), Work([], jobs))
    fanout.collect([reconcile])
    assert len(reconcile.unfinished) <= MOST_THREADS
    fanout.drain()
