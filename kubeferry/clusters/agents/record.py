"""What the hub knows of an agent. It is kept in the cluster's Secret, beside the kubeconfig.

Enrolment changes the Secret in one conditional write, so a join token works only once.
"""

import hashlib
import hmac
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property

from kubeferry.apis import marks
from kubeferry.clusters import credentials
from kubeferry.core import times
from kubeferry.core.keys import HUB, SECRETS, Key, Object
from kubeferry.core.secret_data import as_data, entries_of
from kubeferry.kube.client import Client, unchanged
from kubeferry.tunnel.login import OLDEST_PROTOCOL, PROTOCOL


class Entry(StrEnum):
    #: The private key that the agent encrypts its logins to.
    HUB_KEY = "hub-key"
    #: These two exist while a join token is unused. A rotation's token does not expire.
    JOIN_TOKEN_HASH = "join-token-hash"
    JOIN_TOKEN_EXPIRES = "join-token-expires"
    #: These three are set at enrolment.
    AGENT_KEY = "agent-public-key"
    CLUSTER_ID = "cluster-id"
    GATEWAY_PASSWORD = credentials.GATEWAY_PASSWORD
    #: What the agent said at its last login.
    AGENT_VERSION = "agent-version"
    AGENT_PROTOCOL = "agent-protocol"
    #: While it exists, `serve` makes the agent log in again and supply a new token.
    NEEDS_TOKEN = "needs-token"


@dataclass(frozen=True)
class AgentRecord:
    #: Empty if the Secret is missing.
    secret: Object = field(repr=False)

    def __getitem__(self, entry: Entry) -> str:
        return self._entries.get(entry, "")

    @cached_property
    def _entries(self) -> dict[str, str]:
        return entries_of(self.secret)

    @property
    def name(self) -> str:
        return str(self.secret["metadata"]["name"])

    @property
    def exists(self) -> bool:
        """Whether `join --agent` has written to the Secret."""
        return bool(self.secret) and marks.AGENT_CREDENTIALS_LABEL in marks.labels(self.secret)

    @property
    def is_enrolled(self) -> bool:
        return bool(self[Entry.AGENT_KEY])

    @property
    def has_direct_credentials(self) -> bool:
        """A cluster that is moving to an agent keeps using these until that agent enrols."""
        return "kubeconfig" in self._entries and not self.is_enrolled

    @property
    def protocol(self) -> int | None:
        text = self[Entry.AGENT_PROTOCOL]
        return int(text) if text.isdecimal() else None

    def awaits(self, join_token: str) -> bool:
        """Whether this is the unused join token, which may have expired."""
        return hmac.compare_digest(self[Entry.JOIN_TOKEN_HASH].encode(), _hash(join_token).encode())

    @property
    def has_join_token_expired(self) -> bool:
        if not (expires := self[Entry.JOIN_TOKEN_EXPIRES]):
            return False
        age = times.seconds_since(expires)
        return age is None or age > 0

    def update(
        self, hub: Client, entries: Mapping[str, str | None], **metadata: object
    ) -> "AgentRecord":
        """Sets entries, and removes those that are None. Raises Conflict if this is outdated."""
        change = {"metadata": unchanged(self.secret) | metadata, "data": as_data(entries)}
        return AgentRecord(hub.patch(Key.of(HUB, SECRETS, self.secret), change))


def new_join_token(expires: str | None) -> tuple[str, dict[str, str | None]]:
    """Returns the token, and the entries with which the hub recognises it."""
    token = secrets.token_urlsafe(32)
    return token, {Entry.JOIN_TOKEN_HASH: _hash(token), Entry.JOIN_TOKEN_EXPIRES: expires}


def version_fault(cluster: str, version: str, protocol: int) -> tuple[str, str] | None:
    """Returns the reason and the message if this release cannot work with such an agent."""
    agent = f"the agent of {cluster} ({version}) speaks protocol {protocol}"
    if protocol < OLDEST_PROTOCOL:
        advice = "upgrade its image in that cluster"
        return "AgentTooOld", f"{agent}, and the hub needs {OLDEST_PROTOCOL} or later; {advice}"
    if protocol > PROTOCOL:
        advice = "upgrade the hub, or give the agent the hub's image"
        return "AgentTooNew", f"{agent}, and the hub knows only up to {PROTOCOL}; {advice}"
    return None


def _hash(join_token: str) -> str:
    return hashlib.sha256(join_token.encode()).hexdigest()
