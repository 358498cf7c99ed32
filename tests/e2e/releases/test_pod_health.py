"""Causes are found in the Pods that the real controllers make."""

import time

import pytest

from tests.support import objects
from tests.support.objects import container, deployment, named, propagation, with_image


def test_each_kind_is_degraded_by_its_cause(ferry, hub, eu, ns, kubelets):
    kubelets.head_start = 65
    migration = objects.job(ns, "migrate", backoffLimit=0)
    migration["spec"]["template"]["spec"]["containers"] = [container(image="web:fail")]
    needy = container(envFrom=[{"configMapRef": {"name": "absent"}}])
    causes = [
        (deployment(ns, containers=[container(image="web:bad")]), '"web:bad" (not found)'),
        (deployment(ns, "needy", [needy]), 'configmap "absent" not found'),
        (
            deployment(ns, "db", [container(image="web:oom")]) | {"kind": "StatefulSet"},
            "Pod db-0: container web: CrashLoopBackOff: exit code 137 (OOMKilled)",
        ),
        (migration, "container web: exit code 1"),
    ]
    sources = [source for source, _ in causes]
    policy = propagation(ns, *map(named, sources), clusters=["eu"])
    ferry.place(policy, *sources)

    def has_all_causes(live):
        said = [it["message"] for it in live["status"]["unhealthy"] if it["health"] == "Degraded"]
        return all(any(each.endswith(cause) for each in said) for _, cause in causes)

    hub.awaits(policy, has_all_causes)
    (job_run,) = (each for each in kubelets.ran if "job-name" in each.labels)
    assert (job_run.key.cluster, job_run.status["phase"]) == ("eu", "Failed")
    assert not eu.client.transport.clock.is_stale
    assert eu.client.transport.clock.now() == pytest.approx(time.time(), abs=3)


def test_a_daemonset_is_judged_by_its_current_pods(ferry, hub, eu, ns, kubelets):
    kubelets.head_start = 65
    agent = deployment(ns, containers=[container(image="web:crash")]) | {"kind": "DaemonSet"}
    del agent["spec"]["replicas"]
    policy = propagation(ns, named(agent), clusters=["eu"])
    node = eu.create(objects.node(ns))
    try:
        eu.patch(node, {"spec": {"taints": None}})
        ferry.place(policy, agent)
        assert "exit code 1" in ferry.reports(policy, "Degraded", "Healthy")["message"]
        hub.patch(agent, with_image(2))
        ferry.reports(policy, "Healthy", "Healthy")
    finally:
        eu.delete(node)


def test_a_refusal_to_create_pods_is_named(ferry, hub, eu, ns):
    limits = [{"type": "Container", "max": {"cpu": "1"}}]
    eu.create(objects.namespace(ns))
    eu.create(objects.manifest("v1", "LimitRange", ns, "small", spec={"limits": limits}))
    large = [container(resources={"limits": {"cpu": "2"}})]
    sources = [deployment(ns, "web", large), deployment(ns, "db", large) | {"kind": "StatefulSet"}]
    policy = propagation(ns, *map(named, sources), clusters=["eu"])
    ferry.place(policy, *sources)
    cause = "FailedCreate: forbidden: maximum cpu usage per Container is 1, but limit is 2"
    hub.awaits(policy, lambda it: [c["message"] for c in it["status"]["unhealthy"]] == [cause] * 2)


def test_restarts_fail_a_rollout_while_the_counters_look_fine(ferry, ns, kubelets):
    # The Pod has just come up after its fourth restart, and stays ready for 8 s.
    kubelets.head_start = 4 * 14
    web = deployment(ns, containers=[container(image="web:flap")])
    stages = [{"name": "canary", "soakSeconds": 3}]
    policy = propagation(ns, named(web), clusters=["eu"], rollout={"stages": stages})
    ferry.place(policy, web, reason="Paused")
    assert "CrashLoopBackOff: exit code 1" in ferry.gate(policy, expect=1).stderr


def test_what_nothing_uses_yet_blocks_nothing(ferry, hub, eu, ns, kubelets):
    late = {"provisioner": "example.com/disk", "volumeBindingMode": "WaitForFirstConsumer"}
    disk = eu.create(objects.manifest("storage.k8s.io/v1", "StorageClass", "", ns, **late))
    claim = objects.claim(ns, storageClassName=ns)
    database = deployment(ns, updateStrategy={"type": "OnDelete"}) | {"kind": "StatefulSet"}
    policy = propagation(ns, named(claim), named(database), clusters=["eu"])
    ferry.place(policy, claim, database)
    ferry.reports(policy, "Healthy", "Healthy")
    hub.patch(database, with_image("bad"))
    hub.awaits(policy, lambda it: "no Pod has tried its current template" in str(it["status"]))
    eu.delete(disk)
