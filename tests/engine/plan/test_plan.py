import pytest

from kubeferry.core.errors import KubeferryError
from kubeferry.kube.errors import Forbidden, NotServed, Unavailable
from kubeferry.sdk.desired import DeleteCopy, Finalizer, RenderError, RequeueAfter, Skip, Warn
from tests.support import objects
from tests.support.fake_cluster import StatusError
from tests.support.fleet import POLICY, SOURCE, Fleet, key_of, ownership

ON_EU, ON_US = key_of(SOURCE, "eu"), key_of(SOURCE, "us")
BY_LABEL = objects.CONFIGMAPS | {"labelSelector": {"matchLabels": {"copy": "yes"}}}


def test_a_plan_reads_the_source_once_and_asks_nothing_of_members():
    fleet = Fleet()
    fleet.add_policy(clusters=("eu", "us"))
    fleet.add_policy(name="other")
    plan = fleet.plan()
    assert plan.clusters == {"eu", "us"}
    assert plan.copies[ON_EU.id].desired.body["data"] == SOURCE["data"]
    assert [each.verb for each in fleet.hub.requests if each.name == "conf"] == ["get"]
    assert {each.verb for each in fleet.hub.requests} == {"get", "list"}
    assert fleet.eu.requests == fleet.us.requests == []


NO_COPY = {
    "SourceNotFound": lambda fleet: fleet.hub.remove(SOURCE),
    "NotSelected": lambda fleet: fleet.edit_policy(resources=[BY_LABEL]),
    "NotPlaced": lambda fleet: fleet.place(),
    "PolicyDeleted": lambda fleet: fleet.hub.start_deleting(POLICY),
    "ClusterLeaving": lambda fleet: fleet.unjoin(),
    "IsACopy": lambda fleet: fleet.hub.edit(SOURCE, ownership()),
    "OwnSource": lambda fleet: fleet.edit_cluster(status={"clusterID": fleet.hub.id}),
}


@pytest.mark.parametrize("reason", NO_COPY)
def test_a_plan_says_why_it_has_no_copy(reason):
    fleet = Fleet()
    fleet.add_policy()
    NO_COPY[reason](fleet)
    plan = fleet.plan()
    assert not plan.copies
    assert [skip.reason for _, skip in plan.skips if skip.cluster != "us"] == [reason]
    assert bool(plan.missing_source) == (reason == "SourceNotFound")


def test_another_hubs_copy_can_be_a_source():
    fleet = Fleet()
    fleet.add_policy()
    fleet.hub.edit(SOURCE, ownership(hub="another-hub"))
    assert fleet.plan().clusters == {"eu"}


@pytest.mark.parametrize(
    ("code", "error"), [(403, Forbidden), (404, NotServed), (503, Unavailable)]
)
def test_a_source_that_cannot_be_read_is_not_taken_for_missing(code, error):
    fleet = Fleet()
    fleet.add_policy(objects.SECRETS)
    fleet.hub.fail("get", StatusError(code), "secrets")
    with pytest.raises(error):
        fleet.plan(objects.secret("shop"))


def test_a_failed_discovery_stops_only_the_plans_that_it_could_change():
    fleet = Fleet()
    fleet.add_policy(objects.DEPLOYMENTS, objects.CONFIGMAPS)
    fleet.snapshot().clients.hub.discovery.forget("apps/v1")
    fleet.hub.fail("discover", StatusError(503), "apps/v1", times=3)
    with pytest.raises(KubeferryError, match="Propagation/shop/policy"):
        fleet.plan(objects.deployment("shop"))
    assert not fleet.plan(objects.deployment("blog")).copies
    assert fleet.plan().clusters == {"eu"}


def test_each_target_goes_to_the_first_policy_that_wants_it():
    fleet = Fleet()
    fleet.add_policy(name="older")
    fleet.add_policy(name="newer", clusters=("eu", "us"))
    names = {
        target: [policy.key.name for policy in (planned.policy, *planned.losers)]
        for target, planned in fleet.plan().copies.items()
    }
    assert names == {ON_EU.id: ["older", "newer"], ON_US.id: ["newer"]}


def test_a_copy_that_cannot_be_rendered_keeps_its_target():
    fleet = Fleet()
    broken = {"clusters": ["eu"], "jsonPatch": [objects.replace_op("/data/absent", "x")]}
    fleet.add_policy(overrides=[broken])
    fleet.add_policy(name="newer")
    planned = fleet.plan().copies[ON_EU.id]
    assert isinstance(planned.desired, RenderError)
    assert (planned.policy.key.name, planned.digest) == ("policy", "")


def test_wanting_a_copy_beats_asking_for_its_deletion():
    fleet = Fleet()
    fleet.add_policy(clusters=())
    fleet.script(also=[DeleteCopy(ON_EU), DeleteCopy(ON_US)])
    fleet.add_policy(name="newer")
    plan = fleet.plan()
    assert (list(plan.copies), list(plan.deletions)) == ([ON_EU.id], [ON_US.id])
    assert plan.clusters == {"eu", "us"}


def test_the_earliest_requeue_wins():
    fleet = Fleet()
    fleet.add_policy()
    fleet.script(also=[RequeueAfter(30), RequeueAfter(5), RequeueAfter(60)])
    assert fleet.plan().due_in == 5


@pytest.mark.parametrize(("suspend", "expected"), [(False, 1), (True, 0)])
def test_a_suspended_policy_adds_no_finalizer_or_event_to_its_source(suspend, expected):
    fleet = Fleet()
    fleet.add_policy(suspend=suspend)
    fleet.script(also=[Finalizer("example.com/wait"), Warn("Odd", "it is odd")])
    plan = fleet.plan()
    assert (len(plan.finalizers), len(plan.warnings)) == (expected, expected)


@pytest.mark.parametrize(("cluster", "in_doubt"), [("", True), ("eu", True), ("us", False)])
def test_a_skip_that_proves_nothing_casts_doubt_on_its_cluster(cluster, in_doubt):
    fleet = Fleet()
    fleet.add_policy(clusters=())
    fleet.script(also=[Skip("Unsure", "it cannot be told", cluster, allows_deletion=False)])
    assert bool(fleet.plan().deletion_blocker(ON_EU)) == in_doubt


@pytest.mark.parametrize(
    ("copy", "patch", "changes"),
    [
        ({}, {"data": {"k": "new"}}, True),
        ({}, {"metadata": {"labels": {"tier": "1"}}}, True),
        ({}, {"metadata": {"finalizers": ["example.com/wait"]}}, False),
        ({}, {"status": {"phase": "Open"}}, False),
        ({"ignored": ("/data/k",)}, {"data": {"k": "new"}}, False),
        ({"ignored": ("/data",), "mutable": ("/data/k",)}, {"data": {"k": "new"}}, True),
    ],
)
def test_the_digest_follows_only_what_would_be_applied(copy, patch, changes):
    fleet = Fleet()
    fleet.add_policy()
    fleet.script(copy=copy)
    before = fleet.plan().copies[ON_EU.id].digest
    fleet.hub.edit(SOURCE, patch)
    assert (fleet.plan().copies[ON_EU.id].digest != before) == changes


def test_two_hubs_give_one_copy_different_digests():
    first, second = Fleet(), Fleet()
    first.add_policy()
    second.add_policy()
    assert first.plan().copies[ON_EU.id].digest != second.plan().copies[ON_EU.id].digest
