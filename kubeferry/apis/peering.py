"""The `peering` fields of a RemoteCluster."""

import re
from dataclasses import dataclass
from enum import StrEnum

from marshmallow import fields

from kubeferry.apis.marks import DOMAIN
from kubeferry.apis.model import Model, declare, one_of
from kubeferry.core.hashing import digest
from kubeferry.core.keys import CONFIGMAPS, DNS_LABEL, GVR

PREFIX = "kubeferry-peer-"
# Keyed by (outgoing is enabled, incoming is enabled).
_PHASES = {
    (False, False): "Authenticated",
    (True, False): "Outgoing",
    (False, True): "Incoming",
    (True, True): "Bidirectional",
}
NO_PHASE = "None"


class Admission(StrEnum):
    """Whether a peer accepts this hub's copies."""

    OPEN = "Open"
    #: The peer has stopped accepting copies, and waits for this hub to prune them.
    ENDING = "Ending"
    CLOSED = "Closed"


def _direction() -> fields.String:
    return one_of("Enabled", "Disabled", "Auto")


@dataclass(frozen=True, kw_only=True)
class Directions(Model):
    outgoing: str = declare(
        _direction(), "Whether this hub sends. Auto follows KUBEFERRY_AUTO_PEERING.", "Auto"
    )
    incoming: str = declare(_direction(), "Whether the peer may send to this hub.", "Auto")


@dataclass(frozen=True, kw_only=True)
class PeeringStatus(Model):
    phase: str = declare(
        one_of(NO_PHASE, *_PHASES.values()), "The directions that both sides allow.", NO_PHASE
    )
    namespace: str = declare(fields.String(), "Where on this hub the peer may write.", "")
    remote_namespace: str = declare(fields.String(), "Where on the peer this hub may write.", "")
    remote_incoming: str = declare(
        one_of(*map(str, Admission)), "Whether the peer takes this hub's copies.", "Closed"
    )


def phase(outgoing: bool, incoming: bool) -> str:
    return _PHASES[outgoing, incoming]


def peer_namespace(name: str) -> str:
    """Returns the namespace that a peer may write to. A name that does not fit gets a hash."""
    plain = PREFIX + name
    if len(plain) <= 63 and re.fullmatch(DNS_LABEL, plain):
        return plain
    return f"{plain.replace('.', '-')[:54]}-{digest(name)[:8]}"


def is_peer_namespace(namespace: str) -> bool:
    """Checks only the name, so the result stays true after the peer is unjoined."""
    return namespace.startswith(PREFIX)


def may_cross_to_peer(gvr: GVR) -> bool:
    """Returns whether a type may be sent to a peer. Only custom resources and ConfigMaps may.

    The right to write a Pod, a role or a policy would give access to Secrets and to other
    namespaces.
    """
    group = f".{gvr.group}"
    is_custom = "." in gvr.group and not group.endswith((".k8s.io", f".{DOMAIN}", ".kubefed.io"))
    return is_custom or gvr.type == CONFIGMAPS.type
