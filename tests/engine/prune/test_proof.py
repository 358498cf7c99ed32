"""A copy is deleted only on proof, from live reads, that nothing wants it."""

import pytest

from kubeferry.apis.records import State
from kubeferry.core import times
from kubeferry.sdk.checks import Problem
from kubeferry.sdk.desired import DeleteCopy, Skip
from tests.support import objects
from tests.support.fake_cluster import StatusError
from tests.support.fleet import HUB_ID, POLICY, SOURCE, key_of, ownership, synced_fleet

ON_EU = key_of(SOURCE, "eu")
BY_LABEL = objects.CONFIGMAPS | {"labelSelector": {"matchLabels": {"copy": "yes"}}}
WIDGET = objects.manifest("example.com/v1", "Widget", "shop", "widget", spec={"size": 1})


def unplaced(source=SOURCE, **spec):
    fleet = synced_fleet(source, **spec)
    fleet.place()
    return fleet


UNWANTED = {
    "the source was seen being deleted": lambda fleet: (fleet.hub.remove(SOURCE), fleet.permit()),
    "the labels no longer match": lambda fleet: (
        fleet.hub.add(objects.configmap("shop", "other", labels={"copy": "yes"})),
        fleet.edit_policy(resources=[BY_LABEL]),
    ),
    "the type is no longer selected": lambda fleet: (
        fleet.hub.add(objects.secret("shop")),
        fleet.edit_policy(resources=[objects.SECRETS]),
    ),
    "the cluster is no longer placed": lambda fleet: fleet.place("us"),
    "the cluster is leaving": lambda fleet: fleet.unjoin(),
    "the policy is being deleted": lambda fleet: fleet.hub.start_deleting(POLICY),
    "a policy with a mistake is being deleted": lambda fleet: (
        fleet.place("typo"),
        fleet.hub.start_deleting(POLICY),
    ),
    "a policy with a mistake loses the cluster": lambda fleet: (
        fleet.place("eu", "typo"),
        fleet.unjoin(),
    ),
    "the syncer asks for it": lambda fleet: (
        fleet.hub.remove(SOURCE),
        fleet.script(also=[DeleteCopy(ON_EU)]),
    ),
}


@pytest.mark.parametrize("why", UNWANTED)
def test_an_unwanted_copy_is_deleted(why):
    fleet = synced_fleet()
    UNWANTED[why](fleet)
    synced = fleet.sync()
    assert (synced.outcome, synced.writes) == ("DELETE", ["delete"])
    assert (fleet.eu.get(SOURCE), fleet.records) == (None, {})


def test_a_copy_whose_source_vanished_unseen_waits_for_a_permit():
    fleet = synced_fleet()
    fleet.hub.remove(SOURCE)
    fleet.permit(cluster="us")
    synced = fleet.sync()
    assert (synced.outcome, synced.issue.state, synced.writes) == ("SourceGone", State.HELD, [])


def test_an_event_needs_no_permit():
    event = objects.manifest("v1", "Event", "shop", "conf.edited")
    fleet = synced_fleet(event)
    fleet.hub.remove(event)
    assert fleet.sync(event).outcome == "DELETE"


UNSURE = Skip("Unsure", "it cannot be told", allows_deletion=False)
OBJECTIONS = {
    "the policy is suspended": ("Kept", lambda fleet: fleet.edit_policy(suspend=True)),
    "the policy names no real cluster": ("Kept", lambda fleet: fleet.place("typo")),
    "the policy names no real kind": (
        "Kept",
        lambda fleet: fleet.edit_policy(resources=[{"apiVersion": "v1", "kind": "Typo"}]),
    ),
    "the policy cannot be read": ("Kept", lambda fleet: fleet.edit_policy(placement=None)),
    "the policy has vanished": ("Kept", lambda fleet: fleet.hub.remove(POLICY)),
    "the syncer is unsure": ("Kept", lambda fleet: fleet.script(also=[UNSURE])),
    "the cluster is suspended": (
        "DeletionUnproven",
        lambda fleet: fleet.edit_cluster(spec={"suspend": True}),
    ),
    "the syncer abandons the type": ("NONE", lambda fleet: fleet.script(abandons_type=True)),
    "the copy is unmanaged": (
        "NONE",
        lambda fleet: fleet.script(unmanaged_reason=Problem("Unmanaged", "it opted out")),
    ),
}


