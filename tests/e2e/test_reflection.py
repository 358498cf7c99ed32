"""Namespaces and their objects, reflected."""

import pytest

from tests.support import objects
from tests.support.kube import Refused
from tests.support.objects import CONFIGMAPS, SECRETS, configmap, moved, namespace, reflection
from tests.support.waiting import eventually

SKIP, ALLOW = "kubeferry.dev/skip-reflection", "kubeferry.dev/allow-reflection"
SLICES = {"apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice"}


def annotated(ns, name, annotations):
    return configmap(ns, name, metadata={"annotations": annotations})


def names(cluster, kind, ns):
    found = cluster.list(kind | {"metadata": {"namespace": ns}}, "kubeferry.dev/hub")
    return sorted(each["metadata"]["name"] for each in found)


def test_the_default_kinds_follow_without_what_belongs_to_the_hub(ferry, hub, eu, ns, quiet):
    home = f"{ns}-{ferry.id[:6]}"
    token = {"annotations": {"kubernetes.io/service-account.name": "app"}}
    ports = [{"name": "http", "port": 80}]
    endpoints = [
        {"addresses": ["10.0.0.1"], "nodeName": "kubeferry-eu"},
        {"addresses": ["10.0.0.2"], "nodeName": "real", "targetRef": {"kind": "Pod", "name": "a"}},
    ]
    sources = {
        "conf": configmap(ns),
        "creds": objects.secret(ns, values={"k": "v"}),
        "account": objects.manifest("v1", "ServiceAccount", ns, "app"),
        "service": objects.service(ns, type="NodePort", externalIPs=["192.0.2.1"]),
        "headless": objects.service(ns, "headless", clusterIP="None"),
        "external": objects.service(ns, "external", externalIPs=["192.0.2.2"]),
        "slice": objects.manifest(
            *SLICES.values(), ns, "by-hand", addressType="IPv4", endpoints=endpoints, ports=ports
        ),
        "mapped": objects.ingress(ns, "mapped", ingressClassName="nginx"),
        "unmapped": objects.ingress(ns, "unmapped", ingressClassName="other"),
        "claim": objects.claim(ns, storageClassName="gp3"),
    }
    policy = reflection(ns, ns, ingressClasses={"nginx": "traefik"}, storageClasses={"gp3": "ssd"})
    del policy["spec"]["remoteNamespace"]
    secret = objects.secret(ns, "token", metadata=token, type="kubernetes.io/service-account-token")
    status = ferry.place(policy, *sources.values(), secret)

    assert status["namespaces"] == [{"name": ns, "remote": home}]
    copies = {name: eu.get(moved(source, home)) for name, source in sources.items()}
    assert all(copies.values())
    assert names(eu, SECRETS, home) == ["creds"]
    assert copies["service"]["spec"]["clusterIP"].startswith("10.97.")
    assert "externalIPs" not in copies["service"]["spec"]
    assert "nodePort" not in str(copies["service"]["metadata"]["managedFields"])
    assert copies["headless"]["spec"]["clusterIP"] == "None"
    assert [each["addresses"] for each in copies["slice"]["endpoints"]] == [["10.0.0.2"]]
    assert copies["slice"]["endpoints"][0].keys().isdisjoint({"nodeName", "targetRef"})
    assert copies["mapped"]["spec"]["ingressClassName"] == "traefik"
    assert "ingressClassName" not in copies["unmapped"]["spec"]
    assert copies["claim"]["spec"]["storageClassName"] == "ssd"
    # The hub's controller made one for each Service, and the member's leaves our copies alone.
    ours = "endpointslice.kubernetes.io/managed-by=kubeferry.dev"
    eventually(lambda: len(eu.list(copies["slice"], ours)) == 4)
    eu.awaits(objects.manifest("v1", "ServiceAccount", home, "default"))
    eventually(lambda: ferry.events(sources["claim"]) and ferry.reports(policy, "Synced"))
    with quiet(eu):
        pass

    hub.delete(policy)
    hub.loses(policy)
    assert [name for name, copy in copies.items() if eu.get(copy)] == ["claim"]
    assert eu.get(namespace(home))["status"]["phase"] == "Active"


