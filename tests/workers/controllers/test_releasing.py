"""Rollouts and split replicas, judged only by what the clusters store."""

import pytest

from tests.support import objects
from tests.support.controllers import MEMBERS
from tests.support.fake_cluster import invalid
from tests.support.installation import condition

WEB = objects.deployment("shop", replicas=6)
POLICY = objects.propagation("shop", objects.named(WEB), clusters=MEMBERS)
CANARY = {"name": "canary", "clusters": ["eu"]}
SECOND = {"name": "second", "clusters": ["us"]}
APPROVED_SECOND = {"stages": [CANARY, SECOND | {"approval": True}]}
SPLIT = [{"weights": [{"clusters": ["eu"], "weight": 2}, {"clusters": ["us"], "weight": 1}]}]


class App:
    """What a user does to one Deployment and its policy, and then sees."""

    def __init__(self, controllers):
        self._controllers, self._hub = controllers, controllers.hub
        self._members = [controllers.clusters[name] for name in MEMBERS]

    def place(self, **spec):
        self._controllers.apply(WEB, POLICY | {"spec": POLICY["spec"] | spec})

    def release(self, tag):
        self._controllers.edit(WEB, objects.with_image(tag))

    def annotate(self, name, value):
        self._controllers.edit(
            POLICY, {"metadata": {"annotations": {f"kubeferry.dev/{name}": value}}}
        )

    @property
    def status(self):
        return self._hub.get(POLICY)["status"]

    @property
    def state(self):
        """The phase, and the revisions that eu, us and ap are pinned to."""
        rollout = self.status["rollout"]
        pins = {pin["name"]: pin["revision"] for pin in rollout.get("pins", ())}
        return rollout["phase"], [pins.get(name) for name in MEMBERS]

    @property
    def history(self):
        return {each["revision"]: each.get("outcome") for each in self.status["rollout"]["history"]}

    @property
    def reason(self):
        return self._controllers.reason(POLICY)

    @property
    def tags(self):
        copies = (each.get(WEB) for each in self._members)
        return [
            it and it["spec"]["template"]["spec"]["containers"][0]["image"][4:] for it in copies
        ]

    @property
    def replicas(self):
        return [each.get(WEB)["spec"]["replicas"] for each in self._members]

    @property
    def shares(self):
        (recorded,) = self.status["shares"]
        replicas = {each["name"]: each.get("replicas", 0) for each in recorded["clusters"]}
        return [replicas.get(name, 0) for name in MEMBERS]

    @property
    def secrets(self):
        """By revision."""
        return {
            int(each["metadata"]["labels"]["kubeferry.dev/revision"]): each
            for each in self._hub.all("Secret")
            if each.get("type") == "kubeferry.dev/revision"
        }

    @property
    def events(self):
        return self._controllers.events(POLICY)


@pytest.fixture
def app(controllers):
    return App(controllers)


def refuse_tag(cluster, tag):
    def admit(obj):
        if f"web:{tag}" in str(obj.get("spec")):
            raise invalid("spec.template")
        return obj

    cluster.admit = admit


def test_the_first_revision_is_stored_in_a_secret_and_reaches_every_cluster(app):
    app.place(rollout={"stages": [CANARY]})
    assert (app.state, app.tags, app.reason) == (("Complete", [1, 1, 1]), ["1"] * 3, "Synced")
    assert [each["revision"] for each in app.status["clusters"]] == [1, 1, 1]
    (entry,), (secret,) = app.status["rollout"]["history"], app.secrets.values()
    assert secret["metadata"]["name"] == f"revision-{entry['id']}-000"
    assert (secret["metadata"]["namespace"], secret["immutable"]) == ("kubeferry-system", True)
    assert app.events.count("RevisionCreated") == 1


def test_edits_in_quick_succession_make_one_revision(app, controllers):
    app.place(rollout={"stages": [CANARY]})
    for tag in (2, 3):
        controllers.hub.edit(WEB, objects.with_image(tag))
        controllers.run(1.5)
    assert (app.tags, app.reason) == (["1"] * 3, "Progressing")
    controllers.run()
    assert (app.state, app.tags) == (("Complete", [2, 2, 2]), ["3"] * 3)


