"""A policy's footprint: the types and clusters on which it may have copies.

The footprint is stored in the policy's status before a copy is written, so every copy can be found
again without Redis.
"""

import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from marshmallow import fields

from kubeferry.apis.model import ListOf, Model, declare
from kubeferry.core.keys import GVR, Key, Object


@dataclass(frozen=True, kw_only=True)
class Footprint(Model):
    types: tuple[str, ...] = declare(ListOf(fields.String()), "GVRs of the copies.", ())
    clusters: tuple[str, ...] = declare(ListOf(fields.String()), "Clusters with copies.", ())
    types_on: Mapping[str, tuple[str, ...]] = declare(
        fields.Dict(keys=fields.String(), values=ListOf(fields.String())),
        "By cluster: its types, where it does not have them all.",
        {},
    )

    @classmethod
    def of(cls, types: Iterable[GVR], clusters: Iterable[str]) -> Self:
        """Returns the footprint that has every one of the types on every one of the clusters."""
        latest = {gvr.type: str(gvr) for gvr in types}
        return cls(types=tuple(sorted(latest.values())), clusters=tuple(sorted(set(clusters))))

    @classmethod
    def by_cluster(cls, types_on: Mapping[str, Iterable[GVR]], more: Iterable[GVR] = ()) -> Self:
        """Builds a footprint from each cluster's types. `more` adds types without a cluster.

        If a type is given in two versions, the one given last is kept.
        """
        listed = {name: {gvr.type: gvr for gvr in gvrs} for name, gvrs in types_on.items()}
        latest = {name: gvr for each in listed.values() for name, gvr in each.items()}
        latest |= {gvr.type: gvr for gvr in more}
        return cls(
            types=tuple(sorted(map(str, latest.values()))),
            clusters=tuple(sorted(listed)),
            types_on={
                name: tuple(sorted(each))
                for name, each in listed.items()
                if len(each) < len(latest)
            },
        )

    @classmethod
    def recorded(cls, stored: Object) -> Self:
        """Reads a stored footprint. Unlike `load` it does not validate, so snapshots load fast."""
        return cls(
            types=tuple(stored.get("types", ())),
            clusters=tuple(map(sys.intern, stored.get("clusters", ()))),
            types_on={name: tuple(each) for name, each in stored.get("typesOn", {}).items()},
        )

    @cached_property
    def gvrs(self) -> tuple[GVR, ...]:
        return tuple(map(GVR.parse, self.types))

    def on(self, cluster: str) -> tuple[GVR, ...]:
        """Returns the types on one cluster: all types, unless `types_on` lists fewer."""
        if cluster not in self.types_on:
            return self.gvrs if cluster in self._cluster_names else ()
        return tuple(gvr for gvr in self.gvrs if gvr.type in self.types_on[cluster])

    def has_cluster(self, cluster: str) -> bool:
        return cluster in self._cluster_names

    def has_type(self, gvr: GVR) -> bool:
        return gvr.type in self._type_names

    def has(self, cluster: str, gvr: GVR) -> bool:
        types = self.types_on.get(cluster, self._type_names)
        return cluster in self._cluster_names and gvr.type in types

    def includes(self, target: Key) -> bool:
        return self.has(target.cluster, target.gvr)

    @cached_property
    def _cluster_names(self) -> frozenset[str]:
        return frozenset(self.clusters)

    @cached_property
    def _type_names(self) -> frozenset[str]:
        return frozenset(gvr.type for gvr in self.gvrs)

    def within(self, clusters: Iterable[str]) -> Self:
        """Returns the footprint on these clusters only. The list of types stays the same."""
        names = tuple(clusters)
        if names == self.clusters:
            return self
        return self.by_cluster({name: self.on(name) for name in names}, self.gvrs)

    def __or__(self, other: Self) -> Self:
        if self == other:
            return self
        both = {name: self.on(name) + other.on(name) for name in self.clusters + other.clusters}
        return self.by_cluster(both, self.gvrs + other.gvrs)

    def dump(self) -> Object:
        stored: Object = {"types": list(self.types), "clusters": list(self.clusters)}
        if self.types_on:
            stored["typesOn"] = {name: list(each) for name, each in self.types_on.items()}
        return stored
