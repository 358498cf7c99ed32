"""Records what the checked-out code stores, for the upgrade test.

    python -m tests.support.recording RELEASE

It uses every mode on a sandbox, and writes what is then in the clusters to tests/fixtures/RELEASE.
Run it once, on the released commit. A fixture is never recorded again with later code.
"""

import base64
import json
import re
import subprocess
import sys

import yaml

from kubeferry.sandbox.sandbox import ClusterPlan, Sandbox
from tests.support import kubefed, kubelet, objects, recorded_releases, stored
from tests.support.installation import KUBEFERRY, Installation, clean_environment
from tests.support.kube import Kube
from tests.support.objects import configmap, manifest, namespace, propagation
from tests.support.waiting import eventually

# Fixed, because the names of accounts and namespaces hold a hash of the hub's ID.
HUB_IDS = {
    "old-hub": "a11ce000-0000-4000-8000-000000000001",
    "old-peer": "b0b00000-0000-4000-8000-000000000002",
}
GROUP = "example.com"

# What an API server keeps for itself.
_SERVER_GROUPS = ("apiregistration.k8s.io", "flowcontrol.apiserver.k8s.io", "events.k8s.io")
_SERVER_KINDS = ("IPAddress", "ServiceCIDR")
# The account, role and binding that `Installation` makes for its processes.
_TEST_ACCOUNT = "kubeferry"
_UID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"


def main(release):
    with Sandbox(list(stored.plans(ClusterPlan))) as sandbox:
        clusters = hub, member, peer, tenant = [Kube(sandbox, name) for name in stored.CLUSTERS]
        built_in = {obj["metadata"]["uid"] for each in clusters for obj in everything(each)}

        ferry, partner = install(sandbox, hub, 0), install(sandbox, peer, 1)
        ferry.cli("join", "eu", "--member-context", member.name, "--label=env=prod")
        propagate(ferry, member)
        unjoin_an_overridden_cluster(ferry, peer)
        federate(ferry)
        reflect(ferry, member)
        replicate(ferry, partner, member)
        host(ferry, tenant)
        recorded_releases.release(ferry, member)
        for each in (partner, ferry):
            each.resync()
            eventually(lambda hub=each.hub: is_settled(hub))
            each.stop("watch", "worker")

        found = {cluster.name: everything(cluster) for cluster in clusters}
        replacements = sandbox_values(clusters, found)
    new = [
        obj
        for name, present in found.items()
        for obj in present
        if obj["metadata"]["uid"] not in built_in and is_recorded(name, obj)
    ]
    # With them go the built-in objects whose UID they hold, such as a tenant's `default` namespace.
    uids = set(re.findall(_UID, json.dumps(new)))
    folder = stored.FIXTURES / release
    folder.mkdir(parents=True)
    for name, present in found.items():
        kept = [as_template(obj, replacements) for obj in present if obj["metadata"]["uid"] in uids]
        write(folder / f"{name}.yaml", [obj for obj in kept if obj["kind"] != stored.CRD])
        write(folder / f"{name}-crds.yaml", [obj for obj in kept if obj["kind"] == stored.CRD])


# Using every mode


def install(sandbox, hub, database):
    command = [*KUBEFERRY, "install", "--context", hub.name, "--hub-id", HUB_IDS[hub.name]]
    subprocess.run(command, env=clean_environment() | sandbox.environment, check=True)
    ferry = Installation(sandbox, hub, database)
    ferry.grant("kubeferry", ["*"])
    ferry.start("watch", "worker")
    return ferry


def propagate(ferry, member):
    hub = ferry.hub
    shop = namespace("shop", labels={"team": "shop"})
    ferry.place(propagation("", objects.named(shop), name="teams", clusters=["eu"]), shop)
    sources = (
        configmap("shop", "web"),
        objects.secret("shop", values={"password": "example"}),
        objects.deployment("shop"),
        objects.service("shop"),
    )
    overrides = [
        {"target": {"kind": "Deployment"}, "jsonPatch": [objects.replace_op("/spec/replicas", 2)]},
        {"target": {"kind": "ConfigMap"}, "mergePatch": {"data": {"cluster": "${cluster.name}"}}},
    ]
    placement = {"clusterSelector": {"matchLabels": {"env": "prod"}}}
    resources = map(objects.named, sources)
    web = propagation("shop", *resources, name="web", placement=placement, overrides=overrides)
    ferry.place(web, *sources)
    member.annotate(sources[2], {"example.com/note": "added on the member"})

    orphan = configmap("shop", "orphan")
    policy = propagation("shop", objects.named(orphan), clusters=["eu"], deletionPolicy="Orphan")
    ferry.place(policy, orphan)
    hub.delete(policy)
    hub.loses(policy)


