"""What a syncer is given: a context when it is created, and a reader when it plans."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Protocol

from kubeferry.apis.placement import Placement
from kubeferry.apis.policy import Policy
from kubeferry.apis.remotecluster import Cluster
from kubeferry.apis.selectors import Scope
from kubeferry.apis.settings import Settings
from kubeferry.core.keys import GVR, Key, Object, ResourceType


class HubRead(Protocol):
    """Live reads, whose failures raise."""

    def __call__(self, key: Key) -> Object | None:
        """Returns the object, or None if the server says that it does not exist."""

    def list(self, scope: Scope, metadata_only: bool = True) -> Sequence[Object]: ...


class Read(HubRead, Protocol):
    """Live reads for one plan. Gets and lists are cached for that plan, and failures raise."""

    #: Whether the plan is to say why each cluster without a copy has none, as for `trace`.
    explains: bool

    #: Whether the plan is for only some of the source's clusters.
    is_partial: bool
    #: If set, the plan is only for the copies in this namespace.
    within: str
    #: Whether the source has only just appeared, so that it is unlikely to have copies.
    is_new: bool

    def shared(self, key: Key) -> Object | None:
        """Reads an object that many sources need, once for all the plans of a batch."""

    def among(self, clusters: Collection[str]) -> Sequence[str]:
        """Filters the clusters down to those that this plan is for."""

    def is_selected(self, key: Key, obj: Object) -> bool:
        """Whether any policy selects this object."""

    def is_derived(self, key: Key, obj: Object) -> bool:
        """Whether this object has an ancestor, such as an owner, that a policy selects."""

    def find(self, scope: Scope) -> Iterator[Object]:
        """Like `list`, but reads only as far as the caller does, and caches nothing."""

    def contents(self, cluster: str, namespace: str) -> Iterator[tuple[Key, Object]]:
        """Yields the key and metadata of every object in a namespace."""

    def token(self, account: Key, request: Object) -> Object | None:
        """Returns the status of a TokenRequest, or None if the ServiceAccount does not exist.

        This counts as a read, because the server stores nothing.
        """

    def server(self, cluster: str) -> str:
        """Returns the URL at which the hub reaches a cluster."""


class SyncerContext(Protocol):
    """The part of the snapshot that a syncer may use."""

    @property
    def settings(self) -> Settings: ...

    @property
    def clusters(self) -> Mapping[str, Cluster]: ...

    @property
    def policies(self) -> Mapping[str, Policy]:
        """The policies of the syncer's own kind, if it `sees_other_policies`."""

    @property
    def health_rules(self) -> Mapping[str, str]:
        """The data of the ConfigMap with the hub's health rules."""

    @property
    def hub_id(self) -> str: ...

    def read(self) -> HubRead:
        """Returns a reader of the hub. Name what it reads in the syncer's `inputs`."""

    def keyed_digest(self, value: object) -> str:
        """Returns a keyed hash, which is safe to show even if the value is secret."""

    def member_type(self, cluster: Cluster, api_version: str, kind: str) -> ResourceType | None: ...

    def select(self, placement: Placement) -> Sequence[Cluster]:
        """Returns the registered clusters in a placement, sorted by name."""

    def is_same_object(self, first: Key, second: Key) -> bool: ...

    def is_own_kind(self, gvr: GVR) -> bool: ...

    def serves_kind(self, kind: str) -> bool: ...

    def find_type(
        self, api_version: str, test: Callable[[ResourceType], bool]
    ) -> ResourceType | None: ...
