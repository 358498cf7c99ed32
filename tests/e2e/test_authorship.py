"""What controllers and API servers write on either side is not taken for the user's wish."""

import base64

from tests.support import objects
from tests.support.objects import CONFIGMAPS, configmap, manifest, named, propagation, replace_op
from tests.support.waiting import eventually

ACCOUNTS = {"apiVersion": "v1", "kind": "ServiceAccount"}


def account(ns, name="default", **fields):
    return manifest("v1", "ServiceAccount", ns, name, **fields)


def test_a_member_makes_its_own_replicasets_and_pods(ferry, hub, eu, ns, quiet):
    source = objects.deployment(ns)
    source["metadata"]["labels"] = {"app": "web"}
    children = [manifest("apps/v1", "ReplicaSet", ns, ""), objects.pod(ns)]
    by_label = {"labelSelector": {"matchLabels": {"app": "web"}}}
    resources = [objects.type_of(each) | by_label for each in (source, *children)]
    policy = propagation(ns, *resources, clusters=["eu"])
    ferry.place(policy, source)
    for cluster in (hub, eu):
        eventually(lambda cluster=cluster: cluster.list(children[1]))
    with quiet(eu):
        assert [len(eu.list(each)) for each in children] == [1, 1]
        assert not any(eu.list(each, "kubeferry.dev/hub") for each in children)
    assert ferry.reports(policy, "Synced")["message"] == "1 copy in sync"


def test_the_members_default_account_will_do_unless_the_sources_says_more(ferry, hub, eu, ns):
    eu.create(objects.namespace(ns))
    hub.awaits(account(ns))
    own, policy = eu.awaits(account(ns)), propagation(ns, ACCOUNTS, clusters=["eu"])
    ferry.place(policy)
    assert eu.get(own) == own
    hub.patch(account(ns), {"imagePullSecrets": [{"name": "registry"}]})
    assert "Adopt in a ClusterPropagation" in ferry.reports(policy, "AlreadyExists")["message"]


def test_a_controllers_pull_secret_stays_beside_the_sources(ferry, hub, us, ns, quiet, forget):
    def pull_secrets(*names):
        return [{"name": name} for name in names]

    source = account(ns, "robot", imagePullSecrets=pull_secrets("a", "b"))
    ferry.place(propagation(ns, named(source), clusters=["us"]), source)
    us.patch(source, {"imagePullSecrets": pull_secrets("a", "b", "own")}, manager="registry")
    us.awaits(source, lambda live: "kubeferry.dev/source-items" in live["metadata"]["annotations"])
    with quiet(us):
        forget()
    hub.patch(source, {"imagePullSecrets": pull_secrets("b", "c")})
    us.awaits(source, lambda live: live["imagePullSecrets"] == pull_secrets("b", "own", "c"))
    hub.patch(source, {"imagePullSecrets": None})
    us.awaits(source, lambda live: live["imagePullSecrets"] == pull_secrets("own"))


def test_each_cluster_keeps_its_own_ca_bundle(ferry, hub, us, ns, quiet, forget):
    def inject(cluster, manager="cainjector"):
        bundle = base64.b64encode(f"{cluster.name} {manager}".encode()).decode()
        patch = [{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": bundle}]
        cluster.patch(source, patch, manager=manager)
        return bundle

    def has(bundle):
        return lambda live: live["webhooks"][0]["clientConfig"].get("caBundle") == bundle

    webhook = {
        "name": "check.example.com",
        "clientConfig": {"service": {"namespace": ns, "name": "check"}},
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    group = "admissionregistration.k8s.io"
    ferry.grant(ns, [group])
    source = manifest(f"{group}/v1", "ValidatingWebhookConfiguration", "", ns, webhooks=[webhook])
    policy = propagation("", named(source), name=ns, clusters=["us"])
    ferry.place(policy, source)
    hubs = inject(hub)
    us.awaits(source, has(hubs))
    inject(us, "kubectl-edit")
    us.awaits(source, has(hubs))

    with quiet(us):
        own = inject(us)
        forget()
    hub.patch(source, [replace_op("/webhooks/0/timeoutSeconds", 3)])
    assert has(own)(us.awaits(source, lambda live: live["webhooks"][0]["timeoutSeconds"] == 3))
    ferry.reports(policy, "Synced")


def test_editing_a_services_port_keeps_each_members_node_port(ferry, hub, eu, us, ns, quiet):
    def node_port(live):
        return live["spec"]["ports"][0]["nodePort"]

    source = hub.create(objects.service(ns, type="NodePort"))
    for member in (eu, us):
        member.create(objects.namespace(ns))
        taken = [{"port": 80, "nodePort": node_port(source)}]
        member.create(objects.service(ns, "other", type="NodePort", ports=taken))
    policy = propagation(ns, named(source), clusters=["eu"])
    ferry.place(policy)
    own = node_port(eu.get(source))
    hub.patch(source, [replace_op("/spec/ports/0/port", 8080)], manager="kubectl-edit")
    assert (
        node_port(eu.awaits(source, lambda live: live["spec"]["ports"][0]["port"] == 8080)) == own
    )

    ferry.edit(policy, placement={"clusters": ["eu", "us"]})
    ferry.reports(policy, "Synced")
    with quiet(eu, us):
        assert node_port(us.get(source)) != node_port(source)
    chosen = [replace_op("/spec/ports/0/nodePort", 30007)]
    hub.patch(source, chosen, manager="kubectl-patch")
    eu.awaits(source, lambda live: node_port(live) == 30007)


def test_a_copy_follows_a_source_that_is_made_again(ferry, hub, eu, ns):
    source = objects.secret(ns, values={"password": "old"})
    ferry.place(objects.reflection(ns, ns, resources=[objects.SECRETS]), source)
    ferry.place(propagation(ns, objects.SECRETS, clusters=["eu"]))
    with ferry.stopped("worker"):
        hub.delete(source)
        new = hub.create(objects.secret(ns, values={"password": "new"}, type="example.com/other"))
    for copy in (source, objects.moved(source, f"{ns}-home")):
        eu.awaits(copy, lambda live: (live["type"], live["data"]) == (new["type"], new["data"]))


def test_copies_that_a_quota_refuses_take_turns_and_follow_when_it_is_raised(ferry, hub, eu, ns):
    def attempts():
        return sum(verb == "patch" and f"/{ns}/" in path for verb, path in eu.writes())

    eu.create(objects.namespace(ns))
    quota = eu.create(manifest("v1", "ResourceQuota", ns, "q", spec={"hard": {"configmaps": "0"}}))
    eu.awaits(quota, lambda live: live["status"]["used"])
    sources = [configmap(ns, f"c{number}") for number in range(30)]
    policy = propagation(ns, CONFIGMAPS, clusters=["eu"])
    # A watch that starts has every source tried again, so the sources come after it.
    ferry.place(policy, reason="NothingSelected")
    for each in sources:
        hub.create(each)
    ferry.reports(policy, "Forbidden")
    eventually(lambda: attempts() >= len(sources) and ferry.is_idle())
    before = attempts()
    eventually(lambda: attempts() >= before + 2)
    eventually(lambda: ferry.queue.depth().scheduled >= len(sources))
    eventually(lambda: "once another copy" in ferry.cli("trace", "cm/c9", "-n", ns).stdout)

    eu.delete(quota)
    ferry.reports(policy, "Synced")
    assert attempts() - before < 2 * len(sources)
