"""Manifests, dependencies, order and many namespaces."""

import json
import subprocess

import yaml

from kubeferry.sandbox import binaries
from tests.support import objects
from tests.support.objects import (
    configmap,
    container,
    deployment,
    from_manifests,
    manifest,
    named,
    propagation,
    secret,
    stored,
)
from tests.support.waiting import eventually

WEBHOOKS = "admissionregistration.k8s.io/v1"


def order(cluster, start, verb):
    """The resources that kubeferry has written with this verb, each in its first place."""
    done = (
        each["objectRef"]["resource"]
        for each in cluster.requests()[start:]
        if each["verb"] == verb and each["responseStatus"]["code"] < 300
        if "dryRun" not in each["requestURI"]
        and "system:serviceaccount:kubeferry" in each["user"]["username"]
    )
    return [each for each in dict.fromkeys(done) if each != "leases"]


def make_chart(folder, group):
    hook = {"annotations": {"helm.sh/hook": "test"}}
    rule = {
        "apiGroups": [group],
        "apiVersions": ["*"],
        "operations": ["CREATE"],
        "resources": ["*"],
    }
    webhook = {"name": f"check.{group}", "rules": [rule], "sideEffects": "None"}
    webhook |= {"admissionReviewVersions": ["v1"]}
    webhook |= {
        "clientConfig": {"service": {"namespace": "{{ .Release.Namespace }}", "name": "web"}}
    }
    uses = [container(envFrom=[{"secretRef": {"name": "creds"}}])]
    templates = [
        manifest(WEBHOOKS, "ValidatingWebhookConfiguration", "", group, webhooks=[webhook]),
        manifest(f"{group}/v1", "Widget", "", "w", spec={"size": "{{ .Values.size }}"}),
        deployment("", containers=uses),
        objects.service(""),
        manifest("v1", "Secret", "", "creds", stringData={"password": "{{ .Values.password }}"}),
        objects.namespace("{{ .Release.Namespace }}", labels={"from": "chart"}),
        objects.pod("", "smoke", metadata=hook),
    ]
    files = {
        "Chart.yaml": [{"apiVersion": "v2", "name": "app", "version": "1.0.0"}],
        "values.yaml": [{"size": "small", "password": "hunter2-hunter2"}],
        "crds/widget.yaml": [objects.crd(group, status=False)],
        "templates/all.yaml": templates,
    }
    for name, documents in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(yaml.safe_dump_all(documents))
    return templates


def test_a_helm_chart_is_packed_and_placed_in_order(
    ferry, hub, eu, ns, group, kubelets, quiet, tmp_path
):
    def pack(*flags):
        command = [binaries.find("helm"), "template", tmp_path, "--include-crds", "-n", ns, *flags]
        ferry.cli("pack", "app", "-n", ns, "-f", "-", input=subprocess.check_output(command))

    webhook, widget, web, *_ = (objects.moved(each, ns) for each in make_chart(tmp_path, group))
    del webhook["metadata"]["namespace"]
    pack()
    policy = from_manifests("", secret(ns, "app"), name=ns, clusters=["eu"])
    start = len(eu.requests())
    hub.create(policy)
    ferry.gate(policy)
    written = order(eu, start, "patch")
    assert written.index("namespaces") < written.index("secrets") < written.index("deployments")
    assert written.index("customresourcedefinitions") < written.index("widgets")
    assert written[-1] == "validatingwebhookconfigurations"
    assert eu.get(objects.namespace(ns))["metadata"]["labels"]["from"] == "chart"
    assert not hub.get(web)
    assert not eu.get(objects.pod(ns, "smoke"))
    story = json.loads(ferry.cli("trace", f"widget.{group}/w", "-n", ns, "-o", "json").stdout)
    assert (story["exists"], story["clusters"][1]["health"]) == (True, "Unchecked")
    with quiet():
        ferry.cli("diff")

    eu.patch(widget, {"spec": {"size": "drifted"}})
    eu.awaits(widget, lambda it: it["spec"]["size"] == "small")
    with ferry.stopped():
        pack("--set", "size=large", "--set", "password=hunter3-hunter3")
        preview = ferry.cli("diff", expect=1).output
        assert "+  size: large" in preview
        assert "aHVudGVy" not in preview
    eu.awaits(widget, lambda it: it["spec"]["size"] == "large")

    start = len(eu.requests())
    hub.delete(policy)
    hub.loses(policy)
    assert order(eu, start, "delete")[0] == "validatingwebhookconfigurations"
    assert not eu.get(widget)


def test_manifests_that_cannot_be_read_change_nothing(ferry, hub, eu, us, ns, quiet, forget):
    first, second = configmap("", "first"), configmap("", "second")
    store = stored(ns, first, second)
    policy = from_manifests(ns, store)
    ferry.place(policy, store)
    texts = {
        "line 2": "a: 1\n b: 2",
        "no objects": "# nothing",
        "twice": stored(ns, first, configmap("", "first", {"k": "other"}))["data"]["all.yaml"],
    }
    with quiet(eu, us):
        for words, text in texts.items():
            hub.patch(store, {"data": {"all.yaml": text}})
            eventually(lambda w=words: w in ferry.reports(policy, "InvalidManifests")["message"])
        hub.patch(store, {"data": stored(ns, first)["data"] | {"second.yaml": ""}})
        empty = f"entry second.yaml of ConfigMap {ns}/app is empty"
        eventually(lambda: empty in ferry.reports(policy, "InvalidManifests")["message"])
        hub.delete(store)
        eventually(lambda: "there is no" in ferry.reports(policy, "InvalidManifests")["message"])
        forget()
        ferry.cli("resync", "--prune", "--wait")
    hub.create(stored(ns, first, configmap("kube-system", "theirs"), objects.namespace("mine")))
    assert "kube-system" in ferry.reports(policy, "KindNotAllowed")["message"]
    assert not eu.get(configmap("kube-system", "theirs"))
    assert eu.get(configmap(ns, "second"))
    hub.patch(store, stored(ns, first))
    eu.loses(configmap(ns, "second"))
    ferry.reports(policy, "Synced")