def test_a_stage_starts_only_once_the_one_before_is_healthy(app, controllers):
    app.place(rollout={"stages": [CANARY, SECOND]})
    controllers.stalled = set(MEMBERS)
    app.release(2)
    for name, pins in (("eu", [2, 1, 1]), ("us", [2, 2, 1]), ("ap", [2, 2, 2])):
        assert (app.state, app.tags) == (("Progressing", pins), [*map(str, pins)])
        controllers.stalled.remove(name)
        controllers.run()
    assert (app.state, app.history) == (("Complete", [2, 2, 2]), {1: "Complete", 2: "Complete"})


def test_a_soak_ends_by_its_timer(app, controllers):
    app.place(rollout={"stages": [CANARY | {"soakSeconds": 300}]})
    controllers.run(200)
    assert (app.state, app.tags) == (("Soaking", [1, None, None]), ["1", None, None])
    controllers.run(200)
    assert app.state == ("Complete", [1, 1, 1])


def test_an_approval_counts_only_for_its_stage_and_revision(app):
    app.place(rollout=APPROVED_SECOND)
    app.annotate("approve", "canary@1")
    assert (app.state, app.tags) == (("AwaitingApproval", [1, None, None]), ["1", None, None])
    app.annotate("approve", "second@1")
    assert app.state == ("Complete", [1, 1, 1])
    app.release(2)
    assert (app.state, app.tags) == (("AwaitingApproval", [2, 1, 1]), ["2", "1", "1"])


def test_drift_is_repaired_to_the_clusters_own_revision(app, controllers):
    app.place(rollout={"stages": [CANARY]})
    controllers.stalled = {"eu"}
    app.release(2)
    controllers.us.edit(WEB, objects.with_image("drift"))
    controllers.run()
    assert app.tags == ["2", "1", "1"]


def test_a_refused_copy_rolls_back_and_never_reaches_later_stages(app, controllers):
    app.place(rollout={"stages": [CANARY, SECOND]})
    refuse_tag(controllers.us, "bad")
    controllers.forget_requests()
    app.release("bad")
    assert (app.state, app.tags) == (("RolledBack", [1, 1, 1]), ["1"] * 3)
    assert (app.history, app.reason) == ({1: "Complete", 2: "RolledBack"}, "RolledBack")
    assert "web:bad" in str(controllers.eu.writes)
    assert not controllers.ap.writes

    refuse_tag(controllers.us, "none")
    app.annotate("rollout-request", "retry 1")
    assert (app.state, app.tags) == (("Complete", [2, 2, 2]), ["bad"] * 3)


@pytest.mark.parametrize(
    ("on_failure", "phase", "pins"),
    [("Rollback", "RollingBack", [1, 1, 1]), ("Pause", "Paused", [2, 1, 1])],
)
def test_a_missed_deadline_is_a_failure(app, controllers, on_failure, phase, pins):
    app.place(rollout={"stages": [CANARY], "onFailure": on_failure})
    controllers.stalled = {"eu"}
    app.release(2)
    controllers.run(700)
    assert (app.state, app.tags) == ((phase, pins), [*map(str, pins)])


def test_undo_returns_to_an_earlier_revision_and_refuses_an_unknown_one(app):
    app.place(rollout={"stages": [CANARY]})
    app.release(2)
    app.annotate("rollout-request", "undo 7")
    assert app.state == ("Complete", [2, 2, 2])
    assert "RequestRefused" in app.events
    app.annotate("rollout-request", "undo 1")
    assert (app.state, app.tags) == (("RolledBack", [1, 1, 1]), ["1"] * 3)
    assert app.status["rollout"]["handledRequest"] == "undo 1"


def test_revisions_past_the_history_limit_are_deleted(app):
    app.place(rollout={"revisionHistoryLimit": 1})
    app.release(2)
    app.release(3)
    assert sorted(app.history) == sorted(app.secrets) == [2, 3]


def test_a_lost_revision_changes_no_copy(app, controllers):
    app.place(rollout={"stages": [CANARY]})
    controllers.forget_requests()
    controllers.hub.remove(app.secrets[1])
    controllers.run()
    assert app.reason == "RevisionLost"
    healthy = condition(controllers.hub.get(POLICY), "Healthy")
    assert (healthy["status"], healthy["message"][:18]) == ("Unknown", "revision 1 is lost")
    app.annotate("rollout-request", "retry 1")
    assert (app.state, sorted(app.secrets)) == (("Complete", [2, 2, 2]), [2])
    assert not any(controllers.clusters[name].writes for name in MEMBERS)


