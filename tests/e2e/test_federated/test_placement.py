"""Which clusters get a federated object, and when its copies are held."""

from itertools import product

from kubeferry.modes.federated.types import TYPE_CONFIG
from tests.support import examples, kubefed, objects
from tests.support.kubefed import (
    MANAGED,
    federated,
    federated_namespace,
    on,
    place,
    propagates,
)
from tests.support.objects import configmap, deployment, namespace, remote_cluster
from tests.support.waiting import eventually


def test_a_replica_scheduling_preference_divides_the_replicas(ferry, hub, eu, us, fns):
    def has(cluster, replicas):
        cluster.awaits(web, lambda live: live["spec"]["replicas"] == replicas)

    web = deployment(fns, paused=True)
    spec = {"targetKind": "FederatedDeployment", "totalReplicas": 9}
    spec["clusters"] = {"eu": {"weight": 1, "maxReplicas": 2}, "*": {"weight": 1}}
    kind = "scheduling.kubefed.io/v1alpha1", "ReplicaSchedulingPreference"
    source = place(hub, federated(web, on("eu")), eu=None)
    preference = hub.create(objects.manifest(*kind, fns, "web", spec=spec))
    has(eu, 2)
    has(us, 7)
    hub.patch(preference, {"spec": {"totalReplicas": 2}})
    has(us, 1)
    hub.patch(preference, {"spec": {"intersectWithClusterSelector": True}})
    us.loses(web)
    has(eu, 2)
    hub.delete(source)
    hub.loses(source)


def test_each_default_type_is_placed_and_then_nothing_is_written(
    ferry, hub, eu, fns, quiet, forget
):
    replica_set = deployment(fns, "set") | {"kind": "ReplicaSet"}
    sloppy = deployment(fns)
    sloppy["spec"] |= {"noSuchField": 1, "replicas": 0}
    sloppy["spec"]["template"]["metadata"]["creationTimestamp"] = None
    replica_set["spec"]["replicas"] = 0
    targets = [
        objects.manifest("rbac.authorization.k8s.io/v1", "ClusterRole", "", fns, rules=[]),
        configmap(fns, labels={"app": "web"}),
        sloppy,
        objects.ingress(fns),
        objects.job(fns, suspend=True),
        replica_set,
        objects.manifest("v1", "Secret", fns, "creds", stringData={"k": "v"}),
        objects.manifest("v1", "ServiceAccount", fns, "app"),
        objects.service(fns),
    ]
    for target in targets:
        live = place(hub, federated(target), eu=None, us=None)
        assert live["metadata"]["finalizers"] == ["kubefed.io/sync-controller"]
        assert eu.get(target)["metadata"]["labels"][MANAGED] == "true"
        assert not hub.get(target)
    assert eu.get(configmap(fns))["metadata"]["labels"]["app"] == "web"
    own = hub.get(kubefed.type_config("deployments.apps"))["status"]
    assert own["propagationController"] == "Running"
    ferry.cli("status", "--wait")
    with quiet():
        forget()
        ferry.cli("install", "--kubefed")
    assert ferry.cli("diff").stdout == ""


def test_many_federated_objects_that_vanish_unseen_are_held(ferry, hub, eu, us, fns):
    targets = [configmap(fns, f"c{number}") for number in range(12)]
    sources = [hub.create(federated(each)) for each in targets]
    for source in sources:
        propagates(hub, source, eu=None, us=None)
    with ferry.stopped():
        for source in sources:
            hub.patch(source, {"metadata": {"finalizers": None}})
            hub.delete(source)
    config = kubefed.type_config("configmaps")
    hub.awaits(config, lambda live: TYPE_CONFIG.status_of(live)["pruneHeld"] == ["eu", "us"])
    advice = "kubeferry prune federatedtypeconfig/configmaps"
    eventually(lambda: any(advice in each["message"] for each in ferry.events(config)))
    ferry.resync()
    assert all(member.get(each) for member, each in product((eu, us), targets))
    ferry.cli("resync", "--prune", "--wait")
    assert not any(member.get(each) for member, each in product((eu, us), targets))
    hub.awaits(config, lambda live: "pruneHeld" not in TYPE_CONFIG.status_of(live))


