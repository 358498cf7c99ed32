"""Fields that belong to a cluster stay out of its copies."""

import pytest

from tests.support.objects import (
    CONFIGMAPS,
    DEPLOYMENTS,
    SECRETS,
    SERVICES,
    claim,
    configmap,
    container,
    deployment,
    job,
    manifest,
    named,
    namespace,
    propagation,
    replace_op,
    secret,
    service,
    type_of,
)
from tests.support.waiting import eventually
from tests.support.webhook import mutating_webhook

FIRST = "/spec/template/spec/containers/0"
RBAC = "rbac.authorization.k8s.io/v1"


def first_container(obj):
    return obj["spec"]["template"]["spec"]["containers"][0]


def test_what_leaves_the_source_leaves_the_copy(ferry, hub, eu, ns):
    marks = {"labels": {"a": "1"}, "annotations": {"a": "1"}}
    conf = configmap(ns, data={"k": "v", "a": "1"}, metadata=marks)
    env = [{"name": name, "value": "1"} for name in "AB"]
    web = deployment(ns, containers=[container(env=env)])
    ferry.place(propagation(ns, CONFIGMAPS, DEPLOYMENTS), conf, web)
    with ferry.stopped():
        hub.patch(conf, {"data": {"a": None}, "metadata": {"labels": None, "annotations": None}})
        hub.patch(web, [{"op": "remove", "path": f"{FIRST}/env/0"}])
        ferry.redis.flushdb()
    metadata = eu.awaits(conf, lambda copy: copy["data"] == {"k": "v"})["metadata"]
    assert "a" not in metadata["labels"] | metadata["annotations"]
    eu.awaits(web, lambda copy: first_container(copy)["env"] == env[1:])


def test_a_member_allocates_a_services_addresses_and_keeps_them(ferry, hub, eu, ns):
    ports = [{"name": "any", "port": 80}, {"name": "chosen", "port": 81, "nodePort": 30001}]
    web = service(ns, type="LoadBalancer", externalTrafficPolicy="Local", ports=ports)
    headless = service(ns, "headless", clusterIP="None")
    allocated = hub.create(web)["spec"]
    # With the hub's ports taken on the member, a copy that kept them would be refused.
    taken = [allocated["ports"][0]["nodePort"], allocated["healthCheckNodePort"]]
    eu.create(namespace(ns))
    squat = [{"name": f"p{port}", "port": port, "nodePort": port} for port in taken]
    squatter = eu.create(service(ns, "squatter", type="NodePort", ports=squat))
    ferry.place(propagation(ns, SERVICES), headless)
    before = eu.get(web)["spec"]
    assert before["clusterIP"].startswith("10.97.")
    assert before["ports"][1]["nodePort"] == 30001
    assert eu.get(headless)["spec"]["clusterIP"] == "None"
    hub.patch(web, {"spec": {"selector": {"app": "new"}}})
    eu.awaits(web, lambda copy: copy["spec"] == before | {"selector": {"app": "new"}})
    eu.delete(squatter)


def test_a_job_gets_its_own_selector_and_outlives_its_time_to_live(ferry, hub, eu, ns):
    source = job(ns, ttlSecondsAfterFinished=0)
    ferry.place(propagation(ns, type_of(source)), source)
    copy = eu.get(source)
    assert list(copy["spec"]["selector"]["matchLabels"].values()) == [copy["metadata"]["uid"]]
    assert "ttlSecondsAfterFinished" not in copy["spec"]
    pods = manifest("v1", "Pod", ns, "")
    (pod,) = eventually(lambda: eu.list(pods))
    eu.patch(pod, {"status": {"phase": "Succeeded"}}, "/status")
    eu.awaits(source, lambda copy: copy["status"]["completionTime"])
    hub.label(source, edited="yes")
    finished = eu.awaits(source, lambda copy: "edited" in copy["metadata"]["labels"])
    assert finished["metadata"]["uid"] == copy["metadata"]["uid"]
    hub.delete(source)
    eventually(lambda: not eu.list(pods))


def test_a_bound_claim_binds_afresh_and_is_orphaned(ferry, hub, eu, ns, quiet, forget):
    for cluster in (hub, eu):
        spec = {
            "capacity": {"storage": "1Gi"},
            "accessModes": ["ReadWriteOnce"],
            "storageClassName": ns,
            "hostPath": {"path": "/unused"},
        }
        cluster.create(manifest("v1", "PersistentVolume", "", f"{ns}-{cluster.name}", spec=spec))
    source = claim(ns, storageClassName=ns)
    hub.create(source)
    hub.awaits(source, lambda live: live["status"]["phase"] == "Bound")
    ferry.place(propagation(ns, type_of(source), clusters=["eu"]))
    eu.awaits(source, lambda copy: copy["status"]["phase"] == "Bound")
    hub.label(source, edited="yes")
    copy = eu.awaits(source, lambda copy: "edited" in copy["metadata"]["labels"])
    assert copy["spec"]["volumeName"] == f"{ns}-eu"
    with quiet(eu):
        watches = hub.watches_opened("persistentvolumeclaims")
        forget()
    # A flush restarts the watches. A claim deleted in the gap would be held.
    eventually(lambda: hub.watches_opened("persistentvolumeclaims") > watches)
    hub.delete(source)
    orphan = eu.awaits(source, lambda copy: "kubeferry.dev/hub" not in copy["metadata"]["labels"])
    assert "deletionTimestamp" not in orphan["metadata"]


