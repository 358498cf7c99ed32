"""Which objects cross between a tenant and its host."""

import yaml

from tests.support import objects
from tests.support.objects import configmap, manifest, namespace, service
from tests.support.tenants import ENFORCE, NO_NODE, PUBLIC, pod, policy
from tests.support.waiting import eventually


def test_objects_are_copied_to_the_host_and_their_status_comes_back(
    ferry, hub, a, b, ns, quiet, forget
):
    legacy = {"annotations": {"kubernetes.io/service-account.name": "default"}}
    token_type = "kubernetes.io/service-account-token"
    sources = [
        a.create(each)
        for each in (
            configmap(ns, labels={"app": "web"}),
            objects.secret(ns, values={"k": "v"}),
            manifest("v1", "ServiceAccount", ns, "robot"),
            service(ns, type="LoadBalancer"),
            objects.ingress(ns),
            objects.secret(ns, "legacy", metadata=legacy, type=token_type),
        )
    ]
    conf, _, _, balancer, ingress, token = copies = [a.copy_of(each) for each in sources]
    assert conf["metadata"]["labels"].items() >= {"app": "web"}.items()
    for source, copy in zip(sources, copies, strict=True):
        marks = copy["metadata"]["labels"] | copy["metadata"]["annotations"]
        assert marks["kubeferry.dev/tenant"] == "team-a"
        assert marks["kubeferry.dev/source-uid"] == source["metadata"]["uid"]
    assert token["type"] == "Opaque"
    assert a.home(ns).startswith(f"team-a-{ns}-")
    assert hub.get(namespace(a.home(ns)))["metadata"]["labels"][ENFORCE] == "baseline"
    assert not hub.get(b.on_host(conf | {"metadata": sources[0]["metadata"]}))

    for source, copy in ((sources[3], balancer), (sources[4], ingress)):
        status = hub.set_status(copy, loadBalancer={"ingress": [{"hostname": "lb.test"}]})["status"]
        a.awaits(source, lambda live, status=status: live["status"] == status)
    hub.create(objects.event(balancer, "Ensured", f"{a.home(ns)}/web has a balancer"))
    assert a.told(sources[3], "Ensured") == f"{ns}/web has a balancer"
    assert b.list(manifest("v1", "Event", ns, "")) == []

    a.copy_of(sources[5], lambda live: live["data"] == a.get(sources[5])["data"])
    with quiet(a, b):
        forget()
    with quiet(hub, a, b):
        pass
    story = ferry.cli("trace", "cm/conf", "-n", ns, "--from=team-a").stdout
    assert "Synced" in story
    assert "no policy sends it there" in story
    hint = f"kubeferry trace configmaps/conf -n {ns} --from team-a"
    assert hint in ferry.cli("trace", "cm/conf", "-n", a.home(ns)).stdout
    coming = yaml.safe_dump(pod(ns))
    lines = ferry.cli("diff", "--from=team-a", "-f-", input=coming, expect=1).stdout.splitlines()
    assert [line for line in lines if " would be " in line and "-token-" not in line] == [
        f"hub: pods {a.home(ns)}/web would be created"
    ]
    assert not a.get(pod(ns))
    ferry.cli("check")
    ferry.cli("suspend", "tenant/team-b")
    ferry.reports(policy("team-b"), "Suspended")
    ferry.cli("resume", "tenant/team-b")
    a.delete(namespace(ns))
    eventually(lambda: ns not in a.host_namespaces())


def test_many_sources_that_vanish_unseen_are_held(ferry, hub, b, ns):
    sources = [b.create(configmap(ns, f"c{number}")) for number in range(30)]
    copies = [b.copy_of(each) for each in sources]
    with ferry.stopped("watch"):
        for source in sources:
            b.delete(source)
    assert ferry.reports(policy("team-b"), "PruneHeld")["pruneHeld"] == ["hub"]
    ferry.resync()
    assert [hub.get(each) for each in copies] == copies
    ferry.cli("resync", "--prune", "--wait")
    assert not any(map(hub.get, copies))
    ferry.reports(policy("team-b"), "Synced")


