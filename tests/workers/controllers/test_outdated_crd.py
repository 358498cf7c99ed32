"""An API server drops the status fields that an earlier release's CRD does not have."""

from tests.support.chart import hook, web


def test_a_release_that_cannot_be_recorded_changes_nothing_and_says_why(chart, controllers):
    def drop_steps(obj):
        status = {name: it for name, it in obj.get("status", {}).items() if name != "steps"}
        return obj | {"status": status} if obj["kind"] == "Propagation" else obj

    controllers.hub.admit = drop_steps
    chart.install(hook(1), web(1), clusters=["eu"])
    assert (chart.reason, chart.runs(), chart.tags()) == ("OutdatedCRD", [], [None])
    controllers.hub.admit = lambda obj: obj
    controllers.run(120)
    assert (chart.reason, chart.runs(), chart.tags()) == ("Synced", ["migrate:1"], ["1"])
