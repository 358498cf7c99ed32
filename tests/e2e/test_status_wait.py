"""`status --wait` passes only on what is true now, and says at once what needs a person."""

import json
import signal

from kubeferry.clusters.connections import Connections
from kubeferry.kube.errors import Unreachable
from tests.support import objects
from tests.support.objects import CONFIGMAPS, configmap, propagation


def gives_up(ferry):
    return ferry.cli("status", "--wait", "--timeout=0", expect=1).stderr


def fails_at_once(ferry):
    done = ferry.cli("status", "--wait", "--timeout=30", "-o", "json", expect=1)
    assert "gave up" not in done.stderr
    return json.loads(done.stdout)


def test_it_does_not_pass_because_nothing_is_running(ferry, hub, eu, ns):
    source, doomed = configmap(ns), configmap(ns, "doomed")
    ferry.place(propagation(ns, CONFIGMAPS), source, doomed)
    with ferry.stopped(how=signal.SIGKILL):
        ferry.cli("status", "--wait")
        eu.patch(source, {"data": dict.fromkeys(source["data"], "drifted")})
        assert f"{ns}/conf on eu: it is yet to be updated" in gives_up(ferry)
        eu.delete(source)
        assert f"{ns}/conf on eu: it is yet to be created" in gives_up(ferry)
        hub.patch(source, {"data": {"new": "value"}})
        hub.delete(doomed)
        late = ferry.cli("status", "--wait", "--timeout=0", "-o", "json", expect=1)
        assert json.loads(late.stdout)["policies"][0]["reason"] == "Synced"
        assert "is not in sync" in json.loads(late.stdout)["error"]
    ferry.cli("status", "--wait", "--timeout=60")
    assert eu.get(source)["data"]["new"] == "value"
    assert eu.get(doomed) is None


def test_a_member_that_is_away_fails_it_unless_it_is_suspended(ferry, hub, eu, proxy, ns):
    source, policy = configmap(ns), propagation(ns, CONFIGMAPS)
    ferry.place(policy, source)
    with proxy.hanging():
        assert "cannot compare the copies" in gives_up(ferry)
        assert ferry.reports(policy, "ClusterNotReady")["clusters"] == [
            objects.counts("eu", synced=1, healthy=1),
            objects.counts("us", pending=1, unknown=1),
        ]
        ferry.edit(objects.remote_cluster("us"), suspend=True)
        hub.patch(source, {"data": {"new": "value"}})
        ferry.reports(policy, "ClusterSuspended")
        ferry.cli("status", "--wait", "--timeout=30")
        assert eu.get(source)["data"]["new"] == "value"
    ferry.edit(objects.remote_cluster("us"), suspend=False)
    ferry.reports(policy, "Synced")


def test_it_fails_at_once_on_a_mistake_or_a_refusal(ferry, hub, eu, ns):
    policy = propagation(ns, CONFIGMAPS, clusters=("eu", "nope"))
    ferry.place(policy, reason="UnknownCluster")
    report = fails_at_once(ferry)
    assert "nope" in report["error"]
    assert report["policies"][0]["reason"] == "UnknownCluster"

    ferry.edit(policy, placement={"clusters": ["eu"]})
    eu.create(objects.namespace(ns))
    eu.create(configmap(ns))
    hub.create(configmap(ns))
    assert "an object of this name exists" in fails_at_once(ferry)["error"]


def test_without_a_route_to_the_members_it_asks_the_workers(ferry, hub, eu, ns, monkeypatch):
    def no_route(*_):
        raise Unreachable("cannot reach eu")

    source = configmap(ns)
    ferry.place(propagation(ns, CONFIGMAPS), source)
    monkeypatch.setattr(Connections, "verified", no_route)
    with ferry.stopped("watch"):
        hub.patch(source, {"data": {"k": "new"}})
        ferry.cli("status", "--wait", "--timeout=30")
        assert eu.get(source)["data"] == {"k": "new"}
    with ferry.stopped("worker"):
        assert "gave up" in ferry.cli("status", "--wait", "--timeout=2", expect=1).stderr
