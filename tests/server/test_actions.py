"""The actions' refusals, against the real controllers and clusters in memory."""

import base64
import json

import pytest

from kubeferry.apis.roles import Verb
from kubeferry.apis.settings import Settings
from kubeferry.fleet.packing.secret import packed
from kubeferry.kube.client import Client
from kubeferry.kube.kubeconfig import Kubeconfig
from kubeferry.server.backend import Backend
from tests.support import objects
from tests.support.chart import CANARY, PROD, Chart, web
from tests.support.server import ScriptedCaller, api_client

WEB = {"policy": "Propagation/shop/policy"}
APP = objects.secret("shop", "app")


@pytest.fixture
def post(controllers, tmp_path):
    backend = Backend(Settings(), Client(Kubeconfig.find(str(tmp_path / "hub"), ""), "hub"))

    def send(path, body, caller=None):
        controllers.forget_requests()
        return api_client(backend, caller or ScriptedCaller()).post(path, json=body)

    return send


def pack(content=None, **changes):
    text = json.dumps(web(1)) if content is None else content
    manifests = base64.b64encode(text.encode()).decode()
    return {"namespace": "shop", "name": "app", "manifests": manifests} | changes


def test_an_action_on_what_is_no_longer_shown_or_is_malformed_writes_nothing(controllers, post):
    chart = Chart(controllers)
    chart.install(web(1), rollout={"stages": [CANARY, PROD]})
    chart.upgrade(web(2))
    for path, body, status in [
        ("/policy/approve", WEB | {"stage": "prod", "revision": 1}, 409),
        ("/policy/approve", WEB | {"stage": "canary", "revision": 2}, 409),
        ("/policy/approve", WEB | {"stage": "prod", "revision": 2, "uid": "earlier"}, 409),
        ("/policy/approve", WEB | {"stage": "prod"}, 400),
        ("/policy/approve", WEB | {"stage": "prod", "revision": 2, "user": "grace"}, 400),
        *((f"/policy/{it}", WEB | {"revision": 1}, 409) for it in ("retry", "undo", "suspend")),
        ("/policy/suspend", WEB | {"revison": 1}, 400),
        ("/policy/prune", WEB | {"digest": "earlier"}, 409),
        ("/policy/refresh", {"policy": "Propagation/shop/missing"}, 404),
        ("/policy/refresh", {"policy": "ClusterPropagation/shop/policy"}, 400),
        ("/policy/refresh", {"policy": "Propagation/policy"}, 400),
        ("/policy/refresh", {"policy": "RemoteCluster/eu"}, 400),
        ("/cluster/drain", {"name": "missing"}, 404),
        ("/cluster/drain", {"name": "../eu"}, 400),
        ("/pack", pack(""), 400),
        ("/pack", pack("kind: ["), 400),
        ("/pack", pack(manifests="A"), 400),
        ("/pack", pack(manifests="A" * 1_500_000), 400),
        ("/pack", pack(name="a/b"), 400),
    ]:
        reply = post(path, body)
        assert (reply.status_code, controllers.hub.writes) == (status, []), (path, reply.text)

    assert post("/policy/suspend", WEB | {"revision": 2}).status_code == 200
    assert controllers.hub.get(chart.policy)["spec"]["suspend"]


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"rollout": {"stages": [CANARY, PROD, PROD]}}, "InvalidSpec: spec.rollout: each"),
        ({"suspend": True}, "it is suspended"),
    ],
)
def test_a_policy_that_cannot_go_on_is_not_approved(controllers, post, spec, cause):
    chart = Chart(controllers)
    chart.install(web(1), rollout={"stages": [CANARY, PROD]})
    controllers.edit(chart.policy, {"spec": spec})
    reply = post("/policy/approve", WEB | {"stage": "prod", "revision": 1})
    assert (reply.status_code, controllers.hub.writes) == (409, [])
    assert f"cannot be approved: {cause}" in reply.json()["message"]


def only(name):
    return ScriptedCaller(lambda right: (right.namespace, right.name) == ("shop", name))


TEAM = ScriptedCaller.within("shop", Verb.RELEASE)
OURS = objects.from_manifests("shop", APP, name="ours")
SHARED = objects.from_manifests("shop", APP, name="shared")
PLATFORMS = objects.from_manifests("", APP, name="platform")


@pytest.mark.parametrize(
    ("policies", "caller", "status"),
    [
        ([], TEAM, 200),
        ([], only("ours"), 403),
        ([OURS], only("ours"), 200),
        ([OURS, SHARED], only("ours"), 403),
        ([OURS, PLATFORMS], TEAM, 403),
    ],
)
def test_pack_needs_the_right_to_release_every_policy_that_reads_the_secret(
    controllers, post, policies, caller, status
):
    for each in policies:
        controllers.hub.add(each)
    reply = post("/pack", pack(), caller)
    assert (reply.status_code, bool(controllers.hub.writes)) == (status, status == 200)
    assert "platform" not in reply.text


def test_pack_leaves_other_secrets_and_kubeferrys_namespace_alone(controllers, post):
    controllers.hub.add(APP)
    assert "not made by pack" in post("/pack", pack(), TEAM).text
    everywhere = ScriptedCaller(lambda right: right.gvr.resource == "propagations")
    assert post("/pack", pack(namespace="kubeferry-system"), everywhere).status_code == 403
    assert not controllers.hub.writes


@pytest.mark.parametrize("verbs", [[Verb.RELEASE], [Verb.RELEASE, Verb.APPROVE]])
def test_pack_confirms_a_large_removal_only_for_an_approver(controllers, post, verbs):
    controllers.hub.add(packed([web(1, name) for name in "abc"], "shop", "app"))
    reply = post("/pack", pack(prune=True), ScriptedCaller.within("shop", *verbs)).json()
    annotations = controllers.hub.get(APP)["metadata"]["annotations"]
    assert annotations["kubeferry.dev/packed-by"].endswith(" user=alice")
    assert ("kubeferry.dev/prune-confirmed" in annotations) == (Verb.APPROVE in verbs)
    assert (reply["outcome"], reply["unconfirmed"]) == ("updated", Verb.APPROVE not in verbs)
