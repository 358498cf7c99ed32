"""Reports on every policy that Redis is evicting keys, and rebuilds the state once it stops.

This runs in a thread of each worker, not as a task, because eviction damages the queue too.
"""

import logging
import time
from contextlib import suppress

from kubeferry.apis.kinds import ReadyCondition
from kubeferry.core.errors import KubeferryError
from kubeferry.engine.snapshot.loading import kind_scopes, read_kinds
from kubeferry.handlers.services import Services
from kubeferry.state.queue.eviction import Evicted, Evictions, read_evictions, rebuild
from workers.controllers.conditions import write_status

log = logging.getLogger(__name__)

_CHECK_SECONDS = 1
# A rebuild compares every copy again, so it waits until nothing has been evicted for this long.
_QUIET_SECONDS = 10


def monitor(services: Services) -> None:
    earlier: Evictions | None = None
    changed_at = 0.0
    while True:
        time.sleep(_CHECK_SECONDS)
        # Outages of Redis and the hub are logged by the work that they stop.
        with suppress(KubeferryError):
            seen = read_evictions(services.store)
            if seen != earlier:
                earlier, changed_at = seen, time.monotonic()
            if not seen.need_rebuild:
                continue
            if time.monotonic() - changed_at < _QUIET_SECONDS:
                _report(services)
            else:
                log.warning("Redis has stopped evicting keys; comparing everything again")
                rebuild(services.store, seen)
                earlier = None


def _report(services: Services) -> None:
    hub, unknown = services.snapshots.hub, ReadyCondition(False, Evicted.reason, str(Evicted()))
    _, policies = read_kinds(hub, kind_scopes(hub, services.registry))
    for policy in policies.values():
        if not policy.suspended:
            # A write that fails is tried again at the next check.
            with suppress(KubeferryError):
                write_status(hub, policy.kind, policy.obj, unknown, {})
