"""What the engine asks of a sync mode.

A syncer never writes, and reads only through what it is handed: objects in, a plan out.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from kubeferry.api.keys import Key, Object, ResourceType
from kubeferry.api.policy import Footprint, Policy
from kubeferry.api.remotecluster import Cluster
from kubeferry.api.selectors import Scope
from kubeferry.api.settings import Settings

#: Reads an object afresh. None means that the server says it does not exist; all else raises.
Read = Callable[[Key], Object | None]


class Surroundings(Protocol):
    @property
    def settings(self) -> Settings: ...

    @property
    def clusters(self) -> Mapping[str, Cluster]: ...

    def find_type(self, cluster: str, api_version: str, kind: str) -> ResourceType | None: ...


@dataclass(frozen=True)
class Copy:
    address: Key
    body: Object = field(repr=False)
    #: JSON pointers to fields that are set at creation, and are the member's own afterwards.
    ignored: tuple[str, ...] = ()
    adopt: bool = False
    recreate: bool = False


@dataclass(frozen=True)
class Refusal:
    """A copy that is wanted but cannot be made. Whatever is at its address stays."""

    address: Key
    reason: str
    message: str


@dataclass(frozen=True)
class Skip:
    """Why no copy is wanted on a cluster, or on any if `cluster` is empty."""

    reason: str
    message: str
    cluster: str = ""


@dataclass(frozen=True)
class Problem:
    """A fault in the policy itself. While it has one, the policy deletes nothing."""

    reason: str
    message: str
    #: It may go away by itself, with no change to any policy or cluster.
    passing: bool = False


class Syncer(ABC):
    """One policy, interpreted. The constructor fills in the attributes."""

    def __init__(self, policy: Policy, surroundings: Surroundings) -> None:
        self.policy = policy
        #: The objects to watch as sources. One with a name must exist.
        self.sources: list[Scope] = []
        #: Other objects to watch, whose changes go to `affected`.
        self.inputs: list[Scope] = []
        #: The types and clusters that copies are asked for.
        self.footprint = Footprint()
        #: The one namespace that all copies are in, if there is such.
        self.copy_namespace = ""
        #: API groups that could not be looked up, in which it may select more than it says.
        self.unresolved: set[str] = set()
        self.problems: list[Problem] = []
        self.warnings: list[str] = []

    @abstractmethod
    def down(self, key: Key, read: Read) -> Iterable[Copy | Refusal | Skip]:
        """What should exist for a key that one of `sources` covers."""

    @abstractmethod
    def address(self, key: Key, cluster: str) -> Key | None:
        """Where a copy of this key would be, wanted or not. Marks that disagree are forged."""

    def affected(self, changed: Key) -> Iterable[Scope]:
        """The sources to plan again when an input changes."""
        return ()

    def orphans(self, address: Key) -> bool:
        """Whether this copy stays, unmarked, once it is no longer wanted."""
        return False

    @property
    def precedence(self) -> tuple[object, ...]:
        """Of two policies that want one copy, the lesser wins."""
        key = self.policy.key
        return (bool(key.namespace), self.policy.obj["metadata"]["creationTimestamp"], key.name)
