"""Renews the Leases of virtual Nodes.

This does not go through the queue and needs no Redis: a cluster evicts the Pods of a Node whose
heartbeat stops. Every `watch` process does it, and leaves alone a Lease that another has renewed.
"""

import logging
import threading
from contextlib import suppress
from datetime import UTC, datetime

from kubeferry.api import marks, times
from kubeferry.api.errors import KubeferryError
from kubeferry.api.keys import GVR, NODES, Key, Object
from kubeferry.api.logs import Outage
from kubeferry.api.selectors import LabelSelector, Scope
from kubeferry.engine.view import View
from kubeferry.engine.viewcache import ViewCache
from kubeferry.kube.client import Client
from kubeferry.kube.errors import Conflict

log = logging.getLogger(__name__)

LEASES = GVR("coordination.k8s.io", "v1", "leases")

_NAMESPACE = "kube-node-lease"
# As a kubelet's: due after 10 s, and given up on after 40.
_LOOK_SECONDS, _RENEW_SECONDS, _LEASE_SECONDS = 2.5, 8, 40


def run(views: ViewCache, stopping: threading.Event) -> None:
    """Each cluster has a thread of its own, so that one that hangs delays no other."""
    beating: dict[str, threading.Thread] = {}
    while not stopping.wait(1):
        with suppress(KubeferryError):
            for cluster in _clusters(views.latest()):
                if cluster not in beating or not beating[cluster].is_alive():
                    arguments = (views, cluster, stopping)
                    beating[cluster] = threading.Thread(target=_keep, args=arguments, daemon=True)
                    beating[cluster].start()


def _clusters(view: View) -> set[str]:
    footprints = [each.footprint for each in view.syncers.values()]
    return {
        name
        for footprint in footprints
        if footprint.has_type(NODES)
        for name in footprint.clusters
        if footprint.has(name, NODES) and view.destinations[name].id
    }


def _keep(views: ViewCache, cluster: str, stopping: threading.Event) -> None:
    outage = Outage(log, f"heartbeat on {cluster}")
    while cluster in _clusters(view := views.latest()):
        try:
            _beat(view, cluster)
            outage.ended()
        except KubeferryError as error:
            outage.failed(error)
        if stopping.wait(_LOOK_SECONDS):
            return


def _beat(view: View, cluster: str) -> None:
    client, labels = view.client_for(cluster), {marks.VIRTUAL_NODE: "true"}
    ours = LabelSelector(match_labels=labels | {marks.HUB_LABEL: view.hub.id})
    held = Scope(cluster, LEASES, _NAMESPACE, selector=LabelSelector(match_labels=labels))
    ages = {
        each["metadata"]["name"]: times.seconds_since(each["spec"].get("renewTime", ""))
        for each in client.list(held, metadata_only=False)
    }
    for node in client.list(Scope(cluster, NODES, selector=ours)):
        syncer = view.syncers.get(marks.annotations(node).get(marks.POLICY, ""))
        age = ages.get(node["metadata"]["name"])
        is_fresh = age is not None and abs(age) < _RENEW_SECONDS
        if syncer and syncer.footprint.has(cluster, NODES) and not is_fresh:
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
