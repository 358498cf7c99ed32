"""Cordons and drains a cluster, and follows the replicas that move away from it."""

from collections.abc import Iterator
from contextlib import suppress
from enum import Enum, auto

from jsonpointer import resolve_pointer

from kubeferry.apis.records import not_ready
from kubeferry.apis.remotecluster import REMOTE_CLUSTER
from kubeferry.apis.settings import Settings
from kubeferry.app import load_snapshot
from kubeferry.clusters.hub import connect_hub
from kubeferry.core.errors import BadInput, KubeferryError
from kubeferry.core.keys import GVR, Key, Object, check_cluster_name
from kubeferry.engine.plan.reader import Reader
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.kube.client import Client
from kubeferry.kube.errors import NotFound, NotServed, Unavailable, Unreachable
from kubeferry.modes.propagation.syncer import PropagationSyncer


class Replicas(Enum):
    """What becomes of one workload's replicas on the cluster."""

    MOVING = auto()
    STAYING = auto()
    #: Its share has moved, and the cluster cannot be read.
    UNKNOWN = auto()


def set_scheduling(hub: Client, name: str, scheduling: str) -> None:
    check_cluster_name(name)
    try:
        stored = hub.patch(REMOTE_CLUSTER.key(name), {"spec": {"scheduling": scheduling}})
    except NotFound:
        raise BadInput(f"there is no RemoteCluster {name!r}; see `kubeferry status`") from None
    if stored["spec"].get("scheduling") != scheduling:
        raise BadInput("the hub's CRDs are from an earlier release; run `kubeferry install`")


def awaited(settings: Settings, name: str) -> str:
    """Returns what has yet to move. Raises once all that is left cannot."""
    rows = list(remaining(settings, name))
    moving = [sentence for state, sentence in rows if state is not Replicas.STAYING]
    if rows and not moving:
        raise KubeferryError(f"{name} is not empty: {rows[0][1]}")
    return f"{moving[0]} ({len(moving)} to go)" if moving else ""


def before_unjoin(settings: Settings, name: str, force: bool) -> str:
    """Drains a cluster that has a share, and returns what has yet to move."""

    def known() -> list[tuple[Replicas, str]]:
        # Unknown replicas need no wait here, because pruning waits until their workload is gone.
        return [row for row in remaining(settings, name) if row[0] is not Replicas.UNKNOWN]

    if not known():
        return ""
    set_scheduling(connect_hub(settings), name, "Drained")
    rows = known()
    moving = next((sentence for state, sentence in rows if state is Replicas.MOVING), "")
    if rows and not (moving or force):
        raise KubeferryError(
            f"{name} is not empty: {rows[0][1]}; use --force to delete them, "
            f"or `kubeferry uncordon {name}` to keep the cluster"
        )
    return moving


def remaining(settings: Settings, name: str) -> Iterator[tuple[Replicas, str]]:
    """Yields a sentence for each split workload that is still there, or may be."""
    snapshot = load_snapshot(settings)
    refs = snapshot.index.policies_on(name)
    unread = _why_unreadable(snapshot, name) if refs else ""
    for ref in refs:
        if isinstance(syncer := snapshot.syncers[ref], PropagationSyncer):
            for key, path in _workloads(syncer):
                try:
                    live = None if unread else _live(snapshot, key.on(name))
                except (Unreachable, Unavailable) as error:
                    live, unread = None, str(error)
                row = _row(snapshot, syncer, key, path, name, live) if live or unread else None
                if unread and not row:
                    row = Replicas.UNKNOWN, f"its replicas may still run, as {unread}"
                if row:
                    yield row[0], f"{key.gvr.type} {key.path} ({ref}): {row[1]}"


def _why_unreadable(snapshot: Snapshot, name: str) -> str:
    if snapshot.cluster_index.is_readable(name):
        return ""
    return (snapshot.cluster_index.blocked_reason(name) or not_ready(name)).message


def _workloads(syncer: PropagationSyncer) -> Iterator[tuple[Key, str]]:
    """Yields each split workload that may be running, and the pointer to its replicas."""
    release, found = syncer.release, {}
    # A workload of a revision that was rolled back has no shares, and runs until it is pruned.
    for stored in release.stored.values():
        if release.splitting.is_split(stored.key.gvr) and release.splitting.divides(stored.load()):
            found[stored.key.id] = stored.key, release.splitting.pointer(stored.key.gvr)
    # The status is read directly, because the spec may not parse.
    served = {gvr.type: gvr for gvr in map(GVR.parse, syncer.policy.footprint.types)}
    for recorded in syncer.policy.status.get("shares", ()):
        key = Key.from_id(recorded.get("scales") or recorded["source"], "v1")
        key = key.served_as(served.get(key.gvr.type, key.gvr))
        found[key.id] = key, recorded.get("path", "/spec/replicas")
    yield from found.values()


def _row(
    snapshot: Snapshot,
    syncer: PropagationSyncer,
    key: Key,
    path: str,
    name: str,
    live: Object | None,
) -> tuple[Replicas, str] | None:
    counts = (resolve_pointer(live or {}, each, 0) for each in (path, "/status/replicas"))
    running = max((each for each in counts if isinstance(each, int)), default=0)
    share = syncer.division(Reader(snapshot)).describe(key, name)
    if share is None and running and syncer.checks.problems:
        return Replicas.STAYING, f"{running} replicas stay, as {syncer.checks.problems[0].message}"
    share = share or {"replicas": 0, "target": 0}
    leaving, staying = share["replicas"] - share["target"], share["target"]
    if "minReplicas" in share:
        # The share is only the autoscaler's maximum.
        leaving, staying = (it and (running or share["minReplicas"]) for it in (leaving, staying))
    if (leaving or running) and syncer.policy.suspended:
        count = running or share["replicas"]
        return Replicas.STAYING, f"{count} replicas stay, as the policy is suspended"
    if share["replicas"] > share["target"]:
        return Replicas.MOVING, f"{leaving} replicas move, once the others are healthy with them"
    if share["target"]:
        is_suspended = snapshot.destinations[name].spec.suspend
        why = f"{name} is suspended" if is_suspended else "no other cluster can take them"
        return Replicas.STAYING, f"{staying} replicas stay, as {why}"
    return (Replicas.MOVING, f"{running} replicas are stopping") if running else None


def _live(snapshot: Snapshot, key: Key) -> Object | None:
    with suppress(NotServed):
        return snapshot.clients.of(key.cluster).get(key)
    return None
