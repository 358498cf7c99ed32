"""The source and policy controllers, judged only by what the clusters store."""

import pytest

from kubeferry.apis import marks
from tests.support import objects
from tests.support.fake_cluster import StatusError

SOURCE = objects.configmap("shop")
POLICY = objects.propagation("shop", objects.CONFIGMAPS)


@pytest.fixture
def placed(controllers):
    controllers.apply(SOURCE, POLICY)
    return controllers


def status(controllers):
    return controllers.hub.get(POLICY)["status"]


def test_a_source_is_copied_to_the_placed_clusters_and_counted(placed):
    assert (placed.holders(SOURCE), placed.reason(POLICY)) == (["eu", "us"], "Synced")
    assert placed.eu.get(SOURCE)["data"] == SOURCE["data"]
    assert status(placed)["clusters"] == [
        objects.counts(name, synced=1, healthy=1) for name in ("eu", "us")
    ]


def test_the_finalizer_and_footprint_are_stored_before_the_first_copy(controllers):
    seen = []
    for verb in ("create", "apply"):
        controllers.eu.before(verb, lambda: seen.append(controllers.hub.get(POLICY)), "configmaps")
    controllers.apply(SOURCE, POLICY)
    assert seen[0]["metadata"]["finalizers"] == ["kubeferry.dev/withdraw-copies"]
    assert seen[0]["status"]["footprint"]["clusters"] == ["eu", "us"]


def test_an_edit_reaches_every_copy(placed):
    placed.edit(SOURCE, {"data": {"k": "new"}})
    assert [each.get(SOURCE)["data"] for each in (placed.eu, placed.us)] == [{"k": "new"}] * 2


def test_a_request_reads_each_copy_once_and_finds_what_a_dead_watch_missed(placed):
    placed.unwatched.add("configmaps")
    placed.eu.remove(SOURCE)
    placed.forget_requests()
    placed.edit(POLICY, {"metadata": {"annotations": {marks.REQUEST: "1"}}})
    assert (status(placed)["handledRequest"], placed.holders(SOURCE)) == ("1", ["eu", "us"])
    placed.edit(POLICY, {"spec": {"pruning": {"confirmAbove": 9}}})
    assert [each.verb for each in placed.us.requests if each.resource == "configmaps"] == ["get"]


def test_drift_is_repaired_on_that_cluster_only(placed):
    placed.forget_requests()
    placed.eu.edit(SOURCE, {"data": {"k": "drift"}})
    placed.run()
    assert placed.eu.get(SOURCE)["data"] == SOURCE["data"]
    assert not placed.us.writes
    assert "DriftRepaired" in placed.events(POLICY)


def test_a_refused_copy_is_reported_and_retried_and_delays_no_other(placed):
    def refuse(_):
        raise StatusError(403, "over quota")

    accept, placed.eu.admit = placed.eu.admit, refuse
    extra = placed.hub.add(objects.configmap("shop", "extra"))
    placed.run()
    (failure,) = status(placed)["failures"]
    assert (failure["cluster"], failure["name"], placed.reason(POLICY)) == (
        "eu",
        "extra",
        "Forbidden",
    )
    assert placed.holders(extra) == ["us"]

    placed.eu.admit = accept
    placed.run(60)
    assert (placed.holders(extra), placed.reason(POLICY)) == (["eu", "us"], "Synced")
    assert "failures" not in status(placed)


def test_a_deleted_source_is_pruned(placed):
    placed.hub.remove(SOURCE)
    placed.run()
    assert (placed.holders(SOURCE), placed.reason(POLICY)) == ([], "NothingSelected")


def test_a_new_placement_moves_the_copies_and_the_footprint(placed):
    placed.edit(POLICY, {"spec": {"placement": {"clusters": ["us", "ap"]}}})
    assert (placed.holders(SOURCE), placed.reason(POLICY)) == (["us", "ap"], "Synced")
    assert status(placed)["footprint"]["clusters"] == ["ap", "us"]


def test_a_suspended_policy_writes_nothing_until_it_is_resumed(placed):
    placed.edit(POLICY, {"spec": {"suspend": True}})
    placed.edit(SOURCE, {"data": {"k": "new"}})
    assert (placed.eu.get(SOURCE)["data"], placed.reason(POLICY)) == (SOURCE["data"], "Suspended")

    placed.edit(POLICY, {"spec": {"suspend": False}})
    assert placed.eu.get(SOURCE)["data"] == {"k": "new"}


def test_a_deleted_policy_stays_until_its_copies_are_gone(placed):
    placed.eu.fail("delete", StatusError(403), "configmaps", times=4)
    placed.hub.start_deleting(POLICY)
    placed.run(0.5)
    assert (placed.holders(SOURCE), placed.reason(POLICY)) == (["eu"], "Withdrawing")

    placed.run(60)
    assert (placed.holders(SOURCE), placed.hub.get(POLICY)) == ([], None)
    assert placed.hub.get(SOURCE)


def test_a_source_gets_the_aggregated_status_of_its_copies(controllers):
    web = controllers.hub.add(objects.deployment("shop", replicas=2))
    controllers.hub.add(objects.propagation("shop", objects.named(web), sourceStatus="Aggregate"))
    controllers.stalled = {"us"}
    controllers.run()
    assert not controllers.hub.get(web)["status"].get("availableReplicas")
    controllers.stalled.clear()
    controllers.run()
    assert controllers.hub.get(web)["status"]["availableReplicas"] == 2


def test_nothing_is_written_at_rest_even_after_redis_is_lost(placed):
    placed.forget_requests()
    placed.restart()
    placed.run(60)
    assert [each.writes for each in placed.clusters.values()] == [[]] * 4
