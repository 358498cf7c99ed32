"""The views of a policy, from the statuses and revisions that the real controllers write."""

import json

import pytest

from kubeferry.core import times
from tests.support import objects
from tests.support.charts import MIGRATION, hook
from tests.support.objects import DEPLOYMENTS, SECRETS, deployment, propagation, with_image
from tests.support.rollouts import ALL
from tests.support.server import ScriptedCaller
from tests.support.views import Views
from tests.support.windows import freeze

REF = "Propagation/shop/policy"
WEB = deployment("shop")
CANARY = {"name": "canary", "clusterSelector": {"matchLabels": {"ring": "0"}}}
PROD = {"name": "prod", "clusters": ["us", "ap"], "approval": True}


@pytest.fixture
def views(controllers):
    controllers.edit_cluster("eu", {"metadata": {"labels": {"ring": "0"}}})
    return Views.of(controllers)


def release(controllers, *sources, stages=(CANARY, PROD), **spec):
    """Returns a policy whose first revision is everywhere."""
    rollout = {"stages": list(stages)}
    policy = propagation("shop", DEPLOYMENTS, SECRETS, clusters=ALL, rollout=rollout, **spec)
    controllers.apply(WEB, *sources, policy)
    controllers.edit(policy, {"metadata": {"annotations": {"kubeferry.dev/approve": "prod@1"}}})
    return policy


def cells(views):
    fleet = views.get("/fleet")
    pairs = zip(fleet["clusters"], fleet["rows"][0]["cells"], strict=True)
    return {cluster["name"]: cell for cluster, cell in pairs if cell}


def waiting(views):
    return {name for name, cell in cells(views).items() if cell["waiting"]}


def test_a_release_that_awaits_approval_shows_what_runs_where(controllers, views):
    release(controllers)
    controllers.edit(WEB, with_image("2"))

    assert {name: it["version"] for name, it in cells(views).items()} == {
        "eu": "2",
        "us": "1",
        "ap": "1",
    }
    (waiting,) = views.get("/fleet")["waiting"]
    expected = {"reason": "AwaitingApproval", "stage": "prod", "revision": 2, "count": 2}
    assert waiting.items() >= (expected | {"policy": REF, "version": "2"}).items()
    rollout = views.get("/policy", policy=REF)["rollout"]
    assert [(it["name"], it["state"], it["clusters"]) for it in rollout["stages"]] == [
        ("canary", "Passed", ["eu"]),
        ("prod", "AwaitingApproval", ["ap", "us"]),
    ]
    history = [(it["version"], it["clusters"], it["canUndoTo"]) for it in rollout["history"]]
    assert history[1] == ("1", 2, True)
    assert history[0][:2] == ("2", 1)
    assert [each["action"] for each in rollout["history"][1]["actions"]] == ["Approve"]
    assert rollout["undoTo"] == 1


@pytest.mark.parametrize("spec", [{"suspend": True}, {"health": {"enabled": False}}])
def test_no_approval_is_offered_while_the_policy_is_suspended_or_invalid(controllers, views, spec):
    policy = release(controllers)
    controllers.edit(WEB, with_image("2"))
    assert views.get("/policy", policy=REF)["canApprove"]
    controllers.edit(policy, {"spec": spec})
    view = views.get("/policy", policy=REF)
    assert (view["phase"], view["canApprove"]) == ("AwaitingApproval", False)
    assert views.get("/fleet")["waiting"] == []


def test_the_cluster_that_failed_stays_red_after_the_rollback(controllers, views):
    release(controllers)
    controllers.faults["web:2"] = "crashes"
    controllers.edit(WEB, with_image("2"))

    found = {n: (it["standing"], it["version"], it["rolledBack"]) for n, it in cells(views).items()}
    assert list(found.items()) == [
        ("eu", ("Failing", "1", True)),
        ("ap", ("OK", "1", False)),
        ("us", ("OK", "1", False)),
    ]
    view = views.get("/policy", policy=REF)
    assert (view["phase"], view["canRetry"]) == ("RolledBack", True)
    assert view["clusters"][0]["message"] == view["rollout"]["failure"]["message"] != ""
    assert view["rollout"]["stages"][1]["state"] == "NotReached"


def test_a_first_release_that_was_rolled_back_leaves_later_stages_waiting(controllers, views):
    rollout = {"stages": [CANARY, PROD]}
    controllers.apply(WEB, propagation("shop", DEPLOYMENTS, clusters=ALL, rollout=rollout))
    assert waiting(views) == {"ap", "us"}

    controllers.faults["web:2"] = "crashes"
    controllers.edit(WEB, with_image("2"))
    assert waiting(views) == {"ap", "us"}
    rollout = views.get("/policy", policy=REF)["rollout"]
    assert (rollout["phase"], rollout["undoTo"]) == ("RolledBack", None)
    assert not any(each["canUndoTo"] for each in rollout["history"])


def test_a_cell_waits_only_if_nothing_is_under_way_there(controllers, views):
    store = objects.stored("shop", WEB)
    controllers.edit_cluster("us", {"spec": {"windows": [freeze(after=-60)]}})
    controllers.stalled.add("eu")
    controllers.apply(store, objects.from_manifests("shop", store))
    assert {each["standing"] for each in cells(views).values()} == {"Progressing"}
    assert waiting(views) == {"us"}

    controllers.stalled.clear()
    controllers.edit_cluster("us", {"spec": {"windows": None}})
    controllers.run()
    controllers.edit(store, {"data": {"all.yaml": "kind: [typo"}})
    assert waiting(views) == {"eu", "us"}