def test_an_ignored_field_is_set_once_and_then_the_members_own(
    ferry, hub, eu, us, ns, quiet, forget
):
    source = deployment(ns, replicas=2)
    policy = propagation(
        ns,
        DEPLOYMENTS,
        ignoreFields=[{"target": {"kind": "Deployment"}, "paths": ["/spec/replicas"]}],
        overrides=[{"clusters": ["us"], "jsonPatch": [replace_op("/spec/replicas", 4)]}],
    )
    (warning,) = ferry.place(policy, source)["warnings"]
    assert "spec.overrides[0] changes /spec/replicas, which is in ignoreFields" in warning
    assert ferry.told(policy, "PolicyWarning") == warning
    with quiet(eu, us):
        eu.patch(source, {"spec": {"replicas": 7}}, "/scale", manager="autoscaler")
        hub.patch(source, {"spec": {"replicas": 3}})
        forget()
    hub.patch(source, [replace_op(f"{FIRST}/image", "web:2")])
    for member, replicas in ((eu, 7), (us, 4)):
        copy = member.awaits(source, lambda copy: first_container(copy)["image"] == "web:2")
        assert copy["spec"]["replicas"] == replicas


def test_a_clusters_own_objects_and_kubeferrys_credentials_are_never_copied(ferry, hub, us, ns):
    hub.awaits(configmap(ns, "kube-root-ca.crt"))
    hub.awaits(manifest("v1", "ServiceAccount", ns, "default"))
    account = {"annotations": {"kubernetes.io/service-account.name": "default"}}
    token = secret(ns, "token", type="kubernetes.io/service-account-token", metadata=account)
    before = len(us.writes())
    entries = [
        CONFIGMAPS | {"namespace": ns},
        SECRETS | {"namespace": ns},
        SECRETS | {"namespace": "kubeferry-system"},
        SERVICES | {"namespace": "default", "name": "kubernetes"},
    ]
    ferry.place(propagation("", *entries, name=ns), token, reason="NothingSelected")
    assert us.writes()[before:] == []


def test_owners_finalizers_and_tracking_metadata_stay_behind(ferry, hub, eu, ns):
    parent = hub.create(secret(ns))
    owner = type_of(parent) | {"name": "creds", "uid": parent["metadata"]["uid"]}
    ordinary = {"app.kubernetes.io/name": "web", "app.kubernetes.io/managed-by": "Helm"}
    tracking = ("kustomize.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/namespace")
    annotations = (
        "kubectl.kubernetes.io/last-applied-configuration",
        "argocd.argoproj.io/tracking-id",
        "meta.helm.sh/release-name",
        "note",
    )
    metadata = {
        "ownerReferences": [owner],
        "finalizers": ["example.com/hold"],
        "labels": ordinary | dict.fromkeys(tracking, "x"),
        "annotations": dict.fromkeys(annotations, "x"),
    }
    source = configmap(ns, metadata=metadata)
    ferry.place(propagation(ns, CONFIGMAPS), source)
    copied = eu.get(source)["metadata"]
    assert not copied.keys() & {"ownerReferences", "finalizers"}
    assert copied["labels"] == ordinary | {"kubeferry.dev/hub": ferry.id}
    assert copied["annotations"].keys() == {"note", "kubeferry.dev/source", "kubeferry.dev/policy"}


def test_writes_stop_although_a_webhook_changes_the_copy(ferry, sandbox, eu, ns, quiet, forget):
    patch = [
        replace_op(f"{FIRST}/image", "mirror/web:1"),
        {"op": "add", "path": "/spec/template/metadata/annotations", "value": {"seen": "yes"}},
    ]
    eu.create(namespace(ns))
    source, probe = deployment(ns), deployment(ns, "probe", replicas=0)
    with mutating_webhook(sandbox, eu, ns, "deployments", patch):
        eu.create(probe)
        eventually(lambda: "mirror" in first_container(eu.patch(probe, {}))["image"])
        ferry.place(propagation(ns, DEPLOYMENTS), source)
        assert first_container(eu.get(source))["image"] == "mirror/web:1"
        with quiet(eu):
            eu.label(source, touched="yes")
            forget()


