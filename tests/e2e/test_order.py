"""Things that arrive in an awkward order."""

from tests.support.objects import (
    CONFIGMAPS,
    configmap,
    crd,
    manifest,
    named,
    namespace,
    propagation,
    remote_cluster,
    replace_op,
    type_of,
)


def test_a_crd_may_reach_the_hub_and_the_member_after_the_policy(ferry, hub, eu, ns, group):
    widget = manifest(f"{group}/v1", "Widget", ns, "w", spec={"size": 1})
    policy = propagation(ns, type_of(widget), clusters=["eu"])
    message = ferry.place(policy, reason="UnknownKind")["message"]
    assert message == f"spec.resources[0]: the hub has no kind Widget in {group}/v1"
    hub.serves(crd(group))
    hub.create(widget)
    message = ferry.reports(policy, "TypeNotServed")["message"]
    assert f"eu does not serve {group}/v1/widgets" in message
    eu.serves(crd(group))
    ferry.reports(policy, "Synced")
    assert eu.get(widget)["spec"] == {"size": 1}


def test_one_policy_carries_a_crd_and_its_objects(ferry, hub, eu, ns, group):
    definition = crd(group, scope="Cluster", status=False)
    hub.serves(definition)
    widget = manifest(f"{group}/v1", "Widget", "", "w", spec={"size": 1})
    policy = propagation("", type_of(widget), named(definition), name=ns, clusters=["eu"])
    ferry.place(policy, widget)
    hub.delete(policy)
    hub.loses(policy)
    assert not eu.get(widget)
    assert "deletionTimestamp" not in eu.get(definition)["metadata"]


def test_a_terminating_namespace_on_the_member_is_waited_out(ferry, eu, ns):
    eu.create(namespace(ns))
    blocker = eu.create(configmap(ns, "blocker", metadata={"finalizers": ["example.com/hold"]}))
    eu.delete(namespace(ns))
    eu.awaits(blocker, lambda live: "deletionTimestamp" in live["metadata"])
    source = configmap(ns)
    ferry.place(propagation(ns, CONFIGMAPS), source, reason="NamespaceTerminating")
    eu.patch(blocker, {"metadata": {"finalizers": None}})
    eu.awaits(source, seconds=60)


def test_a_missing_path_fails_one_object_on_one_cluster(ferry, hub, eu, us, ns):
    fits, lacks = configmap(ns, "fits", data={"url": "a"}), configmap(ns, "lacks")
    policy = propagation(ns, CONFIGMAPS)
    ferry.place(policy, fits, lacks)
    before = eu.get(lacks)
    ferry.edit(
        policy, overrides=[{"clusters": ["eu"], "jsonPatch": [replace_op("/data/url", "b")]}]
    )
    (failure,) = ferry.reports(policy, "OverrideFailed")["failures"]
    assert (failure["cluster"], failure["name"]) == ("eu", "lacks")
    assert failure["message"] == (
        "spec.overrides[0].jsonPatch[0]: cannot replace /data/url: it does not exist"
    )
    hub.patch(lacks, {"data": {"k": "new"}})
    us.awaits(lacks, lambda copy: copy["data"] == {"k": "new"})
    assert eu.get(fits)["data"] == {"url": "b"}
    assert eu.get(lacks) == before


def test_placement_and_overrides_follow_a_clusters_labels(ferry, hub, us, ns):
    source, cluster = configmap(ns), remote_cluster("us")
    policy = propagation(
        ns,
        CONFIGMAPS,
        placement={"clusterSelector": {"matchLabels": {"fleet": ns}}},
        overrides=[{"mergePatch": {"data": {"k": "${cluster.annotations.example.com/zone}"}}}],
    )
    ferry.place(policy, source, reason="NothingSelected")
    hub.label(cluster, fleet=ns)
    message = ferry.reports(policy, "OverrideFailed")["message"]
    assert "cluster us has no annotation 'example.com/zone'" in message
    assert not us.get(source)
    for zone in ("a", "b"):
        hub.patch(cluster, {"metadata": {"annotations": {"example.com/zone": zone}}})
        us.awaits(source, lambda copy, zone=zone: copy["data"] == {"k": zone})
    hub.label(cluster, fleet=None)
    us.loses(source)
    hub.annotate(cluster, {"example.com/zone": None})


def test_a_broken_aggregated_api_delays_no_other_type(ferry, hub, eu, ns, group):
    spec = {"group": group, "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1}
    spec |= {"service": {"namespace": ns, "name": "absent"}, "insecureSkipTLSVerify": True}
    api = hub.create(
        manifest("apiregistration.k8s.io/v1", "APIService", "", f"v1.{group}", spec=spec)
    )
    try:
        hub.awaits(api, lambda live: live["status"]["conditions"][0]["status"] == "False")
        mine, theirs = configmap(ns, "mine"), configmap(ns, "theirs")
        broken = propagation(ns, {"apiVersion": f"{group}/v1", "kind": "Widget"}, named(mine))
        ferry.place(broken, mine, reason="DiscoveryFailed")
        ferry.place(propagation(ns, named(theirs), name="other"), theirs)
        eu.awaits(mine)
        assert "Synced" in ferry.cli("trace", "cm/theirs", "-n", ns).stdout
        hub.delete(broken)
        hub.loses(broken)
    finally:
        hub.delete(api)


def test_a_crd_that_left_the_member_unseen_ends_ready(ferry, hub, eu, ns, group):
    for cluster in (hub, eu):
        cluster.serves(crd(group))
    widget = manifest(f"{group}/v1", "Widget", ns, "w")
    policy = propagation(ns, type_of(widget), clusters=["eu"])
    ferry.place(policy, widget)
    with ferry.stopped("watch"):
        eu.delete(crd(group))
        eu.loses(crd(group))
    ferry.reports(policy, "TypeNotServed")


def test_a_member_that_was_never_reached_is_named(ferry, hub, eu, ns):
    cluster = hub.create(remote_cluster("unborn"))
    try:
        assert "does not exist" in ferry.reports(cluster, "BadCredentials")["message"]
        policy = propagation(ns, CONFIGMAPS, clusters=["eu", "unborn"])
        status = ferry.place(policy, configmap(ns), reason="ClusterNotReady")
        assert "unborn is not ready" in status["message"]
        assert eu.get(configmap(ns))
    finally:
        hub.delete(cluster)