def test_a_type_that_only_the_members_serve_and_a_failure_that_holds_up_little(
    ferry, hub, eu, ns, group
):
    eu.serves(objects.crd(group, status=False))
    widget = manifest(f"{group}/v1", "Widget", ns, "w")
    uses = [container(envFrom=[{"configMapRef": {"name": "conf"}}])]
    web = deployment(ns, containers=uses, replicas=0)
    store = stored(ns, widget, web, configmap(ns, data={"not a key": "v"}))
    policy = from_manifests(ns, store, clusters=["eu"])
    ferry.place(policy, store, reason="Invalid")
    eu.awaits(widget)
    assert not eu.get(web)
    assert f"it waits for configmaps {ns}/conf" in " ".join(
        ferry.cli("trace", "deploy/web", "-n", ns).stdout.split()
    )
    hub.patch(store, stored(ns, widget, web, configmap(ns)))
    eu.awaits(web)


def test_dependencies_go_where_their_workload_goes_and_stay_while_it_needs_them(
    ferry, hub, eu, us, ns, quiet
):
    def using(name):
        extra = {"secretRef": {"name": "absent", "optional": True}}
        return [container(envFrom=[{"configMapRef": {"name": name}}, extra])]

    web = deployment(ns, containers=using("one"), replicas=0)
    web["spec"]["template"]["spec"]["serviceAccountName"] = "app"
    account = manifest("v1", "ServiceAccount", ns, "app", imagePullSecrets=[{"name": "pull"}])
    one, two, pull, eu_only = (
        configmap(ns, "one"),
        configmap(ns, "two"),
        secret(ns, "pull"),
        secret(ns, "eu"),
    )
    patch = {"spec": {"template": {"spec": {"imagePullSecrets": [{"name": "${cluster.name}"}]}}}}
    override = {"clusters": ["eu"], "target": {"kind": "Deployment"}, "mergePatch": patch}
    policy = propagation(ns, named(web), overrides=[override])
    status = ferry.place(policy, web, account, one, two, pull, eu_only)
    assert f"Deployment {ns}/web needs ConfigMap one, which is not placed" in " ".join(
        status["warnings"]
    )
    assert not eu.get(one)

    ferry.edit(policy, dependencies="Follow")
    assert "warnings" not in ferry.reports(policy, "Synced")
    assert all(map(eu.get, (one, account, pull, eu_only)))
    assert us.get(pull)
    assert not any(map(us.get, (eu_only, two)))
    with quiet():
        pass

    pod = eu.create(objects.pod(ns, containers=using("one"), serviceAccountName="app"))
    hub.patch(web, {"spec": {"template": {"spec": {"containers": using("two")}}}})
    us.awaits(two)
    us.loses(one)
    eventually(lambda: "still refers to it" in ferry.reports(policy, "Withdrawing")["message"])
    assert eu.get(one)
    eu.delete(pod)
    eu.loses(one)
    hub.delete(web)
    for each in (two, account, pull, eu_only):
        eu.loses(each)


def test_one_secret_reaches_each_matching_namespace(ferry, hub, eu, us, ns, proxy, quiet):
    def team(cluster, suffix):
        return cluster.create(objects.namespace(f"{ns}-{suffix}", labels={"team": ns}))

    def copy(suffix):
        return secret(f"{ns}-{suffix}", "pull")

    source = secret(ns, "pull", {"k": "v"})
    namespaces = [team(eu, number) for number in range(20)]
    where = {"mergePatch": {"stringData": {"home": "${cluster.namespace}"}}}
    selector = {"selector": {"matchLabels": {"team": ns}}}
    policy = propagation(
        "", named(source) | {"namespace": ns}, name=ns, targetNamespaces=selector, overrides=[where]
    )
    counts = ferry.place(policy, source)["clusters"]
    assert [each["synced"] for each in counts] == [20, 0]
    assert len({eu.get(copy(number))["data"]["home"] for number in range(20)}) == 20
    assert not eu.get(objects.namespace(ns))
    with quiet():
        ferry.cli("diff")

    with proxy.hanging():
        team(eu, "new")
        eu.awaits(copy("new"))
        eu.label(namespaces[0], team=None)
        eu.loses(copy(0))
    theirs = us.create(objects.namespace(f"{ns}-theirs")) and us.create(copy("theirs"))
    us.label(objects.namespace(f"{ns}-theirs"), team=ns)
    ferry.reports(policy, "AlreadyExists")
    assert us.get(theirs) == theirs

    ferry.edit(policy, targetNamespaces={"selector": {"matchLabels": {"team": "typo"}}})
    ferry.reports(policy, "PruneHeld")
    assert eu.get(copy(1))
    ferry.edit(policy, targetNamespaces=None, overrides=None)
    ferry.reports(policy, "Synced")
    assert eu.get(source)
    assert not any(eu.get(copy(number)) for number in range(20))


def test_two_sources_of_one_name_conflict_in_a_target_namespace(ferry, hub, eu, ns):
    hub.create(objects.namespace(f"{ns}-other"))
    sources = [configmap(ns, ns), configmap(f"{ns}-other", ns)]
    policy = propagation(
        "", named(sources[0]), name=ns, clusters=["eu"], targetNamespaces={"names": [f"{ns}-to"]}
    )
    assert "another source" in ferry.place(policy, *sources, reason="AlreadyExists")["message"]
