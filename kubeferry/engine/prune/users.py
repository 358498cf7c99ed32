"""Finds the Pods and workloads that still use an unwanted ConfigMap, Secret, PVC or account."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial

from kubeferry.apis import marks
from kubeferry.apis.selectors import Scope
from kubeferry.core.keys import GVR, PODS, Key, Object
from kubeferry.engine.prune.copies import copies_scope
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.kinds import references
from kubeferry.kinds.rules import is_custom, pod_spec_of, rules_for
from kubeferry.kube.errors import Forbidden, NotServed
from kubeferry.sdk.full_syncer import FullSyncer

# These count whoever placed them, because they start Pods later even if they have none now.
_WORKLOADS = (
    *(GVR("apps", "v1", name) for name in ("deployments", "statefulsets", "daemonsets")),
    GVR("batch", "v1", "cronjobs"),
)
_UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"
# Copies that were enqueued together share one reading of their namespace for this long.
_REUSE_SECONDS = 2

_Found = Iterator[tuple[Key, Object]]


def user_of(
    snapshot: Snapshot, syncer: FullSyncer, target: Key, only_own: bool, since: float
) -> Key | None:
    """Returns an object that uses the target, from a reading that began after `since`.

    With `only_own`, only the policy's own copies count.
    """
    subject = "users", target.cluster, target.namespace, syncer.policy.ref, only_own
    read = partial(_read_users, snapshot, syncer, target, only_own)
    return snapshot.singleflight.since(subject, since, read, _REUSE_SECONDS).get(target.id)


def users_by_id(objects: Iterable[tuple[Key, Object]], counts_all: bool) -> dict[str, Key]:
    """Returns one user of each object that is in use.

    With `counts_all`, every reference counts. Otherwise only those in a Pod spec do, and one that a
    workload calls optional does not, because its Pods are meant to run without the object.
    """
    users: dict[str, Key] = {}
    optional_to_pods: dict[str, Key] = {}
    optional_to_workloads: set[str] = set()
    for key, obj in objects:
        if not (_may_run(key, obj) and (counts_all or pod_spec_of(key, obj))):
            continue
        for used, is_required in references.references(key, obj).items():
            if is_required or counts_all:
                users.setdefault(used.id, key)
            elif key.gvr == PODS:
                optional_to_pods.setdefault(used.id, key)
            else:
                optional_to_workloads.add(used.id)
    old_pods = {it: key for it, key in optional_to_pods.items() if it not in optional_to_workloads}
    return old_pods | users


def _may_run(key: Key, obj: Object) -> bool:
    """False for a finished Job or Pod, and for a ReplicaSet that its Deployment keeps at 0."""
    rules, spec = rules_for(key), obj.get("spec") or {}
    if key.gvr == PODS:
        return (obj.get("status") or {}).get("phase") not in ("Succeeded", "Failed")
    if rules.runs_once:
        return rules.is_running(obj) or bool(spec.get("suspend"))
    return not (obj["metadata"].get("ownerReferences") and spec.get("replicas") == 0)


def _read_users(
    snapshot: Snapshot, syncer: FullSyncer, target: Key, only_own: bool
) -> dict[str, Key]:
    def objects() -> _Found:
        yield from _own_copies(snapshot, syncer, target, () if only_own else (*_WORKLOADS, PODS))
        if not only_own:
            for gvr in _WORKLOADS:
                yield from _listed(snapshot, Scope(target.cluster, gvr, target.namespace))
            pods = Scope(target.cluster, PODS, target.namespace, fields=_UNFINISHED)
            yield from _listed(snapshot, pods)

    return users_by_id(objects(), counts_all=syncer.declared.keeps_referenced)


def _own_copies(
    snapshot: Snapshot, syncer: FullSyncer, target: Key, but: tuple[GVR, ...]
) -> _Found:
    cluster = target.cluster
    for gvr in filter(references.may_refer, syncer.policy.footprint.on(cluster)):
        may_have_pods = rules_for(target.served_as(gvr)).pod_spec or is_custom(gvr)
        if gvr not in but and (may_have_pods or syncer.declared.keeps_referenced):
            for key, obj in _listed(
                snapshot, copies_scope(snapshot, cluster, gvr, target.namespace)
            ):
                if marks.annotations(obj).get(marks.POLICY) == syncer.policy.ref:
                    yield key, obj


def _listed(snapshot: Snapshot, scope: Scope) -> _Found:
    member = snapshot.clients.of(scope.cluster)
    with suppress(Forbidden, NotServed):
        if member.discovery.by_gvr(scope.gvr).namespaced:
            for obj in member.list(scope, metadata_only=False):
                yield Key.of(scope.cluster, scope.gvr, obj), obj
