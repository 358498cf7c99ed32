"""What a RemoteCluster's status says about its agent."""

import pytest

from kubeferry.apis.remotecluster import Cluster
from kubeferry.core import times
from kubeferry.core.errors import KubeferryError
from kubeferry.kube.errors import AgentNotConnected, Unauthorized
from tests.support import objects
from workers.controllers.cluster import agents

PAST, FUTURE = "2020-01-01T00:00:00Z", "2999-01-01T00:00:00Z"
ENROLLED = {"kubeconfig": "...", "agent-public-key": "...", "agent-version": "1.2"}
ENROLLED |= {"agent-protocol": "1"}


def secret(entries):
    return objects.secret("kubeferry-system", "edge", entries)


@pytest.mark.parametrize(
    ("connection", "entries", "message"),
    [
        ("Agent", {}, "no agent and no join token"),
        ("Agent", {"join-token-expires": FUTURE}, f"apply its manifest before {FUTURE}"),
        ("Agent", {"join-token-expires": PAST}, f"expired at {PAST}"),
        ("Agent", {"join-token-expires": "damaged"}, "expired"),
        ("Direct", ENROLLED, "work only through its agent"),
    ],
)
def test_a_secret_that_does_not_fit_the_connection_is_explained(connection, entries, message):
    cluster = Cluster(objects.remote_cluster("edge", connection=connection))
    with pytest.raises(KubeferryError, match=message):
        agents.check_joined(cluster, secret(entries))


@pytest.mark.parametrize(
    ("error", "protocol", "reason", "since"),
    [
        (AgentNotConnected(), "1", "AgentDisconnected", PAST),
        (AgentNotConnected(), "0", "AgentTooOld", PAST),
        (AgentNotConnected(), "99", "AgentTooNew", PAST),
        (Unauthorized(), "1", "Unauthorized", None),
    ],
)
def test_the_time_of_a_disconnection_stays_until_the_agent_is_back(error, protocol, reason, since):
    obj = objects.remote_cluster("edge", connection="Agent")
    cluster = Cluster(obj | {"status": {"agent": {"disconnectedSince": PAST}}})
    ready, status = agents.explain(cluster, secret(ENROLLED | {"agent-protocol": protocol}), error)
    assert (ready.reason, status.get("disconnectedSince")) == (reason, since)


def test_an_agent_that_has_just_enrolled_is_disconnected_only_at_the_second_try():
    obj = objects.remote_cluster("edge", connection="Agent")
    obj["metadata"]["generation"] = 1
    waiting = {"type": "Ready", "status": "False", "reason": "AgentNotJoined", "message": ""}
    obj["status"] = {"conditions": [waiting | {"observedGeneration": 1}]}
    for reason in ("AgentNotJoined", "AgentDisconnected"):
        ready, obj["status"]["agent"] = agents.explain(
            Cluster(obj), secret(ENROLLED), AgentNotConnected()
        )
        assert ready.reason == reason


def test_a_link_that_died_silently_is_dated_from_the_last_sign_of_life():
    obj = objects.remote_cluster("edge", connection="Agent")
    obj["metadata"]["generation"] = 1
    _, status = agents.explain(Cluster(obj), secret(ENROLLED), AgentNotConnected(), 1000)
    assert 1000 <= times.seconds_since(status["disconnectedSince"]) < 2000
