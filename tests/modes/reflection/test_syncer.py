"""The hub's namespace `shop` is reflected into `shop-home` on `eu`."""

import pytest

from tests.support import objects

SOURCE, PVC = objects.configmap("shop"), objects.claim("shop")
SHOP, HOME = objects.namespace("shop"), objects.namespace("shop-home")
TYPES = [objects.CONFIGMAPS, objects.SERVICES, objects.type_of(PVC)]


def reflection(*namespaces, name="policy", **spec):
    return objects.reflection(name, *namespaces, **{"resources": TYPES} | spec)


POLICY = reflection("shop")


def copy_of(controllers, source):
    return controllers.eu.get(objects.moved(source, "shop-home"))


def names(cluster, kind="ConfigMap"):
    return ["{namespace}/{name}".format(**each["metadata"]) for each in cluster.all(kind)]


def annotated(name, annotation):
    annotations = {f"kubeferry.dev/{annotation}-reflection": "true"}
    return objects.configmap("shop", name, metadata={"annotations": annotations})


def test_only_the_listed_types_of_the_listed_namespaces_are_copied(controllers):
    others = objects.namespace("other"), objects.configmap("other"), objects.secret("shop")
    controllers.apply(SOURCE, objects.configmap("shop", "kube-root-ca.crt"), *others, POLICY)
    assert (names(controllers.eu), names(controllers.eu, "Secret")) == (["shop-home/conf"], [])
    assert not controllers.us.writes
    status = controllers.hub.get(POLICY)["status"]
    assert status["namespaces"] == [{"name": "shop", "remote": "shop-home"}]
    assert controllers.reason(POLICY) == "Synced"


def test_the_remote_namespace_gets_only_the_pod_security_labels(controllers):
    level = {"pod-security.kubernetes.io/enforce": "restricted"}
    controllers.hub.edit(SHOP, {"metadata": {"labels": level | {"team": "a"}}})
    controllers.apply(POLICY)
    labels = controllers.eu.get(HOME)["metadata"]["labels"]
    assert labels == level | {"kubeferry.dev/hub": "this-hub"}


def test_a_namespace_is_reflected_while_its_labels_match(controllers):
    controllers.apply(SOURCE, reflection(namespaceSelector={"matchLabels": {"far": "yes"}}))
    assert not controllers.eu.get(HOME)
    controllers.edit(SHOP, {"metadata": {"labels": {"far": "yes"}}})
    assert copy_of(controllers, SOURCE)
    controllers.edit(SHOP, {"metadata": {"labels": {"far": "no"}}})
    assert (copy_of(controllers, SOURCE), controllers.eu.get(HOME)) == (None, None)


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({}, ["allowed", "conf"]),
        ({"mode": "AllowList"}, ["allowed"]),
        ({"resources": [objects.CONFIGMAPS | {"mode": "AllowList"}]}, ["allowed"]),
    ],
)
def test_annotations_leave_objects_out_or_let_them_in(controllers, spec, expected):
    sources = SOURCE, annotated("allowed", "allow"), annotated("skipped", "skip")
    controllers.apply(*sources, reflection("shop", **spec))
    assert names(controllers.eu) == [f"shop-home/{name}" for name in expected]


def test_addresses_are_dropped_and_storage_classes_are_mapped(controllers):
    service = objects.service("shop", clusterIP="10.0.0.9", externalIPs=["192.0.2.1"])
    pvcs = [objects.claim("shop", name, storageClassName=name) for name in ("fast", "unmapped")]
    controllers.apply(service, *pvcs, reflection("shop", storageClasses={"fast": "ssd"}))
    assert not copy_of(controllers, service)["spec"].keys() & {"clusterIP", "externalIPs"}
    classes = [copy_of(controllers, each)["spec"].get("storageClassName") for each in pvcs]
    assert classes == ["ssd", None]


def test_an_event_about_a_copy_comes_back_to_its_source(controllers):
    controllers.apply(PVC, POLICY)
    controllers.eu.add(objects.event(copy_of(controllers, PVC), "ProvisioningFailed"))
    controllers.run()
    assert controllers.events(PVC) == ["ProvisioningFailed"]


def test_a_pvcs_copy_is_deleted_with_its_source(controllers):
    controllers.apply(PVC, POLICY)
    assert copy_of(controllers, PVC)
    controllers.hub.remove(PVC)
    controllers.run()
    assert not copy_of(controllers, PVC)


@pytest.mark.parametrize("holds", ["only copies", "a PVC's copy", "the member's own object"])
def test_a_deleted_policy_deletes_the_namespace_only_if_nothing_is_lost(controllers, holds):
    controllers.apply(SOURCE, *[PVC] * (holds == "a PVC's copy"), POLICY)
    if holds == "the member's own object":
        controllers.eu.add(objects.secret("shop-home"))
    controllers.hub.start_deleting(POLICY)
    controllers.run(30)
    assert (controllers.hub.get(POLICY), copy_of(controllers, SOURCE)) == (None, None)
    assert bool(controllers.eu.get(HOME)) == (holds != "only copies")
    assert bool(copy_of(controllers, PVC)) == (holds == "a PVC's copy")


def test_the_older_reflection_keeps_a_remote_namespace_that_two_want(controllers):
    newer = reflection("other", name="newer", remoteNamespace="shop-home")
    others = objects.namespace("other"), objects.configmap("other", "intruder")
    controllers.apply(SOURCE, *others, POLICY, newer)
    assert [*map(controllers.reason, (POLICY, newer))] == ["Synced", "NamespaceConflict"]
    assert names(controllers.eu) == ["shop-home/conf"]


@pytest.mark.parametrize(
    ("policy", "reason"),
    [
        (reflection("shop", "other", remoteNamespace="one"), "NamespaceConflict"),
        (reflection("shop", resources=[objects.type_of(objects.pod(""))]), "KindNotAllowed"),
        (reflection("shop", resources=[objects.type_of(SHOP)]), "KindNotAllowed"),
    ],
)
def test_an_invalid_policy_says_why(controllers, policy, reason):
    controllers.apply(policy)
    assert controllers.reason(policy) == reason


def test_the_nodes_taint_is_restored_even_if_it_is_removed_during_a_reconcile(controllers):
    hub, node, theirs = controllers.hub, objects.node("kubeferry-eu"), {"key": "theirs"}
    for cluster in (hub, controllers.eu):
        cluster.kinds["Node"] = "v1", False
    controllers.apply(reflection("shop", pods=True))
    ours = hub.get(node)["spec"]["taints"]
    # The plan reads the Node first, and the write reads it again.
    hub.before("get", lambda: None, "nodes")
    hub.before("get", lambda: hub.edit(node, {"spec": {"taints": [theirs]}}), "nodes")
    controllers.edit(node, {"metadata": {"labels": {"touched": "yes"}}})
    assert hub.get(node)["spec"]["taints"] == [theirs, *ours]