def test_a_reflected_claim_goes_only_when_its_user_deletes_it(ferry, hub, eu, ns):
    keep = {"annotations": {"helm.sh/resource-policy": "keep"}}
    deleted, staying = (objects.claim(ns, name) for name in ("deleted", "staying"))
    deleted["metadata"] |= keep
    kept, home = objects.secret(ns, metadata=keep), f"{ns}-home"
    hub.label(namespace(ns), burst=ns)
    policy = reflection(ns, namespaceSelector={"matchLabels": {"burst": ns}})
    ferry.place(policy, deleted, staying, kept, configmap(ns))
    uid = eu.get(moved(staying, home))["metadata"]["uid"]
    hub.delete(deleted)
    eu.loses(moved(deleted, home))

    hub.label(namespace(ns), burst=None)
    eu.loses(moved(configmap(ns), home))
    for each in (moved(staying, home), moved(kept, home), namespace(home)):
        eu.awaits(each, lambda live: live["metadata"]["annotations"]["kubeferry.dev/orphaned-from"])

    hub.label(namespace(ns), burst=ns)
    back = eu.awaits(
        moved(staying, home), lambda live: live["metadata"]["labels"]["kubeferry.dev/hub"]
    )
    assert back["metadata"]["uid"] == uid
    hub.delete(namespace(ns))
    hub.loses(staying)
    eu.awaits(back, lambda live: live["metadata"]["annotations"]["kubeferry.dev/orphaned-from"])


def test_a_namespace_starts_and_stops_with_its_labels_on_several_clusters(ferry, hub, eu, us, ns):
    home, selector = f"{ns}-home", {"matchLabels": {"burst": ns}}
    policies = [reflection(name, cluster=name, namespaceSelector=selector) for name in ("eu", "us")]
    hub.create(configmap(ns))
    for policy in policies:
        assert "namespaces" not in ferry.place(policy, reason="NothingSelected")

    hub.label(namespace(ns), burst=ns)
    for member in (eu, us):
        member.awaits(configmap(home))
        assert "burst" not in member.get(namespace(home))["metadata"]["labels"]
    assert ferry.reports(policies[0], "Synced")["namespaces"] == [{"name": ns, "remote": home}]
    theirs = us.create(configmap(home, "theirs"))

    hub.label(namespace(ns), burst=None)
    eu.awaits(namespace(home), lambda live: live["status"]["phase"] == "Terminating")
    us.loses(configmap(home))
    left = us.awaits(
        namespace(home), lambda live: "kubeferry.dev/hub" not in str(live["metadata"]["labels"])
    )
    assert left["status"]["phase"] == "Active"
    assert us.get(theirs)


def test_what_the_member_had_is_never_touched(ferry, hub, eu, ns):
    home, source = f"{ns}-home", configmap(ns)
    before = [eu.create(namespace(home)), eu.create(configmap(home, data={"k": "theirs"}))]
    account = objects.manifest("v1", "ServiceAccount", ns, "default")
    hub.label(hub.awaits(account), team="shop")
    before.append(eu.awaits(moved(account, home)))
    policy = reflection(ns, ns, resources=[CONFIGMAPS, objects.type_of(account)])
    status = ferry.place(policy, source, configmap(ns, "other"), reason="AlreadyExists")
    assert [each["name"] for each in status["failures"]] == ["conf"]
    assert "on eu: an object of this name exists" in ferry.told(source, "AlreadyExists")
    assert eu.get(configmap(home, "other"))

    ferry.edit(policy, namespaces=[])
    eu.loses(configmap(home, "other"))
    ferry.reports(policy, "NothingSelected")
    assert [eu.get(each) for each in before] == before


