"""Bad input is refused early or reported clearly, and costs no copy."""

import json
import re

import orjson
import pytest

from tests.support.kube import Refused
from tests.support.objects import (
    CONFIGMAPS,
    DEPLOYMENTS,
    configmap,
    crd,
    deployment,
    manifest,
    propagation,
    remote_cluster,
    replace_op,
    type_of,
)


def patched(*operations):
    return {"overrides": [{"jsonPatch": list(operations)}]}


@pytest.mark.parametrize(
    ("spec", "named"),
    [
        ({"deletionPolicy": "Orphaned"}, 'spec.deletionPolicy: Unsupported value: "Orphaned"'),
        ({"placement": {}}, "exactly one of clusters and clusterSelector"),
        ({"placement": {"clusters": [], "clusterSelector": {}}}, "exactly one of clusters"),
        ({"overrides": [{"clusters": ["eu"]}]}, "exactly one of jsonPatch, mergePatch, images and"),
        ({"overrides": [{"images": [], "env": []}]}, "exactly one of jsonPatch, mergePatch"),
        ({"overrides": [{"mergePatch": []}]}, "spec.overrides[0].mergePatch"),
        (patched({"op": "set", "path": "/a", "value": 1}), "jsonPatch[0].op: Unsupported value"),
        (patched({"op": "add", "path": "spec.replicas", "value": 1}), "jsonPatch[0].path"),
        (patched({"op": "add", "path": "/a"}), "jsonPatch[0].value: Required"),
        (patched({"op": "move", "path": "/a"}), "jsonPatch[0].from: Required"),
        ({"resources": [{"kind": "ConfigMap"}]}, "spec.resources[0].apiVersion: Required"),
        ({"resources": [CONFIGMAPS | {"name": "a", "labelSelector": {}}]}, "at most one of name"),
        ({"ignoreFields": [{"paths": ["spec"]}]}, "spec.ignoreFields[0].paths[0]"),
    ],
)
@pytest.mark.parametrize("namespace", ["default", ""])
def test_the_crds_refuse_what_a_schema_can(installation, hub, namespace, spec, named):
    policy = propagation(namespace, CONFIGMAPS)
    with pytest.raises(Refused, match=re.escape(named)):
        hub.create(policy | {"spec": policy["spec"] | spec})


OPERATION = replace_op("/data/k", "v")
SPECS_OF_LENGTH = {
    "resources": lambda count: {"resources": [CONFIGMAPS] * count},
    "ignoreFields": lambda count: {"ignoreFields": [{"paths": ["/data/k"]}] * count},
    "overrides": lambda count: {"overrides": [{"jsonPatch": [OPERATION]}] * count},
    "overrides[0].jsonPatch": lambda count: patched(*[OPERATION] * count),
}


@pytest.mark.parametrize("field", SPECS_OF_LENGTH)
def test_a_policys_lists_take_500_entries_and_no_more(installation, hub, field):
    policy = propagation("default", CONFIGMAPS)
    most, more = (policy | {"spec": policy["spec"] | SPECS_OF_LENGTH[field](n)} for n in (500, 501))
    assert "created" in installation.kubectl(
        "create", "--dry-run=server", "-f-", input=json.dumps(most)
    )
    with pytest.raises(Refused, match=re.escape(f"spec.{field}: Too many: 501")):
        hub.create(more)


def test_a_policy_with_over_5000_operations_changes_no_copy(ferry, eu, ns):
    most = [{"jsonPatch": [OPERATION] * 500}] * 10
    source, policy = configmap(ns), propagation(ns, CONFIGMAPS, clusters=["eu"])
    ferry.place(policy, source)
    before = eu.get(source)
    ferry.edit(policy, overrides=[*most, {"jsonPatch": [replace_op("/data/k", "new")]}])
    assert "at most 5000 patch operations" in ferry.reports(policy, "InvalidSpec")["message"]
    ferry.resync(namespace=ns)
    assert eu.get(source) == before


def test_the_name_hub_is_reserved(installation, hub):
    with pytest.raises(Refused, match="reserved"):
        hub.create(remote_cluster("hub"))


