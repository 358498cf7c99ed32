"""Counts the copies on some clusters, and finds those whose source is missing."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import partial

from kubeferry.api.errors import KubeferryError
from kubeferry.api.keys import GVR, Key
from kubeferry.engine.copies import FoundCopy, list_copies, recorded_scopes
from kubeferry.engine.definitions import defined_since, outlived_definition
from kubeferry.engine.proof import is_braked
from kubeferry.engine.view import View, source_scopes
from kubeferry.kube.errors import NotServed, Unreachable


@dataclass(frozen=True)
class _Sources:
    """Of one type, on one cluster."""

    paths: frozenset[str]
    defined_since: str | None


class Census:
    def __init__(self, view: View, clusters: Iterable[str], silent: Collection[str]) -> None:
        """The clusters in `silent` are not asked anything."""
        self._view = view
        self._silent = set(silent)
        #: What could not be listed, by cluster.
        self.faults: dict[str, str] = {}
        #: Of those clusters that could be listed in full.
        self.copies = {
            name: found for name in clusters if (found := self._list_copies(name)) is not None
        }
        # After the copies, or a copy of a new source would seem to have none.
        types = {_type(copy): copy.source.gvr for found in self.copies.values() for copy in found}
        self._sources = {each: self._list_sources(each[0], gvr) for each, gvr in types.items()}

    def has_source(self, copy: FoundCopy) -> bool | None:
        """None: it is not known."""
        sources = self._sources[_type(copy)]
        return None if sources is None else copy.source.path in sources.paths

    def lost_its_definition(self, copy: FoundCopy) -> bool:
        sources = self._sources[_type(copy)]
        return sources is not None and outlived_definition(copy.made_at, sources.defined_since)

    def _list_copies(self, cluster: str) -> list[FoundCopy] | None:
        view, found = self._view, []
        if not self._may_ask(cluster):
            return None
        for name, gvr in recorded_scopes(view):
            try:
                if name == cluster and is_braked(gvr):
                    found += view.shared.get(("copies", name, gvr), partial(_all, view, name, gvr))
            except KubeferryError as error:
                if not view.is_out_of_reach(cluster, error):
                    self._note(cluster, gvr, error)
                    return None
        return found

    def _list_sources(self, cluster: str, gvr: GVR) -> _Sources | None:
        if cluster not in self._view.destinations or not self._may_ask(cluster):
            return None
        try:
            read = partial(_sources, self._view, cluster, gvr)
            return self._view.shared.get(("sources", cluster, gvr.type), read)
        except KubeferryError as error:
            self._note(cluster, gvr, error)
            return None

    def _may_ask(self, cluster: str) -> bool:
        if cluster in self._silent or not self._view.is_readable(cluster):
            self.faults.setdefault(cluster, f"{cluster} cannot be read")
            return False
        return True

    def _note(self, cluster: str, gvr: GVR, error: KubeferryError) -> None:
        self.faults[cluster] = f"cannot list {gvr.type} on {cluster}: {error}"
        if isinstance(error, Unreachable):
            self._silent.add(cluster)


def _type(copy: FoundCopy) -> tuple[str, str]:
    return copy.source.cluster, copy.source.gvr.type


def _all(view: View, cluster: str, gvr: GVR) -> list[FoundCopy]:
    return list(list_copies(view, cluster, gvr))


def _sources(view: View, cluster: str, gvr: GVR) -> _Sources | None:
    """Marks can name any type, so only those that a policy selects from are listed."""
    client = view.client_for(cluster)
    scopes = [s for s in source_scopes(view) if (s.cluster, s.gvr.type) == (cluster, gvr.type)]
    try:
        found = (Key.of(cluster, gvr, obj).path for each in scopes for obj in client.list(each))
        paths = frozenset(found) if scopes else None
    except NotServed:
        paths = None
    since = defined_since(client, cluster, scopes[0].gvr if scopes else gvr)
    return None if paths is None and since is not None else _Sources(paths or frozenset(), since)
