"""`trace`, `diff` and `render` take the right role, and show only the caller's policies."""

from dataclasses import replace

import pytest

from kubeferry.apis.roles import Verb
from tests.support import objects
from tests.support.objects import CONFIGMAPS, configmap, propagation

VIEW, RELEASE, EDIT = (), (Verb.RELEASE,), (Verb.RELEASE, Verb.UPDATE)
PACKED = objects.secret("shop", "packed", type="kubeferry.dev/manifests")
CHART = {
    "Chart.yaml": "{apiVersion: v2, name: web, version: 1.0.0}",
    "templates/web.yaml": """\
apiVersion: v1
kind: ConfigMap
metadata: {name: web}
data: {token: {{ .Values.token }}, made: made-{{ randAlphaNum 16 }}, colour: {{ .Values.colour }}}
""",
    "values.yaml": "colour: red",
}


def diff(client, *given, **more):
    return client.post("/diff", json={"namespace": "shop", "objects": given, **more})


def trace(client, name="conf", **more):
    source = {"type": "configmap", "name": name, "namespace": "shop"}
    return client.get("/trace", params=source | more)


def changes(reply):
    return [(it["cluster"], it["name"], it["action"]) for it in reply.json()["changes"]]


def test_each_preview_takes_the_role_that_could_make_the_change(controllers, api):
    controllers.apply(configmap("shop"), objects.secret("shop"), propagation("shop", CONFIGMAPS))
    for given, weakest in (
        ([], VIEW),
        ([configmap("shop")], RELEASE),
        ([PACKED], RELEASE),
        ([objects.secret("shop")], EDIT),
        ([objects.secret("shop", type=PACKED["type"])], EDIT),
        ([propagation("shop", CONFIGMAPS, name="new")], EDIT),
        ([configmap("bank")], None),
        ([objects.namespace("shop")], None),
        ([propagation("", CONFIGMAPS)], None),
        ([objects.remote_cluster("eu")], None),
    ):
        for role in (VIEW, RELEASE, EDIT):
            controllers.forget_requests()
            is_allowed = weakest is not None and len(role) >= len(weakest)
            assert diff(api(*role), *given).status_code == (200 if is_allowed else 403), given
            assert is_allowed or not controllers.hub.writes
    assert "pack --print" in diff(api(*RELEASE), objects.secret("shop")).json()["message"]
    assert diff(api(), policy="propagation/policy", ref="main").status_code == 403
    assert diff(api(), namespace="bank").status_code == 403
    assert diff(api(*EDIT), {"kind": "ConfigMap"}).status_code == 400
    render = {"namespace": "shop", "cluster": "eu", "objects": [propagation("shop", CONFIGMAPS)]}
    assert api(*RELEASE).post("/render", json=render).status_code == 403
    assert len(api(*EDIT).post("/render", json=render).json()["items"]) == 1


def test_a_policy_that_wins_the_copy_stays_hidden(controllers, api):
    patch = [objects.replace_op("/data/k", "platform-only")]
    platform = propagation("", CONFIGMAPS, clusters=["eu", "ap"], overrides=[{"jsonPatch": patch}])
    controllers.apply(configmap("shop"), platform, propagation("shop", CONFIGMAPS))
    assert controllers.eu.get(configmap("shop"))["data"] == {"k": "platform-only"}

    compared = diff(api(*RELEASE), configmap("shop", data={"k": "new", "more": "1"}))
    assert changes(compared) == [("us", "conf", "updated")]
    traced = trace(api(), all=True)
    assert [each["name"] for each in traced.json()["policies"]] == ["Propagation/shop/policy"]
    states = [(each["name"], each["reason"]) for each in traced.json()["clusters"]]
    assert states == [("eu", "PolicyConflict"), ("us", "Synced")]
    for text in (compared.text, traced.text):
        assert "platform-only" not in text
        assert '"ap"' not in text


