"""A release goes no further than its evidence, and is quiet once it has ended."""

from kubeferry.apis.kinds import ready_condition
from tests.support import objects
from tests.support.chart import CANARY, web

APP = [objects.configmap("shop", name) for name in "abc"]


def test_a_wrong_chart_that_is_replaced_never_leaves_the_canary(chart, controllers):
    wrong = objects.configmap("shop", "wrong-chart")
    chart.install(*APP, rollout={"stages": [CANARY]})
    chart.upgrade(wrong)
    assert (chart.reason, controllers.holders(wrong)) == ("PruneHeld", ["eu"])
    controllers.forget_requests()
    chart.upgrade(*APP)
    assert (chart.reason, controllers.holders(wrong), controllers.us.writes) == ("Synced", [], [])


def test_a_canary_that_may_not_prune_does_not_pass(chart, controllers):
    chart.install(*APP, web(1), rollout={"stages": [CANARY]})
    controllers.faults["web:2"] = "hangs"
    chart.upgrade(*APP[1:], web(2))
    chart.configure(placement={"clusters": ["eu", "us", "typo"]})
    controllers.faults.clear()
    controllers.run()
    assert (chart.tags(), controllers.holders(APP[0])) == (["2", "1"], ["eu", "us"])


def test_ready_stays_true_while_the_app_becomes_healthy(chart, controllers):
    def record(obj):
        seen.update([ready_condition(obj)["status"]] if obj["kind"] == "Propagation" else ())
        return obj

    controllers.faults["web:1"], seen = "hangs", set()
    chart.install(*APP, web(1))
    before = controllers.hub.get(chart.policy)["status"]["revision"]
    controllers.hub.admit = record
    controllers.faults.clear()
    controllers.run()
    status = controllers.hub.get(chart.policy)["status"]
    assert [each["step"] for each in status["steps"]] == ["Done", "Done"]
    assert (seen, status["revision"]) == ({"True"}, before)