def test_deny_and_allow_lists(ferry, hub, eu, ns, group):
    home, widgets = f"{ns}-home", {"apiVersion": f"{group}/v1", "kind": "Widget"}
    for cluster in (hub, eu):
        cluster.serves(objects.crd(group))
    allowed = {"annotations": {ALLOW: "yes"}}
    web = objects.service(ns)
    resources = [CONFIGMAPS, objects.SERVICES, SLICES, widgets | {"mode": "AllowList"}]
    ferry.place(
        policy := reflection(ns, ns, resources=resources),
        configmap(ns, "plain"),
        annotated(ns, "skipped", {SKIP: ""}),
        annotated(ns, "not-skipped", {SKIP: "false", ALLOW: "false"}),
        annotated(ns, "allowed", {ALLOW: "true"}),
        objects.manifest(*widgets.values(), ns, "plain"),
        objects.manifest(*widgets.values(), ns, "allowed", allowed),
        web,
    )
    assert names(eu, CONFIGMAPS, home) == ["allowed", "not-skipped", "plain"]
    assert names(eu, widgets, home) == ["allowed"]

    ours = "endpointslice.kubernetes.io/managed-by=kubeferry.dev"
    (piece,) = eventually(lambda: eu.list(SLICES | {"metadata": {"namespace": home}}, ours))
    hub.annotate(web, {SKIP: "true"})
    eu.loses(moved(web, home))
    eu.loses(piece)

    ferry.edit(policy, mode="AllowList")
    eventually(lambda: names(eu, CONFIGMAPS, home) == ["allowed"])


def test_two_namespaces_cannot_map_to_one_name(ferry, hub, eu, ns):
    other, shared = f"{ns}-b", f"{ns}-shared"
    hub.create(namespace(other))
    both = reflection("both", ns, other, remoteNamespace=shared, resources=[CONFIGMAPS])
    ferry.place(both, configmap(ns, "a"), configmap(other, "b"), reason="NamespaceConflict")
    assert not eu.get(namespace(shared))
    ferry.edit(both, namespaces=[ns])
    ferry.reports(both, "Synced")

    later = reflection("later", other, remoteNamespace=shared, resources=[CONFIGMAPS])
    message = ferry.place(later, reason="NamespaceConflict")["message"]
    assert f"Reflection/both maps namespace {ns} to {shared} already" in message
    assert names(eu, CONFIGMAPS, shared) == ["a"]
    with pytest.raises(Refused, match="remoteNamespace cannot be changed"):
        ferry.edit(later, remoteNamespace="elsewhere")
    with pytest.raises(Refused, match="cluster cannot be changed"):
        ferry.edit(later, cluster="us")


def test_events_about_copies_come_back_and_forged_ones_stay_in_their_namespace(ferry, hub, eu, ns):
    home, source = f"{ns}-home", configmap(ns)
    ferry.place(reflection(ns, ns, resources=[CONFIGMAPS]), source)
    copy = eu.get(moved(source, home))
    marks = {name: copy["metadata"][name] for name in ("labels", "annotations")}
    marks["annotations"] = marks["annotations"] | {
        "kubeferry.dev/source": "hub:configmaps:default/x"
    }
    eu.create(objects.event(eu.create(configmap(home, "x", metadata=marks)), "Forged"))
    told = eu.create(objects.event(copy, "Mounted", f"{home}/conf is in use"))

    assert ferry.told(source, "Mounted") == f"{ns}/conf is in use"
    ferry.resync()
    assert not [
        each
        for each in hub.list({"apiVersion": "v1", "kind": "Event"})
        if each["reason"] == "Forged"
    ]
    eu.delete(told)
    eventually(lambda: not ferry.events(source))


@pytest.mark.parametrize(
    ("spec", "reason", "words"),
    [
        ({"cluster": "mars"}, "UnknownCluster", "there is no RemoteCluster 'mars'"),
        ({"resources": [{"apiVersion": "v1", "kind": "Pod"}]}, "KindNotAllowed", "`pods: true`"),
        ({"resources": [{"apiVersion": "v1", "kind": "Node"}]}, "KindNotAllowed", "cannot be"),
        ({"remoteNamespace": "${namespace}-"}, "NamespaceConflict", "cannot be the name"),
    ],
)
def test_a_bad_reflection_says_why(ferry, ns, spec, reason, words):
    assert words in ferry.place(reflection(ns, ns, **spec), reason=reason)["message"]
