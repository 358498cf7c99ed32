"""Why a WebSocket was closed."""

from enum import IntEnum

from kubeferry.tunnel.messages import Disconnected


class Close(IntEnum):
    NORMAL = 1000
    GOING_AWAY = 1001
    PROTOCOL_ERROR = 1002
    REPLACED = 4000
    REVOKED = 4001


class Replaced(Disconnected):
    """A newer connection of the same cluster has taken over."""


_CAUSES: dict[int, str] = {
    Close.GOING_AWAY: "the other end is stopping",
    Close.PROTOCOL_ERROR: "the tunnel's protocol was violated",
    Close.REPLACED: "another agent has connected as this cluster",
    Close.REVOKED: "the hub wants a new login",
}


def cause_of(code: int) -> Disconnected:
    """The other end's own text is never used, because it would reach our log."""
    kind = Replaced if code == Close.REPLACED else Disconnected
    return kind(_CAUSES.get(code, "the connection was closed"))
