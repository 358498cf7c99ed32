"""A cluster that is joined in place of another of its name inherits none of that one's progress."""

import pytest

from tests.support import objects
from tests.support.chart import CANARY, PROD, hook, web

SETUP, MIGRATE = hook(1, "pre-install", "setup"), hook(1, "pre-upgrade")
SMOKE = {"name": "smoke", "job": {"spec": hook(1, name="smoke")["spec"]}}
SPECS = pytest.mark.parametrize("spec", [{}, {"rollout": {}}], ids=["at once", "rollout"])


@SPECS
@pytest.mark.parametrize("unwatched", [set(), {"deployments", "jobs"}], ids=["watched", "not yet"])
def test_it_gets_the_install_hooks_before_the_app(chart, controllers, spec, unwatched):
    chart.install(SETUP, MIGRATE, web(1), **spec)
    controllers.faults["setup:1"], controllers.unwatched = "hangs", unwatched
    controllers.join_rebuilt("eu")
    assert (chart.tags(), chart.reason) == ([None, "1"], "Progressing")
    controllers.faults.clear()
    controllers.unwatched = set()
    controllers.run()
    assert (chart.tags(), chart.reason) == (["1", "1"], "Synced")
    assert (chart.runs(), chart.runs("us")) == (["setup:1"] * 2, ["setup:1"])


@SPECS
def test_one_that_was_restored_from_a_backup_runs_no_hook(chart, controllers, spec):
    chart.install(SETUP, MIGRATE, web(1), **spec)
    backup = controllers.eu.get(web(1))
    controllers.eu.rebuild("restored")
    controllers.eu.add(backup, "velero")
    controllers.edit_cluster("eu", {"status": {"clusterID": "restored"}})
    controllers.run(20)
    assert (chart.runs(), chart.reason) == (["setup:1"], "Synced")


@pytest.mark.parametrize("pause", [{}, {"suspend": True}], ids=["running", "suspended"])
def test_a_canary_has_to_pass_its_stage_again(chart, controllers, pause):
    chart.install(web(1), rollout={})
    chart.configure(rollout={"stages": [CANARY | {"checks": [SMOKE]}, PROD]})
    chart.upgrade(web(2), seconds=20)
    assert (chart.phase, chart.runs()) == ("AwaitingApproval", ["smoke:1"])
    chart.configure(**pause)
    controllers.faults["smoke:1"] = "crashes"
    controllers.join_rebuilt("eu")
    chart.configure(suspend=False)
    controllers.run(20)
    assert (chart.phase, chart.tags(), chart.runs()) == ("RolledBack", ["1", "1"], ["smoke:1"] * 2)


def test_a_running_checks_result_goes_with_its_cluster(chart, controllers):
    chart.install(web(1), rollout={})
    chart.configure(rollout={"stages": [CANARY | {"checks": [SMOKE], "soakSeconds": 100}]})
    chart.upgrade(web(2), seconds=20)
    assert (chart.phase, chart.runs()) == ("Soaking", ["smoke:1"])
    controllers.faults["smoke:1"] = "crashes"
    controllers.join_rebuilt("eu")
    assert (chart.phase, chart.runs()) == ("RolledBack", ["smoke:1"] * 2)


@SPECS
def test_it_waits_for_its_install_while_the_policy_is_invalid(chart, controllers, spec):
    chart.install(SETUP, web(1), **spec)
    chart.configure(overrides=[{"clusters": ["ue"], "images": [{"name": "web", "tag": "9"}]}])
    controllers.join_rebuilt("eu")
    assert chart.tags() == [None, "1"]
    chart.configure(overrides=None)
    assert (chart.tags(), chart.runs()) == (["1", "1"], ["setup:1"] * 2)


def test_its_copies_are_not_in_sync_by_the_records_of_its_predecessor(controllers):
    conf = objects.configmap("shop")
    controllers.apply(conf, objects.propagation("shop", objects.named(conf), clusters=["eu"]))
    controllers.unwatched = {"configmaps"}
    controllers.join_rebuilt("eu")
    assert controllers.holders(conf) == ["eu"]
