"""KubeFed's manifests, on a hub that has never had KubeFed."""

from itertools import product

import pytest
import yaml

from kubeferry.apis.marks import HUB_LABEL
from kubeferry.modes.federated.manifests import DEFAULT_TYPES
from kubeferry.modes.federated.types import TYPE_CONFIG
from tests.support import examples, kubefed, objects
from tests.support.kubefed import MANAGED, federated, federated_namespace, on, overrides, propagates
from tests.support.objects import configmap, deployment, namespace, remote_cluster
from tests.support.waiting import eventually


@pytest.fixture(scope="module", autouse=True)
def installed(installation, eu, us):
    installation.cli("install", "--kubefed")
    installation.cli("status", "--wait")
    yield
    kubefed.uninstall(installation)
    # Its copies stay, and a later installation would find them without their sources.
    for member, served in product((eu, us), DEFAULT_TYPES):
        kind = {"apiVersion": served.gvr.api_version, "kind": served.kind}
        for copy in member.list(kind, f"{MANAGED}=true"):
            member.label(copy, **{HUB_LABEL: None})


@pytest.fixture
def fns(ferry, hub, ns):
    """A namespace that is federated to every member."""
    propagates(hub, hub.create(federated_namespace(ns)), eu=None, us=None)
    return ns


def place(hub, obj, reason=None, **codes):
    return propagates(hub, hub.create(obj), reason, **codes)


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
    assert "kubeferry prune federatedtypeconfig/configmaps" in ferry.told(config, "PruneHeld")
    ferry.resync()
    assert all(member.get(each) for member, each in product((eu, us), targets))
    ferry.cli("resync", "--prune", "--wait")
    assert not any(member.get(each) for member, each in product((eu, us), targets))
    hub.awaits(config, lambda live: "pruneHeld" not in TYPE_CONFIG.status_of(live))


def test_a_namespace_with_a_members_claim_is_held_after_a_typo(ferry, hub, eu, us, fns):
    theirs = eu.create(objects.claim(fns))
    source, config = federated_namespace(fns), kubefed.type_config("namespaces")
    typo = {"clusterSelector": {"matchLabels": {"region": "typo"}}}
    hub.patch(source, {"spec": {"placement": typo}})
    us.awaits(namespace(fns), lambda live: live["metadata"]["deletionTimestamp"])
    assert f"would also delete persistentvolumeclaims {fns}/data" in ferry.told(config, "PruneHeld")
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
    ferry.edit(remote_cluster("us"), health={"timeoutSeconds": 3, "failureThreshold": 3})


def test_a_bad_override_keeps_the_copies_and_spares_its_neighbours(ferry, hub, eu, us, fns):
    target, replicas = deployment(fns), {"path": "/spec/replicas", "value": 5}
    del target["spec"]["replicas"]
    source = place(hub, federated(target, overrides=overrides("us", replicas)))
    assert [each.get(target)["spec"]["replicas"] for each in (eu, us)] == [1, 5]

    hub.patch(
        source, {"spec": {"overrides": overrides("us", {"path": "/spec/no/such", "value": 1})}}
    )
    propagates(hub, source, "CheckClusters", eu=None, us="ApplyOverridesFailed")
    assert "/spec/no/such" in ferry.told(source, "ApplyOverridesFailed")
    twice = overrides("us", replicas, replicas)
    hub.patch(source, {"spec": {"overrides": twice, "placement": on("eu")}})
    propagates(hub, source, "CheckClusters", eu="ApplyOverridesFailed", us="WaitingForRemoval")
    place(hub, federated(deployment(fns, "neighbour")))
    assert [each.get(target)["spec"]["replicas"] for each in (eu, us)] == [1, 5]
    hub.delete(source)
    hub.loses(source)


def test_what_the_member_owns_survives_an_update(ferry, hub, us, fns):
    service, web = objects.service(fns, type="NodePort"), deployment(fns)
    account = objects.manifest("v1", "ServiceAccount", fns, "app")
    sources = [place(hub, federated(each, retainReplicas=True)) for each in (service, web, account)]
    allocated = us.get(service)["spec"]
    us.patch(web, {"spec": {"replicas": 7}, "metadata": {"annotations": {"by": "them"}}})
    us.patch(account, {"secrets": [{"name": "made"}], "metadata": {"finalizers": ["a.b/hold"]}})

    for source in sources:
        hub.patch(source, {"spec": {"template": {"metadata": {"labels": {"v": "2"}}}}})
    after = [
        us.awaits(each, lambda live: "v" in live["metadata"]["labels"])
        for each in (service, web, account)
    ]
    assert after[0]["spec"] == allocated
    assert (after[1]["spec"]["replicas"], after[1]["metadata"]["annotations"]["by"]) == (7, "them")
    assert after[2]["secrets"] == [{"name": "made"}]

    hub.delete(sources[2])
    propagates(hub, sources[2], "CheckClusters", us="WaitingForRemoval")
    us.patch(account, {"metadata": {"finalizers": None}})
    hub.loses(sources[2])


