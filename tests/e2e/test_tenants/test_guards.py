"""What a tenant may not do, and the options that confine it."""

from tests.support import objects
from tests.support.coredns import coredns
from tests.support.kubelet import conditions
from tests.support.objects import configmap, container, manifest, namespace, service
from tests.support.tenants import NO_NODE, TOLERATION, guards, is_bound, on, pod, policy
from tests.support.waiting import eventually

HUGE = {"resources": {"requests": {"storage": "1Ti"}}}


def test_what_a_tenant_may_not_ask_for_is_refused_or_dropped(ferry, hub, a, ns, node):
    a.create(manifest("node.k8s.io/v1", "RuntimeClass", "", ns, handler="own"))
    privileged = [container(securityContext={"capabilities": {"add": ["SYS_ADMIN"]}})]
    refused = {
        "NodeNameNotAllowed": pod(ns, "preset", nodeName=node["metadata"]["name"]),
        "RuntimeClassNotAllowed": pod(ns, "runtime", runtimeClassName=ns),
        "Forbidden": pod(ns, "privileged", containers=privileged),
        "MarkNotAllowed": configmap(ns, "posing", labels={"kubeferry.dev/hub": ferry.id}),
    }
    for reason, each in refused.items():
        assert a.told(a.create(each), reason)
        assert not hub.get(a.on_host(each))
        a.delete(each, grace=0)

    tolerations = [TOLERATION, {"operator": "Exists"}, {"key": "gpu", "operator": "Exists"}]
    asks = {"priorityClassName": "system-node-critical", "tolerations": tolerations, **NO_NODE}
    greedy = a.create(pod(ns, labels={"kubeferry.dev/tenant": "team-b"}, **asks))
    copy = a.copy_of(greedy)
    assert copy["spec"]["priority"] == 0
    usual = {f"node.kubernetes.io/{each}" for each in ("not-ready", "unreachable")}
    assert {each["key"] for each in copy["spec"]["tolerations"]} == {"tenants", *usual}
    assert copy["metadata"]["labels"]["kubeferry.dev/tenant"] == "team-a"
    assert a.told(greedy, "TolerationNotAllowed").endswith("every taint, gpu")
    assert a.told(greedy, "PriorityNotAllowed")
    assert a.told(greedy, "MarkNotAllowed")
    source = a.create(service(ns, externalIPs=["192.0.2.1"]))
    assert "externalIPs" not in a.copy_of(source)["spec"]
    assert "externalIPs" in a.told(source, "AddressNotAllowed")

    # A tenant that forges ownership labels on its own Node is still not shown the host's.
    marks = {
        "kubeferry.dev/source": f"hub:nodes:{ns}-node",
        "kubeferry.dev/policy": "Tenant/team-a",
    }
    forged = objects.node(f"{ns}-node", metadata={"annotations": marks})
    forged["metadata"]["labels"] = {"kubeferry.dev/hub": ferry.id}
    a.create(forged)
    a.loses(forged)

    ferry.edit(policy("team-a"), podSecurity="privileged")
    try:
        trusted = a.create(pod(ns, "trusted", containers=privileged, **NO_NODE))
        copy = a.copy_of(trusted)
        a.delete(trusted, grace=0)
        hub.loses(copy)
    finally:
        ferry.edit(policy("team-a"), podSecurity="baseline")
    ferry.reports(policy("team-a"), "Synced")


def test_a_pod_resolves_its_tenants_names_through_a_coredns_on_the_host(hub, a, ns, tmp_path):
    long = f"{ns}-{'x' * 50}"
    a.create(namespace(long))
    home = a.home("default/kubernetes")
    sources = [a.create(service(each)) for each in (ns, long)]
    copies = [a.copy_of(each) for each in sources]
    alias = {"type": "ExternalName", "externalName": f"web.{long}.svc.cluster.local"}
    alias = a.copy_of(a.create(service(ns, "alias", **alias)))
    records = {
        "{name}.{namespace}.svc.cluster.local.".format(**each["metadata"]): (
            ("CNAME", each["spec"]["externalName"] + ".")
            if each is alias
            else ("A", each["spec"]["clusterIP"])
        )
        for each in (*copies, alias)
    }
    # The tenant's namesakes go elsewhere, and its labels on their source mean nothing.
    a.copy_of(a.create(configmap("kube-system", "dns", {"Corefile": "theirs"})))
    a.create(configmap("kubeferry-system", "dns", {"Corefile": "theirs"}))
    hub_label = {"kubeferry.dev/hub": alias["metadata"]["labels"]["kubeferry.dev/hub"]}
    a.label(service("default", "kubernetes"), **hub_label)
    hub.patch(configmap(home, "dns"), {"data": {"Corefile": "drifted"}})
    config = hub.awaits(configmap(home, "dns"), lambda live: long in live["data"]["Corefile"])

    spec = a.copy_of(a.create(pod(ns, **NO_NODE)))["spec"]
    address = hub.get(service(home, "dns"))["spec"]["clusterIP"]
    assert (spec["dnsPolicy"], spec["dnsConfig"]["nameservers"]) == ("None", [address])
    near, far = ([each["spec"]["clusterIP"]] for each in copies)
    expected = {"web": near, f"web.{long}": far, "alias": far, "kubernetes.default": ["127.0.0.1"]}
    with coredns(tmp_path, config["data"]["Corefile"], records) as resolver:
        found = {name: resolver.search(name, spec["dnsConfig"]["searches"]) for name in expected}
    assert found == expected
    # Its Pods pass the namespace's `restricted` level.
    eventually(lambda: len(hub.list(pod(home))) == 2)
    for name in (ns, long):
        a.delete(namespace(name))
    hub.awaits(config, lambda live: long not in live["data"]["Corefile"])


