"""Workers, `watch` and commands reach a member through its agent, whichever replica holds it."""

import signal

import pytest

from kubeferry.core.ports import free_port, listens
from tests.support.agent import Agent
from tests.support.objects import CONFIGMAPS, configmap, propagation
from tests.support.server import ui


@pytest.fixture
def edge(ferry, served, spare):
    agent = Agent(ferry, spare, "edge").start()
    yield agent
    agent.stop()
    ferry.cli("unjoin", "edge", "--force", "--member-context=spare")
    assert "Traceback" not in agent.log() + ferry.logs("serve*")


def test_processes_and_commands_reach_a_member_through_its_agent(ferry, hub, spare, edge, ns):
    edge.reports("Reachable")
    source, policy = configmap(ns), propagation(ns, CONFIGMAPS, clusters=["edge"])
    ferry.place(policy, source)
    copy = spare.get(source)
    assert copy["data"] == source["data"]

    # Only a watch through the tunnel can see this.
    spare.delete(source)
    spare.awaits(source, lambda live: live["metadata"]["uid"] != copy["metadata"]["uid"])

    # `gate` has no Redis. A second replica holds no agent, so it has to forward.
    port = free_port()
    ferry.start("serve2", server_address=f"127.0.0.1:{port}", server_url=ferry.server_url)
    try:
        ferry.sandbox.processes.wait_until(lambda: listens(port), "serve2")
        ferry.gate(policy)
        listed = ferry.cli("get", "configmaps", "-n", ns, f"--server-url=http://127.0.0.1:{port}")
        assert "edge" in listed.stdout
    finally:
        ferry.stop("serve2")

    with ui(ferry) as page:
        asked = {"policy": f"Propagation/{ns}/policy", "cluster": "edge"}
        assert page.get("/failure", params=asked).json()["memberError"] == ""

    ferry.redis.flushdb()
    hub.patch(source, {"data": {"after": "flush"}})
    spare.awaits(source, lambda live: live["data"]["after"] == "flush")

    edge.stop(how=signal.SIGKILL)
    edge.reports("AgentDisconnected")
    assert "the agent of edge is not connected" in ferry.cli("get", "cm", "-n", ns, expect=1).output
    hub.patch(source, {"data": {"after": "outage"}})
    edge.start()
    spare.awaits(source, lambda live: live["data"]["after"] == "outage")
    ferry.remove_policies(["Propagation"])
