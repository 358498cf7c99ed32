from contextlib import ExitStack
from types import SimpleNamespace

from kubeferry.state.queue.request import Lane
from workers.runtime.batching import BatchLimiter


def test_bulk_tasks_of_one_key_each_leave_half_the_threads_for_live_work():
    limiter = BatchLimiter(requests_in_flight=16, threads=16)

    def one_key(size):
        return [SimpleNamespace(lane=Lane.BULK)] if size else []

    with ExitStack() as running:
        taken = [len(running.enter_context(limiter.taking(one_key))) for _ in range(16)]
    assert taken == [1] * 8 + [0] * 8
    with limiter.taking(one_key) as requests:
        assert requests
