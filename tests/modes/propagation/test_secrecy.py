"""What a policy's author sees does not depend on the values in a Secret."""

import json

import pytest

from tests.support import objects
from tests.support.fleet import Fleet
from tests.support.objects import SECRETS, replace_op, secret

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
REFUSED = "comes from a Secret"


def creds(password="hunter2", **more):
    source = secret("shop", values={"password": password}, **more)
    source["metadata"]["annotations"] = {"kapp.k14s.io/original": json.dumps(source)}
    return source


def widget():
    spec = {"size": 2, "token": "hunter2", "parts": [{"name": "web", "args": ["hunter2"]}]}
    return objects.manifest("example.com/v1", "Widget", "shop", "w", spec=spec)


def selected(source, **spec):
    fleet = Fleet()
    fleet.hub.add(source)
    fleet.add_policy(objects.type_of(source), **spec)
    return fleet


def packed(source, kind="Secret", **spec):
    fleet, content = Fleet(), {"app.yaml": json.dumps(source)}
    make = secret if kind == "Secret" else objects.configmap
    fleet.hub.add(make("shop", "app", content))
    fleet.add_policy(objects.type_of(source), manifests=[{"kind": kind, "name": "app"}], **spec)
    return fleet


def rule(source, expression):
    return {"rules": [objects.type_of(source) | {"current": expression}]}


def patch(*operations):
    return [{"jsonPatch": [*operations]}]


def copy(source, to, op="copy"):
    return {"op": op, "from": source, "path": to}


def check(path, value):
    return {"op": "test", "path": path, "value": value}


@pytest.mark.parametrize(
    "expression",
    [
        "{'a': true}[data.password.split('').join(' ')]",
        "data.password.startsWith('aH')",
        "size(data['pass' + 'word']) == 12",
        "[metadata].all(m, m.annotations.exists(k, m.annotations[k].contains('aHVu')))",
        f"{{'a': true}}[metadata.annotations['{LAST_APPLIED}'].reverse()]",
        "type == 'hunter2'",
    ],
)
def test_a_health_rule_says_the_same_whatever_a_secret_holds(expression):
    def health(password):
        source = creds(password)
        fleet = selected(source, health=rule(source, expression))
        fleet.sync(source)
        fleet.eu.edit(source, {"metadata": {"annotations": {LAST_APPLIED: password}}})
        fleet.lose_records()
        return fleet.sync(source).issue.health

    assert health("hunter2") == health("another password")


@pytest.mark.parametrize(
    ("place", "source", "expression", "expected"),
    [
        (selected, creds(), "has(data.password)", f"data.password {REFUSED}"),
        (selected, creds(), "metadata.name == 'creds'", ""),
        (selected, widget(), "spec.token == 'hunter2'", ""),
        (packed, creds(), "data.password != ''", f"data.password {REFUSED}"),
        (packed, widget(), "spec.size == 2 && spec.parts[0].name == 'web'", ""),
        (packed, widget(), "{'a': true}[spec.token]", f"spec.token {REFUSED}"),
        (packed, widget(), "spec.?token.hasValue()", f"spec.?token {REFUSED}"),
        (packed, widget(), "spec['parts'][0].args[0] == ''", REFUSED),
        (packed, widget(), "spec['to' + 'ken'] == 'hunter2'", 'not found in map : "token"'),
        (packed, widget(), "spec.parts.exists(p, 'hunter2' in p.args)", "does not hold yet"),
    ],
)
def test_what_a_health_rule_may_read(place, source, expression, expected):
    health = place(source, health=rule(source, expression)).sync(source).issue.health
    assert expected in health.message
    assert (health.health == "Healthy") == (not expected)


def test_manifests_in_a_configmap_are_not_hidden():
    health, overrides = rule(widget(), "spec.token != ''"), patch(check("/spec/token", "hunter2"))
    fleet = packed(widget(), "ConfigMap", health=health, overrides=overrides)
    assert fleet.sync(widget()).issue.health.health == "Healthy"


@pytest.mark.parametrize(
    "operations",
    [
        [copy("/data/password", "/metadata/labels/x")],
        [copy("/data/password", "/metadata/annotations/x", "move")],
        [copy("/data/password", "/stringData/x")],
        [copy("/data/password", "/data/.dockerconfigjson")],
        [copy("/data", "/metadata/labels")],
        [copy("/data/password/0", "/data/first")],
        [copy("/data/password/99", "/data/last")],
        [copy("/metadata", "/elsewhere")],
        [copy("/metadata/annotations/kapp.k14s.io~1original", "/type")],
        [check("/data/password", "aHVudGVyMg==")],
        [check("/data/password/0", "a")],
        [check("/data", {})],
        [replace_op("/kind", "ConfigMap"), copy("/data/password", "/metadata/labels/x")],
    ],
)
@pytest.mark.parametrize("place", [selected, packed])
def test_a_patch_cannot_read_a_secret(place, operations):
    synced = place(creds(), overrides=patch(*operations)).sync(creds())
    assert (synced.outcome, synced.writes) == ("OverrideFailed", [])
    assert REFUSED in synced.issue.message


@pytest.mark.parametrize("place", [selected, packed])
def test_a_patch_may_rename_and_set_a_secrets_keys(place):
    operations = [
        check("/metadata/name", "creds"),
        copy("/data/password", "/data/PASSWORD", "move"),
        {"op": "add", "path": "/stringData", "value": {"user": "${cluster.name}"}},
    ]
    fleet = place(creds(), overrides=patch(*operations))
    assert fleet.sync(creds()).outcome == "CREATE"
    assert fleet.eu.get(creds())["data"] == {"PASSWORD": "aHVudGVyMg==", "user": "ZXU="}


@pytest.mark.parametrize(
    ("operation", "outcome"),
    [
        (check("/spec/parts/0/name", "web"), "CREATE"),
        (copy("/spec/size", "/spec/least"), "CREATE"),
        (copy("/spec/token", "/spec/parts/0/name"), "OverrideFailed"),
        (copy("/spec/parts/0", "/spec/parts/-"), "OverrideFailed"),
        (check("/spec/parts/0/args/0/0", "h"), "OverrideFailed"),
    ],
)
def test_a_patch_reads_only_names_and_numbers_of_manifests_in_a_secret(operation, outcome):
    assert packed(widget(), overrides=patch(operation)).sync(widget()).outcome == outcome


def test_an_override_cannot_have_the_member_parse_a_secrets_value():
    source = secret("shop", values={".dockerconfigjson": "hunter2"})
    retype = [{"target": SECRETS, "mergePatch": {"type": "kubernetes.io/dockerconfigjson"}}]
    assert "/type cannot become" in selected(source, overrides=retype).sync(source).issue.message


def test_a_patch_cannot_put_a_packed_value_into_the_name_of_a_dependency():
    web = objects.deployment("shop", containers=[objects.container(args=["hunter2"])])
    pod = "/spec/template/spec"
    web["spec"]["template"]["spec"]["imagePullSecrets"] = [{"name": "pull"}]
    overrides = patch(copy(f"{pod}/containers/0/args/0", f"{pod}/imagePullSecrets/0/name"))
    plan = packed(web, overrides=overrides, dependencies="Follow").plan(web)
    assert {each.name for each in plan.syncers[0].declared.sources} == {"", "pull"}
