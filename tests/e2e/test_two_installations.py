"""A second installation is told about the first, and harms nothing."""

import json
import signal
import subprocess
import sys
from dataclasses import replace

import pytest
from celery import Celery
from redis import Redis

from kubeferry.apis.remotecluster import Cluster
from kubeferry.clusters import claims
from kubeferry.clusters.hub import Hub
from kubeferry.core.keys import SERVICE_ACCOUNTS, Key
from kubeferry.kube.client import Client
from kubeferry.state.queue.receipts import read_receipt
from tests.support.installation import RBAC, Installation
from tests.support.kube import Kube
from tests.support.objects import (
    CONFIGMAPS,
    configmap,
    manifest,
    namespace,
    propagation,
    remote_cluster,
)
from tests.support.waiting import eventually

SYSTEM = "kubeferry-system"
ELSEWHERE = "ManagedByAnotherHub"


def lease_of(hub_id):
    return manifest("coordination.k8s.io/v1", "Lease", SYSTEM, claims.lease_key("", hub_id).name)


@pytest.fixture(scope="module")
def standby(installation, sandbox, audited):
    """Another hub with the first one's ID, and a Redis database of its own."""
    with sandbox.extra_clusters(audited("standby")):
        cluster = Kube(sandbox, "standby")
        cluster.create(namespace(SYSTEM))
        cluster.create(configmap(SYSTEM, "kubeferry-hub", {"id": installation.id}))
        yield Installation(sandbox, cluster, database=7)


@pytest.fixture
def second(standby):
    yield standby
    standby.stop(*standby.running)
    print(standby.logs())
    assert "Traceback" not in standby.logs()


def test_a_second_hub_stays_out_of_the_first_ones_redis_database(ferry, second, hub, eu, ns):
    source, shared = configmap(ns), f"--redis-url={ferry.redis_url}"
    ferry.place(propagation(ns, CONFIGMAPS), source)
    named = f"in use by hub {ferry.id} (cluster {ferry.id}, at {hub.client.kubeconfig.server})"
    second.start("watch", "worker", redis_url=ferry.redis_url)
    eventually(lambda: named in second.logs("watch") and named in second.logs("worker"))

    for number in range(6):
        if number % 2:
            ferry.redis.flushdb()
        data = {"k": str(number)}
        hub.patch(source, {"data": data})
        eu.awaits(source, lambda copy, data=data: copy["data"] == data)
    assert named in second.cli("check", shared, expect=1).output
    assert named in second.cli("resync", "--prune", shared, expect=1).output
    assert named in json.loads(second.cli("status", "-ojson", shared).stdout)["queue"]["error"]
    assert "ok      Redis" in ferry.cli("check").output
    assert "working again" not in second.logs()


def test_a_standby_writes_nothing_until_the_first_hub_is_gone(ferry, second, hub, spare, third, ns):
    policy = propagation(ns, CONFIGMAPS, clusters=["third"])
    source, only_on_first = configmap(ns), configmap(ns, "more")
    ferry.edit(third, health={"intervalSeconds": 1})
    spare.awaits(lease_of(ferry.id), lambda lease: lease["spec"]["leaseDurationSeconds"] == 12)
    ferry.place(policy, source, only_on_first)
    before = len(spare.writes())

    # Its policy is there before its first ping, as after a restore.
    second.cli("join", "third", "--member-context=spare")
    second.edit(third, health={"intervalSeconds": 1})
    for obj in (namespace(ns), configmap(ns, data={"k": "standby"}), policy):
        second.hub.create(obj)
    second.start("watch", "worker")
    assert f"(cluster {ferry.id}, at" in second.reports(third, ELSEWHERE)["message"]
    second.reports(policy, "ClusterNotReady")
    assert "third cannot be read" in second.cli("resync", "--prune", "--wait", expect=1).output
    eventually(lambda: sum(verb == "update" for verb, _ in spare.writes()[before:]) >= 2)
    assert [uri for _, uri in spare.writes()[before:] if "/leases/" not in uri] == []

    paused = [ferry.running[name] for name in ("watch", "worker")]
    try:
        for process in paused:
            process.send_signal(signal.SIGSTOP)
        spare.awaits(source, lambda copy: copy["data"] == {"k": "standby"})
        second.reports(policy, "Synced")
        before = len(spare.writes())
        hub.patch(source, {"data": {"k": "late"}})
    finally:
        for process in paused:
            process.send_signal(signal.SIGCONT)
    ferry.reports(third, ELSEWHERE)
    ferry.reports(policy, "ClusterNotReady")

    assert "another hub with this ID manages third" in ferry.cli("unjoin", "third").output
    assert [uri for _, uri in spare.writes()[before:] if "/leases/" not in uri] == []
    second.hub.patch(source, {"data": {"k": "still"}})
    spare.awaits(source, lambda copy: copy["data"] == {"k": "still"})
    second.cli("unjoin", "third")
    assert spare.get(lease_of(ferry.id)) is None


