"""A ping costs a task only when a member's answer changes."""

import json
from types import SimpleNamespace

import pytest

from kubeferry.apis.remotecluster import Cluster
from kubeferry.clusters.claims import CHALLENGED_AT
from kubeferry.clusters.hub import Hub
from kubeferry.kube.client import Client
from kubeferry.kube.kubeconfig import Kubeconfig
from scheduler.pings import Pinger
from tests.support.gateways import LocalServer, QuietHandler
from tests.support.objects import remote_cluster


def lease(uid="lease", holder="hub-id", **annotations):
    metadata = {"uid": uid, "resourceVersion": str(len(annotations)), "annotations": annotations}
    return {"metadata": metadata, "spec": {"holderIdentity": holder, "leaseDurationSeconds": 30}}


class Handler(QuietHandler):
    def do_GET(self):
        subject = "lease" if "/leases/" in self.path else self.path.rpartition("/")[2]
        self.server.asked.append(subject)
        answer = self.server.answers[subject]
        code, body = (answer, {}) if isinstance(answer, int) else (200, answer)
        self.reply(code, json.dumps(body).encode())


@pytest.fixture
def member():
    with LocalServer(Handler) as server:
        server.asked = []
        server.answers = {
            "lease": lease(),
            "kube-system": {"metadata": {"uid": "eu-id"}},
            "version": {"gitVersion": "v1"},
        }
        yield server


@pytest.fixture
def ping(member, loop):
    """Pings once, and returns whether the cluster was enqueued."""
    client, enqueued = Client(Kubeconfig({"server": f"http://{member.address}"}, {}), "eu"), []
    snapshot = SimpleNamespace(
        hub=Hub("hub", "hub-id", b""), clients=SimpleNamespace(of=lambda _: client)
    )
    services = SimpleNamespace(
        snapshots=SimpleNamespace(latest=lambda: snapshot),
        queue=SimpleNamespace(enqueue=lambda keys, _: enqueued.extend(keys)),
    )
    status = {"clusterID": "eu-id", "version": "v1"}
    pinger = Pinger(services, loop, Cluster(remote_cluster("eu") | {"status": status}))

    def once(is_thorough=False):
        enqueued.clear()
        loop.start(pinger.ping(is_thorough)).result(30)
        return bool(enqueued)

    assert not once(is_thorough=True)
    return once


def test_at_rest_a_ping_is_one_request_and_no_task(member, ping):
    member.asked.clear()
    assert not ping()
    assert member.asked == ["lease"]


CHANGES = {
    "a failure": {"lease": 503},
    "refused credentials": {"lease": 401},
    "a challenge": {"lease": lease(**{CHALLENGED_AT: "now"})},
    "another holder": {"lease": lease(holder="other")},
    "no rights to the Lease": {"lease": 403},
    "another cluster": {"lease": lease("restored"), "kube-system": {"metadata": {"uid": "us-id"}}},
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_change_costs_one_task(member, ping, change):
    member.answers |= change
    assert [ping(), ping()] == [True, False]


def test_without_a_lease_each_ping_checks_the_clusters_id(member, ping):
    member.answers["lease"] = 403
    ping()
    member.answers["kube-system"] = {"metadata": {"uid": "us-id"}}
    assert ping()


@pytest.mark.parametrize(
    ("change", "tasks"),
    [({"version": {"gitVersion": "v2"}}, [True, False]), ({"lease": 503}, [True, True])],
)
def test_a_thorough_ping_notices_an_upgrade_and_repeats_a_failure(member, ping, change, tasks):
    member.answers |= change
    assert [ping(is_thorough=True) for _ in tasks] == tasks
