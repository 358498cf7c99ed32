"""What a release stored in its clusters, as files that any sandbox can load.

Each cluster has `NAME.yaml`, and `NAME-crds.yaml` if it has CRDs. A Secret's text is in
`stringData`, to be readable. What belongs to one sandbox is a placeholder, written
`<<name arguments>>`, which the method of that name in `Placeholders` fills in.
"""

import base64
import json
import re
import uuid
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

import urllib3
import yaml
from cryptography.fernet import Fernet

from kubeferry.core import times
from tests.support import objects
from tests.support.waiting import eventually

FIXTURES = Path(__file__).parents[1] / "fixtures"
CLUSTERS = ("old-hub", "old-member", "old-peer", "old-tenant")
POLICY_KINDS = {
    "Propagation",
    "ClusterPropagation",
    "Replication",
    "Reflection",
    "Tenant",
    "FederatedTypeConfig",
}
CRD = "CustomResourceDefinition"

_TOKEN_SECONDS = 86400
# The built-in types that etcd does not keep under their plural name.
_ETCD_NAMES = {"nodes": "minions", "services": "services/specs", "ingresses": "ingress"}


def plans(plan):
    """The clusters, each with a fixed Service range, so that recorded cluster IPs stay valid."""
    for number, cluster in enumerate(map(plan, CLUSTERS)):
        services = f"--service-cluster-ip-range=10.{200 + number}.0.0/16"
        yield replace(cluster, api_server_flags=(*cluster.api_server_flags, services))


def path_of(obj):
    metadata = obj["metadata"]
    return "/".join(filter(None, (obj["kind"], metadata.get("namespace"), metadata["name"])))


def status_of(obj):
    """A FederatedTypeConfig has kubeferry's status in an annotation, beside KubeFed's own."""
    annotation = obj["metadata"].get("annotations", {}).get("kubeferry.dev/status", "{}")
    return obj.get("status", {}) | json.loads(annotation)


def port_of(cluster):
    return str(urlsplit(cluster.client.kubeconfig.server).port)


class Placeholders:
    def __init__(self, clusters):
        self._clusters = {cluster.name: cluster for cluster in clusters}
        self._uids = defaultdict(lambda: str(uuid.uuid4()))
        self._handover_key = Fernet.generate_key().decode()

    def fill(self, obj):
        def value(match):
            name, *arguments = match[1].split()
            return getattr(self, name)(*arguments)

        return json.loads(re.sub("<<(.+?)>>", value, json.dumps(obj)))

    def uid(self, cluster, path):
        return self._uids[cluster, path]

    def port(self, cluster):
        return port_of(self._clusters[cluster])

    def authority(self):
        """All clusters of a sandbox have the same."""
        return self._clusters[CLUSTERS[0]].client.kubeconfig.cluster["certificate-authority-data"]

    def token(self, name, namespace, account):
        cluster = self._clusters[name]
        key = cluster.key(objects.manifest("v1", "ServiceAccount", namespace, account))
        return cluster.client.request_token(key, _TOKEN_SECONDS)["token"]

    def renewal_time(self):
        return times.now(_TOKEN_SECONDS / 3)

    def handover_key(self):
        return self._handover_key


def load(release, sandbox, clusters, edit=lambda obj: obj):
    """Put a release's objects into empty clusters. Returns them, by the name of their cluster.

    They go straight into etcd, as in a restore. An API server would give them other managedFields,
    generations and creation times, and drop their status. `edit` may change each object first, or
    return None to leave it out.
    """
    placeholders = Placeholders(clusters)
    recorded = [
        (cluster, obj)
        for cluster in clusters
        for path in (FIXTURES / release).glob(f"{cluster.name}*.yaml")
        for obj in filter(None, map(edit, yaml.load_all(path.read_text(), yaml.CSafeLoader)))
    ]
    # CRDs go first. Secrets go last, because their tokens are issued for loaded ServiceAccounts.
    recorded.sort(key=lambda pair: (pair[1]["kind"] != CRD, pair[1]["kind"] == "Secret"))
    loaded = defaultdict(list)
    for cluster, template in recorded:
        obj = placeholders.fill(template)
        obj["metadata"].setdefault("uid", placeholders.uid(cluster.name, path_of(obj)))
        if entries := obj.pop("stringData", None):
            obj["data"] = {name: _base64(text) for name, text in entries.items()}
        if obj["kind"] == "Service":
            _allocate_address(cluster, obj)
        _ask_etcd(sandbox, "put", key=_etcd_key(cluster, obj), value=json.dumps(obj))
        loaded[cluster.name].append(cluster.awaits(obj))
    return dict(loaded)


def erase(sandbox):
    """Remove the stopped clusters' data and audit logs, so that another release can be loaded."""
    for name in CLUSTERS:
        _ask_etcd(sandbox, "deleterange", key=f"/{name}/", range_end=f"/{name}/~")
        (sandbox.folder / f"{name}.audit").unlink()


def _allocate_address(cluster, service):
    """Otherwise the API server would do it, and record an Event that a tenant then gets."""
    parent = {name: service["metadata"][name] for name in ("namespace", "name")}
    address = objects.manifest(
        "networking.k8s.io/v1",
        "IPAddress",
        "",
        service["spec"]["clusterIP"],
        labels={"ipaddress.kubernetes.io/managed-by": "ipallocator.k8s.io"},
        spec={"parentRef": parent | {"group": "", "resource": "services"}},
    )
    if not cluster.get(address):
        cluster.create(address)


def _ask_etcd(sandbox, method, **arguments):
    body = {name: _base64(text) for name, text in arguments.items()}
    reply = urllib3.request("POST", f"{sandbox.etcd_url}/v3/kv/{method}", json=body)
    assert reply.status == 200, reply.data


def _etcd_key(cluster, obj):
    gvr = eventually(lambda: cluster.client.discovery.by_kind(obj["apiVersion"], obj["kind"])).gvr
    is_built_in = "." not in gvr.group or gvr.group.endswith(".k8s.io")
    if is_built_in and obj["kind"] != CRD:
        folder = _ETCD_NAMES.get(gvr.resource, gvr.resource)
    else:
        folder = f"{gvr.group}/{gvr.resource}"
    return f"/{cluster.name}/{folder}{path_of(obj).removeprefix(obj['kind'])}"


def _base64(text):
    return base64.b64encode(text.encode()).decode()