def claim_on(client, hub_id, cluster_id):
    return claims.MemberClaim(client, Hub(hub_id, cluster_id, b""), f"hub {cluster_id}")


def test_only_a_challenge_that_the_holder_could_have_answered_ends_its_lease(ferry, eu, ns):
    cluster = Cluster(remote_cluster("eu", secretRef={"name": "eu"}))
    first, other = (claim_on(eu.client, ns, name) for name in ("a", "b"))
    overdue = {claims.CHALLENGED_AT: "2020-01-01T00:00:00Z"}
    first.attend(cluster, was_reachable=True)
    with pytest.raises(claims.ManagedElsewhere, match="managed by hub a"):
        other.guarded(cluster).delete(eu.key(configmap("default")), {})

    eu.annotate(lease_of(ns), overdue)
    other.attend(Cluster(cluster.obj | {"spec": cluster.obj["spec"] | {"suspend": True}}), True)
    for was_reachable in (False, True):
        with pytest.raises(claims.ManagedElsewhere):
            other.attend(cluster, was_reachable)
    eu.annotate(lease_of(ns), overdue)
    other.attend(cluster, was_reachable=True)
    assert eu.get(lease_of(ns))["spec"]["holderIdentity"] == "b"


def test_credentials_without_rights_to_the_lease_still_write(ferry, eu, ns):
    cluster = Cluster(remote_cluster("eu", secretRef={"name": "eu"}))
    subject = {"kind": "ServiceAccount", "namespace": ns, "name": "narrow"}
    role = {"apiGroup": RBAC.split("/")[0], "kind": "ClusterRole", "name": "cluster-admin"}
    eu.create(namespace(ns))
    eu.create(manifest("v1", "ServiceAccount", ns, "narrow"))
    eu.create(manifest(RBAC, "RoleBinding", ns, "narrow", subjects=[subject], roleRef=role))
    token = eu.client.request_token(Key("eu", SERVICE_ACCOUNTS, ns, "narrow"), 600)["token"]
    narrow = claim_on(Client(replace(eu.client.kubeconfig, user={"token": token}), "eu"), ns, "a")

    narrow.attend(cluster, was_reachable=True)
    narrow.guarded(cluster).create(eu.key(configmap(ns)), configmap(ns))
    assert eu.get(configmap(ns))
    assert eu.get(lease_of(ns)) is None


def test_tasks_arrive_and_another_apps_broker_is_left_alone(ferry):
    theirs = ferry.redis_url[:-1] + "13"
    other_app = Redis.from_url(theirs)
    other_app.lpush("celery", "theirs")
    exported = {"CELERY_BROKER_URL": theirs, "KUBEFERRY_REDIS_URL": f"{theirs}?db=0"}
    usual = ferry.environment
    with ferry.stopped("worker"):
        ferry.environment = usual | exported
        try:
            ferry.start("worker3")
            call = [sys.executable, "-m", "celery", "-A", "kubeferry", "call", "kubeferry.resync"]
            task_id = subprocess.check_output(call, env=ferry.environment, text=True).strip()
            eventually(lambda: read_receipt(ferry.store, task_id))
            with Celery(broker=ferry.redis_url, set_as_current=False) as plain:
                sent = plain.send_task("kubeferry.resync")
            eventually(lambda: read_receipt(ferry.store, sent.id))
        finally:
            ferry.environment = usual
            ferry.stop("worker3")
    assert other_app.keys() == [b"celery"]
    assert other_app.lrange("celery", 0, -1) == [b"theirs"]
