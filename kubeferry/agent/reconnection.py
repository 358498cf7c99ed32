"""How long the agent waits before it connects again."""

import random

from kubeferry.core.errors import KubeferryError
from kubeferry.tunnel.closing import Replaced
from kubeferry.tunnel.messages import Disconnected

#: The longest waits. A refused login rarely succeeds soon, and each costs a TLS handshake.
_UNREACHABLE_SECONDS, _REFUSED_SECONDS = 20, 120
#: Two agents that share a key take turns this slowly.
_REPLACED_SECONDS = 60
#: A connection that ends sooner counts as a failure, so that a crash loop cannot make us spin.
_STABLE_SECONDS = 1


class Reconnection:
    def __init__(self) -> None:
        self._failures = self._refusals = 0

    def delay(self, cause: KubeferryError, connected_seconds: float) -> float:
        """Returns the seconds to wait. They vary, so that agents do not all return at once."""
        if connected_seconds >= _STABLE_SECONDS:
            self._failures = self._refusals = 0
        if isinstance(cause, Replaced):
            longest: float = _REPLACED_SECONDS
        elif isinstance(cause, Disconnected):
            longest = min(_UNREACHABLE_SECONDS, _grown(self._failures))
            self._failures += 1
        else:
            longest = min(_REFUSED_SECONDS, _grown(self._refusals))
            self._refusals += 1
        return longest * random.uniform(0.3, 1)


def _grown(attempts: int) -> float:
    """Slowly, because an ingress may send the first few tries to a replica that has just died."""
    return 1.5 ** min(attempts, 20)
