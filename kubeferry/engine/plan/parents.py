"""Finds a source's parent: the object whose controller created it, such as a Pod's ReplicaSet."""

from contextlib import suppress

from kubeferry.apis import fieldsets
from kubeferry.core.keys import Key, Object
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.kinds.rules import rules_for
from kubeferry.kube.errors import Forbidden, NotServed
from kubeferry.sdk.context import HubRead

# Owner references can form a loop.
MAX_PARENTS = 5


def parent_of(
    snapshot: Snapshot, read: HubRead, key: Key, obj: Object
) -> tuple[Key, Object | None] | None:
    """Returns the parent's key and object. The object is None if the parent has been deleted."""
    # No policy can copy a type that is not served, or that kubeferry may not read.
    with suppress(Forbidden, NotServed):
        for owner in obj["metadata"].get("ownerReferences", ()):
            if owner.get("controller"):
                return _owner(snapshot, read, key, owner)
        for parent in rules_for(key).unlisted_parents(key):
            is_candidate = fieldsets.is_by_control_plane(obj) and snapshot.index.covering(parent)
            if is_candidate and (found := read(parent)):
                return parent, found
    return None


def _owner(
    snapshot: Snapshot, read: HubRead, key: Key, owner: Object
) -> tuple[Key, Object | None] | None:
    served = snapshot.clients.of(key.cluster).discovery.by_kind(owner["apiVersion"], owner["kind"])
    if served is None:
        return None
    parent = Key(key.cluster, served.gvr, key.namespace if served.namespaced else "", owner["name"])
    return parent, read(parent)
