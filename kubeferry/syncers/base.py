"""What the engine asks of a sync mode.

A syncer never writes, and reads only through what it is handed: objects in, a plan out.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from kubeferry.api.errors import KubeferryError
from kubeferry.api.keys import GVR, Key, Object, ResourceType
from kubeferry.api.marks import DOMAIN
from kubeferry.api.placement import Placement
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

    @property
    def hub_id(self) -> str: ...

    def find_type(
        self, api_version: str, test: Callable[[ResourceType], bool]
    ) -> ResourceType | None: ...


@dataclass(frozen=True)
class Copy:
    address: Key
    body: Object = field(repr=False)
    #: JSON pointers to fields that are set at creation, and are the member's own afterwards.
    ignored: tuple[str, ...] = ()
    adopt: bool = False
    recreate: bool = False
    #: What people or their tools add to it is removed, but for finalizers, owners and status.
    exact: bool = False
    #: The status to give it. None leaves that to the member.
    status: Object | None = field(default=None, repr=False)
    #: Whether `up` is asked about it.
    reports_back: bool = False

    @property
    def involves_status(self) -> bool:
        return self.reports_back or self.status is not None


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
    #: The source asked for a copy, so it gets an Event that says why it has none.
    announce: bool = False
    #: False if the syncer cannot tell yet. Existing copies then stay.
    is_proof: bool = True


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
        self.surroundings = surroundings
        #: The objects to watch as sources. One with a name must exist.
        self.sources: list[Scope] = []
        #: Other objects to watch, whose changes go to `affected`.
        self.inputs: list[Scope] = []
        #: The types whose changes of status matter, on sources and on copies.
        self.status_types: set[str] = set()
        #: The types and clusters that copies are asked for.
        self.footprint = Footprint()
        #: Anything else about the clusters that `down` depends on. A change plans all again.
        self.premises: object = None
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

    def up(self, source: Object, copy: Object) -> Object:
        """The status that the source should have, given a copy that reports back."""
        return source.get("status") or {}

    def affected(self, changed: Key) -> Iterable[Scope]:
        """The sources to plan again when an input changes."""
        return ()

    def orphans(self, address: Key) -> bool:
        """Whether this copy stays, unmarked, once it is no longer wanted."""
        return False

    def leaves(self, gvr: GVR) -> bool:
        """Whether the policy is done with this type, and leaves its copies just as they are."""
        return False

    @property
    def precedence(self) -> tuple[object, ...]:
        """Of two policies that want one copy, the lesser wins."""
        key = self.policy.key
        return (bool(key.namespace), self.policy.obj["metadata"]["creationTimestamp"], key.name)

    def look_up(
        self, field: str, api_version: str, kind: str = "", resource: str = ""
    ) -> ResourceType | None:
        """A type of the hub's that can be copied. If there is none, that becomes a problem."""
        try:
            found = self.surroundings.find_type(
                api_version, lambda each: each.kind == kind or each.gvr.resource == resource
            )
        except KubeferryError as error:
            message = f"{field}: cannot look up {api_version}: {error}"
            self.problems.append(Problem("DiscoveryFailed", message, passing=True))
            self.unresolved.add(api_version.rpartition("/")[0])
            return None
        if found is None:
            named = f"kind {kind}" if kind else f"resource {resource}"
            message = f"{field}: the hub has no {named} in {api_version}"
            self.problems.append(Problem("UnknownKind", message, passing=True))
        elif not found.watchable or found.gvr.group == DOMAIN:
            self.problems.append(
                Problem("KindNotAllowed", f"{field}: {found.kind} cannot be copied")
            )
        else:
            return found
        return None

    def check_names(self, field: str, placement: Placement) -> None:
        for name in placement.clusters or ():
            if name not in self.surroundings.clusters:
                message = f"{field}.clusters: there is no RemoteCluster {name!r}"
                self.problems.append(Problem("UnknownCluster", message))
