"""`wait` and the rollout commands, against the real controllers and clusters in memory."""

from itertools import count

import pytest

from kubeferry.apis.policy import Policy
from kubeferry.apis.settings import Settings
from kubeferry.clusters.connections import Connections
from kubeferry.fleet import rollouts
from kubeferry.fleet.waiting.policy import PolicyWaiter
from kubeferry.fleet.waiting.stage import StageWaiter
from kubeferry.fleet.waiting.waiter import Stuck
from kubeferry.kube.client import Client
from kubeferry.kube.errors import Conflict
from kubeferry.kube.kubeconfig import Kubeconfig
from kubeferry.modes.propagation.types import PROPAGATION
from kubeferry.releases.reporting import blocking_reason, caveats
from tests.support import objects
from tests.support.controllers import MEMBERS

SOURCE = objects.configmap("shop")
POLICY = objects.propagation("shop", objects.CONFIGMAPS, clusters=MEMBERS)
CANARY = {"name": "canary", "clusters": ["eu"]}
PROD = {"name": "prod", "approval": True}
EDIT = {"data": {"k": "new"}}


def staged(*stages):
    return POLICY | {"spec": POLICY["spec"] | {"rollout": {"stages": list(stages)}}}


class User:
    def __init__(self, controllers, monkeypatch, folder):
        def connect(name):
            path = folder / f"{name}.yaml"
            path.write_text((folder / "hub").read_text().replace("hub", name))
            return Client(Kubeconfig.find(str(path), ""), name)

        self._controllers, self._hub = controllers, connect("hub")
        monkeypatch.setattr(Connections, "verified", lambda _, it, __: connect(it.name))
        # The cluster in memory cannot list a range of names.
        monkeypatch.setattr("kubeferry.engine.preview.comparison._BATCH_SIZE", 1)

    @property
    def policy(self):
        return Policy(PROPAGATION, self._controllers.hub.get(POLICY))

    def awaited(self, stage=None):
        given = self._hub, Settings(), 0, self.policy, True
        return (
            StageWaiter(*given, stage) if stage else PolicyWaiter(*given, count().__next__)
        ).awaited()

    def rollout(self):
        return rollouts.RolloutHandle(self._hub, self.policy)

    def wait(self, check, _timeout):
        assert check(), "no worker has run yet"
        self._controllers.run()
        assert not check()


@pytest.fixture
def user(controllers, monkeypatch, tmp_path):
    return User(controllers, monkeypatch, tmp_path)


def test_an_empty_stage_fails_the_wait_until_a_cluster_is_labelled_for_it(controllers, user):
    selector = {"matchLabels": {"ring": "0"}}
    controllers.apply(SOURCE, staged({"name": "canary", "clusterSelector": selector}))
    assert blocking_reason(user.policy.status) == "EmptyStage"
    with pytest.raises(Stuck, match="stage canary has no cluster"):
        user.awaited()
    controllers.hub.edit(objects.remote_cluster("eu"), {"metadata": {"labels": {"ring": "0"}}})
    assert user.awaited().startswith("EmptyStage")


def test_a_stage_has_passed_only_for_the_current_content(controllers, user):
    controllers.apply(SOURCE, staged(CANARY, PROD))
    assert user.awaited("canary") == ""
    assert user.awaited("prod").startswith("AwaitingApproval")
    controllers.hub.edit(SOURCE, EDIT)
    assert "the sources have changed" in user.awaited("canary")


def test_an_approval_does_not_go_to_a_revision_that_came_after_it_was_read(controllers, user):
    controllers.apply(SOURCE, staged(CANARY, PROD))
    stale = user.rollout()
    controllers.edit(SOURCE, EDIT)
    with pytest.raises(Conflict, match="revision 2 is AwaitingApproval"):
        stale.approve(None, None, user.wait)
    assert "revision 2" in user.rollout().approve(None, None, user.wait)
    assert user.awaited() == ""


def test_an_approval_may_follow_a_resume_at_once(controllers, user):
    policy = staged(CANARY, PROD)
    controllers.apply(SOURCE, policy)
    controllers.edit(policy, {"spec": {"suspend": True}})
    controllers.hub.edit(policy, {"spec": {"suspend": False}})
    assert "is approved" in user.rollout().approve(None, None, user.wait)


def test_an_excused_cluster_hides_no_failure_of_another(controllers, user):
    controllers.apply(SOURCE, staged({"name": "all", "maxUnavailable": 1}))
    controllers.edit(objects.remote_cluster("ap"), {"spec": {"suspend": True}})
    controllers.apply(*(objects.configmap("shop", f"more-{number}") for number in range(21)))
    assert user.awaited() == ""
    assert caveats(user.policy.status) == ["ap is unavailable, and catches up when it returns"]
    assert user.policy.healthy.ready
    controllers.clusters["us"].remove(SOURCE)
    controllers.clusters["us"].add(SOURCE)
    controllers.run()
    assert [each["cluster"] for each in user.policy.status["failures"]] == ["us"]
    assert not user.policy.ready.ready


def test_an_undo_does_not_go_to_a_revision_that_came_after_it_was_read(controllers, user):
    controllers.apply(SOURCE, staged(CANARY))
    controllers.edit(SOURCE, EDIT)
    stale = user.rollout()
    controllers.edit(SOURCE, {"data": {"k": "the fix"}})
    with pytest.raises(Conflict, match="revision 2 is not the latest"):
        stale.undo(1, user.wait)
    assert {pin.revision for pin in user.rollout().state.pins} == {3}
    assert "Revision 1 returns" in user.rollout().undo(1, user.wait)
