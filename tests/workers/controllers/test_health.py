"""Unchecked copies, users' rules and the cause of a failure, as the clusters store them."""

from dataclasses import replace

import pytest
import yaml

from kubeferry.apis.health import CopyHealth, Health
from kubeferry.apis.policy import Policy
from kubeferry.apis.settings import Settings
from kubeferry.clusters.connections import Connections
from kubeferry.engine import assessment, inspection
from kubeferry.fleet.waiting.policy import PolicyWaiter
from kubeferry.kinds import pod_health
from kubeferry.kube.client import Client
from kubeferry.kube.errors import Unavailable
from kubeferry.kube.kubeconfig import Kubeconfig
from kubeferry.modes.propagation.types import PROPAGATION
from tests.support import objects
from tests.support.controllers import MEMBERS
from tests.support.installation import condition

WEB = objects.deployment("shop")
WIDGET = objects.manifest("example.com/v1", "Widget", "shop", "w", spec={"size": 1})
POLICY = objects.propagation("shop", objects.named(WEB), objects.type_of(WIDGET), clusters=MEMBERS)
CANARY = {"name": "canary", "clusters": ["eu"]}
GROUP = {"apiVersion": "example.com/v1"}
PASSWORD = {"name": "PASSWORD", "value": "hunter2"}
#: Longer than any grace period.
LATER = 200


def place(controllers, *others, **spec):
    controllers.apply(WEB, WIDGET, *others, POLICY | {"spec": POLICY["spec"] | spec})
    controllers.run(LATER)


def status(controllers):
    return controllers.hub.get(POLICY)["status"]


def healthy(controllers):
    found = condition(controllers.hub.get(POLICY), "Healthy")
    return found["status"], found["reason"]


def hub_rules(text):
    return objects.configmap("kubeferry-system", "kubeferry-health-rules", {"rules.yaml": text})


def copy_writes(controllers):
    writes = (each for name in MEMBERS for each in controllers.clusters[name].writes)
    return [each for each in writes if each.resource != "leases"]


def judge_all_as(monkeypatch, health):
    assess = assessment.assess
    monkeypatch.setattr(assessment, "assess", lambda *given: replace(assess(*given), health=health))


@pytest.fixture
def waiter(controllers, monkeypatch, tmp_path):
    def connect(name):
        path = tmp_path / f"{name}.yaml"
        path.write_text((tmp_path / "hub").read_text().replace("hub", name))
        return Client(Kubeconfig.find(str(path), ""), name)

    def start():
        monkeypatch.setattr(Connections, "verified", lambda _, it, __: connect(it.name))
        policy = Policy(PROPAGATION, controllers.hub.get(POLICY))
        return PolicyWaiter(connect("hub"), Settings(), 0, policy, with_health=True)

    return start


def test_an_unchecked_copy_blocks_nothing_and_its_type_is_named(controllers, waiter):
    place(controllers, rollout={"stages": [CANARY]})
    controllers.run(LATER)
    assert healthy(controllers) == ("True", "Unchecked")
    assert status(controllers)["clusters"][0] == objects.counts(
        "ap", synced=2, healthy=1, unchecked=1, revision=1, stage="(rest)", version="1"
    )
    message = condition(controllers.hub.get(POLICY), "Healthy")["message"]
    assert "Widget.example.com" in message
    assert "spec.health.rules" in message
    waiting = waiter()
    assert (waiting.awaited(), waiting.unchecked_types) == ("", ["Widget.example.com"])
    controllers.forget_requests()
    controllers.run(LATER)
    assert [each.writes for each in controllers.clusters.values()] == [[]] * 4


def test_strict_waits_for_an_unchecked_copy_and_names_it_at_the_deadline(controllers, waiter):
    place(controllers, health={"strict": True}, rollout={"stages": [CANARY]})
    assert controllers.holders(WEB) == ["eu"]
    controllers.run(600)
    (entry,) = status(controllers)["rollout"]["history"]
    assert (entry["outcome"], entry["failure"]["kind"]) == ("Paused", "Widget")
    # Without a retry, a failed rollout would hold the clusters even after its removal.
    retry = {"annotations": {"kubeferry.dev/rollout-request": "retry 1"}}
    controllers.edit(POLICY, {"metadata": retry, "spec": {"rollout": None}})
    controllers.run(LATER)
    assert healthy(controllers) == ("False", "Unchecked")
    assert "health.strict is set" in waiter().awaited()


