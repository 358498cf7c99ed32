"""Finds the policies that concern a source or a cluster, without looking at the others.

An index is immutable. Changing a policy creates a new index, which shares the unchanged parts.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Generic, TypeVar

from kubeferry.apis.footprint import Footprint
from kubeferry.apis.policy import Policy
from kubeferry.core.keys import GVR, Key
from kubeferry.sdk.full_syncer import FullSyncer

Name = TypeVar("Name")
Value = TypeVar("Value")

_Place = tuple[str, str, str, str]
_NO_FOOTPRINT = Footprint()


@dataclass(frozen=True)
class PolicyIndex:
    syncers: Mapping[str, FullSyncer] = field(default_factory=dict)
    with_problems: Mapping[str, FullSyncer] = field(default_factory=dict)
    #: By cluster: the policies whose stored footprint has it.
    on_cluster: Mapping[str, frozenset[str]] = field(default_factory=dict)
    #: How many stored footprints have each type on each cluster.
    recorded: Mapping[tuple[str, GVR], int] = field(default_factory=dict)
    #: By the cluster, type, namespace and name of a scope of sources: the policies that have it.
    _by_scope: Mapping[_Place, frozenset[str]] = field(default_factory=dict)

    @cached_property
    def with_transient_problems(self) -> list[Policy]:
        syncers = self.with_problems.values()
        return [each.policy for each in syncers if any(p.transient for p in each.checks.problems)]

    @cached_property
    def incomplete(self) -> list[FullSyncer]:
        """The syncers whose `sources` may be incomplete, because API discovery failed."""
        syncers = self.with_problems.values()
        return [each for each in syncers if each.checks.unresolved and not each.policy.terminating]

    def policies_on(self, cluster: str) -> list[str]:
        """Returns the policies that may have copies on this cluster."""
        return sorted(self.on_cluster.get(cluster, ()))

    def covering(self, key: Key) -> list[FullSyncer]:
        """Returns the syncers that could select this key, in order of precedence."""
        found = (syncer for syncer in self.selecting(key) if syncer.covers(key))
        return sorted(found, key=lambda syncer: syncer.precedence)

    def selecting(self, key: Key) -> set[FullSyncer]:
        return {
            self.syncers[ref]
            for namespace in (key.namespace, "")
            for name in (key.name, "")
            for ref in self._by_scope.get((key.cluster, key.gvr.type, namespace, name), ())
        }

    def updated(self, changed: Mapping[str, FullSyncer | None]) -> "PolicyIndex":
        """Returns the index with these syncers replaced. None removes a policy."""
        scopes, clusters = _Edits[_Place](), _Edits[str]()
        recorded: Counter[tuple[str, GVR]] = Counter()
        for ref, new in changed.items():
            old = self.syncers.get(ref)
            scopes.move(ref, set(_places(old)), set(_places(new)))
            before, after = (
                each.policy.footprint if each else _NO_FOOTPRINT for each in (old, new)
            )
            if before != after:
                clusters.move(ref, set(before.clusters), set(after.clusters))
                recorded.subtract(_types_by_cluster(before))
                recorded.update(_types_by_cluster(after))
        invalid = {
            ref: each if each and each.checks.problems else None for ref, each in changed.items()
        }
        counts = {at: self.recorded.get(at, 0) + more or None for at, more in recorded.items()}
        return PolicyIndex(
            patched(self.syncers, changed),
            patched(self.with_problems, invalid),
            clusters.applied_to(self.on_cluster),
            patched(self.recorded, counts),
            scopes.applied_to(self._by_scope),
        )


class _Edits(Generic[Name]):
    """Additions to and removals from the sets of policies in a mapping."""

    def __init__(self) -> None:
        self._added: defaultdict[Name, set[str]] = defaultdict(set)
        self._removed: defaultdict[Name, set[str]] = defaultdict(set)

    def move(self, ref: str, old: set[Name], new: set[Name]) -> None:
        for name in old - new:
            self._removed[name].add(ref)
        for name in new - old:
            self._added[name].add(ref)

    def applied_to(self, sets: Mapping[Name, frozenset[str]]) -> Mapping[Name, frozenset[str]]:
        changes = {
            name: (sets.get(name, frozenset()) - self._removed[name] | self._added[name]) or None
            for name in self._added.keys() | self._removed.keys()
        }
        return patched(sets, changes)


def patched(
    mapping: Mapping[Name, Value], changes: Mapping[Name, Value | None]
) -> Mapping[Name, Value]:
    """Returns the mapping with these entries replaced. None removes one."""
    if not changes:
        return mapping
    result = dict(mapping)
    for name, value in changes.items():
        if value is None:
            result.pop(name, None)
        else:
            result[name] = value
    return result


def _places(syncer: FullSyncer | None) -> Iterator[_Place]:
    for scope in syncer.declared.sources if syncer else ():
        yield scope.cluster, scope.gvr.type, scope.namespace, scope.name
    for key in syncer.declared.stored.values() if syncer else ():
        yield key.cluster, key.gvr.type, key.namespace, key.name


def _types_by_cluster(footprint: Footprint) -> Iterator[tuple[str, GVR]]:
    return ((name, gvr) for name in footprint.clusters for gvr in footprint.on(name))