def unjoin_an_overridden_cluster(ferry, cluster):
    """`cluster` is a member for a while. The override that names it stays, and so does its copy."""
    ferry.cli("join", "retired", "--member-context", cluster.name, "--label=env=test")
    source = configmap("default", "regional")
    overrides = [{"clusters": ["retired"], "mergePatch": {"data": {"region": "retired"}}}]
    spec = {"placement": {"clusterSelector": {}}, "overrides": overrides}
    policy = propagation("default", objects.named(source), name="regional", **spec)
    ferry.place(policy, source)
    cluster.awaits(source)
    ferry.cli("unjoin", "retired")
    ferry.reports(policy, "UnknownCluster")
    ferry.hub.awaits(policy, lambda live: live["status"]["footprint"]["clusters"] == ["eu"])


def federate(ferry):
    hub = ferry.hub
    ferry.cli("install", "--kubefed")
    # Two of the default types stand for them all.
    for config in hub.list(kubefed.type_config("")):
        if config["metadata"]["name"] not in ("namespaces", "configmaps"):
            hub.delete(config)
            hub.loses(config)
            plural = config["spec"]["federatedType"]["pluralName"]
            definition = kubefed.CRDS | {"metadata": {"name": f"{plural}.types.kubefed.io"}}
            hub.delete(definition)
            hub.loses(definition)
    hub.create(namespace("store"))
    kubefed.propagates(hub, hub.create(kubefed.federated_namespace("store")), eu=None)
    overrides = kubefed.overrides("eu", {"op": "add", "path": "/data/region", "value": "eu"})
    federated = kubefed.federated(configmap("store", "web"), kubefed.on("eu"), overrides=overrides)
    kubefed.propagates(hub, hub.create(federated), eu=None)


def reflect(ferry, member):
    hub = ferry.hub
    sources = (namespace("burst"), default_account("burst"), configmap("burst", "web"))
    spec = {"cluster": "eu", "namespaces": ["burst"], "pods": True}
    status = ferry.place(manifest(objects.API, "Reflection", "", "burst", spec=spec), *sources)
    remote = status["namespaces"][0]["remote"]
    # The sandbox runs no controller manager to make it.
    if not member.get(default_account(remote)):
        member.create(default_account(remote))
    tolerations = [{"key": "kubeferry.dev/virtual-node", "operator": "Exists"}]
    pod = hub.create(objects.pod("burst", nodeName="kubeferry-eu", tolerations=tolerations))
    copy = kubelet.run(member, member.awaits(objects.moved(pod, remote)))
    hub.awaits(pod, is_running)
    member.create(objects.event(copy, "Started"))
    ferry.told(pod, "Started")


def replicate(ferry, partner, member):
    """Offers go to a member, to a peer, and from that peer. Their status comes back."""
    hub, peer = ferry.hub, partner.hub
    for cluster in (hub, member, peer):
        cluster.serves(objects.crd(GROUP, "Offer"))
    ferry.cli("join", "partner", "--role=peer", "--member-context", peer.name, "--as=home")
    hub.create(objects.replication("offers", objects.replicated(GROUP), clusters=["eu", "partner"]))
    peer.create(objects.replication("offers", objects.replicated(GROUP), clusters=["home"]))
    for sender, to, origin, receiver, target in (
        (hub, "eu", "default", member, "default"),
        (hub, "partner", "kubeferry-peer-partner", peer, "kubeferry-peer-home"),
        (peer, "home", "kubeferry-peer-home", hub, "kubeferry-peer-partner"),
    ):
        source = sender.create(objects.offer(GROUP, origin, to, f"to-{to}"))
        receiver.set_status(receiver.awaits(objects.moved(source, target)), phase="Accepted")
        sender.awaits(source, lambda live: live["status"]["phase"] == "Accepted")


def host(ferry, tenant):
    hub = ferry.hub
    ferry.cli("join", "team", "--role=tenant", "--member-context", tenant.name)
    policy = manifest(objects.API, "Tenant", "", "team")
    # A fixed address, because a hash of it is in CoreDNS's Pod template.
    ferry.edit(policy, dns="Tenant", apiServer="https://127.0.0.1:6443")
    ferry.reports(policy, "Synced")
    for source in (namespace("app"), default_account("app"), configmap("app", "web")):
        tenant.create(source)
    pod = tenant.create(objects.pod("app"))
    (copy,) = eventually(lambda: hub.list(objects.pod(""), "kubeferry.dev/tenant=team"))
    node = hub.create(objects.node("worker"))
    hub.set_status(node, conditions=[{"type": "Ready", "status": "True"}])
    target = {"name": "worker"}
    hub.create(manifest("v1", "Binding", copy["metadata"]["namespace"], "web", target=target))
    kubelet.run(hub, copy)
    tenant.awaits(pod, is_running)
    tenant.awaits(node)