def test_what_controllers_write_on_both_sides_is_not_copied(ferry, hub, eu, ns, quiet, forget):
    revision = "deployment.kubernetes.io/revision"
    web = deployment(ns)
    hub.create(web)
    hub.awaits(web, lambda live: live["metadata"]["annotations"][revision] == "1")
    hub.patch(web, [replace_op(f"{FIRST}/image", "web:2")])
    hub.awaits(web, lambda live: live["metadata"]["annotations"][revision] == "2")
    for cluster, resource in ((hub, "pods"), (eu, "nodes")):
        rules = [{"apiGroups": [""], "resources": [resource], "verbs": ["get"]}]
        cluster.create(
            manifest(RBAC, "ClusterRole", "", f"{ns}-part", labels={"to": ns}, rules=rules)
        )
    selectors = {"clusterRoleSelectors": [{"matchLabels": {"to": ns}}]}
    role = hub.create(manifest(RBAC, "ClusterRole", "", ns, aggregationRule=selectors))
    hub.awaits(role, lambda live: live["rules"])
    ferry.place(propagation("", DEPLOYMENTS | {"namespace": ns}, named(role), name=ns))
    eu.awaits(web, lambda copy: copy["metadata"]["annotations"][revision] == "1")
    eu.awaits(role, lambda copy: [rule["resources"] for rule in copy["rules"]] == [["nodes"]])
    with quiet():
        forget()


def test_an_immutable_change_is_reported_by_field_or_recreated(ferry, hub, eu, ns):
    source, policy = deployment(ns), propagation(ns, DEPLOYMENTS)
    ferry.place(policy, source)
    uid = eu.get(source)["metadata"]["uid"]
    labels = {"app": "other"}
    spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}}
    ferry.edit(policy, overrides=[{"mergePatch": {"spec": spec}}])
    assert "spec.selector cannot be changed" in ferry.reports(policy, "Immutable")["message"]
    assert eu.get(source)["metadata"]["uid"] == uid
    ferry.edit(policy, immutablePolicy="Recreate")
    ferry.reports(policy, "Synced")
    copy = eu.get(source)
    assert copy["metadata"]["uid"] != uid
    assert copy["spec"]["selector"] == spec["selector"]


def test_nothing_is_deleted_for_a_replacement_that_would_be_refused(ferry, eu, ns):
    source, policy = deployment(ns), propagation(ns, DEPLOYMENTS, immutablePolicy="Recreate")
    ferry.place(policy, source)
    uid = eu.get(source)["metadata"]["uid"]
    mismatch = replace_op("/spec/selector/matchLabels/app", "other")
    ferry.edit(policy, overrides=[{"jsonPatch": [mismatch]}])
    assert "does not match template" in ferry.reports(policy, "Invalid")["message"]
    assert eu.get(source)["metadata"]["uid"] == uid


def test_a_repeated_env_name_is_copied_as_it_is(ferry, hub, eu, ns, quiet, forget):
    pairs = [("A", "1"), ("B", "$(A)"), ("A", "2")]
    env = [{"name": name, "value": value} for name, value in pairs]
    source = deployment(ns, containers=[container(env=env, args=["x"])])
    ferry.place(propagation(ns, DEPLOYMENTS), source)
    assert first_container(eu.get(source))["env"] == env
    with quiet(eu):
        forget()
    hub.patch(
        source, [replace_op(f"{FIRST}/env/2/value", "3"), {"op": "remove", "path": f"{FIRST}/args"}]
    )
    eu.awaits(source, lambda copy: first_container(copy) == first_container(hub.get(source)))
    hub.patch(source, [replace_op(f"{FIRST}/env", env[1:2])])
    eu.awaits(source, lambda copy: first_container(copy)["env"] == env[1:2])


@pytest.mark.parametrize("flushed", [False, True])
def test_a_pod_gets_the_members_token_and_follows_an_image_change(
    ferry, hub, eu, ns, quiet, forget, flushed
):
    hub.awaits(manifest("v1", "ServiceAccount", ns, "default"))
    source = manifest("v1", "Pod", ns, "web", spec={"containers": [container()]})
    ferry.place(propagation(ns, named(source), clusters=["eu"]), source)
    (volume,) = eu.get(source)["spec"]["volumes"]
    assert volume["name"] != hub.get(source)["spec"]["volumes"][0]["name"]
    if flushed:
        with quiet(eu):
            forget()
    hub.patch(source, [replace_op("/spec/containers/0/image", "web:2")])
    eu.awaits(source, lambda copy: copy["spec"]["containers"][0]["image"] == "web:2")


def test_a_job_that_admission_rewrote_is_not_run_again(ferry, sandbox, hub, eu, ns, quiet, forget):
    eu.create(namespace(ns))
    source, probes = job(ns, suspend=True), (job(ns, f"p{n}", suspend=True) for n in range(1000))
    patch = [replace_op(f"{FIRST}/image", "mirror/web:1")]
    with mutating_webhook(sandbox, eu, ns, "jobs", patch, ["CREATE"]):
        eventually(lambda: "mirror" in first_container(eu.create(next(probes)))["image"])
        policy = propagation(ns, type_of(source), clusters=["eu"], immutablePolicy="Recreate")
        ferry.place(policy, source)
        uid = eu.get(source)["metadata"]["uid"]
        with quiet(eu):
            eu.label(source, touched="yes")
            forget()
        hub.label(source, edited="yes")
        copy = eu.awaits(source, lambda copy: "edited" in copy["metadata"]["labels"])
        assert copy["metadata"]["uid"] == uid
        ferry.reports(policy, "Synced")
