"""The JSON messages of a login, which come before the tunnel's own traffic."""

from typing import Protocol

from kubeferry.core.errors import KubeferryError
from kubeferry.core.keys import Object

#: Enough for a token and a CA bundle.
MAX_MESSAGE_BYTES = 128 * 1024
#: Both ends give up on a login that takes longer.
LOGIN_SECONDS = 20.0


class Disconnected(KubeferryError):
    """The connection could not be made or has ended, or the other end broke the protocol."""

    reason = "Disconnected"


class Messages(Protocol):
    async def send(self, message: Object) -> None: ...

    async def receive(self) -> Object:
        """Returns the next JSON object, whose fields are unchecked. Raises Disconnected."""