@pytest.mark.parametrize(("is_strict", "phase"), [(False, "Complete"), (True, "Soaking")])
def test_a_moment_as_unchecked_restarts_only_a_strict_soak(controllers, is_strict, phase):
    def report(status):
        controllers.eu.edit(WIDGET, {"status": status}, "operator")
        controllers.run(0)

    ready = {"observedGeneration": 1, "conditions": [{"type": "Ready", "status": "True"}]}
    rollout = {"stages": [CANARY | {"soakSeconds": 300}]}
    place(
        controllers, health={"strict": is_strict}, rollout=rollout, placement={"clusters": ["eu"]}
    )
    report(ready)
    controllers.run(50)
    for _ in range(6):
        report({"conditions": None, "unheardOf": 1})
        report(ready)
        controllers.run(50)
    assert status(controllers)["rollout"]["phase"] == phase


@pytest.mark.parametrize(
    ("is_strict", "replicas", "available"), [(False, 0, "True"), (True, 1, "False")]
)
def test_only_strict_holds_back_a_share_and_the_sources_status(
    controllers, monkeypatch, is_strict, replicas, available
):
    judge_all_as(monkeypatch, CopyHealth(Health.UNCHECKED, "no Pod has tried it"))
    spec = {"resources": [objects.named(WEB)], "health": {"strict": is_strict}}
    place(
        controllers, split=[{"weights": [{"clusters": ["eu"]}]}], sourceStatus="Aggregate", **spec
    )
    controllers.edit(POLICY, {"spec": {"split": [{"weights": [{"clusters": ["us"]}]}]}})
    assert controllers.eu.get(WEB)["spec"]["replicas"] == replicas
    conditions = controllers.hub.get(WEB)["status"]["conditions"]
    assert {each["type"]: each["status"] for each in conditions}["Available"] == available


def test_wait_sits_out_a_grace_period_that_the_status_does_not_show(
    controllers, monkeypatch, waiter
):
    place(controllers)
    waiting = waiter()
    with monkeypatch.context() as patch:
        judge_all_as(patch, CopyHealth(Health.PROGRESSING, "it has not reported yet", recheck_in=5))
        assert "it has not reported yet" in waiting.awaited()
    assert waiting.awaited() == ""


def test_types_are_named_even_if_none_of_their_copies_is_listed(controllers):
    others = [objects.deployment("shop", name=f"web{number}") for number in range(7)]
    controllers.stalled = set(MEMBERS)
    place(controllers, *others, resources=[objects.type_of(WEB), objects.type_of(WIDGET)])
    assert {each["kind"] for each in status(controllers)["unhealthy"]} == {"Deployment"}
    assert status(controllers)["uncheckedTypes"] == ["Widget.example.com"]
    controllers.hub.remove(WIDGET)
    controllers.run()
    assert "uncheckedTypes" not in status(controllers)


def test_a_cause_does_not_quote_the_environment_of_a_packed_workload(controllers):
    web = objects.deployment("shop", "web", [objects.container(env=[PASSWORD])])
    packed = objects.secret("shop", "app", {"all.yaml": yaml.safe_dump(web)})
    policy = objects.from_manifests("shop", packed, clusters=["eu"])
    controllers.stalled = set(MEMBERS)
    controllers.apply(packed, policy)
    refusal = {"type": "ReplicaFailure", "status": "True", "message": "denied: hunter2 is plain"}
    controllers.eu.edit(web, {"status": {"conditions": [refusal]}}, "kube-controller-manager")
    controllers.run()
    assert status(controllers)["unhealthy"][0]["message"].endswith("denied: *** is plain")