@pytest.mark.parametrize("when", ["before the plan", "since the plan"])
@pytest.mark.parametrize("objection", OBJECTIONS)
def test_an_unwanted_copy_stays_if_anything_objects(objection, when):
    fleet = unplaced()
    earlier = fleet.plan() if when == "since the plan" else None
    outcome, arrange = OBJECTIONS[objection]
    arrange(fleet)
    synced = fleet.sync(plan=earlier)
    assert (synced.outcome, synced.writes) == (outcome, [])


SINCE_THE_PLAN = {
    "the source is back": ("DeletionUnproven", lambda fleet: fleet.hub.add(SOURCE)),
    "the cluster is orphaned": ("DeletionUnproven", lambda fleet: fleet.unjoin("eu", "Orphan")),
    "the source cannot be read": (
        "Unavailable",
        lambda fleet: fleet.hub.fail("get", StatusError(503), "configmaps"),
    ),
    "a 404 does not name the source": (
        "TypeNotServed",
        lambda fleet: fleet.hub.fail("get", StatusError(404), "configmaps"),
    ),
    "the policies cannot be read": (
        "Forbidden",
        lambda fleet: fleet.hub.fail("list", StatusError(403), "clusterpropagations"),
    ),
    "the copy cannot be read": ("Forbidden", lambda fleet: fleet.eu.fail("get", StatusError(403))),
}


@pytest.mark.parametrize("change", SINCE_THE_PLAN)
def test_a_permit_does_not_replace_the_proof(change):
    fleet = synced_fleet()
    fleet.hub.remove(SOURCE)
    fleet.permit()
    plan = fleet.plan()
    outcome, arrange = SINCE_THE_PLAN[change]
    arrange(fleet)
    synced = fleet.sync(plan=plan)
    assert (synced.outcome, synced.writes) == (outcome, [])
    assert ON_EU in fleet.records


def test_a_policy_made_since_the_plan_keeps_the_copy():
    fleet = unplaced()
    plan = fleet.plan()
    fleet.add_policy(name="new", namespace="")
    synced = fleet.sync(plan=plan)
    assert (synced.outcome, synced.writes) == ("DeletionUnproven", [])


@pytest.mark.parametrize(
    ("verb", "spec"), [("delete", {}), ("patch", {"deletionPolicy": "Orphan"})]
)
@pytest.mark.parametrize("replaced", [True, False])
def test_only_the_very_object_that_was_examined_is_let_go(verb, spec, replaced):
    fleet = unplaced(**spec)
    edit = {"data": {"k": "theirs"}}
    fleet.eu.before(
        verb, lambda: fleet.eu.add(SOURCE | edit) if replaced else fleet.eu.edit(SOURCE, edit)
    )
    assert fleet.sync().outcome == "Conflict"
    assert fleet.eu.get(SOURCE)["data"] == edit["data"]


@pytest.mark.parametrize(
    "patch",
    [
        pytest.param({"metadata": {"labels": None}}, id="no label"),
        pytest.param(ownership(hub="another-hub"), id="another hub's"),
        pytest.param(ownership(objects.configmap("shop", "other")), id="another source's"),
        pytest.param(ownership(policy="Propagation/blog/policy"), id="out of the policy's reach"),
        pytest.param(ownership(policy="Propagation/shop/us-only"), id="outside the footprint"),
    ],
)
def test_an_object_that_is_not_this_sources_copy_is_forgotten(patch):
    fleet = unplaced()
    fleet.add_policy(namespace="blog")
    fleet.add_policy(name="us-only", clusters=("us",))
    fleet.eu.edit(SOURCE, patch)
    synced = fleet.sync()
    assert (synced.outcome, synced.writes, fleet.records) == ("NONE", [], {})


