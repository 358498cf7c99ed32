"""Creates the namespace that a copy needs, and syncs its Pod Security labels from the hub."""

from contextlib import suppress
from functools import partial

from kubeferry.apis import fieldsets, marks
from kubeferry.clusters.hub import new_object
from kubeferry.core.keys import HUB, NAMESPACES, Key, Object
from kubeferry.engine.changes import WriteOptions
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.kinds import pod_security
from kubeferry.kinds.rules import pod_spec_of
from kubeferry.kube.client import CREATE_ONLY, conditional, unchanged
from kubeferry.kube.errors import Conflict, Forbidden
from kubeferry.sdk.desired import FullCopy


def create_for(snapshot: Snapshot, source: Key, target: Key) -> None:
    """Creates the target's namespace, with the labels of the hub's namespace of that name.

    With `targetNamespaces`, the hub may have no such namespace. The labels then come from the
    source's namespace.
    """
    on_hub = _on_hub(snapshot, target.namespace)
    if on_hub is None and source.cluster == HUB and source.namespace:
        on_hub = _on_hub(snapshot, source.namespace)
    with suppress(Conflict):
        _apply(snapshot, _key(target.cluster, target.namespace), on_hub, None)


def secure_before_write(snapshot: Snapshot, copy: FullCopy, options: WriteOptions) -> None:
    """Syncs the namespace's Pod Security labels before a workload is written into it."""
    target = copy.target
    if copy.makes_namespace and target.namespace and pod_spec_of(target, copy.body):
        namespace = _key(target.cluster, target.namespace)
        options.ahead.once(namespace, partial(_secure, snapshot, namespace, options))


def _secure(snapshot: Snapshot, namespace: Key, options: WriteOptions) -> None:
    on_hub = _on_hub(snapshot, namespace.name)
    if not (on_hub and pod_security.labels(on_hub)):
        return
    live = None
    # If kubeferry may not read the namespace, it did not create it.
    with suppress(Forbidden):
        live = snapshot.clients.of(namespace.cluster).get(namespace)
    if live:
        options.check_lease()
        follow_hub(snapshot, namespace.cluster, live, on_hub)


def follow_hub(snapshot: Snapshot, cluster: str, live: Object, on_hub: Object) -> bool:
    """Gives the hub's labels to a namespace that kubeferry created. Returns whether it wrote."""
    key = _key(cluster, live["metadata"]["name"])
    try:
        return _relabel(snapshot, key, live, on_hub)
    except Conflict:
        # Most likely another worker has just done the same.
        again = snapshot.clients.of(cluster).get(key)
        return again is not None and _relabel(snapshot, key, again, on_hub)


def _relabel(snapshot: Snapshot, key: Key, live: Object, on_hub: Object) -> bool:
    if not _was_created_here(live, snapshot.hub.id) or marks.is_terminating(live):
        return False
    wanted, present = (
        pod_security.without_members_own(pod_security.labels(each), live) for each in (on_hub, live)
    )
    if wanted != present:
        _apply(snapshot, key, on_hub, live)
    return wanted != present


def _was_created_here(live: Object, hub_id: str) -> bool:
    """Whether kubeferry created the namespace.

    An orphaned copy has the same annotation, but may have been adopted. It gets the annotation by a
    patch, and not by an apply.
    """
    applied = fieldsets.written_by(
        live, lambda entry: fieldsets.is_ours(entry) and entry["operation"] == "Apply"
    )
    annotations = applied.get("f:metadata", {}).get("f:annotations", {})
    is_marked = marks.annotations(live).get(marks.ORPHANED_FROM) == hub_id
    return is_marked and f"f:{marks.ORPHANED_FROM}" in annotations


def _apply(snapshot: Snapshot, key: Key, on_hub: Object | None, live: Object | None) -> None:
    namespace, labels = new_object(key, "Namespace"), pod_security.labels(on_hub)
    # The namespace is not a copy, so it is never deleted. This annotation lets a policy take it
    # over later without a conflict.
    namespace["metadata"]["annotations"] = {marks.ORPHANED_FROM: snapshot.hub.id}
    if labels := pod_security.without_members_own(labels, live) if live else labels:
        namespace["metadata"]["labels"] = labels
    precondition = unchanged(live) if live else CREATE_ONLY
    snapshot.clients.of(key.cluster).apply(key, conditional(namespace, precondition))


def _on_hub(snapshot: Snapshot, name: str) -> Object | None:
    key = _key(HUB, name)
    return snapshot.singleflight.get(key, partial(snapshot.clients.read, key))


def _key(cluster: str, name: str) -> Key:
    return Key(cluster, NAMESPACES, "", name)