def test_only_a_value_that_the_member_has_is_retained(hub, eu, fns):
    target = objects.service(fns, type="ExternalName", externalName="web.example.com")
    source = place(hub, federated(target, on("eu")))
    headless = {"type": "ClusterIP", "externalName": None, "clusterIP": "None"}
    hub.patch(source, {"spec": {"template": {"spec": headless}}})
    propagates(hub, source)
    assert eu.get(target)["spec"]["clusterIPs"] == ["None"]

    hub.patch(source, {"spec": {"template": {"spec": target["spec"] | {"clusterIP": None}}}})
    propagates(hub, source)
    assert "clusterIP" not in eu.get(target)["spec"]


def test_the_delete_option_is_honoured_and_a_bad_one_deletes_nothing(ferry, hub, eu, fns):
    target, option = configmap(fns), "kubefed.io/deleteoption"
    source = place(hub, federated(target, on("eu")))
    owner = objects.type_of(target) | {"name": "conf", "uid": eu.get(target)["metadata"]["uid"]}
    dependant = eu.create(configmap(fns, "dependant", metadata={"ownerReferences": [owner]}))
    hub.annotate(source, {option: "orphan"})
    hub.delete(source)
    assert option in ferry.told(source, "InvalidDeleteOption")
    ferry.resync()
    assert hub.get(source)
    assert eu.get(target)

    hub.annotate(source, {option: '{"propagationPolicy": "Orphan"}'})
    hub.loses(source)
    assert not eu.get(target)
    assert "ownerReferences" not in eu.get(dependant)["metadata"]


def test_adoption_and_its_two_limits(ferry, hub, eu, us, fns):
    target = configmap(fns)
    theirs = eu.create(configmap(fns, data={"old": "x"}))
    unmanaged = us.create(configmap(fns, data={"old": "x"}, labels={MANAGED: "false"}))
    with ferry.configured(kubefed_keep_existing=True):
        source = place(
            hub, federated(target), "CheckClusters", eu="AlreadyExists", us="ManagedLabelFalse"
        )
    propagates(hub, source, "CheckClusters", eu=None, us="ManagedLabelFalse")
    adopted = eu.get(target)
    assert (adopted["metadata"]["uid"], adopted["data"]) == (theirs["metadata"]["uid"], {"k": "v"})

    eu.label(target, **{MANAGED: "false"})
    propagates(hub, source, "CheckClusters", eu="ManagedLabelFalse", us="ManagedLabelFalse")
    hub.delete(source)
    hub.loses(source)
    assert eu.get(target)
    assert us.get(target) == unmanaged


def test_orphaned_copies_stay_unlabelled(ferry, hub, eu, fns):
    target = configmap(fns)
    source, inside = place(hub, federated(target)), place(hub, federated(configmap(fns, "inside")))
    for each in (source, federated_namespace(fns)):
        hub.annotate(each, {"kubefed.io/orphan": "true"})
        hub.delete(each)
        hub.loses(each)
    assert "labels" not in eu.get(target)["metadata"]
    assert MANAGED not in eu.get(namespace(fns))["metadata"]["labels"]
    propagates(hub, inside, "NamespaceNotFederated")
    assert eu.get(configmap(fns, "inside"))
    hub.delete(inside)
    hub.loses(inside)
    assert not eu.get(configmap(fns, "inside"))


def test_a_members_refusal_is_a_code_and_an_event(ferry, hub, eu, fns):
    source = place(
        hub, federated(deployment(fns, replicas=-1), on("eu")), "CheckClusters", eu="CreationFailed"
    )
    assert "on eu: " in (message := ferry.told(source, "CreationFailed"))
    assert "must be greater than or equal to 0" in message
    for replicas, reason, code in ((0, None, None), (-2, "CheckClusters", "UpdateFailed")):
        hub.patch(source, {"spec": {"template": {"spec": {"replicas": replicas}}}})
        propagates(hub, source, reason, eu=code)
    hub.patch(source, {"spec": {"template": None}})
    propagates(hub, source, "CheckClusters", eu="ComputeResourceFailed")
    assert "spec.template is missing" in ferry.told(source, "ComputeResourceFailed")
    assert eu.get(deployment(fns))["spec"]["replicas"] == 0
    hub.delete(source)
    hub.loses(source)


