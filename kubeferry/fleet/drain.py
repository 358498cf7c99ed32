"""Cordons and drains a cluster, and follows the replicas that move away from it."""

from collections.abc import Iterator

from kubeferry.apis.remotecluster import REMOTE_CLUSTER
from kubeferry.apis.settings import Settings
from kubeferry.app import load_snapshot
from kubeferry.clusters.hub import connect_hub
from kubeferry.core.errors import BadInput, KubeferryError
from kubeferry.core.keys import Key
from kubeferry.engine.plan.reader import Reader
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.fleet.releases import describe_copy
from kubeferry.kube.errors import NotFound
from kubeferry.sdk.full_syncer import FullSyncer


def set_scheduling(settings: Settings, name: str, scheduling: str) -> None:
    hub = connect_hub(settings)
    try:
        stored = hub.patch(REMOTE_CLUSTER.key(name), {"spec": {"scheduling": scheduling}})
    except NotFound:
        raise BadInput(f"there is no RemoteCluster {name!r}; see `kubeferry status`") from None
    if stored["spec"].get("scheduling") != scheduling:
        raise BadInput("the hub's CRDs are from an earlier release; run `kubeferry install`")


def awaited(settings: Settings, name: str) -> str:
    """Returns what has yet to move. Raises once all that is left cannot."""
    rows = list(remaining(settings, name))
    moving = [sentence for can_move, sentence in rows if can_move]
    if rows and not moving:
        raise KubeferryError(f"{name} is not empty: {rows[0][1]}")
    return f"{moving[0]} ({len(moving)} to go)" if moving else ""


def remaining(settings: Settings, name: str) -> Iterator[tuple[bool, str]]:
    """Yields a sentence for each split workload that is still there, and whether it can move."""
    snapshot = load_snapshot(settings)
    for ref in snapshot.index.policies_on(name):
        syncer = snapshot.syncers[ref]
        types = {each.gvr.type: each.gvr for each in syncer.declared.types}
        for recorded in syncer.policy.status.get("shares", ()):
            key = Key.from_id(recorded["source"], "v1")
            key = key.served_as(types.get(key.gvr.type, key.gvr))
            if row := _row(snapshot, syncer, key, name):
                yield row[0], f"{key.gvr.type} {key.path} ({ref}): {row[1]}"


def _row(snapshot: Snapshot, syncer: FullSyncer, key: Key, name: str) -> tuple[bool, str] | None:
    if not (share := describe_copy(syncer, key, name, Reader(snapshot)).get("share")):
        return None
    leaving = share["replicas"] - share["target"]
    if leaving and syncer.policy.suspended:
        return False, f"{share['replicas']} replicas stay, as the policy is suspended"
    if leaving:
        return True, f"{leaving} replicas move, once the others are healthy with them"
    if share["target"]:
        return False, f"{share['target']} replicas stay, as no other cluster can take them"
    is_readable = snapshot.cluster_index.is_readable(name)
    live = snapshot.clients.of(name).get(key.on(name)) if is_readable else None
    running = max(((live or {}).get(part) or {}).get("replicas", 0) for part in ("spec", "status"))
    return (True, f"{running} replicas are stopping") if running else None
