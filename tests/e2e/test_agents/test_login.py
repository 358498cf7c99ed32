"""Both sides of a login, in this process and without a tunnel, on real API servers."""

import asyncio
import json
from base64 import b64decode
from dataclasses import replace

import pytest

from kubeferry.agent import credentials as agents_credentials
from kubeferry.agent.login import Login
from kubeferry.apis.settings import Settings
from kubeferry.clusters.agents.record import AgentRecord, Entry
from kubeferry.clusters.credentials import RENEW_AFTER
from kubeferry.core.errors import KubeferryError
from kubeferry.core.secret_data import as_data, entries_of
from kubeferry.kube.errors import Forbidden
from kubeferry.server.gateway.admission import Admission
from kubeferry.tunnel import login
from kubeferry.tunnel.messages import Disconnected
from tests.e2e.test_agents.conftest import stored
from tests.support import objects
from tests.support.agent import agent_kubeconfig, apply_manifest, object_in
from tests.support.kube import Kube, Refused
from tests.support.waiting import PATIENCE

LONG_AGO = "2020-01-01T00:00:00Z"


class Wire:
    """One end of a connection. `edit` stands for what lies between the ends."""

    def __init__(self, incoming, outgoing, seen, edit=lambda message: message):
        self._incoming, self._outgoing, self._seen, self._edit = incoming, outgoing, seen, edit

    async def send(self, message):
        self._seen.append(message)
        self._outgoing.put_nowait(self._edit(json.loads(json.dumps(message))))

    async def receive(self):
        if (message := await self._incoming.get()) is None:
            raise Disconnected("closed")
        return message


@pytest.fixture
def log_in(hub, monkeypatch):
    """Returns "" if the agent is admitted, and else its error. `seen` has the last messages."""
    monkeypatch.setenv("NO_PROXY", "")

    async def both_sides(agent, from_agent, from_hub):
        admission = Admission(hub.client, Settings())
        name = object_in(agent.manifest, "Secret")["metadata"]["name"]
        logging_in = Login(agent_kubeconfig(agent.member, agent.manifest), name)
        up, down = asyncio.Queue(), asyncio.Queue()
        await logging_in.gateway()
        admission.start()
        try:
            results = await asyncio.gather(
                admission.admit(Wire(up, down, run.seen, from_hub)),
                logging_in.log_in(Wire(down, up, run.seen, from_agent)),
                return_exceptions=True,
            )
        finally:
            admission.stop()
        for each in results:
            assert not isinstance(each, Exception) or isinstance(each, KubeferryError), repr(each)
        return str(results[1] or "")

    def run(agent, from_agent=lambda message: message, from_hub=lambda message: message):
        run.seen = []
        return asyncio.run(asyncio.wait_for(both_sides(agent, from_agent, from_hub), PATIENCE))

    return run


def record_of(agent):
    return AgentRecord(agent.installation.hub.get(stored(agent)))


def keys_of(agent):
    name = object_in(agent.manifest, "Secret")["metadata"]["name"]
    return objects.secret("kubeferry-system", f"{name}-keys")


def join_token(agent):
    return entries_of(object_in(agent.manifest, "Secret"))["joinToken"]


def test_a_token_enrols_one_key_and_later_logins_write_nothing(join, log_in, spare):
    edge = join(spare)
    assert join_token(edge) not in json.dumps(entries_of(record_of(edge).secret))
    assert log_in(edge) == ""
    enrolled, keys = record_of(edge), spare.get(keys_of(edge))
    on_the_wire = json.dumps(log_in.seen).encode()
    on_the_wire += b"".join(b64decode(each.get("encrypted", "")) for each in log_in.seen)
    for secret in (join_token(edge), edge.installation.stored("edge").user["token"]):
        assert secret.encode() not in on_the_wire

    assert "configured" not in apply_manifest(edge.sandbox, spare, edge.manifest)
    assert log_in(edge) == ""
    assert (record_of(edge), spare.get(keys_of(edge))) == (enrolled, keys)

    spare.delete(keys_of(edge))
    assert "join token is used" in log_in(edge)
    assert record_of(edge) == enrolled


def test_a_lost_reply_and_an_expired_manifest_do_not_lock_the_agent_out(join, log_in, hub, spare):
    edge = join(spare)
    assert log_in(edge, from_hub=lambda it: None if "accepted" in it else it) == "closed"
    first = record_of(edge)
    edge.join()
    hub.patch(stored(edge), {"data": as_data({Entry.JOIN_TOKEN_EXPIRES: LONG_AGO})})
    assert log_in(edge) == log_in(edge) == ""
    assert record_of(edge)[Entry.AGENT_KEY] == first[Entry.AGENT_KEY]

    edge.join()
    assert log_in(edge) == ""
    for entry in (Entry.AGENT_KEY, Entry.GATEWAY_PASSWORD):
        assert record_of(edge)[entry] not in ("", first[entry])


def test_an_expired_token_is_refused_and_reported(join, log_in, ferry, hub, spare):
    edge = join(spare)
    assert "apply its manifest before" in edge.reports("AgentNotJoined")["message"]
    hub.patch(stored(edge), {"data": as_data({Entry.JOIN_TOKEN_EXPIRES: LONG_AGO})})
    assert f"expired at {LONG_AGO}" in log_in(edge)
    hub.awaits(edge.registration, lambda live: f"expired at {LONG_AGO}" in str(live["status"]))