@pytest.mark.parametrize(
    ("source", "spec", "outcome"),
    [
        (SOURCE, {"deletionPolicy": "Orphan"}, "ORPHAN"),
        (objects.claim("shop"), {}, "ORPHAN"),
        (objects.claim("shop"), {"deletionPolicy": "Delete"}, "DELETE"),
    ],
)
def test_a_copy_that_holds_data_is_deleted_only_on_request(source, spec, outcome):
    fleet = unplaced(source, **spec)
    assert fleet.sync(source).outcome == outcome
    assert bool(fleet.eu.get(source)) == (outcome == "ORPHAN")


def test_orphaning_goes_by_the_present_policy_and_removes_the_ownership():
    fleet = unplaced()
    plan = fleet.plan()
    fleet.edit_policy(deletionPolicy="Orphan")
    assert fleet.sync(plan=plan).outcome == "ORPHAN"
    metadata = fleet.eu.get(SOURCE)["metadata"]
    assert not metadata["labels"]
    assert metadata["annotations"] == {"kubeferry.dev/orphaned-from": HUB_ID}


@pytest.mark.parametrize("kind", ["Propagation", "RemoteCluster"])
def test_a_policy_or_cluster_that_goes_with_its_crd_costs_no_copy(kind):
    fleet = synced_fleet()
    fleet.hub.start_deleting(objects.crd("kubeferry.dev", kind))
    fleet.hub.start_deleting(POLICY) if kind == "Propagation" else fleet.unjoin()
    synced = fleet.sync()
    assert (synced.outcome, synced.writes) == ("DeletionUnproven", [])


@pytest.mark.parametrize(("permitted", "outcome"), [(False, "SourceGone"), (True, "DELETE")])
def test_a_copy_whose_type_has_left_the_hub_waits_for_a_permit(permitted, outcome):
    fleet = synced_fleet(WIDGET)
    fleet.hub.remove(WIDGET)
    del fleet.hub.kinds["Widget"]
    fleet.snapshot().clients.hub.discovery.forget("example.com/v1")
    if permitted:
        fleet.permit(WIDGET)
    assert fleet.sync(WIDGET).outcome == outcome


@pytest.mark.parametrize(
    ("source", "restored", "outcome"),
    [
        (SOURCE, None, "DELETE"),
        (objects.claim("shop"), None, "ORPHAN"),
        (SOURCE, "policy", "DeletionUnproven"),
        (SOURCE, "other", "DeletionUnproven"),
    ],
)
def test_an_ownerless_copy_is_pruned_on_request_unless_a_policy_is_back(source, restored, outcome):
    fleet = synced_fleet(source)
    fleet.hub.remove(POLICY)
    plan = fleet.plan(source)
    if restored:
        fleet.add_policy(name=restored)
    assert fleet.sync(source, plan=plan, pruned=True).outcome == outcome


@pytest.mark.parametrize(
    ("unwanted_for", "writes", "due_in"),
    [(None, ["patch"], 3600), (-600, ["patch"], 3600), (600, [], 3000), (4000, ["delete"], None)],
)
def test_a_prune_delay_is_counted_on_the_copy(unwanted_for, writes, due_in):
    fleet = unplaced()
    fleet.script(prune_delay=3600)
    if unwanted_for:
        annotations = {"kubeferry.dev/unwanted-since": times.now(-unwanted_for)}
        fleet.eu.edit(SOURCE, {"metadata": {"annotations": annotations}})
    synced = fleet.sync()
    assert synced.writes == writes
    assert synced.result.change.due_in == pytest.approx(due_in, abs=300)


@pytest.mark.parametrize(("grace_seconds", "sent"), [(None, []), (30, []), (0, [0])])
def test_a_terminating_copy_is_deleted_again_only_to_shorten_its_grace(grace_seconds, sent):
    fleet = unplaced()
    fleet.script(also=[DeleteCopy(ON_EU, grace_seconds)])
    fleet.eu.start_deleting(SOURCE, deletionGracePeriodSeconds=30)
    fleet.sync()
    deletes = [each.body for each in fleet.eu.requests if each.verb == "delete"]
    assert [options["gracePeriodSeconds"] for options in deletes] == sent
