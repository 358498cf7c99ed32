"""KubeFed's manifests."""

from tests.support import objects

NAMESPACE = "kube-federation-system"
TYPES, CORE = "types.kubefed.io/v1beta1", "core.kubefed.io/v1beta1"
MANAGED = "kubefed.io/managed"
CRDS = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}


def on(*clusters):
    return {"clusters": [{"name": name} for name in clusters]}


def federated(obj, placement=None, **spec):
    metadata = obj["metadata"]
    template = {name: obj[name] for name in obj if name not in ("apiVersion", "kind", "metadata")}
    marks = {name: metadata[name] for name in ("labels", "annotations") if name in metadata}
    spec |= {"template": template | {"metadata": marks}, "placement": placement or on("eu", "us")}
    where = metadata.get("namespace")
    return objects.manifest(TYPES, f"Federated{obj['kind']}", where, metadata["name"], spec=spec)


def federated_namespace(name, placement=None):
    spec = {"placement": placement or {"clusterSelector": {}}}
    return objects.manifest(TYPES, "FederatedNamespace", name, name, spec=spec)


def overrides(cluster, *patches):
    return [{"clusterName": cluster, "clusterOverrides": list(patches)}]


def type_config(name):
    return objects.manifest(CORE, "FederatedTypeConfig", NAMESPACE, name)


def propagates(hub, obj, reason=None, **codes):
    """Wait for this verdict on the present generation, and for each named cluster's code."""

    def holds(live):
        status = live["status"]
        (condition,) = status["conditions"]
        found = {each["name"]: each.get("status") for each in status.get("clusters", ())}
        return (
            status["observedGeneration"] == live["metadata"]["generation"]
            and (condition["type"], condition["status"]) == ("Propagation", str(not reason))
            and condition.get("reason") == reason
            and (not codes or found == codes)
        )

    return hub.awaits(obj, holds)


def uninstall(ferry):
    """As removing KubeFed's chart would, with all federated objects still there."""
    theirs = [crd for crd in ferry.hub.list(CRDS) if crd["spec"]["group"].endswith(".kubefed.io")]
    # The types go first: nothing would release their objects once the configs have gone.
    for group in ("types.", ""):
        going = [crd for crd in theirs if crd["spec"]["group"].startswith(group)]
        for crd in going:
            ferry.hub.delete(crd)
        for crd in going:
            ferry.hub.loses(crd)
    ferry.hub.delete(objects.configmap("kubeferry-system", "kubeferry-kinds"))


def place(hub, obj, reason=None, **codes):
    return propagates(hub, hub.create(obj), reason, **codes)
