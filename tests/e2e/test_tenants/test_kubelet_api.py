"""kubectl on a tenant's Pod. Only the API server of `team-a` verifies its kubelets."""

import json

from kubeferry.clusters.shared_ca import CLIENT_CA
from tests.support import kubelet, objects
from tests.support.installation import RBAC
from tests.support.kubelet_api import (
    Kubectl,
    kubelet_api,
    kubelet_port,
    port_of,
    try_every_command,
)
from tests.support.objects import container
from tests.support.streaming_kubelet import streaming_kubelet
from tests.support.tenants import on, pod, policy
from tests.support.waiting import eventually

REQUESTS = objects.manifest("certificates.k8s.io/v1", "CertificateSigningRequest", "", "")
SECRET = objects.secret("kubeferry-system", "kubeferry-kubelet-team-a")
MAY_APPROVE = {
    "apiGroups": ["certificates.k8s.io"],
    "resources": ["signers"],
    "resourceNames": ["kubernetes.io/kubelet-serving"],
    "verbs": ["approve"],
}
SIZE = {"requests": {"cpu": "10m", "memory": "1Mi"}, "limits": {"cpu": "10m", "memory": "1Mi"}}


def start_web(tenant, ns, node):
    source = tenant.create(pod(ns, containers=[container(stdin=True, resources=SIZE)], **on(node)))
    kubelet.run(tenant.host, tenant.copy_of(source, lambda live: live["spec"]["nodeName"]))
    tenant.awaits(source, lambda live: live["status"]["phase"] == "Running")
    tenant.awaits(source, lambda live: live["spec"]["nodeName"])
    port = port_of(tenant.host, tenant.name)
    tenant.awaits(node, lambda live: kubelet_port(live) == port)


def test_each_tenant_reaches_its_own_pod_and_no_other(
    ferry, served, sandbox, hub, a, b, ns, node, tmp_path
):
    (inside := tmp_path / "container").mkdir()
    in_a, in_b = Kubectl(sandbox, a, ns), Kubectl(sandbox, b, ns)
    with kubelet_api(served), streaming_kubelet(sandbox, hub, inside) as streaming:
        streaming.serve(hub, node)
        for tenant in (a, b):
            start_web(tenant, ns, node)
        try_every_command(in_b, streaming, b.home(ns), tmp_path)
        assert not b.list(REQUESTS)

        found = json.loads(ferry.cli("check", "-o", "json", expect=1).stdout)
        (failure,) = (each for each in found if each["result"] == "failed")
        (request,) = eventually(lambda: a.list(REQUESTS))
        assert failure["check"] == "kubelet API for team-a"
        assert f"`kubectl certificate approve {request['metadata']['name']}`" in failure["message"]
        assert "conditions" not in request["status"]
        in_a("certificate", "approve", request["metadata"]["name"])
        eventually(lambda: in_a.run("logs", "web").stdout == f"{a.home(ns)}/web/web\n")
        assert in_a("exec", "web", "--", "echo", "verified") == "verified\n"

        # With the right to approve, kubeferry replaces a key by itself.
        a.create(objects.manifest(RBAC, "ClusterRole", "", ns, rules=[MAY_APPROVE]))
        everyone = {"kind": "Group", "name": "system:serviceaccounts:kubeferry-system"}
        grant = {"roleRef": {"kind": "ClusterRole", "name": ns}, "subjects": [everyone]}
        a.create(objects.manifest(RBAC, "ClusterRoleBinding", "", ns, **grant))
        earlier = hub.get(SECRET)["data"]["tls.crt"]
        hub.delete(SECRET)
        eventually(
            lambda: in_a.run("logs", "web").stdout and hub.get(SECRET)["data"]["tls.crt"] != earlier
        )

        # A tenant's admin can send its API server to any port, and bind any Pod to a virtual Node.
        reached = len(streaming.paths)
        b.create(objects.namespace(a.home(ns)))
        b.create(objects.manifest("v1", "ServiceAccount", a.home(ns), "default"))
        b.create(pod(a.home(ns), nodeName=node["metadata"]["name"]))
        assert "has no copy" in in_b("logs", "web", f"--namespace={a.home(ns)}", expect=1)
        for other in ("team-a", "hub"):
            with kubelet.ready_node(b, f"{ns}-{other}") as own:
                b.set_status(own, **b.get(node)["status"] | endpoint(port_of(hub, other)))
                b.create(pod(ns, other, nodeName=f"{ns}-{other}"))
                assert "remote error: tls" in in_b("logs", other, expect=1)
        assert len(streaming.paths) == reached
        b.delete_pods(a.home(ns))

        # As if team-a had joined with the CA of team-b, and has been given its own since.
        recorded = hub.get(policy("team-b"))["metadata"]["annotations"][CLIENT_CA]
        hub.patch(policy("team-a"), {"metadata": {"annotations": {CLIENT_CA: recorded}}})
        eventually(lambda: "shares its client CA" in in_b.run("logs", "web").stderr)
        ferry.kubectl("annotate", "tenant", "team-a", f"{CLIENT_CA}-")
        eventually(lambda: in_b("logs", "web"))


def endpoint(port):
    return {"daemonEndpoints": {"kubeletEndpoint": {"Port": port}}}
