"""The public interface between the engine and a sync mode.

A syncer never writes. It reads through the `Read` that it is given, and returns what should exist.
Every mode implements `Syncer`. `WritesBack`, `MapsChanges` and `Orphans` are optional mix-ins.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from kubeferry.apis.footprint import Footprint
from kubeferry.apis.policy import Policy
from kubeferry.apis.selectors import Scope
from kubeferry.core.keys import Key
from kubeferry.sdk.checks import Checks
from kubeferry.sdk.context import Read, SyncerContext
from kubeferry.sdk.desired import Desired
from kubeferry.sdk.write_back import CopyObservation, SourceAction


@dataclass(frozen=True, kw_only=True)
class Declaration:
    """What a policy watches, and where it writes."""

    #: The objects to watch as sources. A scope with a name requires that object to exist.
    sources: Sequence[Scope] = ()
    #: The types and clusters in which the policy wants copies. No copy is written elsewhere.
    footprint: Footprint = field(default_factory=Footprint)
    #: Other objects to watch. Their changes are passed to `MapsChanges.map_to_sources`.
    secondary_watches: Sequence[Scope] = ()
    #: The types whose changes of status matter, on this policy's sources and copies.
    status_types: Collection[str] = ()
    #: Whether the copies' health is assessed, so that the policy has a Healthy condition.
    assesses_health: bool = False
    #: Seconds between listings of both sides, which find what the watches missed. None: never.
    patrol_seconds: float | None = None


class Syncer(ABC):
    """Interprets one policy. It is rebuilt when the policy or a cluster changes.

    Several threads call it at once, so its methods must not change it.
    """

    def __init__(self, policy: Policy, context: SyncerContext) -> None:
        self.policy = policy
        self.context = context
        #: Collects the policy's problems and warnings, until `declare` returns.
        self.checks = Checks(policy, context)

    @abstractmethod
    def declare(self) -> Declaration:
        """Is called once, before any other method."""

    @abstractmethod
    def desired(self, key: Key, read: Read) -> Iterable[Desired]:
        """Returns what should exist for a key that one of the sources' scopes covers.

        A copy that is not returned is pruned. Raise an error if the result cannot be known now.
        """

    @abstractmethod
    def targets(self, key: Key, cluster: str) -> Iterable[Key]:
        """Returns where this key's copies would be on a cluster, whether wanted or not.

        An object is deleted only if it is at a target of the source in its ownership annotation.
        """


class WritesBack(ABC):
    @abstractmethod
    def write_back(
        self, key: Key, read: Read, observations: Sequence[CopyObservation]
    ) -> Iterable[SourceAction]:
        """Returns what to do to the source. Also called while the policy is being deleted."""


class MapsChanges(ABC):
    @abstractmethod
    def map_to_sources(self, changed: Key) -> Iterable[Scope]:
        """Returns the sources to plan again when an object in `secondary_watches` changes."""


class Orphans(ABC):
    @abstractmethod
    def orphans(self, key: Key, target: Key, read: Read) -> bool:
        """Whether to orphan an unwanted copy: keep it, and remove its ownership labels."""
