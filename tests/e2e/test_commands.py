"""status, trace, diff, check, suspend, resume and resync."""

import json
import re

import yaml
from click.testing import CliRunner

from kubeferry.cli.main import kubeferry
from kubeferry.clusters.identity import service_account
from kubeferry.core.ports import free_port
from tests.support.installation import RBAC
from tests.support.objects import (
    CONFIGMAPS,
    DEPLOYMENTS,
    SECRETS,
    configmap,
    deployment,
    manifest,
    namespace,
    propagation,
    reflection,
    remote_cluster,
    replace_op,
    replicated,
    replication,
    secret,
)
from tests.support.waiting import eventually


def trace(ferry, *words):
    story = json.loads(ferry.cli("trace", *words, "-o", "json").stdout)
    return story | {each["name"]: each for each in story["clusters"]}


def completed(ferry, line):
    typed = {"COMP_WORDS": f"kubeferry {line}", "COMP_CWORD": "2"}
    environment = ferry.environment | typed | {"_KUBEFERRY_COMPLETE": "bash_complete"}
    return CliRunner(env=environment).invoke(kubeferry).stdout.split()


def test_status_shows_a_failure_and_trace_says_when_it_is_retried(ferry, eu, ns):
    eu.create(namespace(ns))
    eu.create(configmap(ns))
    ferry.place(propagation(ns, CONFIGMAPS), configmap(ns), reason="AlreadyExists")
    rows = [line.split() for line in ferry.cli("status").stdout.splitlines()]
    name = f"Propagation/{ns}/policy"
    assert ["eu", "Member", eu.client.version(), "True"] in [row[:4] for row in rows]
    assert [name, "1", "0", "1", "False"] in [row[:5] for row in rows]
    assert [name, "eu", f"ConfigMap/{ns}/conf", "AlreadyExists"] in [row[:4] for row in rows]

    def report():
        return yaml.safe_load(ferry.cli("status", "-o", "yaml").stdout)

    assert report()["policies"][0]["failures"][0]["reason"] == "AlreadyExists"
    # Each retry passes through the bulk lane.
    eventually(lambda: report()["queue"]["bulk"] == 0)

    failing = ("trace", "cm/conf", "-n", ns)
    eventually(lambda: re.search(r"; retry \d+ is due in \d+ s", ferry.cli(*failing).stdout))
    without = ferry.cli(*failing, f"--redis-url=redis://127.0.0.1:{free_port()}").stdout
    assert "AlreadyExists: an object of this name exists" in without
    assert "Retries are not shown: cannot use Redis" in without
    assert f"{name} is not Ready" in ferry.cli("status", "--wait", "--timeout=0", expect=1).stderr


def test_status_trace_and_diff_need_no_redis(ferry, ns):
    ferry.place(propagation(ns, CONFIGMAPS), configmap(ns))
    away = f"--redis-url=redis://127.0.0.1:{free_port()}"
    assert "Queue: cannot use Redis" in ferry.cli("status", "--wait", away).stdout
    assert trace(ferry, "cm/conf", "-n", ns, away)["eu"]["state"] == "Synced"
    assert ferry.cli("diff", away).stdout == ""


def test_trace_explains_presence_absence_and_failure(ferry, hub, eu, ns):
    web = deployment(ns)
    policy = propagation(ns, DEPLOYMENTS, clusters=["eu"])
    ferry.place(policy, web, configmap(ns))
    eu.awaits(web, lambda copy: copy["status"]["replicas"] == 1)
    story = trace(ferry, "deploy/web", "-n", ns)
    assert story["key"] == f"hub:deployments.apps:{ns}/web"
    assert (story["eu"]["state"], story["eu"]["status"]["replicas"]) == ("Synced", 1)
    assert (story["us"]["state"], story["us"]["reason"]) == ("NotWanted", "NotPlaced")
    assert "No policy selects it." in ferry.cli("trace", "ConfigMap/conf", "-n", ns).stdout
    assert trace(ferry, "deployments.apps/other", "-n", ns)["eu"]["reason"] == "SourceNotFound"
    for words in (["Deployment.v1.apps/web"], ["deploy.app", "web"], [f"deployment/{ns}/web"]):
        assert trace(ferry, *words, "-n", ns)["key"] == story["key"]
    ferry.edit(policy, overrides=[{"jsonPatch": [replace_op("/spec/nothing", 1)]}])
    assert "/spec/nothing" in trace(ferry, "deploy/web", "-n", ns)["eu"]["message"]


