"""How the copies of a federated object are updated, adopted and deleted."""

import yaml

from tests.support import kubefed, objects
from tests.support.kubefed import (
    MANAGED,
    federated,
    federated_namespace,
    on,
    overrides,
    place,
    propagates,
)
from tests.support.objects import configmap, deployment, namespace, remote_cluster
from tests.support.waiting import eventually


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