def test_only_the_endpoints_of_a_service_without_a_selector_are_copied(hub, b, ns):
    address = {"ip": "192.0.2.1", "nodeName": "theirs"}
    subsets = [{"addresses": [address], "ports": [{"name": "http", "port": 80}]}]
    endpoints = b.create(manifest("v1", "Endpoints", ns, "web", subsets=subsets))
    piece = manifest(
        "discovery.k8s.io/v1",
        "EndpointSlice",
        ns,
        "web-own",
        labels={"kubernetes.io/service-name": "web"},
        addressType="IPv4",
        endpoints=[{"addresses": ["192.0.2.2"]}],
    )
    b.create(piece)
    b.copy_of(source := b.create(service(ns)))
    assert "subsets" not in b.copy_of(endpoints)
    assert not hub.get(b.on_host(piece))

    b.patch(source, {"spec": {"selector": None}})
    b.copy_of(endpoints, lambda live: live["subsets"][0]["addresses"] == [{"ip": "192.0.2.1"}])
    b.copy_of(piece)
    b.delete(source)
    hub.loses(b.on_host(piece))


def test_public_objects_reach_the_tenant_and_propagated_ones_do_not(ferry, hub, a, b, ns, group):
    def classes(name, labels):
        yield manifest("storage.k8s.io/v1", "StorageClass", "", name, {}, labels, provisioner="x")
        yield manifest("scheduling.k8s.io/v1", "PriorityClass", "", name, {}, labels, value=5)

    definition = objects.crd(group)
    definition["metadata"]["labels"] = PUBLIC
    public = [hub.create(each) for each in (*classes(ns, PUBLIC), definition)]
    private = [hub.create(each) for each in classes(f"{ns}-private", None)]
    everywhere = objects.propagation(ns, objects.CONFIGMAPS, placement={"clusterSelector": {}})
    ferry.place(everywhere, configmap(ns))
    for tenant in (a, b):
        for each in public:
            tenant.awaits(each)
        assert not any(map(tenant.get, (*private, configmap(ns))))
    source = a.create(pod(ns, priorityClassName=ns, **NO_NODE))
    assert a.copy_of(source)["spec"]["priority"] == 5

    for each in public:
        hub.patch(each, {"metadata": {"labels": None}})
    for each in public[:2]:
        a.loses(each)
    a.awaits(definition, lambda live: "kubeferry.dev/hub" not in live["metadata"]["labels"])


def test_an_extra_type_goes_down_and_its_status_comes_up(ferry, hub, b, ns, group, quiet):
    definition = objects.crd(group, "Offer")
    for cluster in (hub, b):
        cluster.serves(definition)
    source = b.create(manifest(f"{group}/v1", "Offer", ns, "gpus", spec={"gpus": 1}))
    source = b.patch(source, {"spec": {"gpus": 2}})
    role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role"}
    ferry.edit(policy("team-b"), extraResources=[objects.type_of(source), role])
    try:
        assert "[1]: Role would let" in ferry.reports(policy("team-b"), "KindNotAllowed")["message"]
        copy = b.copy_of(source, lambda live: live["spec"] == {"gpus": 2})
        ferry.edit(policy("team-b"), extraResources=[objects.type_of(source)])
        ferry.reports(policy("team-b"), "Synced")
        hub.set_status(copy, phase="Open", observedGeneration=1)
        b.awaits(source, lambda live: live["status"] == {"phase": "Open", "observedGeneration": 2})
        hub.create(objects.event(copy, "Opened"))
        assert b.told(source, "Opened")
        b.patch(source, {"spec": {"gpus": 3}})
        b.copy_of(source, lambda live: live["spec"] == {"gpus": 3})
        with quiet(hub, about=ns):
            settled = b.get(source)
        assert b.get(source) == settled
        assert settled["status"]["observedGeneration"] == 2
    finally:
        ferry.edit(policy("team-b"), extraResources=None)
    hub.loses(copy)
    assert b.get(source)
