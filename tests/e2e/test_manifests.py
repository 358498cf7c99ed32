"""Manifests are an author's work, and what they hand to a member's controllers stays with those."""

import base64

from kubeferry.kinds.patches import merge_patch
from tests.support import objects
from tests.support.objects import from_manifests, manifest, replace_op, stored

CERTIFICATE = base64.b64encode(b"issued on the member").decode()


def install(ferry, ns, cluster, *manifests, **spec):
    store = stored(ns, *manifests)
    policy = from_manifests("", store, name=ns, clusters=[cluster.name], **spec)
    ferry.place(policy, store)
    return policy


def upgrade(ferry, ns, *manifests):
    ferry.hub.patch(stored(ns), stored(ns, *manifests))


def labelled(version, *manifests):
    return [merge_patch(each, {"metadata": {"labels": {"chart": version}}}) for each in manifests]


def has_label(version):
    return lambda live: live["metadata"]["labels"].get("chart") == version


def test_a_pvc_binds_to_its_volume_and_a_service_keeps_its_address(ferry, eu, ns, quiet, forget):
    for name, size in (("spare", "1Gi"), ("orders", "2Gi")):
        spec = {"capacity": {"storage": size}, "accessModes": ["ReadWriteOnce"]}
        spec |= {"storageClassName": ns, "hostPath": {"path": "/unused"}}
        eu.create(manifest("v1", "PersistentVolume", "", f"{ns}-{name}", spec=spec))
    pvc = objects.claim(ns, storageClassName=ns, volumeName=f"{ns}-orders")
    service = objects.service(ns, clusterIP="10.97.0.53")
    job = objects.job(ns, selector={"matchLabels": {"job-name": "once"}}, suspend=True)
    conf = objects.configmap(ns, metadata={"finalizers": ["example.com/clean-up"]})
    policy = install(ferry, ns, eu, pvc, service, job, conf, immutablePolicy="Recreate")
    bound = eu.awaits(pvc, lambda live: live["status"]["phase"] == "Bound")
    assert bound["spec"]["volumeName"] == f"{ns}-orders"
    assert eu.get(service)["spec"]["clusterIP"] == "10.97.0.53"
    assert eu.get(conf)["metadata"]["finalizers"] == ["example.com/clean-up"]
    uid = eu.get(job)["metadata"]["uid"]
    with quiet(eu, about=ns):
        forget()

    pvc["spec"]["volumeName"] = f"{ns}-spare"
    upgrade(ferry, ns, *labelled("2", pvc, service, job, objects.configmap(ns)))
    assert f'spec.volumeName is "{ns}-orders"' in ferry.reports(policy, "Immutable")["message"]
    assert "chart" not in eu.get(job)["metadata"]["labels"]
    pvc["spec"]["volumeName"] = f"{ns}-orders"
    upgrade(ferry, ns, *labelled("2", pvc, service, job, objects.configmap(ns)))
    assert eu.awaits(job, has_label("2"))["metadata"]["uid"] == uid
    assert "finalizers" not in eu.awaits(conf, has_label("2"))["metadata"]


