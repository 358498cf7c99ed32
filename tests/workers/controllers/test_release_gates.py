"""What stops a rollout, and where a rollback takes each cluster."""

from tests.support import objects
from tests.support.chart import CANARY, PROD, web
from tests.support.controllers import MEMBERS
from tests.support.fake_cluster import invalid

STAGED = {"stages": [CANARY], "progressDeadlineSeconds": 60}
EU = ("eu",)


def install_with_approval(chart):
    chart.install(web(1), rollout={"stages": [CANARY, PROD]})
    chart.approve("prod@1")


def test_a_misspelt_stage_moves_no_cluster_and_the_rest_cannot_escape_an_approval(chart):
    chart.install(web(1), rollout={"stages": [CANARY | {"clusters": ["ue"]}]})
    assert (chart.reason, chart.tags()) == ("EmptyStage", [None, None])
    assert "stage canary names ue" in chart.message
    chart.configure(rollout={"stages": [CANARY, PROD | {"clusters": ["ap"], "allowEmpty": True}]})
    assert (chart.phase, chart.tags()) == ("AwaitingApproval", ["1", None])


def test_a_canary_without_pods_or_without_health_proves_nothing(chart):
    split = [{"weights": [{"clusters": ["us"]}]}]
    chart.install(web(1), rollout=STAGED, split=split)
    assert (chart.phase, chart.tags()[1]) == ("Progressing", None)
    assert "runs no Pod" in chart.message
    chart.configure(split=None, health={"enabled": False})
    assert (chart.reason, chart.tags()[1]) == ("InvalidSpec", None)


def test_an_early_approval_is_ignored_and_a_canary_that_dies_is_rolled_back(chart, controllers):
    install_with_approval(chart)
    chart.approve("prod@2")
    chart.upgrade(web(2))
    assert (chart.phase, chart.tags()) == ("AwaitingApproval", ["2", "1"])
    controllers.faults["web:2"] = "crashes"
    controllers.run()
    assert (chart.phase, chart.tags()) == ("RolledBack", ["1", "1"])
    assert all(not each.get("degraded") for each in chart.status["clusters"])

    chart.configure(rollout=None)
    assert chart.tags() == ["1", "1"]
    chart.upgrade(web(3))
    assert chart.tags() == ["3", "3"]


def test_an_approval_does_not_outlive_its_rollout(chart):
    install_with_approval(chart)
    chart.configure(rollout=None)
    chart.configure(placement={"clusters": list(MEMBERS)}, suspend=True)
    chart.upgrade(web(2))
    chart.configure(rollout={"stages": [CANARY, PROD]}, suspend=None)
    assert (chart.phase, chart.tags()) == ("AwaitingApproval", ["2", "1"])


def test_flapping_health_does_not_soak_for_ever(chart, controllers):
    chart.install(web(1), clusters=EU, rollout={})
    stage = CANARY | {"soakSeconds": 20}
    chart.configure(rollout={"stages": [stage], "progressDeadlineSeconds": 30})
    chart.upgrade(web(2))
    for _ in range(4):
        controllers.faults["web:2"] = "hangs"
        controllers.run(6)
        controllers.faults.clear()
        controllers.run(8)
    assert (chart.phase, chart.tags()) == ("RolledBack", ["1"])


def test_neither_other_edits_nor_a_flapping_connection_extend_a_deadline(chart, controllers):
    chart.install(web(1), clusters=EU, rollout=STAGED)
    controllers.faults["web:2"] = "hangs"
    for count in range(3):
        chart.upgrade(web(2), objects.configmap("shop", data={"k": str(count)}), seconds=18)
        for is_reachable in (False, True):
            controllers.set_reachable("eu", is_reachable)
            controllers.run(5)
    controllers.run(10)
    assert (chart.phase, chart.tags()) == ("RolledBack", ["1"])


