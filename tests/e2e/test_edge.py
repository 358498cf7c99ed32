"""Members that the hub cannot dial, across the network namespaces of `tests/support/edge.py`."""

import errno
import itertools
import signal
import socket
from datetime import UTC, datetime, timedelta

import pytest

from kubeferry.core.ports import LOOPBACK
from kubeferry.sandbox.kubelet import Kubelet
from kubeferry.tunnel.keepalive import SILENCE_SECONDS
from tests.support import objects
from tests.support.charts import MIGRATION, App, hook, workload
from tests.support.edge import FACTORY, INGRESS, PROXY, PUBLIC, SERVE, SHOP, edge_network
from tests.support.log_server import log_server
from tests.support.objects import CONFIGMAPS, configmap, propagation, remote_cluster
from tests.support.rollouts import reaches
from tests.support.waiting import eventually

SITES = ("shop", "factory")
SOURCE = configmap("till")
POLICY = propagation("till", CONFIGMAPS, clusters=SITES)

_edits = itertools.count()


@pytest.fixture(scope="module")
def joined(audited):
    """Both sites, joined as the how-to says, with one source in sync."""
    with edge_network(audited) as edge:
        for site, variables in ((edge.shop, {}), (edge.factory, {"HTTPS_PROXY": edge.proxy_url})):
            manifest = edge.cli("join", site.name, "--agent", "--image=kubeferry:test").stdout
            site.run_agent(manifest, **variables)
        edge.ferry.place(POLICY, objects.namespace("till"), SOURCE)
        yield edge


@pytest.fixture
def edge(joined):
    yield joined
    print(logs := joined.logs())
    assert "Traceback" not in logs


def carries_an_edit(edge, *sites):
    data = {"k": str(next(_edits))}
    edge.hub.patch(SOURCE, {"data": data})
    for site in sites or (edge.shop, edge.factory):
        site.awaits(SOURCE, lambda copy: copy["data"] == data)


def reconnect(edge, *targets):
    """Drops the agents' connections, and waits until both have dialled the first target."""
    edge.link.targets = targets
    edge.link.connections.clear()
    edge.link.drop()
    eventually(lambda: {(SHOP, targets[0]), (PROXY[0], targets[0])} <= {*edge.link.connections})
    carries_an_edit(edge)


def dial(address):
    with socket.socket() as probe:
        probe.settimeout(5)
        return probe.connect_ex(address)


def test_copies_reach_members_that_the_hub_cannot_dial(edge):
    for site in (edge.shop, edge.factory):
        with edge.internet.entered():
            assert dial((site.address, site.port)) == 0
        assert dial((site.address, site.port)) == errno.ENETUNREACH
        assert dial((LOOPBACK, site.port)) == errno.ECONNREFUSED
    carries_an_edit(edge)


def test_an_agent_whose_only_way_out_is_an_http_proxy_uses_it(edge):
    with edge.factory.network.entered():
        assert dial(PUBLIC) == errno.ENETUNREACH
    clients = {client for client, _ in edge.link.connections}
    assert PROXY[0] in clients
    assert FACTORY not in clients
    carries_an_edit(edge, edge.factory)
    assert "hunter2" not in edge.logs()


def test_an_ingress_that_terminates_tls_carries_the_tunnel_and_cannot_read_it(edge, monkeypatch):
    seen = bytearray()
    monkeypatch.setattr(edge.behind_ingress, "tap", seen.extend)
    reconnect(edge, INGRESS)
    # A WebSocket masks only what its client sends, so the hub's messages show as they are.
    assert b'"nonce"' in seen
    for hidden in ("/namespaces/till", edge.ferry.stored("shop").user["token"]):
        assert hidden.encode() not in seen


def test_agents_move_to_the_other_replica_when_theirs_is_killed(edge):
    reconnect(edge, SERVE, INGRESS)
    edge.ferry.stop("serve", how=signal.SIGKILL)
    try:
        carries_an_edit(edge)
    finally:
        edge.start_replicas("serve")


def test_commands_work_for_a_user_who_reaches_only_the_hub_and_the_servers_url(edge):
    reconnect(edge, INGRESS)
    # The commands get the replica that holds no agent.
    edge.link.targets = [SERVE]
    listed = edge.cli("get", "configmap/conf", "-n", "till").stdout.splitlines()[1:]
    assert sorted(line.split()[0] for line in listed) == sorted(SITES)
    edge.cli("wait", "propagation/policy", "-n", "till")
    edge.cli("diff", "-n", "till")

    shop = edge.shop
    with shop.network.entered(), log_server(shop.sandbox) as kubelet, kubelet.node(shop, "till"):
        pod = shop.create(objects.pod("till", nodeName="till"))
        said = edge.cli("logs", "pod/web", "-n", "till", "--cluster=shop").stdout
        shop.delete(pod, grace=0)
    assert "web of till/web" in said


def test_a_staged_release_completes_over_a_slow_link_that_keeps_dropping(edge):
    def chart(version):
        before = hook("app", "migrate", MIGRATION, f"{version}-done", deleted="hook-succeeded")
        after = hook("app", "warm", "post-install,post-upgrade", f"{version}-done")
        return before, workload("app", "web", version), after

    edge.hub.create(objects.namespace("app"))
    stages = [{"name": "canary", "clusters": ["shop"]}]
    app = App(edge.ferry, "app", clusters=SITES, rollout={"stages": stages})
    clients = {site.name: site.client for site in (edge.shop, edge.factory)}
    with Kubelet(clients, "app") as kubelet:
        drops = edge.link.drops
        with edge.link.flapping(round_trip=0.2, every=5):
            app.release(*chart(1))
            reaches(edge.hub, app.policy, "Complete", 1)
        assert edge.link.drops >= drops + 3
        edge.ferry.reports(app.policy, "Synced")
        edge.ferry.resync()
    ran = [(each.key.cluster, *each.images) for each in kubelet.ran]
    images = ("migrate:1-done", "web:1", "warm:1-done")
    assert ran == [(site, image) for site in SITES for image in images]


def test_a_silently_dead_link_is_reported_with_its_time_and_changes_no_copy(edge):
    shop = edge.shop
    carries_an_edit(edge)
    edge.ferry.reports(remote_cluster("shop"), "Reachable")
    copy, writes, began = shop.get(SOURCE), len(shop.writes()), datetime.now(UTC)
    with edge.link.silent(SHOP):
        ready = edge.ferry.reports(remote_cluster("shop"), "AgentDisconnected")
        carries_an_edit(edge, edge.factory)
        edge.ferry.reports(POLICY, "ClusterNotReady")
        assert (shop.get(SOURCE), len(shop.writes())) == (copy, writes)
        assert edge.ferry.queue.unreachable_clusters() == {"shop"}
    since = ready["agent"]["disconnectedSince"]
    # It is when the agent was last heard, and not when the silence was noticed.
    assert abs(datetime.fromisoformat(since) - began) < timedelta(seconds=SILENCE_SECONDS * 0.75)
    assert ready["message"].endswith(f"disconnected since {since}")
    edge.link.drop()
    shop.awaits(SOURCE, lambda it: it["data"] == edge.hub.get(SOURCE)["data"])
    assert shop.get(SOURCE)["metadata"]["uid"] == copy["metadata"]["uid"]
