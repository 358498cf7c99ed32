"""What Redis remembers turns false: a cluster is restored or rebuilt, or Redis evicts keys."""

import base64
from contextlib import contextmanager

import pytest
import urllib3

from kubeferry.sandbox.sandbox import ClusterPlan, Sandbox
from tests.support import objects
from tests.support.charts import App, as_hook
from tests.support.installation import Installation, condition
from tests.support.kube import Kube
from tests.support.objects import CONFIGMAPS, configmap, deployment, propagation, replace_op
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def own():
    """A sandbox of its own, since no other test could share this etcd or Redis."""
    with Sandbox([ClusterPlan("hub"), ClusterPlan("eu")]) as sandbox:
        ferry = Installation(sandbox, Kube(sandbox, "hub"))
        ferry.start("watch", "worker")
        ferry.cli("join", "eu", "--member-context=eu")
        ferry.edit(objects.remote_cluster("eu"), health={"intervalSeconds": 1})
        yield ferry, ferry.hub, Kube(sandbox, "eu")
        print(ferry.logs())


def ask_etcd(sandbox, method, **arguments):
    reply = urllib3.request("POST", f"{sandbox.etcd_url}/v3/kv/{method}", json=arguments)
    assert reply.status == 200, reply.data
    return reply.json()


def keys_of(name):
    ends = {"key": f"/{name}/", "range_end": f"/{name}/~"}
    return {end: base64.b64encode(text.encode()).decode() for end, text in ends.items()}


def back_up(sandbox, name):
    return ask_etcd(sandbox, "range", **keys_of(name))["kvs"]


def restore(sandbox, name, backup):
    with sandbox.api_server_killed(name):
        ask_etcd(sandbox, "deleterange", **keys_of(name))
        for entry in backup:
            ask_etcd(sandbox, "put", key=entry["key"], value=entry["value"])


def scale(cluster, obj, replicas):
    return cluster.patch(obj, {"spec": {"replicas": replicas}})["metadata"]["generation"]


def test_generations_that_repeat_after_a_restore_hide_no_change(own):
    ferry, hub, eu = own
    hub.create(objects.namespace("shop"))
    edited, drifted = (deployment("shop", name, replicas=1) for name in ("edited", "drifted"))
    conf = configmap("shop", data={"by": "source"})
    overridden = propagation("shop", CONFIGMAPS, name="overridden", clusters=["eu"])
    apps = propagation("shop", objects.type_of(edited), clusters=["eu"])
    ferry.place(apps, edited, drifted)
    ferry.place(overridden, conf)

    def override(value):
        ferry.edit(overridden, overrides=[{"jsonPatch": [replace_op("/data/by", value)]}])

    scale(hub, drifted, 2)
    eu.awaits(drifted, lambda live: live["spec"]["replicas"] == 2)
    member_backup = back_up(ferry.sandbox, "eu")
    scale(hub, drifted, 3)
    hub_backup = back_up(ferry.sandbox, "hub")
    source_generation = scale(hub, edited, 2)
    override("lost")
    ferry.cli("status", "--wait")
    copy_generation = eu.get(drifted)["metadata"]["generation"]

    with ferry.stopped():
        restore(ferry.sandbox, "hub", hub_backup)
        assert scale(hub, edited, 7) == source_generation
        override("restored")
    eu.awaits(edited, lambda live: live["spec"]["replicas"] == 7)
    eu.awaits(conf, lambda live: live["data"] == {"by": "restored"})
    ferry.cli("status", "--wait")

    with ferry.stopped():
        restore(ferry.sandbox, "eu", member_backup)
        assert scale(eu, drifted, 9) == copy_generation
    eu.awaits(drifted, lambda live: live["spec"]["replicas"] == 3)


@contextmanager
def evicting(redis):
    """Leaves Redis less memory than it uses, so that it evicts some of the keys."""
    redis.config_set("maxmemory-policy", "allkeys-random")
    try:
        while not redis.info("stats")["evicted_keys"]:
            redis.config_set("maxmemory", redis.info("memory")["used_memory"] - 50_000)
        yield
    finally:
        redis.config_set("maxmemory", 0)
        redis.config_set("maxmemory-policy", "noeviction")


def test_no_policy_is_ready_while_redis_evicts_and_all_catches_up_afterwards(own):
    ferry, hub, eu = own
    hub.create(objects.namespace("many"))
    sources = [configmap("many", f"conf-{number}") for number in range(60)]
    policy = propagation("many", CONFIGMAPS, clusters=["eu"])
    ferry.place(policy, *sources)
    uids = {each["metadata"]["uid"] for each in eu.list(sources[0])}
    with evicting(ferry.redis):
        assert "maxmemory-policy noeviction" in ferry.reports(policy, "RedisEvicting")["message"]
        for each in sources:
            hub.patch(each, {"data": {"new": "value"}})
    ferry.cli("status", "--wait", "--timeout=60")
    eventually(lambda: condition(hub.get(policy))["message"] == "60 copies in sync")
    copies = eu.list(sources[0])
    assert {each["metadata"]["uid"] for each in copies} == uids
    assert all(each["data"]["new"] == "value" for each in copies)


def test_a_member_that_was_rebuilt_empty_is_not_in_step_until_it_is_joined_again(own):
    ferry, hub, eu = own
    hub.create(objects.namespace("rebuilt"))
    source, policy = configmap("rebuilt"), propagation("rebuilt", CONFIGMAPS, clusters=["eu"])
    ferry.place(policy, source)
    hub.create(objects.namespace("chart"))
    setup = as_hook(configmap("chart", "setup"), "pre-install")
    app = App(ferry, "chart", clusters=["eu"])
    app.release(setup, configmap("chart"))
    ferry.gate(app.policy)
    restore(ferry.sandbox, "eu", [])
    ferry.reports(policy, "ClusterNotReady")
    ferry.cli("join", "eu", "--member-context=eu")
    ferry.cli("status", "--wait", "--timeout=60")
    assert eu.get(source)
    assert eu.get(setup), "the install hook has not run again"