@pytest.mark.parametrize("is_restored", [True, False])
def test_a_rollout_goes_on_once_its_lost_revision_is_restored_or_retried(
    app, controllers, is_restored
):
    app.place(rollout=APPROVED_SECOND)
    app.annotate("approve", "second@1")
    app.release(2)
    secret = app.secrets[2]
    controllers.hub.remove(secret)
    controllers.run(1000)
    assert (app.reason, app.tags) == ("RevisionLost", ["2", "1", "1"])
    if is_restored:
        controllers.apply(secret)
    else:
        app.annotate("rollout-request", "retry 1")
    assert app.state == ("AwaitingApproval", [2 if is_restored else 3, 1, 1])


def test_a_failure_says_that_a_lost_revision_prevents_its_rollback(app, controllers):
    app.place(rollout={"stages": [CANARY]})
    secret = app.secrets[1]
    controllers.hub.remove(secret)
    controllers.faults["web:bad"] = "crashes"
    app.release("bad")
    controllers.apply(secret)
    assert app.state == ("Paused", [2, 1, 1])
    assert "; revision 1 is lost or damaged, so release a fix" in app.status["rollout"]["message"]
    app.annotate("rollout-request", "undo 1")
    assert app.tags == ["1"] * 3


def test_turning_rollout_on_or_off_rewrites_no_copy_and_off_deletes_the_revisions(app, controllers):
    app.place()
    controllers.forget_requests()
    controllers.edit(POLICY, {"spec": {"rollout": APPROVED_SECOND}})
    assert (app.state, sorted(app.secrets)) == (("Complete", [1, 1, 1]), [1])
    controllers.edit(POLICY, {"spec": {"rollout": None}})
    assert ("rollout" in app.status, app.secrets, app.reason) == (False, {}, "Synced")
    assert not any(controllers.clusters[name].writes for name in MEMBERS)


def test_a_deleted_policy_takes_its_copies_and_revisions_along(app, controllers):
    app.place(rollout={"stages": [CANARY]})
    controllers.hub.start_deleting(POLICY)
    controllers.run()
    assert (controllers.hub.get(POLICY), app.tags, app.secrets) == (None, [None] * 3, {})


def test_shares_are_recorded_and_follow_the_total_without_a_new_revision(app, controllers):
    app.place(split=SPLIT, rollout={"stages": [CANARY]})
    assert app.shares == app.replicas == [4, 2, 0]
    controllers.edit(WEB, {"spec": {"replicas": 9}})
    assert app.shares == app.replicas == [6, 3, 0]
    assert (app.history, app.reason) == ({1: "Complete"}, "Synced")


def test_a_share_shrinks_only_once_the_growing_one_is_healthy(app, controllers):
    app.place(split=SPLIT)
    controllers.stalled = {"us"}
    controllers.edit(POLICY, {"spec": {"split": [{"weights": [{"clusters": ["us"]}]}]}})
    assert (app.replicas, app.reason) == ([4, 6, 0], "Rebalancing")
    controllers.stalled.clear()
    controllers.run()
    assert (app.shares, app.replicas, app.reason) == ([0, 6, 0], [0, 6, 0], "Synced")


def test_turning_split_off_drops_the_shares(app, controllers):
    app.place(split=SPLIT)
    controllers.edit(POLICY, {"spec": {"split": None}})
    assert (app.replicas, "shares" in app.status) == ([6, 6, 6], False)


@pytest.mark.parametrize(
    "spec",
    [{"rollout": {"stages": [CANARY]}}, {"rollout": APPROVED_SECOND}, {"split": SPLIT}],
    ids=["complete", "awaiting approval", "split"],
)
def test_nothing_is_written_at_rest_even_after_redis_is_lost(app, controllers, spec):
    app.place(**spec)
    controllers.forget_requests()
    controllers.run(60)
    controllers.restart()
    controllers.run(60)
    assert [each.writes for each in controllers.clusters.values()] == [[]] * 4
