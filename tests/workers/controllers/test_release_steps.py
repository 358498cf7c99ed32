"""Hooks, waves and pruning, judged by what the clusters store and which Jobs they start."""

from kubeferry.kinds.patches import merge_patch
from tests.support import objects
from tests.support.chart import CANARY, hook, web

EU = ("eu",)


def test_the_app_waits_for_its_migration_which_runs_once_for_each_release(chart, controllers):
    chart.install(hook(1), web(1), clusters=EU)
    controllers.faults["migrate:2"] = "hangs"
    chart.upgrade(hook(2), web(2))
    assert chart.tags() == ["1"]
    assert "migrate" in chart.message
    controllers.faults.clear()
    controllers.run()
    assert (chart.tags(), chart.reason) == (["2"], "Synced")

    controllers.forget_requests()
    controllers.restart()
    controllers.run(60)
    assert controllers.hub.writes == []
    chart.configure(rollout={})
    assert chart.phase == "Complete"
    chart.configure(rollout=None)
    assert (chart.runs(), chart.written) == (["migrate:1", "migrate:2"], [])


def test_a_failed_hook_stays_and_a_retry_runs_only_that_one(chart, controllers):
    chart.install(hook(1), web(1), rollout={"stages": [CANARY]})
    controllers.faults["migrate:2"] = "crashes"
    chart.upgrade(hook(2, name="backup"), hook(2), web(2))
    assert (chart.phase, chart.tags()) == ("RolledBack", ["1", "1"])
    assert objects.image_of(controllers.eu.get(hook(2))) == "migrate:2"
    assert (chart.runs(), chart.runs("us")) == (
        ["migrate:1", "backup:2", "migrate:2"],
        ["migrate:1"],
    )
    controllers.faults.clear()
    chart.request("retry 1")
    assert (chart.phase, chart.runs()[3:]) == ("Complete", ["migrate:2"])


def test_rollback_and_delete_hooks_run_on_their_own_occasions(chart, controllers):
    hooks = hook(1, "pre-rollback", "restore"), hook(1, "pre-delete", "export")
    chart.install(*hooks, web(1), clusters=EU, rollout={})
    controllers.faults = {"web:2": "crashes", "export:1": "hangs"}
    chart.upgrade(*hooks, web(2))
    assert (chart.phase, chart.runs()) == ("RolledBack", ["restore:1"])
    controllers.hub.start_deleting(chart.policy)
    controllers.run()
    assert (chart.tags(), chart.runs()) == (["1"], ["restore:1", "export:1"])
    controllers.faults.clear()
    controllers.run(30)
    assert (chart.tags(), controllers.hub.get(chart.policy)) == ([None], None)


def test_a_wave_waits_for_the_health_of_the_one_before(chart, controllers):
    controllers.faults["db:1"] = "hangs"
    chart.install(web(1, "db"), web(1, **{"kubeferry.dev/wave": "1"}), clusters=EU)
    assert (chart.tags("db"), chart.tags()) == (["1"], [None])
    controllers.faults.clear()
    controllers.run()
    assert (chart.tags(), chart.reason) == (["1"], "Synced")


def test_a_renamed_workload_serves_on_while_its_successor_is_broken(chart, controllers):
    others = [objects.configmap("shop", name) for name in "ab"]
    chart.install(*others, web(1), clusters=EU, rollout={})
    before = controllers.eu.get(web(1))
    controllers.faults["site:2"] = "crashes"
    chart.upgrade(*others, web(2, "site"))
    assert (chart.phase, chart.tags("site")) == ("RolledBack", [None])
    assert controllers.eu.get(web(1)) == before
    chart.upgrade(*others, web(3, "site"), seconds=30)
    assert (chart.phase, chart.tags(), chart.tags("site")) == ("Complete", [None], ["3"])


def test_a_configmap_stays_while_a_workload_refers_to_it(chart, controllers):
    config = objects.configmap("shop")
    volumes = [{"name": "conf", "configMap": {"name": "conf"}}]
    mounting = merge_patch(web(1), {"spec": {"template": {"spec": {"volumes": volumes}}}})
    chart.install(config, mounting, clusters=EU)
    chart.upgrade(mounting)
    assert controllers.holders(config) == ["eu"]
    chart.upgrade(web(2), seconds=60)
    assert controllers.holders(config) == []


def test_no_hook_runs_twice_if_redis_is_lost_at_every_step(chart, controllers):
    def release(tag):
        return hook(tag), hook(tag, "post-upgrade", "notify"), web(tag)

    chart.install(*release(1), clusters=EU)
    controllers.restarts_when = lambda: chart.status["steps"]
    chart.upgrade(*release(2))
    assert controllers.restart_count > 4
    assert (chart.runs(), chart.reason) == (["migrate:1", "migrate:2", "notify:2"], "Synced")
