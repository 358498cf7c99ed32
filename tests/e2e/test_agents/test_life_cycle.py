"""A real agent and `serve`, from `join` to `unjoin`."""

import json
import signal
from base64 import b64decode
from dataclasses import replace

import pytest
import yaml

from kubeferry.clusters.agents.record import AgentRecord, Entry
from kubeferry.clusters.identity import service_account
from kubeferry.core.secret_data import as_data
from tests.e2e.test_agents.conftest import stored
from tests.support import objects
from tests.support.agent import apply_manifest
from tests.support.objects import CONFIGMAPS, configmap, propagation
from tests.support.tls import Tls
from tests.support.tokens import is_accepted
from tests.support.waiting import eventually

THROUGH = "the API server answers through its agent"


def connected(agent):
    eventually(lambda: agent.reports("Reachable")["message"] == THROUGH)
    return agent


def directly(agent, kubeconfig):
    """The stored user at the member's own address, so that a test can try it without the agent."""
    return replace(agent.member.client.kubeconfig, user=kubeconfig.user)


def own_objects(agent):
    return [each for each in yaml.safe_load_all(agent.manifest) if each["kind"] != "Namespace"]


def test_moving_to_an_agent_and_back_rewrites_no_copy(ferry, join, hub, spare, ns, third):
    source, policy = configmap(ns), propagation(ns, CONFIGMAPS, clusters=["third"])
    ferry.place(policy, source)
    copy, direct_spec = spare.get(source), hub.get(third)["spec"]

    agent = join(spare, "third")
    assert "directly" in agent.reports("Reachable")["message"]
    connected(agent.start())
    ferry.gate(policy)
    (entry,) = json.loads(ferry.cli("status", "--cluster=third", "-o", "json").stdout)["clusters"]
    assert (entry["connection"], entry["agent"]["protocol"]) == ("Agent", 1)

    ferry.cli("join", "third", "--member-context=spare")
    assert agent.reports("Reachable")["message"] == "the API server answers"
    assert hub.get(third)["spec"] == direct_spec
    assert list(hub.get(stored(agent))["data"]) == ["kubeconfig"]
    assert not any(spare.list(each, "kubeferry.dev/agent") for each in own_objects(agent))
    ferry.gate(policy)
    assert spare.get(source) == copy
    hub.delete(policy)
    hub.loses(policy)


def test_rotate_revokes_the_key_the_password_and_the_token(ferry, join, hub, spare):
    edge = connected(join(spare).start())
    earlier, first = AgentRecord(hub.get(stored(edge))), directly(edge, ferry.stored("edge"))

    assert "run this command again" in ferry.cli("rotate", "edge", "--timeout=0", expect=1).stderr
    # As a GitOps controller might, at any moment.
    apply_manifest(edge.sandbox, spare, edge.manifest)
    eventually(lambda: ferry.stored("edge").user != first.user)
    second = directly(edge, ferry.stored("edge"))
    eventually(lambda: ferry.cli("get", "namespaces", "--cluster=edge"))
    ferry.cli("rotate", "edge")

    assert not any(map(is_accepted, (first, second)))
    assert is_accepted(directly(edge, ferry.stored("edge")))
    for entry in (Entry.AGENT_KEY, Entry.GATEWAY_PASSWORD):
        assert AgentRecord(hub.get(stored(edge)))[entry] not in ("", earlier[entry])
    connected(edge)


def test_an_outage_is_reported_and_the_agent_returns_after_its_token_is_gone(
    ferry, join, hub, spare
):
    edge = connected(join(spare).start())
    ferry.edit(edge.registration, health={"failureThreshold": 1})
    edge.stop()
    status = edge.reports("AgentDisconnected")
    assert status["message"].endswith(f"since {status['agent']['disconnectedSince']}")
    assert status["message"] in ferry.cli("check", expect=1).stdout
    before = hub.get(stored(edge))
    assert "nothing was changed" in ferry.cli("rotate", "edge", expect=1).stderr
    assert "use --force" in ferry.cli("unjoin", "edge", expect=1).stderr
    assert hub.get(stored(edge)) == before

    kubeconfig = ferry.stored("edge").document()
    kubeconfig["users"][0]["user"]["token"] = "expired"
    hub.patch(stored(edge), {"data": as_data({"kubeconfig": yaml.safe_dump(kubeconfig)})})
    account = service_account("edge", ferry.id)
    spare.delete(objects.manifest("v1", "ServiceAccount", account.namespace, account.name))
    connected(edge.start())
    assert "disconnectedSince" not in edge.reports("Reachable")["agent"]

    hub.delete(edge.registration)
    eventually(lambda: "its key is not enrolled" in edge.log())


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=["stopped", "killed"])
def test_a_cluster_is_not_ready_once_the_only_server_is_gone(ferry, served, join, spare, how):
    edge = connected(join(spare).start())
    ferry.edit(edge.registration, health={"failureThreshold": 1, "intervalSeconds": 3600})
    connected(edge)
    served.stop(how=how)
    try:
        edge.reports("AgentDisconnected")
    finally:
        served.start()


def test_a_new_ca_is_taken_up_only_if_it_verifies_the_cluster(ferry, join, spare, tmp_path):
    edge = connected(join(spare).start())
    Tls(tmp_path)
    new = (tmp_path / "tls.crt").read_text()

    def trusted():
        return b64decode(ferry.stored("edge").cluster["certificate-authority-data"]).decode()

    old = trusted()
    published = spare.create(configmap("kubeferry-system", "kube-root-ca.crt", {"ca.crt": new}))
    ferry.edit(edge.registration, health={"timeoutSeconds": 9})
    connected(edge)
    assert trusted() == old
    spare.patch(published, {"data": {"ca.crt": old + new}})
    ferry.edit(edge.registration, health={"timeoutSeconds": 8})
    eventually(lambda: trusted() == old + new)
    spare.delete(published)


def test_unjoin_withdraws_the_copies_and_removes_the_agent_through_itself(ferry, join, hub, ns):
    """The member is the hub, as that has a garbage collector."""
    edge = connected(join(hub).start())
    target = hub.create(objects.namespace(f"{ns}-copies"))["metadata"]["name"]
    policy = propagation(
        "", CONFIGMAPS | {"namespace": ns}, clusters=["edge"], targetNamespaces={"names": [target]}
    )
    ferry.place(policy, configmap(ns))
    hub.awaits(configmap(target))

    with ferry.stopped("worker"):
        ferry.cli("unjoin", "edge", "--withdraw", "--timeout=0", expect=1)
    advice = "its copies are pruned; `kubeferry unjoin edge --withdraw` goes on"
    eventually(lambda: edge.reports("Withdrawing")["message"].startswith(advice))

    assert ferry.cli("unjoin", "edge", "--withdraw").stdout.endswith("Its copies are pruned.\n")
    assert not any(map(hub.get, (configmap(target), edge.registration, stored(edge))))
    eventually(lambda: not any(map(hub.get, own_objects(edge))))
    eventually(lambda: not hub.list(stored(edge), "kubeferry.dev/agent"))
    ferry.reports(policy, "UnknownCluster")


def test_a_manifest_in_the_wrong_cluster_is_removed_without_harm(ferry, join, hub, spare, third):
    stray = join(spare, "stray")
    hub.delete(stray.registration)
    left = ferry.cli("unjoin", "stray", "--member-context=spare").stderr
    assert "also joined as third" in left
    assert not spare.get(own_objects(stray)[-1])
    assert all(map(spare.get, own_objects(stray)[:3]))
