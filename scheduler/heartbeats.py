"""Renews the Leases of virtual Nodes.

A cluster evicts the Pods of a Node whose heartbeat stops, so renewal depends on neither the queue
nor Redis. Every `watch` process runs it, and skips a Lease that another has just renewed.
"""

import logging
import threading
from contextlib import suppress
from datetime import UTC, datetime

from kubeferry.apis import marks
from kubeferry.apis.selectors import LabelSelector, Scope
from kubeferry.core import times
from kubeferry.core.errors import KubeferryError
from kubeferry.core.keys import GVR, NODES, Key, Object
from kubeferry.engine.snapshot.cache import SnapshotCache
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.kube.client import Client
from kubeferry.kube.errors import Conflict
from kubeferry.telemetry.logs import Outage

log = logging.getLogger(__name__)

LEASES = GVR("coordination.k8s.io", "v1", "leases")

_NAMESPACE = "kube-node-lease"
# These match a kubelet, which renews about every 10 s a Lease that lasts 40 s.
_CHECK_SECONDS, _RENEW_SECONDS, _LEASE_SECONDS = 2.5, 8, 40


def run(snapshots: SnapshotCache, stopping: threading.Event) -> None:
    """Renews Leases in one thread per cluster, so that a cluster that hangs delays no other."""
    threads: dict[str, threading.Thread] = {}
    while not stopping.wait(1):
        with suppress(KubeferryError):
            for cluster in _clusters_with_nodes(snapshots.latest()):
                if cluster not in threads or not threads[cluster].is_alive():
                    arguments = (snapshots, cluster, stopping)
                    threads[cluster] = threading.Thread(
                        target=_keep_renewing, args=arguments, daemon=True
                    )
                    threads[cluster].start()


def _clusters_with_nodes(snapshot: Snapshot) -> set[str]:
    footprints = [each.declared.footprint for each in snapshot.syncers.values()]
    return {
        name
        for footprint in footprints
        if footprint.has_type(NODES)
        for name in footprint.clusters
        if footprint.has(name, NODES) and snapshot.destinations[name].id
    }


def _keep_renewing(snapshots: SnapshotCache, cluster: str, stopping: threading.Event) -> None:
    outage = Outage(log, f"heartbeat on {cluster}")
    while cluster in _clusters_with_nodes(snapshot := snapshots.latest()):
        try:
            _renew_due_leases(snapshot, cluster)
            outage.ended()
        except KubeferryError as error:
            outage.failed(error)
        if stopping.wait(_CHECK_SECONDS):
            return


def _renew_due_leases(snapshot: Snapshot, cluster: str) -> None:
    client, labels = snapshot.clients.of(cluster), {marks.VIRTUAL_NODE: "true"}
    ours = LabelSelector(match_labels=labels | {marks.HUB_LABEL: snapshot.hub.id})
    leases = Scope(cluster, LEASES, _NAMESPACE, selector=LabelSelector(match_labels=labels))
    ages = {
        each["metadata"]["name"]: times.seconds_since(each["spec"].get("renewTime", ""))
        for each in client.list(leases, metadata_only=False)
    }
    for node in client.list(Scope(cluster, NODES, selector=ours)):
        syncer = snapshot.syncers.get(marks.annotations(node).get(marks.POLICY, ""))
        age = ages.get(node["metadata"]["name"])
        is_fresh = age is not None and abs(age) < _RENEW_SECONDS
        if syncer and syncer.declared.footprint.has(cluster, NODES) and not is_fresh:
            with suppress(Conflict):
                _renew(client, cluster, node, labels)


def _renew(client: Client, cluster: str, node: Object, labels: dict[str, str]) -> None:
    name, uid = node["metadata"]["name"], node["metadata"]["uid"]
    lease = {
        "apiVersion": LEASES.api_version,
        "kind": "Lease",
        "metadata": {
            "name": name,
            "labels": labels,
            "ownerReferences": [{"apiVersion": "v1", "kind": "Node", "name": name, "uid": uid}],
        },
        "spec": {
            "holderIdentity": name,
            "leaseDurationSeconds": _LEASE_SECONDS,
            "renewTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        },
    }
    client.apply(Key(cluster, LEASES, _NAMESPACE, name), lease)