def test_diff_shows_what_the_workers_then_do_and_writes_nothing(ferry, hub, eu, ns):
    edited, deleted, new = (configmap(ns, name) for name in ("edited", "deleted", "new"))
    ferry.place(propagation(ns, CONFIGMAPS, clusters=["eu"]), edited, deleted)
    with ferry.stopped():
        hub.patch(edited, {"data": {"k": "changed"}})
        hub.delete(deleted)
        hub.create(new)
        before = eu.writes()
        lines = ferry.cli("diff", expect=1).stdout.splitlines()
        assert eu.writes() == before
    assert [line for line in lines if line.startswith("eu:")] == [
        f"eu: configmaps {ns}/deleted would be deleted",
        f"eu: configmaps {ns}/edited would be updated",
        f"eu: configmaps {ns}/new would be created",
    ]
    assert lines[lines.index("+  k: changed") - 1] == "-  k: v"
    eu.loses(deleted)
    ferry.resync()
    assert ferry.cli("diff").stdout == ""


def test_diff_previews_a_file_that_is_not_applied(ferry, hub, ns, tmp_path):
    policy = propagation(ns, CONFIGMAPS, clusters=["eu"])
    ferry.place(policy, configmap(ns))
    file = tmp_path / "next.yaml"
    moved = propagation(ns, CONFIGMAPS, clusters=["us"])
    file.write_text(yaml.safe_dump_all([moved, configmap(ns, "extra")]))
    output = ferry.cli("diff", "-f", file, expect=1).stdout
    assert [line for line in output.splitlines() if "would be" in line] == [
        f"eu: configmaps {ns}/conf would be deleted",
        f"us: configmaps {ns}/conf would be created",
        f"us: configmaps {ns}/extra would be created",
    ]
    assert hub.get(policy)["spec"]["placement"] == {"clusters": ["eu"]}
    file.write_text(yaml.safe_dump(propagation(ns, CONFIGMAPS, clusters=["ue"])))
    assert "no RemoteCluster 'ue'" in ferry.cli("diff", "-f", file, expect=2).stderr
    for name in ("policy", "new"):
        file.write_text(yaml.safe_dump(propagation(ns, CONFIGMAPS, name=name, overides=[])))
        assert 'unknown field "spec.overides"' in ferry.cli("diff", "-f", file, expect=2).stderr


def test_diff_previews_the_end_of_a_reflection_and_masks_its_secrets(ferry, ns):
    policy = reflection(ns, ns, resources=[SECRETS])
    ferry.place(policy, secret(ns, values={"k": "old-value"}))
    rows = [line.split() for line in ferry.cli("status").stdout.splitlines()]
    assert [f"Reflection/{ns}", ns, f"{ns}-home"] in rows

    def diff(obj):
        return ferry.cli("diff", "-f", "-", input=yaml.safe_dump(obj), expect=1).stdout.splitlines()

    edited = diff(manifest("v1", "Secret", ns, "creds", stringData={"k": "new-value"}))
    changes = [line for line in edited if line[0] in "+-"]
    assert changes == ["-  k: '*** (before)'", "+  k: '*** (after)'"]
    ferry.cli("suspend", "remotecluster/eu")
    try:
        assert trace(ferry, "secret/creds", "-n", ns)["eu"]["reason"] == "ClusterSuspended"
        assert trace(ferry, "secret/creds", "-n", "default")["eu"]["state"] == "NotWanted"
    finally:
        ferry.cli("resume", "remotecluster/eu")
    policy["spec"]["namespaces"] = []
    stopped = diff(policy)
    assert "-  k: '***'" in stopped
    assert [line for line in stopped if "would be" in line] == [
        f"eu: namespaces {ns}-home would be deleted",
        f"eu: secrets {ns}-home/creds would be deleted",
    ]