def test_a_failed_hook_without_a_rollout_waits_for_a_person(controllers, views):
    controllers.faults["migrate:done"] = "crashes"
    store = objects.stored("shop", WEB, hook("shop", "migrate", MIGRATION))
    controllers.apply(store, objects.from_manifests("shop", store))

    (found,) = views.get("/fleet")["waiting"]
    assert (found["reason"], found["count"]) == ("HookFailed", 2)
    assert "migrate" in found["message"]


def test_a_deleted_policy_says_so_until_it_is_gone(controllers, views):
    policy = release(controllers)
    assert not views.get("/policy", policy=REF)["deleting"]
    controllers.hub.start_deleting(policy)

    assert views.get("/fleet")["rows"][0]["deleting"]
    assert views.get("/policy", policy=REF)["deleting"]


def test_a_cluster_whose_pre_install_hook_fails_runs_no_version(controllers, views):
    controllers.faults["migrate:done"] = "crashes"
    store = objects.stored("shop", WEB, hook("shop", "migrate", MIGRATION))
    controllers.apply(store, objects.from_manifests("shop", store, clusters=["eu"], rollout={}))

    assert not controllers.holders(WEB)
    assert cells(views)["eu"].items() >= {"standing": "Failing", "version": ""}.items()


def test_a_soak_has_an_end_that_does_not_move(controllers, views):
    policy = release(controllers, stages=[CANARY | {"soakSeconds": 600}])
    began = controllers.hub.get(policy)["status"]["rollout"]["healthySince"]
    before = views.get("/policy", policy=REF)
    controllers.run(30)

    assert times.parse(before["rollout"]["stages"][0]["soakEnds"]) == times.parse(began) + 600
    assert views.get("/policy", policy=REF) == before


def test_the_pending_diff_groups_clusters_and_asks_no_member(controllers, views):
    patch = [objects.replace_op("/spec/replicas", 5)]
    policy = release(controllers)
    controllers.hub.edit(
        policy, {"spec": {"overrides": [{"clusters": ["ap"], "jsonPatch": patch}]}}
    )
    controllers.edit(WEB, with_image("2"))
    controllers.forget_requests()

    diff = views.get("/policy/pending-diff", policy=REF, revision=2)

    def changed(group):
        lines = (line for each in group["objects"] for line in each["lines"])
        return [line[0] + line[1:].strip(" -") for line in lines if line[0] in "+-"]

    image = ["-image: web:1", "+image: web:2"]
    assert {tuple(it["clusters"]): changed(it) for it in diff["groups"]} == {
        ("ap",): ["-replicas: 1", "+replicas: 5", *image],
        ("us",): image,
    }
    assert (diff["version"], diff["groups"][0]["fromVersion"], diff["notes"]) == ("2", "1", [])
    assert not any(controllers.clusters[name].requests for name in ALL)
    assert views.get("/policy/pending-diff", policy=REF, revision=2, stage="canary")["groups"] == []


def test_the_pending_diff_shows_that_a_secret_changes_but_no_value(controllers, views):
    old, new = (objects.secret("shop", values={"password": it}) for it in ("first-1", "second-2"))
    release(controllers, old)
    controllers.edit(old, {"data": new["data"]})

    diff = views.get("/policy/pending-diff", policy=REF, revision=2)

    ((change,),) = (each["objects"] for each in diff["groups"])
    assert diff["groups"][0]["clusters"] == ["ap", "us"]
    assert "+  password: '*** (after)'" in change["lines"]
    for value in ("first-1", "second-2", old["data"]["password"], new["data"]["password"]):
        assert value not in json.dumps(diff)


def test_the_pending_diff_says_what_it_cannot_compare(controllers, views):
    release(controllers)
    controllers.edit(WEB, with_image("2"))
    for each in controllers.hub.all("Secret"):
        if each["metadata"].get("labels", {}).get("kubeferry.dev/revision") == "1":
            controllers.hub.remove(each)

    diff = views.get("/policy/pending-diff", policy=REF, revision=2)

    assert (diff["groups"], diff["notes"]) == ([], ["ap, us: revision 1 is lost or damaged"])
    views.get("/policy/pending-diff", 404, policy=REF, revision=9)
    views.get("/policy/pending-diff", 404, policy=REF, revision=2, stage="none")
    reader = Views.of(controllers, ScriptedCaller.within("shop", "get", "list"))
    reader.get("/policy/pending-diff", 403, policy=REF, revision=2)


def test_a_cluster_lists_its_apps_and_its_shares(controllers, views):
    policy = propagation("shop", DEPLOYMENTS, split=[{}])
    controllers.apply(deployment("shop", replicas=4), policy)

    view = views.get("/cluster", name="eu")

    assert [(it["policy"], it["version"], it["standing"]) for it in view["apps"]] == [
        (REF, "1", "OK")
    ]
    assert [(it["workload"], it["replicas"], it["total"]) for it in view["shares"]] == [
        ("shop/web", 2, 4)
    ]
