"""A cluster that leaves with its copies, and returns during a rollout, still has its revision."""

from contextlib import contextmanager

import pytest

from kubeferry.apis.rollout import Departed, HistoryEntry, RolloutSpec, RolloutStatus
from kubeferry.releases import departures
from kubeferry.releases.situation import Situation
from tests.support.chart import hook, web
from tests.support.objects import remote_cluster

STAGES = [
    {"name": "canary", "clusters": ["ap"]},
    {"name": "prod", "clusters": ["eu"], "soakSeconds": 1000},
]
CLUSTERS = ("ap", "eu", "us")


def release(tag):
    return hook(tag, "pre-upgrade"), hook(f"to-{tag}", "pre-rollback", "back"), web(tag)


@pytest.fixture(params=["unjoined", "orphaned"])
def away(request, chart, controllers):
    """Revision 2 soaks on `eu`. In the block, `eu` is away."""
    rollout = {"stages": [each | {"soakSeconds": 0, "allowEmpty": True} for each in STAGES]}
    orphans = {"deletionPolicy": "Orphan"} if request.param == "orphaned" else {}
    chart.install(*release(1), clusters=CLUSTERS, rollout=rollout, **orphans)
    controllers.run(20)
    last = {"name": "last", "clusters": ["us"], "approval": True}
    chart.configure(rollout={"stages": [STAGES[0], STAGES[1] | {"allowEmpty": True}, last]})
    chart.upgrade(*release(2), seconds=20)
    assert (chart.phase, chart.tags(), chart.runs()) == ("Soaking", ["2", "2", "1"], ["migrate:2"])

    @contextmanager
    def orphaned():
        chart.configure(placement={"clusters": ["ap", "us"]})
        controllers.resync()
        yield
        chart.configure(placement={"clusters": [*CLUSTERS]})
        controllers.run(20)

    return orphaned() if orphans else controllers.unjoined("eu")


def test_it_runs_no_hook_and_soaks_again(chart, controllers, away):
    with away:
        controllers.run()
    assert (chart.phase, chart.tags(), chart.runs()) == ("Soaking", ["2", "2", "1"], ["migrate:2"])
    assert not chart.status["rollout"].get("departed")


def test_it_is_not_taken_back_while_the_canary_is_away(chart, controllers, away):
    with away:
        controllers.edit_cluster("ap", {"spec": {"suspend": True}})
    assert (chart.tags(), chart.runs()) == (["2", "2", "1"], ["migrate:2"])


def test_it_waits_for_its_stage_of_a_newer_revision(chart, controllers, away):
    with away:
        controllers.faults["migrate:3"] = "hangs"
        chart.upgrade(*release(3), seconds=20)
    assert (chart.tags(), chart.runs()) == (["2", "2", "1"], ["migrate:2"])


def test_it_follows_a_rollback_that_it_has_missed(chart, controllers, away):
    with away:
        chart.request("undo 1")
        controllers.run(20)
    assert (chart.phase, chart.tags()) == ("RolledBack", ["1", "1", "1"])
    assert chart.runs() == ["migrate:2", "back:to-1"]


def test_it_is_forgotten_once_its_revision_is_stable(chart, controllers, away):
    with away:
        assert chart.status["rollout"]["departed"][0]["name"] == "eu"
        chart.approve("last@2")
        controllers.run(20)
        assert (chart.phase, chart.status["rollout"].get("departed") or None) == ("Complete", None)
    assert (chart.tags(), chart.runs()) == (["2", "2", "2"], ["migrate:2"])


def test_another_cluster_of_its_name_gets_the_stable_revision(chart, controllers, away):
    with away:
        controllers.edit_cluster("ap", {"spec": {"suspend": True}})
        controllers.eu.rebuild("other")
        if controllers.hub.get(remote_cluster("eu")):
            controllers.edit_cluster("eu", {"status": {"clusterID": "other"}})
    assert chart.tags() == ["2", "1", "1"]


def test_it_follows_a_rollback_that_could_not_reach_it_before_it_left(chart, controllers, away):
    controllers.edit_cluster("eu", {"spec": {"suspend": True}})
    chart.request("undo 1")
    controllers.run(20)
    assert chart.tags() == ["1", "2", "1"]
    with away:
        controllers.run()
    controllers.edit_cluster("eu", {"spec": {"suspend": False}})
    controllers.run(20)
    assert (chart.tags(), chart.runs()) == (["1", "1", "1"], ["migrate:2", "back:to-1"])


def test_it_keeps_its_revision_if_redis_is_lost_while_it_is_away(chart, controllers, away):
    with away:
        controllers.edit_cluster("ap", {"spec": {"suspend": True}})
        controllers.restart()
    assert (chart.tags(), chart.runs()) == (["2", "2", "1"], ["migrate:2"])


@pytest.mark.parametrize(("cluster_id", "pinned"), [("", []), ("same", [2]), ("other", [1])])
def test_it_is_pinned_only_once_its_id_is_known(cluster_id, pinned):
    history = tuple(HistoryEntry(revision=it, id="", digest="", created="") for it in (1, 2))
    left = Departed(name="eu", cluster_id="same", revision=2)
    state = RolloutStatus(revision=2, stable_revision=1, history=history, departed=(left,))
    seen = Situation(RolloutSpec(), 0, {"eu": {}}, {}, cluster_id=lambda _: cluster_id)
    state = departures.with_current_pins(state, seen)
    assert [pin.revision for pin in state.pins] == pinned
    assert state.departed == (() if pinned else (left,))
