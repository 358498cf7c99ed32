"""Small manifests."""

import base64
import json

API = "kubeferry.dev/v1alpha1"
CONFIGMAPS = {"apiVersion": "v1", "kind": "ConfigMap"}
SECRETS = {"apiVersion": "v1", "kind": "Secret"}
SERVICES = {"apiVersion": "v1", "kind": "Service"}
DEPLOYMENTS = {"apiVersion": "apps/v1", "kind": "Deployment"}


def manifest(api_version, kind, namespace, name, metadata=None, labels=None, **content):
    metadata = {"name": name, **(metadata or {})}
    metadata |= {"namespace": namespace} if namespace else {}
    metadata |= {"labels": labels} if labels else {}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **content}


def namespace(name, **more):
    return manifest("v1", "Namespace", "", name, **more)


def configmap(namespace, name="conf", data=None, **more):
    return manifest("v1", "ConfigMap", namespace, name, data=data or {"k": "v"}, **more)


def secret(namespace, name="creds", values=None, **more):
    data = {key: base64.b64encode(text.encode()).decode() for key, text in (values or {}).items()}
    return manifest("v1", "Secret", namespace, name, data=data, **more)


def service(namespace, name="web", **spec):
    spec = {"selector": {"app": "web"}, "ports": [{"name": "http", "port": 80}], **spec}
    return manifest("v1", "Service", namespace, name, spec=spec)


def container(name="web", **fields):
    return {"name": name, "image": f"{name}:1", **fields}


def deployment(namespace, name="web", containers=None, **spec):
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": {"containers": containers or [container()]}}
    spec = {"replicas": 1, "selector": {"matchLabels": labels}, "template": template, **spec}
    return manifest("apps/v1", "Deployment", namespace, name, spec=spec)


def job(namespace, name="once", **spec):
    template = {"spec": {"restartPolicy": "Never", "containers": [container()]}}
    return manifest("batch/v1", "Job", namespace, name, spec={"template": template, **spec})


def claim(namespace, name="data", **spec):
    spec |= {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    return manifest("v1", "PersistentVolumeClaim", namespace, name, spec=spec)


def crd(group, kind="Widget", versions=("v1",), scope="Namespaced", status=True):
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    served = [
        {
            "name": name,
            "served": True,
            "storage": name == versions[0],
            "schema": {"openAPIV3Schema": schema},
            "subresources": {"status": {}} if status else {},
        }
        for name in versions
    ]
    names = {"kind": kind, "plural": f"{kind.lower()}s"}
    spec = {"group": group, "scope": scope, "names": names, "versions": served}
    name = f"{names['plural']}.{group}"
    return manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", name, spec=spec)


def type_of(obj):
    return {"apiVersion": obj["apiVersion"], "kind": obj["kind"]}


def named(obj):
    return type_of(obj) | {"name": obj["metadata"]["name"]}


def propagation(namespace, *resources, name="policy", clusters=("eu", "us"), **spec):
    """Without a namespace, a ClusterPropagation."""
    spec = {"resources": list(resources), "placement": {"clusters": list(clusters)}, **spec}
    kind = "Propagation" if namespace else "ClusterPropagation"
    return manifest(API, kind, namespace, name, spec=spec)


def remote_cluster(name, **spec):
    return manifest(API, "RemoteCluster", "", name, spec={"secretRef": {"name": name}, **spec})


def replace_op(path, value):
    return {"op": "replace", "path": path, "value": value}


def replicated(group, kind="Offer", status="Pull"):
    return {"group": group, "version": "v1", "resource": f"{kind.lower()}s", "status": status}


def replication(name, *resources, **spec):
    return manifest(API, "Replication", "", name, spec={"resources": list(resources), **spec})


def addressed(to, domain="kubeferry.dev"):
    return {f"{domain}/replication": "true", f"{domain}/remoteID": to}


def offer(group, namespace, to, name="offer", kind="Offer", **spec):
    spec = spec or {"cpu": 1}
    return manifest(f"{group}/v1", kind, namespace, name, labels=addressed(to), spec=spec)


def reflection(name, *namespaces, cluster="eu", **spec):
    spec = {"cluster": cluster, "remoteNamespace": "${namespace}-home", **spec}
    spec |= {"namespaces": list(namespaces)} if namespaces else {}
    return manifest(API, "Reflection", "", name, spec=spec)


def pod(namespace, name="web", labels=None, metadata=None, **spec):
    spec = {"containers": [container()], **spec}
    return manifest("v1", "Pod", namespace, name, metadata, labels, spec=spec)


def node(name, **more):
    return manifest("v1", "Node", "", name, **more)


def ingress(namespace, name="web", **spec):
    backend = {"service": {"name": "web", "port": {"number": 80}}}
    spec = {"defaultBackend": backend, **spec}
    return manifest("networking.k8s.io/v1", "Ingress", namespace, name, spec=spec)


def event(subject, reason, message="something happened"):
    metadata = subject["metadata"]
    involved = type_of(subject) | {name: metadata[name] for name in ("namespace", "name", "uid")}
    name = f"{metadata['name']}.{reason.lower()}"
    content = {"involvedObject": involved, "reason": reason, "message": message, "type": "Normal"}
    return manifest("v1", "Event", metadata["namespace"], name, **content)


def moved(obj, namespace):
    """The address of its copy."""
    return type_of(obj) | {"metadata": {"name": obj["metadata"]["name"], "namespace": namespace}}


def statefulset(namespace, name="db", storage="1Gi", **spec):
    """Its claims are deleted with it."""
    template = claim("", "data")
    template["spec"]["resources"]["requests"]["storage"] = storage
    retention = {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"}}
    made = deployment(namespace, name, volumeClaimTemplates=[template], **retention, **spec)
    return made | {"kind": "StatefulSet"}


def owned_by(owner, obj):
    reference = type_of(owner) | {name: owner["metadata"][name] for name in ("name", "uid")}
    return obj | {"metadata": obj["metadata"] | {"ownerReferences": [reference]}}


def with_image(tag, name="web"):
    """A merge patch for a workload."""
    return {
        "spec": {"template": {"spec": {"containers": [container(name, image=f"{name}:{tag}")]}}}
    }


def image_of(workload):
    return workload["spec"]["template"]["spec"]["containers"][0]["image"]


def stored(namespace, *manifests, name="app"):
    """A ConfigMap for `spec.manifests`."""
    return configmap(namespace, name, {"all.yaml": "\n---\n".join(map(json.dumps, manifests))})


def from_manifests(namespace, store, **spec):
    """A policy that places what this ConfigMap or Secret holds."""
    entry = {"kind": store["kind"], "name": store["metadata"]["name"]}
    entry |= {} if namespace else {"namespace": store["metadata"]["namespace"]}
    policy = propagation(namespace, manifests=[entry], **spec)
    return policy | {"spec": {name: it for name, it in policy["spec"].items() if it != []}}


def counts(cluster, **given):
    """One entry of a propagation's `status.clusters`."""
    healths = ("healthy", "unchecked", "progressing", "degraded", "unknown")
    return {"name": cluster} | dict.fromkeys(("synced", "pending", "failed", *healths), 0) | given