def is_settled(hub):
    statuses = (
        stored.status_of(obj) for obj in everything(hub) if obj["kind"] in stored.POLICY_KINDS
    )
    reasons = {status["conditions"][0]["reason"] for status in statuses}
    return reasons <= {"Synced", "UnknownCluster", "AwaitingApproval", "RolledBack"}


def default_account(where):
    return manifest("v1", "ServiceAccount", where, "default")


def is_running(pod):
    return pod["status"]["phase"] == "Running"


# Turning objects into files


def everything(cluster):
    types = [
        {"apiVersion": served.gvr.api_version, "kind": served.kind}
        for served in cluster.client.discovery.everything(complete=True)
        if served.watchable
        and served.gvr.group not in _SERVER_GROUPS
        and served.kind not in _SERVER_KINDS
    ]
    return [obj for each in types for obj in cluster.list(each)]


def is_recorded(cluster, obj):
    metadata = obj["metadata"]
    if metadata["name"] == _TEST_ACCOUNT or metadata.get("namespace") == "kube-system":
        return False
    # The test starts only the hub, so it needs none of the peer's own policies.
    group = obj["spec"]["group"] if obj["kind"] == stored.CRD else obj["apiVersion"].split("/")[0]
    return not (cluster == "old-peer" and group == "kubeferry.dev")


def sandbox_values(clusters, found):
    """The placeholder for each UID, each port and the certificate authority."""
    values = {
        obj["metadata"]["uid"]: f"<<uid {name} {stored.path_of(obj)}>>"
        for name, present in found.items()
        for obj in present
    }
    values |= {stored.port_of(cluster): f"<<port {cluster.name}>>" for cluster in clusters}
    authority = clusters[0].client.kubeconfig.cluster["certificate-authority-data"]
    return values | {authority: "<<authority>>"}


def as_template(obj, replacements):
    metadata = obj["metadata"]
    uid, _ = metadata.pop("uid"), metadata.pop("resourceVersion")
    if "kubeferry.dev/renew-after" in metadata.get("annotations", ()):
        metadata["annotations"]["kubeferry.dev/renew-after"] = "<<renewal_time>>"
    if obj["kind"] == "Secret" and not _is_binary(obj):
        entries = {name: base64.b64decode(data).decode() for name, data in obj.pop("data").items()}
        if "handover-key" in entries:
            entries["handover-key"] = "<<handover_key>>"
        obj["stringData"] = entries
    if obj["kind"] == stored.CRD:
        obj = json.loads(json.dumps(obj), object_hook=without_description)
    text = re.sub(r"eyJ[\w-]+\.([\w-]+)\.[\w-]+", token_placeholder, json.dumps(obj))
    for value, placeholder in replacements.items():
        text = re.sub(rf"\b{re.escape(value)}(?!\w)", placeholder, text)
    template = json.loads(text)
    # This UID is the key of the digests in a rollout's history.
    if stored.path_of(obj) == "ConfigMap/kubeferry-system/kubeferry-hub":
        template["metadata"]["uid"] = uid
    return template


def _is_binary(secret):
    return not all(base64.b64decode(each).isascii() for each in secret["data"].values())


def without_description(schema):
    """Descriptions are most of a CRD's size, and change nothing that is stored."""
    return {
        name: value
        for name, value in schema.items()
        if name != "description" or isinstance(value, dict)
    }


def token_placeholder(match):
    claims = json.loads(base64.urlsafe_b64decode(match[1] + "=="))
    cluster = claims["iss"].removeprefix("https://").partition(".")[0]
    where, account = claims["sub"].split(":")[2:]
    return f"<<token {cluster} {where} {account}>>"


class Dumper(yaml.SafeDumper):
    """Writes field sets and schemas in flow style, and text of several lines as a block."""

    def represent_mapping(self, tag, mapping, flow_style=None):
        is_bulky = "fieldsV1" in mapping or "openAPIV3Schema" in mapping
        return super().represent_mapping(tag, mapping, is_bulky or flow_style)

    def represent_scalar(self, tag, value, style=None):
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def write(path, templates):
    if templates:
        templates.sort(key=stored.path_of)
        options = {"default_flow_style": None, "sort_keys": False, "width": 200}
        path.write_text(yaml.dump_all(templates, Dumper=Dumper, **options))


if __name__ == "__main__":
    main(*sys.argv[1:])
