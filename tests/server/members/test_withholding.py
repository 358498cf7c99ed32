"""No view serves a `valuesFrom` Secret's value, however short it is or the chart has encoded it."""

import base64
import hashlib
import json

import pytest

from kubeferry.apis.roles import Verb
from kubeferry.core.keys import SECRETS
from kubeferry.kube.client import Client
from tests.support import objects
from tests.support.chart import CANARY, PROD, web
from tests.support.server import ScriptedCaller
from tests.support.views import Views

REF = "Propagation/shop/policy"
NOTICE = "content that may come from valuesFrom"
OLD, NEW = ("old p@ssword", "zq7"), ("new p@ssword", "zq8")
CHART = {
    "Chart.yaml": "{apiVersion: v2, name: web, version: 1.0.0}",
    "templates/web.yaml": """\
apiVersion: v1
kind: ConfigMap
metadata: {name: web, labels: {app: web, pin: {{ .Values.pin }}}}
data:
  key-{{ .Values.pin | b64enc }}: x
  name: {{ printf "user:%s" .Values.password | b64enc }}
  colour: {{ .Values.colour }}
  app.ini: "[db]\\npassword = {{ .Values.password | upper }}"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels: {app.kubernetes.io/version: v-{{ .Values.pin | upper }}}
  annotations: {kubernetes.io/change-cause: v-{{ .Values.pin | upper }}}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
      annotations: {checksum: {{ .Values.password | sha256sum }}}
    spec:
      containers:
      - name: {{ .Values.pin | sha1sum | trunc 12 }}
        image: web:{{ .Values.tag }}-{{ .Values.pin | b32enc | trimAll "=" }}
        ports: [{containerPort: {{ .Values.pin | trimPrefix "zq" | add 61230 }}}]
        args: [{{ .Values.pin }}]
        envFrom: [{configMapRef: {name: web}}]
        env: [{name: URL, value: "db?p={{ .Values.password | urlquery }}"}]
""",
}


def forms(password, pin):
    return [
        base64.b64encode(f"user:{password}".encode()).decode(),
        "key-" + base64.b64encode(pin.encode()).decode(),
        f"v-{pin.upper()}",
        password.upper(),
        hashlib.sha1(pin.encode()).hexdigest()[:12],
        "web:1-" + base64.b32encode(pin.encode()).decode().rstrip("="),
        str(61230 + int(pin[2:])),
        hashlib.sha256(password.encode()).hexdigest(),
        "db?p=" + password.replace(" ", "+").replace("@", "%40"),
        pin,
    ]


def leaked(reply):
    text = reply if isinstance(reply, str) else json.dumps(reply)
    return [each for each in (*forms(*OLD), *forms(*NEW)) if each in text]


def values(password, pin):
    return objects.secret("shop", "values", {"values.yaml": f"password: {password}\npin: {pin}"})


def entry(git, tag=1, colour="red", **helm):
    helm = {"valuesFrom": [{"kind": "Secret", "name": "values"}]} | helm
    helm["values"] = {"tag": tag, "colour": colour} | helm.get("values", {})
    return {"git": {"url": git.url}, "helm": helm, "intervalSeconds": 3600}


@pytest.fixture
def install(controllers, git):
    def install(*others, **spec):
        git.commit(CHART)
        stores = [{"kind": it["kind"], "name": it["metadata"]["name"]} for it in others]
        manifests = [entry(git), *stores]
        policy = objects.propagation("shop", clusters=["eu", "us"], manifests=manifests, **spec)
        controllers.apply(values(*OLD), *others, policy)
        return policy

    return install


def listed(client, type, **more):
    asked = {"type": type, "namespace": "shop", "cluster": "eu", **more}
    return [each["object"] for each in client.get("/objects", params=asked).json()["items"]]


def start_pod(cluster):
    copy = cluster.get(web(1))
    template = copy["spec"]["template"]
    pod = objects.pod("shop", "web-1", {"app": "web"}, nodeName="node", **template["spec"])
    pod["metadata"]["annotations"] = template["metadata"]["annotations"]
    return cluster.add(objects.owned_by(copy, pod))


def reader_of_secret(right):
    is_of_secret = (right.verb, right.gvr, right.name) == (Verb.GET, SECRETS, "values")
    return right.verb == Verb.INSPECT or is_of_secret


def test_objects_keep_only_their_identity_and_state(controllers, install, api):
    install()
    start_pod(controllers.eu)
    types = ("configmaps", "deployments", "pods")
    whole = [listed(api(grants=reader_of_secret), each) for each in types]
    assert leaked(whole) == forms(*OLD)
    (configmap,), (deployment,), (pod,) = found = [listed(api(Verb.UPDATE), it) for it in types]
    assert leaked(found) == []
    assert configmap.keys() == {"apiVersion", "kind", "metadata", "withheld"}
    assert (deployment["metadata"]["name"], deployment["status"]["availableReplicas"]) == ("web", 2)
    assert pod["metadata"]["ownerReferences"][0]["name"] == "web"


