"""Decides whether an object on a member belongs to one of the policies that a user may inspect.

An object belongs to a policy if it is one of its copies, which include its hooks, or an object of
one of its checks. So does whatever those own, by the UIDs in `ownerReferences`, and any Event about
them. A label selector proves nothing, as a policy's author can aim one at another team's Pods.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from kubeferry.apis import marks
from kubeferry.apis.policy import Policy
from kubeferry.checks.member import attempt_of, owner_label
from kubeferry.core.errors import BadInput
from kubeferry.core.keys import GVR, Key, Object
from kubeferry.engine.prune.copies import source_of
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.fleet.visibility.withholding import MayRead, may_read_none
from kubeferry.kube.errors import Forbidden, NotServed

# Owner references can form a cycle.
_MAX_OWNERS = 8
_SUBJECT_FIELDS = {"events": "involvedObject", "events.events.k8s.io": "regarding"}


@dataclass(frozen=True)
class Owned:
    """An object that belongs to a policy."""

    policy: str
    key: Key
    obj: Object
    #: Its owner, or an Event's subject. None for a copy or a check's object.
    parent: "Owned | None" = None

    @property
    def lineage(self) -> list["Owned"]:
        """The object itself, and then each of its owners."""
        return [self, *(self.parent.lineage if self.parent else ())]

    @property
    def root(self) -> "Owned":
        return self.lineage[-1]

    @property
    def is_event(self) -> bool:
        return self.parent is not None and self.key.gvr.type in _SUBJECT_FIELDS

    @property
    def uid(self) -> str:
        return str(self.obj["metadata"].get("uid", ""))


class Visibility:
    """Lasts for one request, as it remembers the owners that it has read."""

    def __init__(
        self, snapshot: Snapshot, refs: Collection[str], may_read: MayRead = may_read_none
    ) -> None:
        self.snapshot = snapshot
        self.may_read = may_read
        self.policies = {ref: snapshot.policies[ref] for ref in sorted(refs)}
        self._owners: dict[Key, Object | None] = {}

    @cached_property
    def clusters(self) -> set[str]:
        """The clusters that the policies are placed on, or still have copies on."""
        syncers = [self.snapshot.syncers[ref] for ref in self.policies]
        footprints = (it for each in syncers for it in (each.declared, each.policy))
        named = {name for each in footprints for name in each.footprint.clusters}
        return named & self.snapshot.destinations.keys()

    def check_clusters(self, names: Collection[str]) -> None:
        """The error does not say whether such a cluster exists."""
        if unknown := sorted(set(names) - self.clusters):
            raise BadInput(f"none of your policies uses a cluster {unknown[0]!r}")

    def namespaces(self, asked: str) -> list[str]:
        """Returns those in which to look, where "" means all namespaces, or a cluster's scope."""
        homes = {policy.source_namespace for policy in self.policies.values()}
        return [asked] if "" in homes else sorted(it for it in homes if asked in ("", it))

    def owned(self, key: Key, obj: Object, depth: int = 0) -> Owned | None:
        """Returns None if the object belongs to none of the policies."""
        if policy := self._maker_of(key, obj):
            return Owned(policy.ref, key, obj)
        named = marks.annotations(obj).get(marks.POLICY)
        is_anothers_copy = marks.HUB_LABEL in marks.labels(obj) and named not in self.policies
        if is_anothers_copy or depth == _MAX_OWNERS:
            return None
        for owner_key, owner in self._owners_of(key, obj):
            parent = self.owned(owner_key, owner, depth + 1)
            if parent and _may_be_at(self.policies[parent.policy], key):
                return Owned(parent.policy, key, obj, parent)
        return None

    @cached_property
    def _by_check_label(self) -> dict[str, Policy]:
        return {owner_label(self.snapshot.hub.id, ref): it for ref, it in self.policies.items()}

    def _maker_of(self, key: Key, obj: Object) -> Policy | None:
        """Returns the policy whose copy this is, or whose check has created it."""
        policy = self.policies.get(marks.annotations(obj).get(marks.POLICY, ""))
        is_recorded = policy and _may_be_at(policy, key) and policy.footprint.includes(key)
        if is_recorded and source_of(self.snapshot, key, obj):
            return policy
        for label, policy in self._by_check_label.items():
            if attempt_of(label, key, obj) and _may_be_at(policy, key):
                return policy
        return None

    def _owners_of(self, key: Key, obj: Object) -> Iterator[tuple[Key, Object]]:
        references = obj["metadata"].get("ownerReferences") or []
        if field := _SUBJECT_FIELDS.get(key.gvr.type):
            references = [obj.get(field) or {}]
        client = self.snapshot.clients.of(key.cluster)
        for each in references:
            # A reference is text that its writer chose, so it may not name any object.
            with suppress(KeyError, BadInput, Forbidden, NotServed):
                served = client.discovery.by_kind(_api_version(each), each["kind"])
                if served is None or (served.namespaced and not key.namespace):
                    continue
                place = Key.parse(key.cluster, served.gvr, each["name"])
                place = replace(place, namespace=key.namespace if served.namespaced else "")
                if place not in self._owners:
                    self._owners[place] = client.get(place)
                owner = self._owners[place]
                if owner and owner["metadata"]["uid"] == each["uid"]:
                    yield place, owner


def _api_version(reference: Object) -> str:
    """It becomes part of a URL's path, so it is checked."""
    return GVR.parse(f"{reference.get('apiVersion') or 'v1'}/any").api_version


def _may_be_at(policy: Policy, key: Key) -> bool:
    return policy.source_namespace in ("", key.namespace)
