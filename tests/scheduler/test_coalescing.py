import threading

import pytest

from scheduler.coalescing import Coalescer


def test_the_first_event_goes_at_once_and_the_rest_together():
    batches = []
    events = Coalescer(batches.append, seconds=0.5, on_failure=pytest.fail)
    for event in "abc":
        events.add([event])
    assert batches == [["a"]]
    events.finish()
    assert batches == [["a"], ["b", "c"]]


def test_a_batch_that_fails_on_its_timer_fails_the_watch():
    def take(batch):
        if batch == ["b"]:
            raise ConnectionError

    interrupted = threading.Event()
    events = Coalescer(take, seconds=0.2, on_failure=interrupted.set)
    events.add(["a"])
    events.add(["b"])
    assert interrupted.wait(30)
    with pytest.raises(ConnectionError):
        events.finish()
