"""Preflight, waves and pruning, with real controllers on the members."""

import pytest

from tests.support import objects
from tests.support.charts import MIGRATION, App, annotated, hook, image_of, workload
from tests.support.kube import Refused
from tests.support.objects import configmap
from tests.support.waiting import eventually

ADMISSION = "admissionregistration.k8s.io/v1"
CANARY = {"name": "canary", "clusters": ["eu"]}


def dry_runs(cluster, ns):
    uris = (each["requestURI"] for each in cluster.requests())
    return [uri for uri in uris if "dryRun" in uri and f"/{ns}/" in uri]


@pytest.fixture
def admission(eu, ns):
    """`eu` refuses ConfigMaps of this namespace that have the key `banned`."""
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]}
    spec = {
        "matchConstraints": {
            "resourceRules": [rule | {"operations": ["CREATE", "UPDATE"]}],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": ns}},
        },
        "validations": [{"expression": "!has(object.data.banned)", "message": "no such key"}],
    }
    binding = {"policyName": ns, "validationActions": ["Deny"]}
    made = [
        eu.create(objects.manifest(ADMISSION, f"ValidatingAdmissionPolicy{kind}", "", ns, spec=it))
        for kind, it in (("", spec), ("Binding", binding))
    ]

    def is_enforced():
        try:
            eu.delete(eu.create(configmap(ns, "probe", {"banned": "yes"})))
        except Refused:
            return True
        return False

    yield lambda: eventually(is_enforced)
    for each in made:
        eu.delete(each)


def test_a_release_that_would_be_refused_changes_nothing(ferry, eu, ns, kubelets, quiet, admission):
    def chart(version, data=None):
        migrate = hook(ns, "migrate", MIGRATION, f"{version}-done")
        return workload(ns, "web", version), configmap(ns, data=data), migrate

    app = App(ferry, ns, clusters=["eu"])
    app.release(*chart(1))
    ferry.gate(app.policy)
    admission()
    with quiet(eu):
        web, *rest = chart(2, {"k": "new"})
        web["spec"]["selector"]["matchLabels"]["tier"] = "front"
        app.release(web, *rest)
        said = ferry.gate(app.policy, expect=1).stderr
        assert "spec.selector" in said
        assert "immutablePolicy: Recreate" in said

        app.release(*chart(2, {"banned": "yes"}))
        ferry.hub.awaits(app.policy, lambda it: "no such key" in str(it["status"]["conditions"]))
        assert app.steps() == {"eu": "Preflight"}

    app.release(*chart(2))
    ferry.gate(app.policy)
    ran = [each.images[0] for each in kubelets.ran]
    assert ran == ["migrate:1-done", "web:1", "migrate:2-done", "web:2"]


def test_an_object_whose_crd_and_namespace_come_with_it_is_checked_once_they_are_there(
    ferry, eu, ns, group
):
    home, definition = f"{ns}-own", objects.crd(group)
    schema = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    schema["properties"] = {"size": {"type": "integer"}}
    first, settings = (objects.namespace(home), definition), configmap(home)
    widget = objects.manifest(f"{group}/v1", "Widget", home, "one", size="large")
    app = App(ferry, ns, is_cluster_wide=True, clusters=["eu"], health={"enabled": False})
    app.release(widget, settings, *first)
    ferry.hub.awaits(app.policy, lambda it: "size" in str(it["status"]["conditions"]))
    assert all(map(eu.get, first))
    assert not eu.get(settings)

    app.release(widget | {"size": 3}, settings, *first)
    ferry.reports(app.policy, "Synced")
    assert (eu.get(widget)["size"], eu.get(settings)["data"]) == (3, settings["data"])


def test_a_wave_waits_until_the_one_before_is_healthy(ferry, eu, ns, kubelets):
    database = annotated(workload(ns, "db", 1), {"kubeferry.dev/wave": "-1"})
    web = workload(ns, "web", 1)
    app = App(ferry, ns, clusters=["eu"])
    kubelets.stalled.add("eu")
    app.release(web, database)
    eu.awaits(database)
    ferry.hub.awaits(app.policy, lambda it: "wave -1" in str(it["status"]["conditions"]))
    ferry.resync()
    assert not eu.get(web)
    kubelets.stalled.clear()
    ferry.gate(app.policy)
    assert [each.images[0] for each in kubelets.ran] == ["db:1", "web:1"]


@pytest.mark.parametrize("spec", [{}, {"rollout": {"stages": [CANARY]}}], ids=["plain", "staged"])
def test_a_renamed_workload_serves_on_until_its_successor_is_healthy(ferry, eu, ns, kubelets, spec):
    def chart(suffix, tag):
        web = workload(ns, f"web{suffix}", tag)
        database = workload(ns, f"db{suffix}", tag, objects.statefulset)
        # With these, the prune guard does not hold the removal as a large one.
        return web, database, configmap(ns, "a"), configmap(ns, "b")

    old = (*chart("", 1)[:2], objects.claim(ns, "data-db-0"))
    app = App(ferry, ns, clusters=["eu"], deletionPolicy="Delete", **spec)
    app.release(*chart("", 1))
    ferry.gate(app.policy)
    versions = [eu.get(each)["metadata"]["resourceVersion"] for each in old]

    kubelets.head_start = 600
    app.release(*chart("2", "bad"))
    ferry.gate(app.policy, expect=1)
    if spec:
        ferry.reports(app.policy, "RolledBack")
    ferry.resync()
    assert [eu.get(each)["metadata"]["resourceVersion"] for each in old] == versions

    app.release(*chart("3", 3))
    ferry.gate(app.policy)
    for each in (*old, chart("2", "bad")[0]):
        eu.loses(each)


def test_data_is_pruned_only_once_the_rollout_is_complete(ferry, eu, us, ns, kubelets):
    data, extra, unchanged = objects.claim(ns), configmap(ns), configmap(ns, "unchanged")
    rollout = {"stages": [CANARY, {"name": "prod", "clusters": ["us"]}]}
    app = App(ferry, ns, deletionPolicy="Delete", rollout=rollout)
    app.release(workload(ns, "web", 1), unchanged, data, extra)
    for cluster in (eu, us):
        cluster.set_status(cluster.awaits(data), phase="Bound")
    ferry.gate(app.policy)

    kubelets.stalled.add("us")
    app.release(workload(ns, "web", 2), unchanged)
    eu.loses(extra)
    us.awaits(objects.deployment(ns), lambda it: image_of(it) == "web:2")
    ferry.resync()
    assert us.get(extra)
    assert "deletionTimestamp" not in eu.get(data)["metadata"]
    kubelets.stalled.clear()
    ferry.gate(app.policy)
    for cluster in (eu, us):
        cluster.loses(data)


def test_a_policy_that_needs_no_steps_sends_no_dry_run(ferry, hub, eu, ns):
    sources, manifest = [configmap(ns, name) for name in "ab"], configmap(ns, "c")
    app = App(ferry, ns, "single", clusters=["eu"])
    ferry.place(objects.propagation(ns, *map(objects.named, sources), clusters=["eu"]), *sources)
    app.release(manifest)
    ferry.reports(app.policy, "Synced")

    edit = {"data": {"k": "new"}}
    app.release(manifest | edit)
    for source in sources:
        hub.patch(source, edit)
    for each in (*sources, manifest):
        eu.awaits(each, lambda it: it["data"] == edit["data"])
    assert dry_runs(eu, ns) == []
