"""Decides whether a caller may reach a Pod, and finds the copy that runs for that Pod."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from kubeferry.apis import marks
from kubeferry.apis.policy import Policy
from kubeferry.clusters.shared_ca import sharing_client_ca
from kubeferry.core.errors import BadInput
from kubeferry.core.keys import HUB, NODES, PODS, Key, Object
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.kube.client import Client
from kubeferry.modes.reflection.namespaces import Namespaces
from kubeferry.modes.reflection.node import node_name
from kubeferry.modes.reflection.types import REFLECTION, ReflectionSpec
from kubeferry.modes.tenants.tenancy import Tenancy
from kubeferry.modes.tenants.types import TENANT, TenantSpec
from kubeferry.modes.workloads.pods import containers
from kubeferry.server.kubelet.requests import KubeletRequest, Refused
from kubeferry.server.reviews import User, review_node_proxy


@dataclass(frozen=True)
class Access:
    """For the calls of one cluster: the hub, or a tenant."""

    cluster: str
    snapshot: Callable[[], Snapshot]
    #: Returns the hub's Reflections and Tenants.
    policies: Callable[[], Iterable[Policy]]

    def find_copy(self, user: User, request: KubeletRequest) -> tuple[Client, Key]:
        """Returns the Pod's copy, and a client for its cluster. Raises if the user may not."""
        snapshot = self.snapshot()
        client = snapshot.clients.of(self.cluster)
        tenants = (each for each in self.policies() if each.kind is TENANT)
        if sharing_client_ca(snapshot.clients.of, tenants, self.cluster):
            # The other cluster is not named, as the caller may be that one.
            message = "this cluster shares its client CA with another, so its calls are refused"
            raise Refused(f"{message}; see `kubeferry check`", 403)
        source = Key(self.cluster, PODS, request.namespace, request.pod)
        pod = client.get(source)
        node = pod["spec"].get("nodeName", "") if pod else ""
        # This comes first, so that a caller without the right does not learn which Pods exist.
        verb = "create" if request.operation.is_upgrade else "get"
        if not review_node_proxy(client, user, verb, node):
            raise Refused(f"{user.name} may not {verb} nodes/proxy for this Pod's Node", 403)
        if not (pod and node and _is_virtual(client, source.cluster, node, snapshot.hub.id)):
            raise Refused(f"there is no Pod {source.path} on a virtual Node")
        # The copy may have gained sidecars and debug containers, which are not the caller's.
        if request.container not in ("", *(each["name"] for each in containers(pod["spec"]))):
            raise Refused(f"container {request.container} does not run on a virtual Node")
        for target in self._targets(source, node, snapshot.hub.id):
            remote = snapshot.clients.of(target.cluster)
            if (copy := remote.get(target)) and _is_copy_of(copy, source, pod, snapshot.hub.id):
                if not copy["spec"].get("nodeName"):
                    raise Refused(f"the copy of Pod {source.path} is not scheduled yet")
                return remote, target
        raise Refused(f"Pod {source.path} has no copy that runs it")

    def _targets(self, source: Key, node: str, hub_id: str) -> Iterator[Key]:
        """Yields where the copy may be. Only policies decide that, and nothing in the Pod does."""
        for policy in self.policies():
            # One invalid policy must not stop the others' Pods from being found.
            with suppress(BadInput):
                if target := _target(policy, source, node, hub_id):
                    yield target


def _target(policy: Policy, source: Key, node: str, hub_id: str) -> Key | None:
    if policy.kind is REFLECTION and source.cluster == HUB:
        reflection = policy.spec(ReflectionSpec)
        if node == node_name(reflection.cluster):
            namespace = Namespaces(reflection, hub_id).remote(source.namespace)
            return Key(reflection.cluster, PODS, namespace, source.name)
    if policy.kind is TENANT and source.cluster != HUB:
        tenant = policy.spec(TenantSpec)
        if tenant.cluster == source.cluster:
            return Tenancy(policy.key.name, tenant, hub_id).target(source)
    return None


def _is_virtual(client: Client, cluster: str, name: str, hub_id: str) -> bool:
    node = client.get(Key(cluster, NODES, "", name))
    return bool(node and marks.is_copy(node, hub_id) and marks.VIRTUAL_NODE in marks.labels(node))


def _is_copy_of(copy: Object, source: Key, pod: Object, hub_id: str) -> bool:
    is_of_this_pod = marks.source_uid(copy) == pod["metadata"]["uid"]
    return marks.is_copy_of(copy, hub_id, source.id) and is_of_this_pod