def test_options_change_no_copy_and_take_what_they_made_with_them(ferry, hub, b, ns):
    b.create(pod(ns, **NO_NODE))
    running = b.copy_of(pod(ns), lambda live: "PodScheduled" in conditions(live))
    made = guards(b.home(ns))
    assert running["spec"]["dnsPolicy"] == "ClusterFirst"
    assert not any(map(hub.get, made))
    before = ferry.reports(policy("team-b"), "Synced")["footprint"]

    ferry.edit(policy("team-b"), dns="Tenant", networkIsolation=True, quota={"pods": 9})
    try:
        home = b.home("default/kubernetes")
        made += (objects.deployment(home, "dns"), service(home, "dns"), configmap(home, "dns"))
        for each in made:
            hub.awaits(each)
        (warning,) = ferry.reports(policy("team-b"), "Synced")["warnings"]
        assert "kubernetes.default must name that port" in warning
    finally:
        ferry.edit(policy("team-b"), dns=None, networkIsolation=None, quota=None)
    for each in made:
        hub.loses(each)
    eventually(lambda: "default/kubernetes" not in b.host_namespaces())
    hub.awaits(policy("team-b"), lambda live: live["status"]["footprint"] == before)
    assert hub.get(running) == running


def test_a_quota_refuses_with_an_event_and_no_tenant_can_lift_the_guards(ferry, hub, a, ns, node):
    isolation, quota = (hub.awaits(each) for each in guards(a.home(ns)))
    large = a.create(objects.claim(ns) | {"spec": objects.claim(ns)["spec"] | HUGE})
    assert "exceeded quota: kubeferry-tenant" in a.told(large, "Forbidden")
    a.delete(large)

    opened = {"podSelector": {}, "ingress": [{}], "egress": [{}]}
    a.create(guards(ns)[0] | {"spec": opened})
    a.create(guards(ns)[1] | {"spec": {"hard": {"pods": "9999"}}})
    assert a.told(a.create(pod(ns, "outside", hostNetwork=True)), "NetworkNotAllowed")
    a.awaits(a.create(pod(ns, **on(node))), is_bound)
    a.label(namespace(ns), **{"kubeferry.dev/tenant": "team-b", "kubeferry.dev/hub": ferry.id})
    a.copy_of(a.create(configmap(ns)))
    hub.patch(isolation, {"spec": opened})
    hub.patch(quota, {"spec": {"hard": {"pods": "9999", "secrets": "0"}}})
    for each in (isolation, quota):
        hub.awaits(each, lambda live, each=each: live["spec"] == each["spec"])
    assert len(hub.list(isolation)) == len(hub.list(quota)) == 1
    (peer,) = isolation["spec"]["ingress"][0]["from"]
    selector = ",".join(map("=".join, peer["namespaceSelector"]["matchLabels"].items()))
    admitted = {each["metadata"]["name"] for each in hub.list(namespace(""), selector)}
    assert a.home(ns) in admitted
    assert all(name.startswith("team-a-") for name in admitted)

    # The tenant removes its Namespace by force, while its Pod still runs on the host.
    copy = a.copy_of(pod(ns))
    a.delete(namespace(ns))
    a.awaits(namespace(ns), lambda live: live["status"]["conditions"])
    a._checked("PUT", f"/api/v1/namespaces/{ns}/finalize", namespace(ns, spec={}))
    a.loses(namespace(ns))
    eventually(lambda: f"deleted after pods {copy['metadata']['namespace']}/web" in ferry.logs())
    assert all(map(hub.get, (isolation, quota)))
    hub.delete(copy, grace=0)
    for each in (isolation, quota):
        hub.loses(each)

    # What was left in the tenant's namespace goes only when that is deleted properly.
    a.delete(a.create(namespace(ns)))
    eventually(lambda: ns not in a.host_namespaces())
    ferry.reports(policy("team-a"), "Synced")
