import asyncio
import threading

from kubeferry.core.threads import in_thread


def test_calls_one_after_another_share_a_few_threads():
    async def threads():
        return {await in_thread(threading.current_thread) for _ in range(200)}

    assert len(asyncio.run(threads())) < 50


def test_no_call_waits_for_another():
    everyone = threading.Barrier(20, timeout=30)

    async def together():
        return await asyncio.gather(*(in_thread(everyone.wait) for _ in range(20)))

    assert sorted(asyncio.run(together())) == list(range(20))
