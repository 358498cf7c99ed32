"""What a release must not remove or create too early, and what a rollback has to repair."""

import pytest

from tests.support import objects
from tests.support.objects import configmap, container, deployment, from_manifests, manifest, stored
from tests.support.waiting import eventually

ADMISSION = "admissionregistration.k8s.io/v1"
STAGES = {"stages": [{"name": "canary", "clusters": ["eu"]}]}


def reading(ns, name, image="web:1"):
    uses = container(image=image, envFrom=[{"configMapRef": {"name": name}}])
    return deployment(ns, containers=[uses])


def pods(cluster, ns):
    return cluster.list(objects.pod(ns))


def reaches(hub, policy, phase, revision):
    def is_there(live):
        rollout = live["status"]["rollout"]
        return (rollout["phase"], rollout["revision"]) == (phase, revision)

    return hub.awaits(policy, is_there)["status"]["rollout"]


@pytest.fixture
def install(ferry, hub, ns, kubelets):
    def installed(*manifests, namespace=ns, clusters=("eu",), **spec):
        store = hub.create(stored(ns, *manifests))
        policy = hub.create(from_manifests(namespace, store, name=ns, clusters=clusters, **spec))
        ferry.gate(policy)
        return policy

    return installed


def test_a_configmap_stays_while_it_is_used(ferry, hub, eu, ns, install):
    old, new = configmap(ns, "conf-1"), configmap(ns, "conf-2")
    service = objects.service(ns)
    policy = install(service, old, reading(ns, "conf-1"))

    def release(*manifests):
        hub.patch(stored(ns), stored(ns, service, *manifests))

    def says(words):
        eventually(lambda: words in ferry.reports(policy, "Withdrawing")["message"])

    debug = eu.create(objects.pod(ns, "debug", **reading(ns, "conf-1")["spec"]["template"]["spec"]))
    release(new, reading(ns, "conf-2"))
    says(f"pods {ns}/debug still refers to it")
    assert eu.get(old)
    eu.delete(debug)
    # The old ReplicaSet still refers to it, with no replicas.
    eu.loses(old)

    release(reading(ns, "conf-2"))
    says(f"deployments.apps {ns}/web still refers to it")
    assert "still refers to it" in ferry.gate(policy, expect=1, timeout=1).stderr
    assert eu.get(new)

    eu.create(objects.pod(ns, "debug", **reading(ns, "conf-2")["spec"]["template"]["spec"]))
    hub.delete(policy)
    hub.loses(policy)
    assert not eu.get(new)


def test_configuration_restarts_pods_and_cannot_be_removed_under_them(hub, eu, us, ns, install):
    web, service = reading(ns, "conf"), objects.service(ns)
    only_us = {"clusters": ["us"], "target": {"kind": "ConfigMap"}}
    policy = install(
        *(service, web, configmap(ns)),
        clusters=("eu", "us"),
        rollout=STAGES | {"restartOnConfigChange": True},
        overrides=[only_us | {"mergePatch": {"data": {"k": "fixed"}}}],
    )
    before = {each.name: each.get(web)["spec"]["template"] for each in (eu, us)}
    (first,), start = pods(eu, ns), len(eu.requests())
    hub.patch(stored(ns), stored(ns, service, web, configmap(ns, data={"k": "new"})))
    reaches(hub, policy, "Complete", 2)
    eu.loses(objects.pod(ns, first["metadata"]["name"]))
    assert us.get(web)["spec"]["template"] == before["us"] != before["eu"]
    written = [
        each["objectRef"]["resource"]
        for each in eu.requests()[start:]
        if each["verb"] == "patch" and "dryRun" not in each["requestURI"]
        if "serviceaccount:kubeferry" in each["user"]["username"]
    ]
    assert written.index("configmaps") < written.index("deployments")

    hub.patch(stored(ns), stored(ns, service, web))
    failure = reaches(hub, policy, "RolledBack", 3)["history"]
    assert f"the release removes it, but Deployment {ns}/web needs it" in str(failure)
    assert eu.get(configmap(ns))
    assert us.get(configmap(ns))


def test_a_rollback_undoes_what_would_block_it(ferry, hub, eu, ns, group, kubelets, install):
    def database(image):
        return deployment(ns, "db", [container(image=image)], replicas=2) | {"kind": "StatefulSet"}

    def widget(version):
        return manifest(f"{group}/{version}", "Widget", ns, "w", spec={"for": version})

    definition = objects.crd(group, status=False)
    good = [definition, widget("v1"), configmap(ns), database("web:1")]
    policy = install(*good, namespace="", rollout=STAGES)
    serving = eu.get(objects.pod(ns, "db-0"))["metadata"]["uid"]

    newer = objects.crd(group, versions=("v2", "v1"), status=False)
    newer["spec"]["versions"][1]["served"] = False
    frozen = configmap(ns, data={"k": "bad"}, immutable=True)
    rule = {"apiGroups": ["apps"], "apiVersions": ["*"], "resources": ["statefulsets"]}
    checks = {
        "matchConstraints": {
            "resourceRules": [rule | {"operations": ["UPDATE"]}],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": ns}},
        },
        "validations": [{"expression": "object.spec.template.spec.containers[0].image != 'web:1'"}],
    }
    binding = {"policyName": ns, "validationActions": ["Deny"]}
    guard = [
        manifest(ADMISSION, "ValidatingAdmissionPolicy", "", ns, spec=checks),
        manifest(ADMISSION, "ValidatingAdmissionPolicyBinding", "", ns, spec=binding),
    ]
    kubelets.head_start = 65
    hub.patch(stored(ns), stored(ns, newer, widget("v2"), frozen, database("web:bad"), *guard))
    reaches(hub, policy, "RolledBack", 2)

    assert [each["spec"]["containers"][0]["image"] for each in pods(eu, ns)] == ["web:1"] * 2
    assert eu.get(objects.pod(ns, "db-0"))["metadata"]["uid"] == serving
    assert f"deleted Pod {ns}/db-1" in ferry.told(policy, "DriftRepaired")
    assert eu.get(frozen)["data"] == configmap(ns)["data"]
    assert eu.get(widget("v1"))["spec"] == {"for": "v1"}
    versions = eu.get(definition)["spec"]["versions"]
    assert [(each["name"], each["storage"]) for each in versions] == [("v2", True), ("v1", False)]
    assert not any(map(eu.get, guard))


def test_a_webhook_waits_for_a_pod_behind_its_service(ferry, hub, eu, ns, group, kubelets):
    rule = {"apiGroups": [group], "apiVersions": ["*"], "resources": ["*"], "operations": ["*"]}
    webhook = {"name": f"check.{group}", "rules": [rule], "sideEffects": "None"}
    webhook |= {"admissionReviewVersions": ["v1"]}
    webhook |= {"clientConfig": {"service": {"namespace": ns, "name": "web"}}}
    hooks = manifest(ADMISSION, "ValidatingWebhookConfiguration", "", ns, webhooks=[webhook])
    # Like an operator that is ready only once it has found its webhook configuration.
    web = deployment(ns, containers=[container(image="web:unready")])
    store = hub.create(stored(ns, hooks, web, objects.service(ns, selector={"app": "web"})))
    kubelets.stalled.add("eu")
    policy = hub.create(from_manifests("", store, name=ns, clusters=["eu"]))
    awaited = f"it waits for a ready Pod of web behind Service {ns}/web"
    hub.awaits(policy, lambda live: awaited in str(live["status"]["conditions"]))
    assert not eu.get(hooks)
    kubelets.head_start = 30
    kubelets.stalled.clear()
    eu.awaits(hooks)
