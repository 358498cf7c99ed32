"""What a policy's status remembers of its manifests, so that a large removal can be held.

An object is recorded as a short hash of its ID, because a policy can have thousands.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from marshmallow import fields

from kubeferry.apis.model import ListOf, Model, Nested, declare
from kubeferry.core.hashing import digest
from kubeferry.core.removals import Category, why_large_by_id

#: By the hash of its ID: each object of one ConfigMap or Secret.
Objects = Mapping[str, Category]


def hash_of(source_id: str) -> str:
    return digest(source_id)[:10]


@dataclass(frozen=True, kw_only=True)
class StoreRecord(Model):
    store: str = declare(fields.String(), "The ConfigMap or Secret.")
    workloads: str = declare(fields.String(), "A hash of each workload's name.", "")
    hooks: str = declare(fields.String(), "The same for its Jobs and hooks.", "")
    others: str = declare(fields.String(), "The same for its other objects.", "")
    held: str = declare(fields.String(), "The same for those that a large removal took out.", "")

    @classmethod
    def of(cls, store: str, objects: Objects, held: Iterable[str]) -> Self:
        lists = {
            str(category): " ".join(sorted(each for each in objects if objects[each] is category))
            for category in Category
        }
        return cls(store=store, held=" ".join(sorted(held)), **lists)

    @property
    def objects(self) -> Objects:
        return {each: category for category in Category for each in getattr(self, category).split()}


@dataclass(frozen=True, kw_only=True)
class ManifestRecord(Model):
    digest: str = declare(fields.String(), "A keyed hash of the manifests that it describes.", "")
    stores: tuple[StoreRecord, ...] = declare(
        ListOf(Nested(StoreRecord)), "The objects in each entry of spec.manifests.", ()
    )
    removal: str = declare(fields.String(), "Why the held objects are held.", "")

    @cached_property
    def held(self) -> frozenset[str]:
        return frozenset(each for store in self.stores for each in store.held.split())

    def holds(self, source_id: str) -> bool:
        return hash_of(source_id) in self.held

    def updated(self, stores: Mapping[str, Objects], confirmed: Iterable[str], stamp: str) -> Self:
        """Returns the record of new manifests. What `confirmed` stores have lost is not counted."""
        current = {name: each for objects in stores.values() for name, each in objects.items()}
        exempt = set(confirmed)
        previous = {
            name: category
            for each in self.stores
            for name, category in each.objects.items()
            if name in current or each.store not in exempt
        }
        why = why_large_by_id(previous, current)
        held = {
            each.store: {*each.held.split(), *(each.objects if why else ())} - current.keys()
            for each in self.stores
        }
        records = (
            StoreRecord.of(name, stores.get(name, {}), held.get(name, ()))
            for name in sorted({*stores, *held})
        )
        updated = replace(self, digest=stamp, stores=tuple(records), removal=why or self.removal)
        return updated.released(exempt)

    def released(self, stores: Iterable[str] | None = None) -> Self:
        """Returns the record without what these stores hold. None: all stores."""
        names = {each.store for each in self.stores} if stores is None else set(stores)
        records = (replace(each, held="") if each.store in names else each for each in self.stores)
        left = tuple(each for each in records if each != StoreRecord(store=each.store))
        removal = self.removal if any(each.held for each in left) else ""
        return replace(self, stores=left, removal=removal)