def test_what_a_chart_hands_to_its_operator_stays_through_an_upgrade(ferry, us, ns, quiet, forget):
    def selector(*keys):
        return {"matchExpressions": [{"key": key, "operator": "Exists"} for key in keys]}

    def chart(version, key="injected"):
        webhook = {
            "name": "check.example.com",
            "clientConfig": {"service": {"namespace": ns, "name": "check"}, "caBundle": "Cg=="},
            "failurePolicy": "Ignore",
            "namespaceSelector": selector(key),
            "rules": [],
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }
        return labelled(version, tls, empty, hooks | {"webhooks": [webhook]})

    tls = objects.secret(ns, "tls", {"tls.crt": "", "tls.key": ""}, type="kubernetes.io/tls")
    empty = objects.secret(ns, "empty") | {"data": None}
    hooks = manifest("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "", ns)
    rule = {"apiGroups": [ns], "apiVersions": ["*"], "operations": ["*"], "resources": ["*"]}
    issued = {"data": {"tls.crt": CERTIFICATE, "tls.key": CERTIFICATE}}
    changes = {
        "clientConfig/caBundle": CERTIFICATE,
        "failurePolicy": "Fail",
        "namespaceSelector": selector("injected", "added"),
        "rules": [rule],
    }
    policy = install(ferry, ns, us, *chart("1"))
    with quiet(us, about=ns):
        for each in (tls, empty):
            us.patch(each, issued, manager="operator")
        patch = [replace_op(f"/webhooks/0/{at}", it) | {"op": "add"} for at, it in changes.items()]
        own = us.patch(hooks, patch, manager="operator")["webhooks"]
        forget()

    upgrade(ferry, ns, *chart("2"))
    assert us.awaits(hooks, has_label("2"))["webhooks"] == own
    for each in (tls, empty):
        assert us.awaits(each, has_label("2"))["data"] == issued["data"]
    upgrade(ferry, ns, *chart("3", key="chosen"))
    (webhook,) = us.awaits(hooks, has_label("3"))["webhooks"]
    assert webhook == own[0] | {"namespaceSelector": selector("chosen")}
    us.patch(tls, {"data": {"tls.crt": "eA=="}}, manager="kubectl-edit")
    us.awaits(tls, lambda live: live["data"] == issued["data"] | {"tls.crt": ""})
    ferry.reports(policy, "Synced")


def test_an_hpa_takes_over_the_replicas(ferry, us, ns, quiet, forget):
    def replicas_with(version):
        return us.awaits(web, has_label(version))["spec"]["replicas"]

    web = objects.deployment(ns, replicas=4)
    unset = merge_patch(web, {"spec": {"replicas": None}})
    spec = {"scaleTargetRef": objects.named(web), "minReplicas": 4, "maxReplicas": 9}
    hpa = manifest("autoscaling/v2", "HorizontalPodAutoscaler", ns, "web", spec=spec)
    policy = install(ferry, ns, us, web)
    upgrade(ferry, ns, *labelled("2", unset))
    assert replicas_with("2") == 4
    upgrade(ferry, ns, *labelled("3", web, hpa))
    us.awaits(hpa)
    assert replicas_with("3") == 4
    with quiet(us, about=ns):
        us.patch(web, {"spec": {"replicas": 7}}, "/scale", manager="kube-controller-manager")
        forget()
    upgrade(ferry, ns, *labelled("4", web, hpa))
    assert replicas_with("4") == 7
    upgrade(ferry, ns, *labelled("5", web))
    assert replicas_with("5") == 4
    ferry.reports(policy, "Synced")


def test_an_object_moves_to_a_new_version_with_its_crd(ferry, us, ns, group, quiet, forget):
    def definition(**versions):
        crd = objects.crd(group, versions=[*versions])
        for version, fields in zip(crd["spec"]["versions"], versions.values(), strict=True):
            spec = {"type": "object", "properties": {name: {"type": "string"} for name in fields}}
            status = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
            properties = {"spec": spec, "status": status}
            version["schema"]["openAPIV3Schema"] = {"type": "object", "properties": properties}
        return crd

    def widget(version, **spec):
        return manifest(f"{group}/{version}", "Widget", ns, "w", spec=spec)

    def becomes(crd, wanted):
        upgrade(ferry, ns, crd, wanted)
        live = us.awaits(wanted, lambda live: live["spec"] == wanted["spec"])
        assert (live["metadata"]["uid"], live["status"]) == (uid, {"phase": "Running"})

    old, new = ["size", "shape"], ["size", "shape", "colour"]
    first = widget("v1beta1", size="s", shape="round")
    policy = install(ferry, ns, us, definition(v1beta1=old), first)
    uid = us.set_status(first, phase="Running")["metadata"]["uid"]
    crd = definition(v1=new, v1beta1=old)
    becomes(crd, widget("v1", size="m", colour="red"))
    # An operator that has not been upgraded yet still writes the earlier version.
    us.set_status(first, phase="Restarting")
    us.set_status(first, phase="Running")
    becomes(crd, widget("v1", size="l", colour="blue"))
    becomes(definition(v1=[*new, "weight"], v1beta1=old), widget("v1", size="l", weight="1"))
    last = definition(v2=[*new, "weight"], v1=[*new, "weight"], v1beta1=old)
    last["spec"]["versions"][1]["served"] = False
    becomes(last, widget("v2", size="xl"))
    ferry.reports(policy, "Synced")
    with quiet(us, about=ns):
        forget()


def test_two_rollouts_share_a_pull_secret(ferry, hub, us, ns):
    pull = hub.create(objects.secret(ns, "pull", {"token": "first"}))
    policies = []
    for name in ("one", "two"):
        account = manifest("v1", "ServiceAccount", ns, name, imagePullSecrets=[{"name": "pull"}])
        store, rollout = stored(ns, account, name=name), {"stages": [{"name": "all"}]}
        spec = {"name": name, "clusters": ["us"], "dependencies": "Follow", "rollout": rollout}
        policies.append(from_manifests(ns, store, **spec))
        ferry.place(policies[-1], store)
    uid = us.get(pull)["metadata"]["uid"]
    hub.patch(pull, {"data": {"token": CERTIFICATE}})
    for policy in policies:
        ferry.gate(policy)
    assert us.get(pull)["data"] == {"token": CERTIFICATE}

    hub.delete(policies[0])
    hub.loses(policies[0])
    assert us.get(pull)["metadata"]["uid"] == uid
    hub.delete(policies[1])
    us.loses(pull)