@pytest.mark.parametrize(
    ("spec", "is_owned", "expected"),
    [
        ({"existingSecret": "login"}, False, "***"),
        ({"users": [{"passwordSecretRef": {"name": "login", "key": "a"}}]}, False, "***"),
        ({"valuesFrom": [{"kind": "Secret", "name": "login"}]}, False, "***"),
        ({}, True, "***"),
        ({"database": {"name": "login"}}, False, "hunter%402"),
    ],
)
def test_an_operators_message_hides_the_secrets_of_its_object(
    controllers, spec, is_owned, expected
):
    controllers.apply(WEB, WIDGET | {"spec": spec}, POLICY)
    owner = {"uid": controllers.eu.get(WIDGET)["metadata"]["uid"]}
    login = objects.secret("shop", "login", {"password": "hunter@2", "port": "5432"})
    login["metadata"]["ownerReferences"] = [owner] if is_owned else []
    controllers.eu.add(login)
    said = {"phase": "Failed", "message": "cannot use app:hunter%402 on 5432"}
    controllers.eu.edit(WIDGET, {"status": said}, "operator")
    controllers.run(LATER)
    assert status(controllers)["unhealthy"][0]["message"].endswith(f"app:{expected} on 5432")


def test_a_namespaced_policy_cannot_test_a_guess_at_another_namespaces_secret(controllers):
    reference = {"secretRef": {"namespace": "bank", "name": "login"}}
    controllers.apply(WEB, WIDGET | {"spec": reference}, POLICY)
    controllers.eu.add(objects.namespace("bank"))
    controllers.eu.add(objects.secret("bank", "login", {"password": "hunter2"}))
    controllers.eu.edit(WIDGET, {"status": {"phase": "Failed", "message": "hunter2"}}, "operator")
    controllers.run(LATER)
    assert status(controllers)["unhealthy"][0]["message"].endswith("hunter2")


def test_a_suspended_policy_does_not_report_its_last_health_as_current(controllers):
    place(controllers, resources=[objects.named(WEB)])
    controllers.edit(POLICY, {"spec": {"suspend": True}})
    assert healthy(controllers) == ("Unknown", "Unknown")
    assert status(controllers)["clusters"][0] == objects.counts(
        "ap", synced=1, unknown=1, version="1"
    )
    assert "suspended" in status(controllers)["unhealthy"][0]["message"]


def test_a_wait_names_the_workload_that_a_stage_waits_for(controllers, waiter):
    place(controllers, resources=[objects.named(WEB)], rollout={"stages": [CANARY]})
    controllers.faults["web:2"] = "hangs"
    controllers.edit(WEB, objects.with_image(2))
    assert "waits for eu; Deployment shop/web on eu: " in waiter().awaited()


def test_a_suspended_policy_is_quiet_and_is_assessed_again_once_resumed(controllers):
    controllers.apply(WEB, WIDGET, POLICY)
    controllers.edit(POLICY, {"spec": {"suspend": True}})
    controllers.run(20)
    assert healthy(controllers) == ("Unknown", "Unknown")
    controllers.forget_requests()
    controllers.run(10)
    assert not controllers.hub.requests
    controllers.edit(POLICY, {"spec": {"suspend": False}})
    assert healthy(controllers) == ("True", "Unchecked")


def test_the_hubs_rules_take_effect_at_once_and_write_no_copy(controllers):
    place(controllers)
    controllers.forget_requests()
    failing = hub_rules(yaml.safe_dump([GROUP | {"failed": "true", "current": "true"}]))
    controllers.apply(failing)
    assert healthy(controllers) == ("False", "Degraded")
    controllers.edit(failing, hub_rules("- {apiVersion: example.com/v1, current: '1 +'}"))
    assert (healthy(controllers), controllers.reason(POLICY)) == (("Unknown", "Unknown"), "Synced")
    assert "rules.yaml[0].current does not compile" in status(controllers)["warnings"][0]
    controllers.hub.remove(failing)
    controllers.run()
    assert healthy(controllers) == ("True", "Unchecked")
    assert not copy_writes(controllers)


