"""kubectl on a reflected Pod: through the hub's API server, `serve` and the member's API server."""

import asyncio
import json
import ssl
from contextlib import ExitStack, contextmanager

import pytest
from websockets.asyncio.client import connect

from tests.support import kubelet, objects
from tests.support.agent import Agent
from tests.support.kubelet_api import (
    Kubectl,
    kubelet_api,
    kubelet_port,
    port_of,
    try_every_command,
)
from tests.support.objects import container, moved, reflection
from tests.support.streaming_kubelet import streaming_kubelet

TOLERATION = {"key": "kubeferry.dev/virtual-node", "operator": "Exists"}


@pytest.fixture
def reflected_pod(ferry, sandbox, hub, ns, tmp_path):
    @contextmanager
    def running(name, member):
        """Runs the Pod `web` on the member that is joined as `name`. Yields its kubelet."""
        hub.awaits(objects.manifest("v1", "ServiceAccount", ns, "default"))
        ferry.place(reflection(ns, ns, cluster=name, pods=True))
        containers = [container(stdin=True)]
        spec = {"tolerations": [TOLERATION], "initContainers": [container("fresh")]}
        source = objects.pod(ns, nodeName=f"kubeferry-{name}", containers=containers, **spec)
        copy = member.awaits(moved(hub.create(source), f"{ns}-home"))
        (inside := tmp_path / "container").mkdir()
        with (
            streaming_kubelet(sandbox, member, inside) as streaming,
            kubelet.ready_node(member, f"{ns}-node") as node,
        ):
            streaming.serve(member, node)
            member.client.bind(member.key(copy), {}, f"{ns}-node")
            kubelet.run(member, copy)
            hub.awaits(source, lambda live: live["status"]["phase"] == "Running")
            try:
                yield streaming
            finally:
                hub.delete(source, grace=0)
                member.delete(copy, grace=0)

    return running


def findings(ferry, expect=0):
    found = json.loads(ferry.cli("check", "-o", "json", expect=expect).stdout)
    return {it["check"]: f"{it['result']}: {it['message']}" for it in found}


def test_a_reflected_pod_from_off_to_on_and_back(
    ferry, served, sandbox, hub, eu, ns, reflected_pod, tmp_path
):
    kubectl, node = Kubectl(sandbox, hub, ns), objects.node("kubeferry-eu")
    with reflected_pod("eu", eu) as streaming:
        assert "addresses" not in hub.get(node)["status"]
        assert findings(ferry)["kubelet API"].startswith("skipped: it is off")

        with kubelet_api(served) as second:
            port = port_of(hub, "hub")
            hub.awaits(node, lambda live: kubelet_port(live) == port)
            try_every_command(kubectl, streaming, f"{ns}-home", tmp_path)
            older_kubectl = {"KUBECTL_REMOTE_COMMAND_WEBSOCKETS": "false"}
            assert kubectl("exec", "web", "--", "echo", "SPDY", **older_kubectl) == "SPDY\n"
            assert asyncio.run(exec_as_a_browser_would(sandbox, hub, ns)) == b"\1WebSocket\n"
            refusal = kubectl("logs", "web", "-c", "fresh", "--previous", expect=1)
            assert "(BadRequest): previous terminated container not found" in refusal
            logged = f"exec on Pod {ns}/web of hub, for 'apiserver', goes to eu:pods:{ns}-home/web"
            assert logged in ferry.logs("serve9")
            assert findings(ferry)["kubelet API for hub"].startswith("ok: its API server gets")
            assert not hub.get(objects.secret("kubeferry-system", "kubeferry-kubelet-hub"))

            second.stop()
            assert "`serve` must be running" in findings(ferry, expect=1)["kubelet API for hub"]
            second.settings["kubelet_address"] = ""
            second.start()
            live = hub.awaits(node, lambda live: kubelet_port(live) == 0)
            assert "addresses" not in live["status"]


def test_a_member_behind_an_agent_that_another_replica_holds(
    ferry, served, sandbox, hub, spare, ns, reflected_pod, tmp_path
):
    kubectl = Kubectl(sandbox, hub, ns)
    with ExitStack() as cleanup:
        cleanup.enter_context(kubelet_api(served))
        agent = Agent(ferry, spare, "edge").start()
        cleanup.callback(ferry.cli, "unjoin", "edge", "--force", "--member-context=spare")
        cleanup.callback(agent.stop)
        cleanup.callback(ferry.remove_policies, ["Reflection"])
        agent.reports("Reachable")
        spare.create(objects.namespace(f"{ns}-home"))
        spare.create(objects.manifest("v1", "ServiceAccount", f"{ns}-home", "default"))
        streaming = cleanup.enter_context(reflected_pod("edge", spare))
        hub.awaits(objects.node("kubeferry-edge"), kubelet_port)
        try_every_command(kubectl, streaming, f"{ns}-home", tmp_path)


async def exec_as_a_browser_would(sandbox, hub, ns):
    """An API server passes this older protocol on to the kubelet as a WebSocket."""
    kubeconfig = hub.client.kubeconfig
    path = f"/api/v1/namespaces/{ns}/pods/web/exec?container=web&stdout=1"
    async with connect(
        f"{kubeconfig.server.replace('https', 'wss')}{path}&command=echo&command=WebSocket",
        ssl=ssl.create_default_context(cafile=sandbox.folder / "tls.crt"),
        subprotocols=["v4.channel.k8s.io"],
        additional_headers={"Authorization": f"Bearer {kubeconfig.user['token']}"},
        proxy=None,
    ) as websocket:
        return await websocket.recv()
