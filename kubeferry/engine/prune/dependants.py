"""Finds what Kubernetes would delete along with an object.

That is a Namespace's contents, a CRD's objects, a PVC's volume, and whatever the object owns. Of
the owned objects, only those that may need protection are returned: copies, PVCs and volumes.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from kubeferry.apis import marks
from kubeferry.apis.selectors import Scope
from kubeferry.core.keys import CLAIMS, CRDS, GVR, NAMESPACES, VOLUMES, Key, Object
from kubeferry.engine.prune.copies import is_guarded, list_labelled
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.kube.client import Client
from kubeferry.kube.errors import Forbidden, NotServed

Found = tuple[Key, Object]

# kubeferry cannot have written a type that is not served, or that it may not list.
_NONE_OF_OURS = (Forbidden, NotServed)


def contained(snapshot: Snapshot, target: Key, live: Object) -> Iterator[Found]:
    """Yields what is deleted with the object, whatever the deletion's propagation policy."""
    for key, obj in _contents(snapshot, target, live):
        yield key, obj
        if target.gvr.type == CRDS.type:
            yield from owned(snapshot, key, obj["metadata"]["uid"])


def is_data(key: Key, obj: Object) -> bool:
    """Whether this is a volume, or a PVC other than a Pod's ephemeral volume."""
    if key.gvr.type != CLAIMS.type:
        return key.gvr.type == VOLUMES.type
    owners = obj["metadata"].get("ownerReferences")
    return not (owners and all(_is_ephemeral(key, obj, each) for each in owners))


def may_list_pvcs(snapshot: Snapshot, namespace: Key) -> bool:
    member = snapshot.clients.of(namespace.cluster)
    try:
        next(iter(member.list(Scope(namespace.cluster, CLAIMS, namespace.name))), None)
    except Forbidden:
        return False
    return True


def _is_ephemeral(key: Key, obj: Object, owner: Object) -> bool:
    """A Pod's ephemeral volume is a PVC named POD-VOLUME that the Pod owns, and is not a copy."""
    is_marked = marks.ALL & marks.annotations(obj).keys()
    is_of_pod = owner["kind"] == "Pod" and key.name.startswith(f"{owner['name']}-")
    return key.gvr.type == CLAIMS.type and is_of_pod and not is_marked


def _contents(snapshot: Snapshot, target: Key, live: Object) -> Iterator[Found]:
    member, cluster = snapshot.clients.of(target.cluster), target.cluster
    if target.gvr.type == NAMESPACES.type:
        for served in member.discovery.everything(complete=True):
            if served.namespaced and served.watchable and is_guarded(served.gvr):
                yield from _list(member, Scope(cluster, served.gvr, target.name))
    elif target.gvr.type == CRDS.type:
        spec = live["spec"]
        for version in [each["name"] for each in spec["versions"] if each["served"]][:1]:
            gvr = GVR(spec["group"], version, spec["names"]["plural"])
            yield from _list(member, Scope(cluster, gvr))
    elif target.gvr.type == CLAIMS.type and (name := live["spec"].get("volumeName")):
        key, volume = Key(cluster, VOLUMES, "", name), None
        with suppress(*_NONE_OF_OURS):
            volume = member.get(key)
        if volume and volume["spec"].get("persistentVolumeReclaimPolicy") == "Delete":
            yield key, volume


def owned(snapshot: Snapshot, target: Key, uid: str) -> Iterator[Found]:
    """Yields what the object of this UID owns, directly or through other objects."""
    if not is_guarded(target.gvr):
        return
    # Listing for each of thousands of deletions would be quadratic, so a recent list is reused.
    place = target.cluster, target.namespace
    by_owner = snapshot.singleflight.recent(("owned", place), partial(_by_owner, snapshot, *place))
    yield from by_owner.get(uid, ())


def _by_owner(snapshot: Snapshot, cluster: str, namespace: str) -> dict[str, list[Found]]:
    """Returns the owned copies, PVCs and volumes, by the UID of each direct or indirect owner."""
    member = snapshot.clients.of(cluster)
    types = {
        gvr.type: gvr
        for syncer in map(snapshot.syncers.__getitem__, snapshot.index.policies_on(cluster))
        if not namespace or syncer.declared.copy_namespace in ("", namespace)
        for gvr in syncer.policy.footprint.on(cluster)
        if is_guarded(gvr) and gvr.type not in (CLAIMS.type, VOLUMES.type)
    }
    # PVCs and volumes are protected whoever created them, so they are listed without the label.
    found = list(_list(member, Scope(cluster, CLAIMS, namespace)))
    found += () if namespace else _list(member, Scope(cluster, VOLUMES))
    for gvr in types.values():
        with suppress(*_NONE_OF_OURS):
            labelled = list_labelled(snapshot, cluster, gvr, namespace)
            found += [each for each in labelled if marks.SOURCE in marks.annotations(each[1])]
    by_owner: dict[str, list[Found]] = {}
    owners = _Owners(member)
    for key, obj in found:
        for uid in owners.above(key, obj):
            by_owner.setdefault(uid, []).append((key, obj))
    return by_owner


class _Owners:
    def __init__(self, member: Client) -> None:
        self._member = member
        self._read: dict[str, Object | None] = {}

    def above(self, key: Key, obj: Object) -> set[str]:
        """The UIDs of the object's owners, of their owners, and so on."""
        uids: set[str] = set()
        references = list(obj["metadata"].get("ownerReferences", ()))
        while references:
            reference = references.pop()
            if reference["uid"] in uids or _is_ephemeral(key, obj, reference):
                continue
            uids.add(reference["uid"])
            if owner := self._owner(key, reference):
                references += owner["metadata"].get("ownerReferences", ())
        return uids

    def _owner(self, key: Key, reference: Object) -> Object | None:
        uid = reference["uid"]
        if uid not in self._read:
            self._read[uid] = None
            with suppress(*_NONE_OF_OURS):
                served = self._member.discovery.by_kind(reference["apiVersion"], reference["kind"])
                if served:
                    namespace = key.namespace if served.namespaced else ""
                    owner = Key(key.cluster, served.gvr, namespace, reference["name"])
                    self._read[uid] = self._member.get(owner)
        return self._read[uid]


def _list(member: Client, scope: Scope) -> Iterator[Found]:
    with suppress(*_NONE_OF_OURS):
        for obj in member.list(scope):
            yield Key.of(scope.cluster, scope.gvr, obj), obj
