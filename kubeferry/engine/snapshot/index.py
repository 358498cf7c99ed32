"""Finds the policies that concern a source or a cluster, without looking at the others.

An index is immutable. Changing a policy creates a new index, which shares the unchanged parts.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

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
        # The policies that enter or leave each scope and cluster.
        scopes: defaultdict[_Place, set[str]] = defaultdict(set)
        clusters: defaultdict[str, set[str]] = defaultdict(set)
        recorded: Counter[tuple[str, GVR]] = Counter()
        for ref, new in changed.items():
            old = self.syncers.get(ref)
            for place in set(_places(old)) ^ set(_places(new)):
                scopes[place].add(ref)
            before, after = (
                each.policy.footprint if each else _NO_FOOTPRINT for each in (old, new)
            )
            if before != after:
                for name in set(before.clusters) ^ set(after.clusters):
                    clusters[name].add(ref)
                recorded.subtract(_types_by_cluster(before))
                recorded.update(_types_by_cluster(after))
        invalid = {
            ref: each if each and each.checks.problems else None for ref, each in changed.items()
        }
        counts = {at: self.recorded.get(at, 0) + more or None for at, more in recorded.items()}
        return PolicyIndex(
            patched(self.syncers, changed),
            patched(self.with_problems, invalid),
            _toggled(self.on_cluster, clusters),
            patched(self.recorded, counts),
            _toggled(self._by_scope, scopes),
        )


def _toggled(
    sets: Mapping[Name, frozenset[str]], toggles: Mapping[Name, set[str]]
) -> Mapping[Name, frozenset[str]]:
    """Adds each policy in `toggles` to the set of that name, or removes it if it is there."""
    changes = {name: sets.get(name, frozenset()) ^ refs or None for name, refs in toggles.items()}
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