def test_a_refusal_does_not_show_a_malformed_secret(ferry, hub, fns):
    target = objects.manifest("v1", "Secret", fns, "typo", data="password:hunter2")
    source = place(hub, federated(target, on("eu")), "CheckClusters", eu="CreationFailed")
    assert "***" in (message := ferry.told(source, "CreationFailed"))
    assert "hunter2" not in message + ferry.logs("worker")
    hub.delete(source)
    hub.loses(source)


def test_diff_previews_a_federated_secret_and_its_config(ferry, hub, fns):
    def diff(*given, expect=1):
        return ferry.cli("diff", "-f", "-", input=yaml.safe_dump_all(given), expect=expect)

    def secret(text, *clusters, namespace=fns):
        target = objects.manifest("v1", "Secret", namespace, "creds", stringData={"k": text})
        return federated(target, on(*clusters))

    place(hub, secret("old-value", "eu", "us"))
    config = hub.get(kubefed.type_config("secrets"))
    config["metadata"] = kubefed.type_config("secrets")["metadata"]
    lines = diff(secret("new-value", "eu"), config).stdout.splitlines()
    assert [line for line in lines if "would be" in line or " k: " in line] == [
        f"eu: secrets {fns}/creds would be updated",
        "-  k: '*** (before)'",
        "+  k: '*** (after)'",
        f"us: secrets {fns}/creds would be deleted",
        "-  k: '***'",
    ]
    astray = diff(secret("x", "eu", namespace="default"), expect=0)
    assert "default/creds is not sent: there is no FederatedNamespace" in astray.stderr
    config["metadata"]["namespace"] = fns
    assert f"in {fns} has no effect" in diff(config, expect=2).stderr


def test_allowed_namespaces_are_enforced(ferry, hub, eu, ns):
    ferry.edit(remote_cluster("eu"), allowedNamespaces=["other"])
    try:
        place(hub, federated_namespace(ns), "CheckClusters", eu="NamespaceNotAllowed", us=None)
        source = place(
            hub, federated(configmap(ns)), "CheckClusters", eu="NamespaceNotAllowed", us=None
        )
        assert not eu.get(namespace(ns))
    finally:
        ferry.edit(remote_cluster("eu"), allowedNamespaces=None)
    propagates(hub, source)


def test_a_custom_type_is_enabled_collected_disabled_and_removed(ferry, hub, eu, us, fns, group):
    for cluster in (hub, eu, us):
        cluster.serves(objects.crd(group, "Gadget"))
    for name in ("GADGET", "gadgets", f"Gadgets.{group}"):
        assert ferry.cli("kubefed", "enable", name).stdout == "FederatedGadget is enabled.\n"
    assert "no type 'gizmo'" in ferry.cli("kubefed", "enable", "gizmo", expect=1).stderr
    target = objects.manifest(f"{group}/v1", "Gadget", fns, "one", spec={"size": 1})
    source, config = place(hub, federated(target)), kubefed.type_config(f"gadgets.{group}")

    ferry.edit(config, statusCollection="Enabled")
    us.set_status(target, ready=True)
    expected = [{"name": "eu"}, {"name": "us", "remoteStatus": {"ready": True}}]
    hub.awaits(source, lambda live: live["status"]["clusters"] == expected)

    # A change of status on one member costs one read there, and nothing on the others.
    ferry.resync()
    starts = {each: len(each.requests()) for each in (hub, eu, us)}
    us.set_status(target, ready=False)
    hub.awaits(source, lambda live: not live["status"]["clusters"][1]["remoteStatus"]["ready"])
    eventually(ferry.is_idle)
    asked = [
        (cluster.name, each["verb"])
        for cluster, start in starts.items()
        for each in cluster.requests()[start:]
        if "gadgets" in each["requestURI"]
        and "/federatedtypeconfigs/" not in each["requestURI"]
        and each["verb"] != "watch"
        and "limit=1" not in each["requestURI"]
    ]
    assert asked == [("hub", "get"), ("hub", "update"), ("us", "get")]

    ferry.cli("suspend", f"ftc/gadgets.{group}")
    hub.awaits(config, lambda live: live["status"]["propagationController"] == "NotRunning")
    assert hub.get(config)["spec"]["propagation"] == "Disabled"
    hub.patch(source, {"spec": {"template": {"spec": {"size": 2}}, "placement": on("eu")}})
    ferry.resync()
    assert [each.get(target)["spec"] for each in (eu, us)] == [{"size": 1}] * 2
    ferry.cli("kubefed", "enable", "gadget")
    propagates(hub, source, eu=None)
    assert eu.get(target)["spec"] == {"size": 2}

    hub.delete(config)
    hub.loses(config)
    hub.patch(source, {"metadata": {"finalizers": None}})
    hub.delete(source)
    ferry.resync()
    eventually(ferry.is_idle)
    assert eu.get(target)