def test_a_selector_cannot_test_a_guess_at_a_withheld_label(install, api):
    install()
    for selector in ("pin=zq7", "pin=zq0", "pin!=zq7", "pin!=zq0", "app=web", "other!=x"):
        assert listed(api(), "configmaps", selector=selector) == []
    assert len(listed(api(grants=reader_of_secret), "configmaps", selector="app=web")) == 1


def test_the_policys_status_has_nothing_that_the_chart_made(controllers, install):
    status = controllers.hub.get(install(rollout={"stages": [CANARY, PROD]}))["status"]
    assert status["rollout"]["history"][0]["version"]
    assert leaked(status) == []


def test_a_diff_shows_which_objects_change(controllers, install, api, git):
    policy = install(rollout={"stages": [CANARY, PROD]})
    controllers.edit(policy, {"metadata": {"annotations": {"kubeferry.dev/approve": "prod@1"}}})
    controllers.hub.edit(values(*OLD), {"data": values(*NEW)["data"]})
    controllers.edit(policy, {"spec": {"manifests": [entry(git, colour="blue")]}})
    # As an earlier release has left it.
    controllers.hub.edit(policy, {"status": {"valuesSecrets": None}})
    revision = controllers.hub.get(policy)["status"]["rollout"]["revision"]

    def pending(caller):
        views = Views.of(controllers, caller)
        return views.get("/policy/pending-diff", policy=REF, revision=revision)

    assert set(leaked(pending(ScriptedCaller(reader_of_secret)))) == {*forms(*OLD), *forms(*NEW)}
    shown = pending(ScriptedCaller.within("shop", Verb.INSPECT))
    lines = {it[0] + it[1:].strip() for of in shown["groups"][0]["objects"] for it in of["lines"]}
    assert leaked(shown) == []
    assert {it for it in lines if it[0] == "+"} == {f"+withheld: {NOTICE} (after)"}

    compared = api().post("/diff", json={"namespace": "shop"}).json()
    assert leaked(compared) == []
    changed = next(each for each in compared["changes"] if each["type"] == "configmaps")
    assert changed["before"]["withheld"] == f"{NOTICE} (before)"
    asked = {"namespace": "shop", "cluster": "eu", "objects": [policy]}
    rendered = api(Verb.RELEASE, Verb.UPDATE).post("/render", json=asked).json()
    assert (len(rendered["items"]), leaked(rendered)) == (2, [])


def test_old_values_stay_withheld_after_the_secret_is_dropped(controllers, install, api, git):
    policy = install()
    start_pod(controllers.eu)
    plain = entry(git, valuesFrom=[], values={"password": "none", "pin": "none"})
    controllers.edit(policy, {"spec": {"manifests": [plain]}})
    assert leaked(listed(api(), "pods")) == []
    assert listed(api(), "configmaps")[0]["data"]["app.ini"] == "[db]\npassword = NONE"


def test_an_entry_without_a_secret_stays_readable(install, api):
    plain = objects.configmap("shop", "plain", {"mode": "careful"})
    plain["metadata"]["labels"] = {"tier": "db"}
    install(objects.stored("shop", plain))
    assert listed(api(), "configmaps", name="plain")[0]["data"] == {"mode": "careful"}
    assert len(listed(api(), "configmaps", selector="tier=db")) == 1


@pytest.mark.usefixtures("untyped_events")
def test_messages_and_logs_lose_what_they_quote(controllers, install, api, monkeypatch):
    eu, controllers.stalled = controllers.eu, {"eu"}
    policy = install()
    _, key, _, in_file, *in_pod = forms(*OLD)
    container = in_pod[0]
    said = "denied: " + " and ".join(in_pod)
    refusal = {"type": "ReplicaFailure", "status": "True", "message": said}
    eu.edit(web(1), {"status": {"conditions": [refusal]}}, "kube-controller-manager")
    pod = start_pod(eu)
    eu.add(objects.event(pod, "Failed", said))
    ended = {"name": container, "state": {"terminated": {"exitCode": 1, "message": said}}}
    eu.edit(pod, {"status": {"phase": "Running", "containerStatuses": [ended]}})
    controllers.run()

    def log(_client, _key, options, _opened):
        assert options.container == container
        return iter([[said, f"read {in_file} at {key}"]])

    monkeypatch.setattr(Client, "log", log)
    named = {"type": "deployment", "name": "web", "namespace": "shop"}
    failure = api().get("/failure", params={"policy": REF, "cluster": "eu"})
    assert failure.json()["logs"]["container"] == "container-1"
    quoting = [
        json.dumps(controllers.hub.get(policy)["status"]),
        failure.text,
        api().get("/trace", params=named).text,
        api().get("/logs", params=named).text,
        api().get("/logs", params=named | {"container": "container-1"}).text,
    ]
    found = [listed(api(), each) for each in ("deployments", "pods", "events")]
    assert [leaked(each) for each in (*quoting, found)] == [[]] * 6
    assert all("denied: *** and *** and ***" in each for each in quoting)
    assert [(it["reason"], "message" in it) for it in found[2]] == [("Failed", False)]