def test_a_missed_deadline_names_a_copy_that_the_status_does_not_list(controllers):
    others = [objects.deployment("shop", name=f"web{number}") for number in range(20)]
    rollout = {"stages": [{"name": "canary", "clusters": ["us"]}], "progressDeadlineSeconds": 60}
    spec = {"resources": [objects.type_of(WEB)], "placement": {"clusters": ["eu", "us"]}}
    place(controllers, *others, rollout=rollout, **spec)
    controllers.stalled = {"eu", "us"}
    for each in (WEB, *others):
        controllers.eu.edit(each, {"status": {"availableReplicas": 0}}, "kube-controller-manager")
    controllers.edit(WEB, objects.with_image(2))
    assert {each["cluster"] for each in status(controllers)["unhealthy"]} == {"eu"}
    controllers.run(100)
    rollout = status(controllers)["rollout"]
    failure = rollout["history"][1]["failure"]
    late, _, cause = failure.pop("message").partition(": ")
    assert (rollout["phase"], late) == ("RollingBack", "not healthy within 60 s")
    assert failure == {"cluster": "us", "kind": "Deployment", "namespace": "shop", "name": "web"}
    assert cause
    assert rollout["message"].endswith(f"us was {late}: Deployment shop/web: {cause}")


def test_the_cause_of_a_failure_outlives_the_rollback_and_the_next_revision(controllers):
    image = "spec.template.spec.containers[0].image"
    rule = objects.type_of(WEB) | {"failed": f"{image} == 'web:bad'", "current": "true"}
    spec = {"resources": [objects.named(WEB)], "health": {"rules": [rule]}}
    place(controllers, rollout={"stages": [CANARY]}, **spec)
    controllers.edit(WEB, objects.with_image("bad"))
    cause = f"it failed on eu: Deployment shop/web: {rule['failed']} holds"
    told = {each["reason"]: each["message"] for each in controllers.hub.all("Event")}
    assert told["RollingBack"].endswith(cause)
    assert condition(controllers.hub.get(POLICY))["message"].endswith(cause)
    controllers.edit(WEB, objects.with_image(3))
    history = status(controllers)["rollout"]["history"]
    assert [each.get("failure", {}).get("cluster") for each in history] == [None, "eu", None]


def test_pods_are_watched_only_on_clusters_that_have_an_unfinished_revision(
    controllers, monkeypatch
):
    watched, assess = {}, assessment.assess

    def record(planned, *others):
        watched[planned.desired.target.cluster] = planned.desired.health.watches_pods
        return assess(planned, *others)

    monkeypatch.setattr(assessment, "assess", record)
    rollout = {"stages": [CANARY | {"soakSeconds": 100}]}
    config = objects.configmap("shop")
    place(controllers, config, rollout=rollout, resources=[*map(objects.named, (WEB, config))])
    # Only the ConfigMap changes, so the Deployments' last assessments could seem to hold.
    watched.clear()
    controllers.edit(config, {"data": {"new": "value"}})
    assert watched == {"eu": True}
    controllers.run(LATER)
    # The rollout's end assesses no copy again.
    assert (watched, controllers.reason(POLICY)) == (dict.fromkeys(MEMBERS, True), "Synced")
    controllers.eu.edit(WEB, {"status": {"collisionCount": 1}}, "kube-controller-manager")
    controllers.run()
    assert watched == {"eu": False, "us": True, "ap": True}


def test_a_message_is_left_out_while_its_secrets_cannot_be_read(controllers, monkeypatch):
    def fail(*_):
        raise Unavailable("later")

    controllers.apply(WEB, WIDGET, POLICY)
    with monkeypatch.context() as patch:
        patch.setattr(inspection, "quotable_values", fail)
        controllers.eu.edit(WIDGET, {"status": {"phase": "Failed", "message": "oops"}}, "operator")
        controllers.run(LATER)
        assert "oops" not in str(status(controllers))
    controllers.run(LATER)
    assert status(controllers)["unhealthy"][0]["message"].endswith("oops")


def test_a_pods_error_hides_the_secrets_of_its_workload(controllers, monkeypatch):
    reading = objects.container() | {"envFrom": [{"secretRef": {"name": "login"}}]}
    controllers.eu.add(objects.secret("shop", "login", {"password": "hunter2"}))
    monkeypatch.setattr(pod_health, "judge", lambda *_: CopyHealth(Health.DEGRADED, "bad hunter2"))
    controllers.stalled = {"eu"}
    controllers.apply(objects.deployment("shop", containers=[reading]), POLICY)
    controllers.run(LATER)
    assert status(controllers)["unhealthy"][0]["message"] == "bad ***"
