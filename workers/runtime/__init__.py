"""How work runs in a worker: locking, batching, and running jobs on many clusters.

It knows nothing of Kubernetes or of any mode. A controller gives it jobs, and it decides whether
each runs now or waits. `runner.py` is the place to start. Retries are timers in Redis, which
the watch process fires.

Flow control has two aims: a live edit overtakes bulk work, and a slow cluster delays no other.

| Limit on                          | Kept by       | Work that is past it                     |
| --------------------------------- | ------------- | ---------------------------------------- |
| Tasks in Celery, for each lane    | `_queue.lua`  | waits in Redis, where flows take turns   |
| Bulk keys and tasks in one worker | `batching.py` | goes back to the front of its flow       |
| Jobs for one cluster              | `pools.py`    | is deferred until other jobs there end   |
| Threads that read one cluster     | `reads.py`    | is deferred in the same way              |
| An unreachable cluster            | `timeouts.py` | is parked until a ping succeeds          |
| Time that a key waits for a write | `fanout.py`   | goes on under a lease for that cluster   |
"""
