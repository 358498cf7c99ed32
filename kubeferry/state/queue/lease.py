"""The lock on a key. It expires unless renewed, so that a dead worker's keys are released."""

import time
from dataclasses import dataclass

from kubeferry.core.errors import KubeferryError
from kubeferry.core.keys import Key


class LeaseLost(KubeferryError):
    reason = "LeaseLost"


@dataclass(eq=False)
class Lease:
    key: Key
    token: str
    #: By this process's monotonic clock.
    valid_until: float

    def check(self) -> None:
        """Raises if the lease has expired. Call it before each write."""
        if time.monotonic() > self.valid_until:
            raise LeaseLost(f"the lease on {self.key} ran out")