def test_an_agent_acts_only_as_its_own_cluster_and_strangers_learn_nothing(join, log_in, spare):
    edge, other = join(spare), join(spare, "other")
    assert log_in(edge) == ""
    (recorded,) = [each for each in log_in.seen if "cluster" in each]
    before = record_of(edge), record_of(other)
    edits = [{"cluster": "other"}, {"cluster": "unknown"}, {"cluster": {}}, {"encrypted": 1}]
    refusals = {log_in(edge, lambda it, edit=edit: it | edit) for edit in [*edits, recorded]}
    assert len(refusals) == 1
    assert "its key is not enrolled" in refusals.pop()
    assert "already joined under another name" in log_in(other)
    assert (record_of(edge), record_of(other)) == before


def test_a_key_alone_renews_the_token_and_changes_nothing_else(
    join, log_in, ferry, hub, spare, monkeypatch
):
    edge, issue = join(spare), agents_credentials.issue
    assert log_in(edge) == ""
    first = ferry.stored("edge")
    hub.annotate(stored(edge), {RENEW_AFTER: LONG_AGO})

    def claiming(**claims):
        monkeypatch.setattr(agents_credentials, "issue", lambda *it: replace(issue(*it), **claims))
        return log_in(edge)

    assert "not in the cluster that was joined as edge" in claiming(cluster_id="another")
    assert ferry.stored("edge") == first
    assert claiming(ca="", server_name="elsewhere.invalid") == ""
    assert ferry.stored("edge").cluster == first.cluster
    assert ferry.stored("edge").user != first.user
    assert record_of(edge).secret["metadata"]["annotations"][RENEW_AFTER] != LONG_AGO


@pytest.mark.parametrize(("protocol", "reason"), [(0, "AgentTooOld"), (99, "AgentTooNew")])
def test_an_agent_of_another_protocol_is_reported_and_keeps_its_token(
    join, log_in, spare, monkeypatch, protocol, reason
):
    edge = join(spare)
    with monkeypatch.context() as patched:
        patched.setattr(login, "PROTOCOL", protocol)
        assert f"speaks protocol {protocol}" in log_in(edge)
    assert edge.reports(reason)["agent"]["protocol"] == protocol
    assert log_in(edge) == ""


def test_the_agent_can_use_only_its_own_secrets(join, sandbox, spare, ns):
    edge = join(spare)
    agent = Kube(sandbox, "spare", agent_kubeconfig(spare, edge.manifest))
    own = object_in(edge.manifest, "Secret")
    for forbidden in (
        lambda: agent.list(own),
        lambda: agent.patch(own, {"data": {}}),
        lambda: agent.create(objects.secret("kubeferry-system", ns)),
        lambda: agent.create(objects.manifest("v1", "ServiceAccount", "kubeferry-system", ns)),
    ):
        with pytest.raises(Refused, match="forbidden"):
            forbidden()
    with pytest.raises(Forbidden):
        agent.client.request_token(spare.key(object_in(edge.manifest, "ServiceAccount")), 600)


def test_the_agents_pod_meets_the_restricted_standard(join, spare, ns):
    pod = object_in(join(spare).manifest, "Deployment")["spec"]["template"]["spec"]
    spare.label(
        spare.create(objects.namespace(ns)), **{"pod-security.kubernetes.io/enforce": "restricted"}
    )
    spare.create(objects.manifest("v1", "ServiceAccount", ns, pod["serviceAccountName"]))
    spare.create(objects.manifest("v1", "Pod", ns, "agent", spec=pod))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--agent", "--role=peer"], "cannot use --agent"),
        (["--agent", "--member-context=spare"], "uses no context"),
        (["--agent", "--image=two words"], "not the name of an image"),
        (["--agent", "--label=a b=c"], "labels"),
        (["--image=x", "--member-context=spare"], "add --agent"),
    ],
)
def test_a_refused_join_prints_no_manifest_and_writes_nothing(ferry, served, hub, flags, message):
    refusal = ferry.cli("join", "edge", *flags, expect=1)
    assert message in refusal.stderr
    assert refusal.stdout == ""
    assert not hub.get(objects.secret("kubeferry-system", "edge"))
    assert not hub.get(objects.remote_cluster("edge"))


def test_a_setting_of_serve_that_is_given_to_join_is_not_silently_ignored(join, ferry, spare):
    join(spare)
    flags = "--agent-image=mirror/kubeferry:1", "--server-url=https://hub.example.com"
    joined = ferry.cli("join", "edge", "--agent", *flags)
    (container,) = object_in(joined.stdout, "Deployment")["spec"]["template"]["spec"]["containers"]
    assert container["image"] == "mirror/kubeferry:1"
    assert "hub.example.com" not in joined.stdout
    assert "only the KUBEFERRY_SERVER_URL of `serve` changes that" in joined.stderr


def test_a_command_says_that_an_agent_has_not_joined(join, ferry, spare):
    join(spare)
    refusal = ferry.cli("get", "configmaps", "--cluster=edge", expect=1)
    assert "the agent of edge has not joined yet" in refusal.stdout + refusal.stderr
