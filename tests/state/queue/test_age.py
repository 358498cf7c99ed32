import time

import pytest

from kubeferry.state.broker import PREFIX
from kubeferry.state.queue.request import Lane
from tests.support.queue import key

CONF = key()


def backdate(rig, lane, seconds):
    rig.redis.zincrby(f"{PREFIX}dirty:{lane}", -seconds * 1000, CONF.id)


def waited(request):
    return time.monotonic() - request.enqueued_at


def about(seconds):
    return pytest.approx(seconds, abs=100)


def test_a_key_is_as_old_as_its_first_event_until_it_is_taken(rig):
    rig.queue.enqueue([CONF], Lane.LIVE)
    backdate(rig, Lane.LIVE, 1000)
    rig.queue.enqueue([CONF, key("younger")], Lane.LIVE)
    assert rig.queue.ages()[Lane.LIVE] == about(1000)
    assert rig.queue.ages()[Lane.BULK] == 0
    assert waited(rig.start()) == about(1000)
    assert rig.queue.ages()[Lane.LIVE] == about(0)
    rig.start()
    assert rig.queue.ages() == {Lane.LIVE: 0, Lane.BULK: 0}


def test_an_edit_does_not_inherit_the_wait_of_the_resync_that_it_overtakes(rig):
    request = rig.acquire(CONF)
    rig.queue.enqueue([CONF], Lane.BULK)
    backdate(rig, Lane.BULK, 1000)
    rig.queue.enqueue([CONF], Lane.LIVE)
    rig.release(request, [])
    assert rig.queue.ages()[Lane.BULK] == 0
    assert waited(rig.start()) == about(0)


def test_a_slow_request_does_not_make_a_key_seem_older_than_its_event(rig, monkeypatch):
    """A deletion check would accept a list from before the event."""
    before, run = time.monotonic(), rig.store.run
    rig.queue.enqueue([CONF], Lane.LIVE)

    def run_late(*arguments, **keywords):
        time.sleep(0.2)
        return run(*arguments, **keywords)

    monkeypatch.setattr(rig.store, "run", run_late)
    # The queue counts in whole milliseconds.
    assert rig.start().enqueued_at > before - 0.002