def test_a_namespace_with_a_members_pvc_is_held_after_a_typo(ferry, hub, eu, us, fns):
    theirs = eu.create(objects.claim(fns))
    source, config = federated_namespace(fns), kubefed.type_config("namespaces")
    typo = {"clusterSelector": {"matchLabels": {"region": "typo"}}}
    hub.patch(source, {"spec": {"placement": typo}})
    us.awaits(namespace(fns), lambda live: live["metadata"]["deletionTimestamp"])
    # Every test shares the config, so its Events may be about another test's namespace.
    why = f"would also delete persistentvolumeclaims {fns}/data"
    hub.awaits(config, lambda live: why in str(TYPE_CONFIG.status_of(live)))
    assert "on eu: the copy is not wanted" in ferry.told(source, "PruneHeld")
    ferry.resync()
    assert eu.get(namespace(fns))["status"]["phase"] == "Active"

    ferry.cli("prune", "federatedtypeconfig/namespaces")
    eu.loses(theirs)


def test_the_example(ferry, hub, eu, us):
    assert examples.preview(ferry, "federated.yaml") == {
        f"{cluster}: {copy}"
        for cluster in ("eu", "us")
        for copy in ("namespaces store", "deployments.apps store/web")
    }
    examples.apply(ferry, "federated.yaml")
    assert [each.awaits(deployment("store"))["spec"]["replicas"] for each in (eu, us)] == [2, 5]
    assert not hub.get(deployment("store"))


def test_the_hubs_namespace_is_the_source_of_a_federated_one(ferry, hub, eu, fns):
    hub.label(namespace(fns), team="shop")
    eu.awaits(namespace(fns), lambda live: live["metadata"]["labels"]["team"] == "shop")
    misnamed = federated_namespace(fns) | {"metadata": {"name": "other", "namespace": fns}}
    place(hub, misnamed, "ComputePlacementFailed")
    assert not eu.get(namespace("other"))
    hub.delete(misnamed)

    hub.delete(federated_namespace(fns))
    eu.awaits(namespace(fns), lambda live: live["status"]["phase"] == "Terminating")
    assert hub.get(namespace(fns))["status"]["phase"] == "Active"
    # `us` never finishes deleting a namespace, so uninstalling has to remove this finalizer.
    eventually(lambda: "WaitingForRemoval" in str(hub.get(federated_namespace(fns))["status"]))


def test_placement(ferry, hub, eu, us, ns):
    target = configmap(ns)
    source = place(hub, federated(target), "NamespaceNotFederated")
    assert f"FederatedNamespace {ns}/{ns}" in ferry.told(source, "NamespaceNotFederated")
    assert f"FederatedConfigMap/{ns}/conf  NamespaceNotFederated" in ferry.cli("status").stdout
    hint = f"kubeferry trace federatedconfigmaps.types.kubefed.io/conf -n {ns}"
    assert hint in ferry.cli("trace", "cm/conf", "-n", ns).stdout
    assert "there is no FederatedNamespace" in ferry.cli(*hint.split()[1:]).stdout
    space = hub.create(federated_namespace(ns, on("eu")))
    propagates(hub, source, eu=None)
    hub.patch(space, {"spec": {"placement": on("eu", "us")}})
    propagates(hub, source, eu=None, us=None)

    regional = {"matchLabels": {"region": "eu"}}
    for placement, expected in [
        ({"clusters": None, "clusterSelector": regional}, {"eu"}),
        (on("us", "mars") | {"clusterSelector": regional}, {"us"}),
        ({"clusters": []}, set()),
        ({"clusters": None, "clusterSelector": {"matchLabels": None}}, {"eu", "us"}),
        (None, set()),
    ]:
        hub.patch(source, {"spec": {"placement": placement}})
        status = propagates(hub, source)["status"]
        assert {each["name"] for each in status.get("clusters", ())} == expected
        assert {member.name for member in (eu, us) if member.get(target)} == expected


def test_a_cluster_that_is_not_ready_is_left_alone_and_the_others_go_on(
    ferry, hub, eu, us, proxy, fns
):
    target = configmap(fns)
    source = place(hub, federated(target))
    elsewhere = place(hub, federated(configmap(fns, "eu-only"), on("eu")))
    ferry.edit(remote_cluster("us"), health={"timeoutSeconds": 1, "failureThreshold": 1})
    with proxy.hanging():
        ferry.reports(remote_cluster("us"), "Unreachable")
        hub.patch(source, {"spec": {"template": {"data": {"k": "new"}}}})
        propagates(hub, source, "CheckClusters", eu=None, us="ClusterNotReady")
        assert (eu.get(target)["data"], us.get(target)["data"]) == ({"k": "new"}, {"k": "v"})
        for each in (source, elsewhere):
            hub.delete(each)
        hub.loses(elsewhere)
        propagates(hub, source, "CheckClusters", us="ClusterNotReady")
    hub.loses(source)
    assert not us.get(target)
