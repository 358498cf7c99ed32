"""Counts the copies on some clusters, and finds those whose source is missing."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from kubeferry.apis.selectors import Scope
from kubeferry.core.errors import KubeferryError
from kubeferry.core.keys import GVR, Key
from kubeferry.engine.prune.copies import FoundCopy, is_guarded, list_copies, recorded_scopes
from kubeferry.engine.prune.definitions import defined_since, outlived_definition
from kubeferry.engine.snapshot.scopes import source_scopes
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.kube.errors import NotServed, Unreachable


@dataclass(frozen=True)
class _Sources:
    """The existing sources of one type on one cluster."""

    paths: frozenset[str]
    defined_since: str | None


class Inventory:
    def __init__(
        self, snapshot: Snapshot, clusters: Iterable[str], unreachable: Collection[str]
    ) -> None:
        """The clusters in `unreachable` are not contacted."""
        self._snapshot = snapshot
        self._unreachable = set(unreachable)
        self._scopes = recorded_scopes(snapshot)
        self._source_scopes: dict[tuple[str, str], list[Scope]] = {}
        for scope in source_scopes(snapshot):
            self._source_scopes.setdefault((scope.cluster, scope.gvr.type), []).append(scope)
        #: The error message for each cluster on which a list failed.
        self.faults: dict[str, str] = {}
        #: The clusters whose copies could all be listed.
        self.counted: set[str] = set()
        self.copies = {name: self._list_copies(name) for name in clusters}
        # Anyone can forge ownership annotations. So the source's type is listed only if the copy's
        # policy exists, or some policy selects that type.
        types = {
            _source_type(copy): copy.source.gvr
            for found in self.copies.values()
            for copy in found
            if copy.policy in snapshot.policies or _source_type(copy) in self._source_scopes
            if not self._is_stored(copy)
        }
        # List sources after copies. Otherwise a new source's copy could seem to have no source.
        self._sources = {each: self._list_sources(each[0], gvr) for each, gvr in types.items()}

    @property
    def is_complete(self) -> bool:
        return self.counted >= self.copies.keys()

    def copies_of(self, policy: str) -> list[FoundCopy]:
        """One policy's copies, on the clusters that could be counted."""
        return [copy for copy in self._counted_copies() if copy.policy == policy]

    def sourceless(self) -> list[FoundCopy]:
        """The copies whose source is known to be missing, on the clusters that could be counted."""
        return [copy for copy in self._counted_copies() if self.has_source(copy) is False]

    def _counted_copies(self) -> Iterator[FoundCopy]:
        return (copy for name in sorted(self.counted) for copy in self.copies[name])

    def has_source(self, copy: FoundCopy) -> bool | None:
        """Returns whether the copy's source exists, or None if that is unknown."""
        if self._is_stored(copy):
            return True
        sources = self._sources.get(_source_type(copy))
        return None if sources is None else copy.source.path in sources.paths

    def lost_its_crd(self, copy: FoundCopy) -> bool:
        """Whether the source's CRD was deleted after this copy was made."""
        sources = self._sources.get(_source_type(copy))
        return sources is not None and outlived_definition(copy.made_at, sources.defined_since)

    def _is_stored(self, copy: FoundCopy) -> bool:
        """Whether the source is a manifest or in a revision. Those never count as missing."""
        syncer = self._snapshot.syncers.get(copy.policy)
        return syncer is not None and not syncer.declared.has_source_object(copy.source)

    def _list_copies(self, cluster: str) -> list[FoundCopy]:
        snapshot, found = self._snapshot, []
        for name, gvr in self._scopes:
            try:
                if name == cluster and is_guarded(gvr) and self._may_ask(cluster):
                    found += snapshot.singleflight.get(
                        ("copies", name, gvr), partial(_managed_copies, snapshot, name, gvr)
                    )
            except KubeferryError as error:
                if not snapshot.clients.means_no_copies(cluster, error):
                    self._record_fault(cluster, gvr, error)
        if cluster not in self.faults:
            self.counted.add(cluster)
        return found

    def _list_sources(self, cluster: str, gvr: GVR) -> _Sources | None:
        if cluster not in self._snapshot.destinations or not self._may_ask(cluster):
            return None
        try:
            scopes = self._source_scopes.get((cluster, gvr.type), [])
            read = partial(_read_sources, self._snapshot, cluster, gvr, scopes)
            return self._snapshot.singleflight.get(("sources", cluster, gvr.type), read)
        except KubeferryError as error:
            self._record_fault(cluster, gvr, error)
            return None

    def _may_ask(self, cluster: str) -> bool:
        if cluster in self._unreachable or not self._snapshot.cluster_index.is_readable(cluster):
            self.faults.setdefault(cluster, f"{cluster} cannot be read")
            return False
        return True

    def _record_fault(self, cluster: str, gvr: GVR, error: KubeferryError) -> None:
        self.faults[cluster] = f"cannot list {gvr.type} on {cluster}: {error}"
        if isinstance(error, Unreachable):
            self._unreachable.add(cluster)


def _source_type(copy: FoundCopy) -> tuple[str, str]:
    return copy.source.cluster, copy.source.gvr.type


def _managed_copies(snapshot: Snapshot, cluster: str, gvr: GVR) -> list[FoundCopy]:
    return [copy for copy in list_copies(snapshot, cluster, gvr) if not copy.is_abandoned]


def _read_sources(
    snapshot: Snapshot, cluster: str, gvr: GVR, scopes: list[Scope]
) -> _Sources | None:
    """Returns the sources in `scopes`, or None if it is unknown which exist.

    The sources of a type that is not selected or not served are unknown. But if its CRD was
    deleted, the type has no sources.
    """
    client = snapshot.clients.of(cluster)
    try:
        found = (Key.of(cluster, gvr, obj).path for each in scopes for obj in client.list(each))
        paths = frozenset(found) if scopes else None
    except NotServed:
        paths = None
    since = defined_since(client, cluster, scopes[0].gvr if scopes else gvr)
    return None if paths is None and since is not None else _Sources(paths or frozenset(), since)