def test_every_kind_is_suspended_and_resumed_by_the_name_that_status_prints(ferry, hub, ns):
    quotas = {"apiVersion": "v1", "kind": "ResourceQuota"}
    offers = replicated("", "ResourceQuota")
    subjects = {
        f"Propagation/{ns}/policy": hub.create(propagation(ns, quotas)),
        "ClusterPropagation/policy": hub.create(propagation("", quotas, clusters=[])),
        f"Replication/{ns}": hub.create(replication(ns, offers, clusters=[])),
        f"Reflection/{ns}": hub.create(reflection(ns, "nowhere", resources=[quotas])),
        "RemoteCluster/us": remote_cluster("us"),
    }
    for name, obj in subjects.items():
        assert ferry.cli("suspend", name).stdout == f"{name} is suspended.\n"
        assert hub.get(obj)["spec"]["suspend"] is True
        assert completed(ferry, "resume ") == [f"plain,{name.lower()}"]
        ferry.cli("resume", name.lower())
        assert hub.get(obj)["spec"]["suspend"] is False
    assert "cannot be suspended" in ferry.cli("suspend", "deploy", "web", expect=1).stderr
    assert "there is no Reflection x" in ferry.cli("resume", "reflections/x", expect=1).stderr


def test_check_names_what_is_missing_and_the_next_step(ferry, hub, spare, third, ns):
    def failures(*flags):
        lines = ferry.cli("check", *flags, expect=1).stdout.splitlines()
        return [line.split(maxsplit=1)[1] for line in lines if line.startswith("failed")]

    ferry.place(propagation(ns, CONFIGMAPS, clusters=["third"]), reason="NothingSelected")
    found = json.loads(ferry.cli("check", "-o", "json").stdout)
    names = ["hub", "CRDs", "Redis", "worker", "watch", "clusters"]
    names += [f"cluster {name}" for name in ("eu", "third", "us")]
    assert [(each["check"], each["result"]) for each in found] == [(name, "ok") for name in names]

    role = spare.get(manifest(RBAC, "ClusterRole", "", service_account("", ferry.id).name))
    reading = {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}
    adding = {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["create", "patch"]}
    spare.patch(role, {"rules": [reading, adding]})
    try:
        worker, watch, cluster = failures(f"--redis-url={ferry.redis_url[:-1]}9")
    finally:
        spare.patch(role, {"rules": role["rules"]})
    assert "start `kubeferry worker`" in worker
    assert "start `kubeferry watch`" in watch
    assert cluster.startswith("cluster third: kubeferry may not delete/update configmaps; grant")
    crds, redis = failures("--context=us")
    assert crds == "CRDs: kubeferry is not installed on the hub; run `kubeferry install`"
    assert redis.startswith(f"Redis: this Redis database is in use by hub {ferry.id}")


def test_a_resync_reads_only_what_its_filters_name(ferry, hub, ns):
    ferry.place(propagation(ns, CONFIGMAPS, clusters=["eu"]), configmap(ns))
    # `us` has no controllers, and a Deployment that is Progressing is read every few seconds.
    web = propagation(ns, DEPLOYMENTS, name="web", clusters=["us"], health={"enabled": False})
    ferry.place(web, deployment(ns, replicas=0))
    ferry.resync()

    def read_by(*words):
        start = len(hub.requests())
        ferry.cli("resync", "--wait", *words)
        gets = (
            each.get("objectRef", {}) for each in hub.requests()[start:] if each["verb"] == "get"
        )
        return {each["resource"] for each in gets if each.get("namespace") == ns} - {"propagations"}

    assert read_by("-n", ns) == {"configmaps", "deployments"}
    assert read_by("--gvr=apps/v1/deployments") == read_by("--cluster=us") == {"deployments"}
    assert read_by("-n", "default") == set()


def test_kubectl_shows_the_kinds_usefully(ferry, ns):
    kubectl = ferry.kubectl
    ferry.place(propagation(ns, CONFIGMAPS), configmap(ns))
    heads, cells = map(str.split, kubectl("get", "propagations", "-n", ns).splitlines())
    shown = dict(zip(heads, cells, strict=False))
    assert shown.items() >= {"NAME": "policy", "READY": "True", "REASON": "Synced"}.items()
    assert "RFC 6902" in kubectl("explain", "propagation.spec.overrides")
