"""Updates a snapshot from live reads, reading only what has changed."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import partial

from kubeferry.apis import marks
from kubeferry.apis.policy import Policy
from kubeferry.apis.remotecluster import REMOTE_CLUSTER, Cluster
from kubeferry.core.keys import HUB, SECRETS, Key, Object
from kubeferry.engine.snapshot.index import patched
from kubeferry.engine.snapshot.loading import list_kind, read_cluster, read_policy
from kubeferry.engine.snapshot.snapshot import Snapshot

#: A policy's UID, its generation, and whether it is being deleted.
_Stamp = tuple[str, int, bool]


def with_changes(snapshot: Snapshot, changed_ids: Iterable[str]) -> Snapshot:
    """Rereads the policies, clusters and credentials that are in the log of changes."""
    hub, refs, secrets = snapshot.clients.hub, [], set()
    clusters: dict[str, Cluster | None] = {}
    for key in (Key.from_id(each, "v1") for each in changed_ids):
        kind = snapshot.registry.kind_of(key)
        if kind is REMOTE_CLUSTER:
            cluster = clusters[key.name] = read_cluster(hub, key.name)
            secrets |= {cluster.secret_key} if cluster else set()
        elif kind:
            refs.append(f"{kind.name}/{key.path}")
        elif key.gvr == SECRETS:
            secrets.add(key)
    versions = {key.name: _version(hub.get(key)) for key in secrets}
    return updated(snapshot, _read_policies(snapshot, refs), clusters, versions)


def for_deletion(snapshot: Snapshot, key: Key, cluster: str, owner: str, since: float) -> Snapshot:
    """Returns a snapshot with live reads of everything that decides whether a copy is wanted.

    That is the copy's cluster, the source's cluster, the policy `owner`, and any policy that could
    select the source. New and edited policies are found by a list that began after `since`.
    """
    share = snapshot.singleflight
    live = share.get((key.id, owner), partial(_with_live_policies, snapshot, key, owner, since))
    clusters = {
        name: share.get(("cluster", name), partial(read_cluster, snapshot.clients.hub, name))
        for name in {cluster, key.cluster} - {HUB}
    }
    changed = {name: each for name, each in clusters.items() if each != live.clusters.get(name)}
    return updated(live, {}, changed, {}) if changed else live


def updated(
    snapshot: Snapshot,
    policies: Mapping[str, Policy | None],
    clusters: Mapping[str, Cluster | None],
    secret_versions: Mapping[str, str | None],
) -> Snapshot:
    """Returns the snapshot with these objects replaced, or removed if they are None.

    Only these policies are compiled again, and those that the changes can affect.
    """
    new = replace(
        snapshot,
        policies=patched(snapshot.policies, policies),
        clusters=patched(snapshot.clusters, clusters),
        secret_versions=patched(snapshot.secret_versions, secret_versions),
    )
    affected = set(policies)
    for name, cluster in clusters.items():
        if _digest(cluster) != _digest(snapshot.clusters.get(name)):
            affected.update(dependants_of(snapshot, name, cluster))
    if kinds := {snapshot.registry.kind_with_siblings(ref) for ref in policies} - {None}:
        affected.update(ref for ref, policy in new.policies.items() if policy.kind in kinds)
    # Fill in the cached properties, which would otherwise be rebuilt from scratch.
    if not clusters:
        vars(new)["cluster_index"] = snapshot.cluster_index
    known = new.policies
    compiled = {ref: new.interpret(known[ref]) if ref in known else None for ref in affected}
    vars(new)["index"] = snapshot.index.updated(compiled)
    return new


def dependants_of(snapshot: Snapshot, name: str, cluster: Cluster | None) -> list[str]:
    """Returns the policies that depend on a cluster, before or after it changes to `cluster`."""
    versions = [snapshot.clusters.get(name), cluster]
    return [
        ref
        for ref, syncer in snapshot.syncers.items()
        if ref in snapshot.index.on_cluster.get(name, ())
        or any(syncer.depends_on(name, each) for each in versions)
    ]


def _with_live_policies(snapshot: Snapshot, key: Key, owner: str, since: float) -> Snapshot:
    read = partial(_list_stamps, snapshot, key.namespace)
    listed = snapshot.singleflight.since(("policies", key.namespace), since, read)
    refs = {owner, *(syncer.policy.ref for syncer in snapshot.index.covering(key))}
    refs.update(
        policy.ref for policy in snapshot.index.with_transient_problems if policy.ref in listed
    )
    for ref, stamp in listed.items():
        known = snapshot.policies.get(ref)
        if known is None or _stamp(known.obj) != stamp:
            refs.add(ref)
    kinds = {snapshot.registry.kind_with_siblings(ref) for ref in refs} - {None}
    siblings = (ref for ref, each in snapshot.policies.items() if each.kind in kinds)
    refs.update(ref for ref in (siblings if kinds else ()) if ref not in listed)
    return updated(snapshot, _read_policies(snapshot, refs), {}, {})


def _list_stamps(snapshot: Snapshot, namespace: str) -> Mapping[str, _Stamp]:
    """Lists the policies that can have a source in this namespace."""
    stamps = {}
    for kind, scope in snapshot.kinds.items():
        if kind is not REMOTE_CLUSTER:
            is_confined = kind.namespaced and not kind.foreign
            if is_confined and not namespace:
                continue
            narrowed = replace(scope, namespace=namespace) if is_confined else scope
            for obj in list_kind(snapshot.clients.hub, kind, narrowed, metadata_only=True):
                # A policy that is being deleted wants no copy, but may matter to its siblings.
                if not marks.is_terminating(obj) or snapshot.registry.has_siblings(kind):
                    stamps[Policy(kind, obj).ref] = _stamp(obj)
    return stamps


def _read_policies(snapshot: Snapshot, refs: Collection[str]) -> dict[str, Policy | None]:
    found: dict[str, Policy | None] = {}
    for ref in refs:
        kind, key = snapshot.registry.policy_kind(ref), snapshot.registry.policy_key(ref)
        if kind and key and kind in snapshot.kinds and snapshot.kinds[kind].covers(key):
            found[ref] = read_policy(snapshot.clients.hub, kind, key)
    return found


def _stamp(obj: Object) -> _Stamp:
    metadata = obj["metadata"]
    return metadata["uid"], metadata.get("generation", 0), marks.is_terminating(obj)


def _version(obj: Object | None) -> str | None:
    return obj["metadata"]["resourceVersion"] if obj else None


def _digest(cluster: Cluster | None) -> str:
    return cluster.digest if cluster else ""