def test_an_object_that_would_be_adopted_stays_hidden(controllers, api):
    controllers._settings = replace(controllers._settings, allow_namespaced_adopt=True)
    controllers.hub.add(configmap("shop"))
    controllers.eu.add(configmap("shop", data={"theirs": "private"}))
    policy = propagation("shop", CONFIGMAPS, clusters=["eu"], conflictPolicy="Adopt")
    reply = diff(api(*EDIT), policy)
    assert changes(reply) == [("eu", "conf", "adopted")]
    assert "private" not in reply.text


def test_a_hub_object_that_no_policy_selects_stays_hidden(controllers, api):
    selected = CONFIGMAPS | {"labelSelector": {"matchLabels": {"app": "web"}}}
    controllers.hub.add(configmap("shop", data={"theirs": "private"}), "an-operator")
    controllers.apply(propagation("shop", selected, clusters=["eu"]))
    reply = diff(api(*RELEASE), configmap("shop", labels={"app": "web"}))
    assert changes(reply) == [("eu", "conf", "created")]
    assert "private" not in reply.text


def test_a_diff_can_cover_all_of_the_callers_namespaces(controllers, api):
    controllers.hub.add(objects.namespace("bank"))
    for home in ("shop", "bank"):
        controllers.apply(configmap(home, home), propagation(home, CONFIGMAPS, clusters=["eu"]))
    for home in ("shop", "bank"):
        controllers.eu.remove(configmap(home, home))
    assert changes(diff(api(), namespace="default", allNamespaces=True)) == [
        ("eu", "shop", "created")
    ]


def test_trace_stays_in_the_namespace(controllers, api):
    controllers.apply(configmap("shop"), propagation("shop", objects.named(configmap("shop"))))
    assert trace(api(), "other").json()["exists"] is False
    for refused in (
        trace(api(), namespace="bank"),
        trace(api(), "shop", type="namespace"),
        trace(api(), **{"from": "eu"}),
        trace(api(grants=lambda right: right.name == "policy"), "other"),
    ):
        assert refused.status_code == 403


def test_what_a_chart_got_from_a_secret_or_generated_is_masked(controllers, api, git):
    git.commit(CHART)
    values = [
        objects.secret("shop", "values", {"values.yaml": "token: hunter2-token"}),
        configmap("shop", "values", {"values.yaml": "size: 1"}),
    ]
    helm = {"valuesFrom": [{"kind": each["kind"], "name": "values"} for each in values]}
    entry = {"git": {"url": git.url}, "helm": helm, "intervalSeconds": 3600}
    controllers.apply(*values, propagation("shop", clusters=["eu"], manifests=[entry]))
    git.commit({"values.yaml": "colour: blue"})

    listed = api(Verb.GET).get("/objects", params={"type": "configmaps", "namespace": "shop"})
    data = listed.json()["items"][0]["object"]["data"]
    assert data == {"token": "***", "made": "made-***", "colour": "red"}
    compared = diff(api(*EDIT, Verb.GET), policy="propagation/policy", ref="main").json()
    expected = {"token": "***", "made": "made-(generated)", "colour": "blue"}
    assert compared["changes"][0]["after"]["data"] == expected
    assert compared["origins"]
    assert diff(api(*RELEASE), values[1]).status_code == 403


@pytest.mark.parametrize(("make", "status"), [(objects.secret, 403), (configmap, 200)])
def test_a_branch_cannot_spell_out_a_secret_for_a_pipeline(controllers, api, git, make, status):
    git.commit(CHART)
    values = make("shop", "values", {"values.yaml": "token: hunter2-token"})
    helm = {"valuesFrom": [{"kind": values["kind"], "name": "values"}]}
    entry = {"git": {"url": git.url}, "helm": helm}
    controllers.apply(values, propagation("shop", clusters=["eu"], manifests=[entry]))
    encoding = CHART["templates/web.yaml"].replace(".Values.token", ".Values.token | upper")
    git.commit({"templates/web.yaml": encoding}, branch="pull")

    reply = diff(api(*RELEASE), policy="propagation/policy", ref="pull")
    assert reply.status_code == status
    assert ("HUNTER2" in reply.text) == (values["kind"] == "ConfigMap")
