"""A tenant's own view of its control plane, and where its things are on the host."""

from tests.support import objects
from tests.support.kube import Kube
from tests.support.waiting import eventually

TAINT = {"key": "tenants", "effect": "NoSchedule"}
TOLERATION = {"key": "tenants", "operator": "Exists"}
PUBLIC = {"kubeferry.dev/public": "true"}
ENFORCE = "pod-security.kubernetes.io/enforce"
NO_NODE = {"nodeSelector": {"no": "such"}}


def policy(name):
    return objects.manifest(objects.API, "Tenant", "", name, spec={"cluster": name})


def pod(namespace, name="web", **more):
    """A Pod that may run on the nodes that are kept for tenants."""
    return objects.pod(namespace, name, **{"tolerations": [TOLERATION], **more})


class Tenant(Kube):
    def __init__(self, sandbox, name, host):
        super().__init__(sandbox, name)
        self.host = host

    def host_namespaces(self):
        found = self.host.list(objects.namespace(""), f"kubeferry.dev/tenant={self.name}")
        return {
            metadata["annotations"]["kubeferry.dev/source"].rpartition(":")[2]: metadata["name"]
            for metadata in (each["metadata"] for each in found)
            if "deletionTimestamp" not in metadata
        }

    def home(self, namespace):
        return eventually(lambda: self.host_namespaces()[namespace])

    def on_host(self, obj):
        """The address of its copy."""
        return objects.moved(obj, self.home(obj["metadata"]["namespace"]))

    def copy_of(self, obj, test=lambda _: True):
        return self.host.awaits(self.on_host(obj), test)

    def delete_pods(self, namespace):
        """Deletes them on both sides without a grace period, which no kubelet would end."""

        def are_gone():
            home = self.host_namespaces().get(namespace)
            left = [(self, each) for each in self.list(pod(namespace))]
            left += [(self.host, each) for each in (self.host.list(pod(home)) if home else ())]
            for cluster, each in left:
                cluster.delete(each, grace=0)
            return not left

        eventually(are_gone)

    def events(self, obj):
        namespace, uid = obj["metadata"].get("namespace", "default"), obj["metadata"]["uid"]
        found = self.list(objects.manifest("v1", "Event", namespace, ""))
        return [each for each in found if each["involvedObject"].get("uid") == uid]

    def told(self, obj, reason):
        found = eventually(lambda: [each for each in self.events(obj) if each["reason"] == reason])
        return found[0]["message"]


def on(node):
    return {"nodeSelector": node["metadata"]["labels"]}


def guards(home):
    isolation = objects.manifest("networking.k8s.io/v1", "NetworkPolicy", home, "kubeferry-tenant")
    return isolation, objects.manifest("v1", "ResourceQuota", home, "kubeferry-tenant")


def is_bound(live):
    return "nodeName" in live["spec"]


def unjoin(ferry, name):
    """Also deletes the hub's namespaces that kubeferry keeps for the tenant's PVCs."""
    ferry.cli("unjoin", name, "--withdraw")
    for each in ferry.hub.list(objects.namespace("")):
        if each["metadata"]["name"].startswith(f"{name}-") and each["status"]["phase"] == "Active":
            ferry.hub.delete(each)