@pytest.mark.parametrize(
    ("spec", "reason", "named"),
    [
        (
            {"resources": [{"apiVersion": "v1", "kind": "Configmap"}]},
            "UnknownKind",
            "spec.resources[0]: the hub has no kind Configmap in v1",
        ),
        (
            {"placement": {"clusters": ["ue", "us"]}},
            "UnknownCluster",
            "spec.placement.clusters: there is no RemoteCluster 'ue'",
        ),
        (
            {"resources": [{"apiVersion": "v1", "kind": "Namespace"}]},
            "KindNotAllowed",
            "spec.resources[0]: Namespace is cluster-scoped",
        ),
        (
            patched(replace_op("/data/k", "${cluster.label.a}")),
            "OverrideFailed",
            "spec.overrides[0]: ${cluster.label.a} is not a variable",
        ),
        (
            patched(replace_op("/metadata/name", "other")),
            "OverrideFailed",
            "spec.overrides[0]: /metadata/name cannot be overridden",
        ),
        (patched(replace_op("/data/k", 5)), "Invalid", ".data.k: expected string"),
        ({"overrides": [{"mergePatch": {"date": {}}}]}, "Invalid", ".date: field not declared"),
    ],
)
def test_a_mistake_is_named_deletes_nothing_and_delays_no_other_policy(
    ferry, hub, eu, ns, spec, reason, named
):
    source, policy = configmap(ns), propagation(ns, CONFIGMAPS)
    ferry.place(policy, source)
    before = eu.get(source)
    ferry.edit(policy, **spec)
    status = ferry.reports(policy, reason)
    assert status["status"] == "False"
    assert named in status["message"]
    ferry.place(propagation(ns, DEPLOYMENTS, name="other"), deployment(ns))
    ferry.resync()
    assert reason in {event["reason"] for event in ferry.events(policy)}
    assert eu.get(source) == before
    hub.delete(policy)
    eu.loses(source)


def test_what_is_nested_too_deeply_is_refused_and_spares_its_neighbours(ferry, hub, eu, ns, group):
    deep = orjson.Fragment('{"a":' * 300 + "1" + "}" * 300)
    for cluster in (hub, eu):
        cluster.serves(crd(group))
    source, neighbour = (manifest(f"{group}/v1", "Widget", ns, name, spec={}) for name in "ab")
    policy = propagation(ns, type_of(source), clusters=["eu"])
    ferry.place(policy, source, neighbour)
    before = eu.get(source)
    bad = propagation(ns, CONFIGMAPS, name="bad", overrides=[{"mergePatch": deep}])
    assert "more than 128 levels" in ferry.place(bad, reason="InvalidSpec")["message"]
    hub.patch(source, {"spec": deep})
    ferry.reports(policy, "TooDeep")
    hub.patch(neighbour, {"spec": {"size": 2}})
    eu.awaits(neighbour, lambda copy: copy["spec"] == {"size": 2})
    assert eu.get(source) == before


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (["join", "hub", "--member-context=spare"], "reserved"),
        (["join", "EU_1", "--member-context=spare"], "cannot name a cluster"),
        (["join", "x", "--member-context=nope"], "no context 'nope'; it has: eu, hub, spare, us"),
        (["join", "x", "--member-context=spare", "--label=env"], "KEY=VALUE"),
        (["join", "x", "--member-context=spare", "--label=a b=c"], "metadata.labels"),
        (["join", "x", "--member-context=us", "--role=peer"], "run `kubeferry install` there"),
        (["join", "x", "--member-context=hub", "--role=peer"], "cannot be its own peer"),
        (["join", "x", "--member-context=spare", "--as=me"], "add --role peer"),
        (["unjoin", "nope"], "there is no RemoteCluster 'nope'"),
        (["status", "--context=us"], "run `kubeferry install`"),
        (["trace", "web"], "write it as deployment/web"),
        (["trace", "propagation/web"], "a Propagation is not a source"),
        (["trace", "cm/conf", "--from=nobody"], "there is no RemoteCluster 'nobody'"),
        (["trace", "gizmo/web"], "has no type 'gizmo'"),
        (["resync", "--gvr=deployments"], "apps/v1/deployments"),
        (["resync", "--cluster=nope"], "there is no RemoteCluster 'nope'"),
        (
            ["resync", "--cluster=nope", "--wait", "--context=us"],
            "there is no RemoteCluster 'nope'",
        ),
        (["drain", "remotecluster/eu"], "'remotecluster/eu' cannot name a cluster"),
    ],
)
def test_a_command_refuses_in_one_line(installation, hub, words, named):
    (line,) = installation.cli(*words, expect=1).stderr.splitlines()
    assert named in line
    assert not hub.get(remote_cluster("x"))
