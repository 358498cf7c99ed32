"""status, trace, diff and resync."""

import json
import subprocess

import yaml

from kubeferry.sandbox import binaries
from kubeferry.sandbox.processes import free_port
from tests.support.objects import (
    CONFIGMAPS,
    DEPLOYMENTS,
    configmap,
    deployment,
    namespace,
    propagation,
    replace_op,
)


def trace(ferry, *words):
    story = json.loads(ferry.cli("trace", *words, "-o", "json").stdout)
    return story | {each["name"]: each for each in story["clusters"]}


def test_status_shows_clusters_policies_failures_and_the_queue(ferry, eu, ns):
    eu.create(namespace(ns))
    eu.create(configmap(ns))
    ferry.place(propagation(ns, CONFIGMAPS), configmap(ns), reason="AlreadyExists")
    rows = [line.split() for line in ferry.cli("status").stdout.splitlines()]
    name = f"Propagation/{ns}/policy"
    assert ["eu", "Member", eu.client.version(), "True"] in [row[:4] for row in rows]
    assert [name, "1", "0", "1", "False"] in [row[:5] for row in rows]
    assert [name, "eu", f"ConfigMap/{ns}/conf", "AlreadyExists"] in [row[:4] for row in rows]
    report = yaml.safe_load(ferry.cli("status", "-o", "yaml").stdout)
    assert report["queue"]["bulk"] == 0
    assert report["policies"][0]["failures"][0]["reason"] == "AlreadyExists"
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


def test_a_resync_reads_only_what_its_filters_name(ferry, hub, ns):
    ferry.place(propagation(ns, CONFIGMAPS, clusters=["eu"]), configmap(ns))
    ferry.place(
        propagation(ns, DEPLOYMENTS, name="web", clusters=["us"]), deployment(ns, replicas=0)
    )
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
    def kubectl(*words):
        command = [binaries.find("kubectl"), f"--cache-dir={ferry.sandbox.folder}/kubectl", *words]
        return subprocess.check_output(command, env=ferry.environment, text=True)

    ferry.place(propagation(ns, CONFIGMAPS), configmap(ns))
    assert kubectl("get", "propagations", "-n", ns).split()[6:9] == ["policy", "True", "Synced"]
    assert "RFC 6902" in kubectl("explain", "propagation.spec.overrides")