def test_a_change_of_a_clusters_annotation_passes_the_stages(chart, controllers):
    def annotate(tag):
        for name in ("eu", "us"):
            patch = {"metadata": {"annotations": {"tag": tag}}}
            controllers.edit_cluster(name, patch)

    annotate("1")
    path = "/spec/template/spec/containers/0/image"
    overrides = [{"jsonPatch": [objects.replace_op(path, "web:${cluster.annotations.tag}")]}]
    chart.install(web(0), rollout={"stages": [CANARY, PROD]}, overrides=overrides)
    chart.approve("prod@1")
    annotate("2")
    controllers.run()
    assert (chart.phase, chart.tags()) == ("AwaitingApproval", ["2", "1"])


def test_an_undo_blames_no_stage(chart):
    install_with_approval(chart)
    chart.upgrade(web(2))
    assert chart.status["rollout"]["stage"] == "prod"
    chart.request("undo 1")
    assert (chart.phase, chart.status["rollout"].get("stage")) == ("RolledBack", None)


def test_with_a_cluster_offline_a_failure_touches_only_the_canary(chart, controllers):
    chart.install(web(1), clusters=MEMBERS, rollout=STAGED)
    controllers.set_reachable("ap", False)
    chart.upgrade(web(2))
    controllers.forget_requests()
    controllers.faults["web:3"] = "crashes"
    chart.upgrade(web(3))
    assert (chart.phase, chart.tags(), chart.written) == ("RolledBack", ["2", "2", "1"], ["eu"])
    chart.request("undo 2")
    assert "RequestRefused" not in controllers.events(chart.policy)


def test_an_offline_cluster_catches_up_and_fails_alone(chart, controllers):
    stage = {"name": "all", "clusters": ["eu", "us"], "maxUnavailable": 1}
    chart.install(web(1), rollout={"stages": [stage]})
    controllers.set_reachable("us", False)
    chart.upgrade(web(2))
    assert (chart.phase, chart.tags()) == ("Complete", ["2", "1"])
    assert chart.status["rollout"]["message"].endswith("except us")

    controllers.us.admit = refusing("web:2")
    controllers.set_reachable("us", True)
    controllers.run()
    assert (chart.reason, chart.tags()) == ("RolledBack", ["2", "1"])
    controllers.us.admit = lambda obj: obj
    chart.request("retry 1")
    assert (chart.reason, chart.tags()) == ("Synced", ["2", "2"])


def test_a_rollback_has_failed_until_the_cluster_is_healthy_again(chart, controllers):
    chart.install(web(1), clusters=EU, rollout=STAGED)
    controllers.faults = {"web:1": "crashes", "web:2": "crashes"}
    chart.upgrade(web(2), seconds=100)
    assert (chart.reason, chart.tags()) == ("RollbackFailed", ["1"])
    controllers.faults.clear()
    controllers.run()
    assert chart.reason == "RolledBack"


def test_an_undone_change_does_not_return_with_an_unrelated_edit(chart):
    chart.install(web(1), clusters=EU, rollout={})
    chart.upgrade(web(2))
    chart.request("undo 2")
    assert chart.reason == "Synced"
    chart.request("undo 1")
    chart.upgrade(web(2), objects.configmap("shop"))
    assert (chart.phase, chart.tags()) == ("Paused", ["1"])
    chart.request("retry 1")
    assert (chart.phase, chart.tags()) == ("Complete", ["2"])


def test_a_fix_in_another_object_gets_its_own_deadline(chart, controllers):
    controllers.faults["web:1"] = "crashes"
    chart.install(web(1), clusters=EU, rollout=STAGED)
    assert chart.phase == "Paused"
    chart.upgrade(web(1), objects.configmap("shop"), seconds=30)
    assert chart.phase == "Progressing"
    controllers.faults.clear()
    controllers.run()
    assert chart.phase == "Complete"


def refusing(image):
    def admit(obj):
        if image in str(obj.get("spec")):
            raise invalid("spec.template")
        return obj

    return admit
