"""The requests that bring one copy in sync. A verb that ends in `?` is a dry run."""

import pytest

from kubeferry.apis.records import State
from kubeferry.kinds.patches import merge_patch
from tests.support import objects
from tests.support.fake_cluster import StatusError, invalid
from tests.support.fleet import HUB_ID, POLICY, POLICY_REF, SOURCE, Fleet, ownership, synced_fleet

NEW = {"data": {"k": "new"}}
IMMUTABLE = objects.configmap("shop", immutable=True)


def test_a_new_copy_is_applied_with_its_ownership():
    fleet = Fleet()
    fleet.add_policy()
    synced = fleet.sync()
    assert (synced.outcome, synced.verbs) == ("CREATE", ["get", "apply"])
    copy = fleet.eu.get(SOURCE)
    assert copy["data"] == SOURCE["data"]
    assert copy["metadata"].items() >= ownership()["metadata"].items()


@pytest.mark.parametrize(
    ("on_hub", "on_member", "records", "outcome", "verbs", "data"),
    [
        ({}, {}, "kept", "NONE", [], {"k": "v"}),
        ({}, {}, "lost", "NONE", ["get"], {"k": "v"}),
        (NEW, {}, "kept", "UPDATE", ["apply"], {"k": "new"}),
        (NEW, {}, "lost", "UPDATE", ["get", "apply?", "apply"], {"k": "new"}),
        ({"data": {"k": None, "b": "1"}}, {}, "kept", "UPDATE", ["apply"], {"b": "1"}),
        ({}, NEW, "drifted", "UPDATE", ["get", "apply?", "apply"], {"k": "v"}),
        ({}, {"data": {"b": "1"}}, "drifted", "NONE", ["get"], {"k": "v", "b": "1"}),
        (NEW, {"data": {"k": "x"}}, "kept", "UPDATE", ["apply", "get", "apply"], {"k": "new"}),
    ],
)
def test_an_edit_costs_the_fewest_requests(on_hub, on_member, records, outcome, verbs, data):
    fleet = synced_fleet()
    fleet.hub.edit(SOURCE, on_hub)
    fleet.eu.edit(SOURCE, on_member)
    if records == "lost":
        fleet.lose_records()
    if records == "drifted":
        fleet.notice_drift()
    synced = fleet.sync()
    assert (synced.outcome, synced.verbs, fleet.eu.get(SOURCE)["data"]) == (outcome, verbs, data)
    assert fleet.sync().verbs == []


def test_a_difference_that_a_webhook_makes_is_not_drift():
    fleet = Fleet()
    fleet.add_policy()
    fleet.eu.admit = lambda obj: merge_patch(obj, NEW)
    fleet.sync()
    fleet.lose_records()
    synced = fleet.sync()
    assert (synced.outcome, synced.verbs) == ("NONE", ["get", "apply?"])


@pytest.mark.parametrize(
    ("copy", "data"),
    [
        ({}, {"k": "new", "b": "new", "added": "theirs"}),
        ({"exact": True}, {"k": "new", "b": "new"}),
        ({"ignored": ("/data/k",)}, {"k": "theirs", "b": "new", "added": "theirs"}),
        (
            {"ignored": ("/data",), "mutable": ("/data/b",)},
            {"k": "theirs", "b": "new", "added": "theirs"},
        ),
    ],
)
def test_which_of_the_members_edits_survive(copy, data):
    fleet = synced_fleet()
    fleet.script(copy=copy)
    fleet.eu.edit(SOURCE, {"data": {"k": "theirs", "added": "theirs"}})
    fleet.hub.edit(SOURCE, {"data": {"k": "new", "b": "new"}})
    assert fleet.sync().outcome == "UPDATE"
    assert fleet.eu.get(SOURCE)["data"] == data


@pytest.mark.parametrize("records", ["none", "kept", "lost"])
def test_an_object_that_takes_the_target_just_before_the_write_is_not_overwritten(records):
    fleet = synced_fleet()
    fleet.hub.edit(SOURCE, NEW)
    if records == "lost":
        fleet.lose_records()
    if records == "none":
        fleet.records.clear()
        fleet.eu.remove(SOURCE)
    fleet.eu.before("apply", lambda: fleet.eu.add(objects.configmap("shop", data={"k": "theirs"})))
    assert fleet.sync().outcome == "AlreadyExists"
    assert fleet.eu.get(SOURCE)["data"] == {"k": "theirs"}


@pytest.mark.parametrize(("conflicts", "outcome"), [(3, "CREATE"), (4, "Conflict")])
def test_a_conflict_is_retried_a_few_times(conflicts, outcome):
    fleet = Fleet()
    fleet.add_policy()
    fleet.eu.fail("apply", StatusError(409), times=conflicts)
    synced = fleet.sync()
    assert (synced.outcome, synced.verbs) == (outcome, ["get", "apply"] * 4)


@pytest.mark.parametrize(
    ("copy", "outcome", "exists"), [({}, "CREATE", True), ({"create": False}, "NONE", False)]
)
def test_a_deleted_copy_is_made_again_unless_that_must_happen_only_once(copy, outcome, exists):
    fleet = synced_fleet()
    fleet.script(copy=copy)
    fleet.eu.remove(SOURCE)
    fleet.hub.edit(SOURCE, NEW)
    assert (fleet.sync().outcome, bool(fleet.eu.get(SOURCE))) == (outcome, exists)


def test_a_copy_that_is_being_deleted_is_not_written():
    fleet = synced_fleet()
    fleet.eu.start_deleting(SOURCE)
    fleet.notice_drift()
    synced = fleet.sync()
    assert (synced.outcome, synced.writes) == ("Terminating", [])


def test_a_missing_namespace_is_made_but_is_no_copy():
    fleet = Fleet()
    fleet.add_policy()
    fleet.eu.remove(objects.namespace("shop"))
    assert fleet.sync().outcome == "CREATE"
    metadata = fleet.eu.get(objects.namespace("shop"))["metadata"]
    assert "labels" not in metadata
    assert metadata["annotations"] == {"kubeferry.dev/orphaned-from": HUB_ID}


@pytest.mark.parametrize(
    ("namespace", "makes_namespace", "outcome", "state"),
    [
        ("remove", False, "Waiting", State.PENDING),
        ("start_deleting", False, "Waiting", State.PENDING),
        ("start_deleting", True, "NamespaceTerminating", State.FAILED),
    ],
)
def test_a_copy_without_a_usable_namespace(namespace, makes_namespace, outcome, state):
    fleet = Fleet()
    fleet.add_policy()
    fleet.script(copy={"makes_namespace": makes_namespace})
    getattr(fleet.eu, namespace)(objects.namespace("shop"))
    synced = fleet.sync()
    assert (synced.outcome, synced.issue.state, synced.writes) == (outcome, state, ["apply"])


DUPLICATES = StatusError(500, "failed to create typed patch object: duplicate entries for key")
UNKNOWN = StatusError(500, "failed to create typed patch object: field not declared in schema")


@pytest.mark.parametrize(
    ("error", "lenient", "outcome", "writes"),
    [
        (DUPLICATES, False, "CREATE", ["apply", "create", "patch"]),
        (UNKNOWN, True, "CREATE", ["apply", "create", "patch"]),
        (UNKNOWN, False, "Invalid", ["apply"]),
    ],
)
def test_what_cannot_be_applied_is_created(error, lenient, outcome, writes):
    fleet = Fleet()
    fleet.add_policy()
    fleet.script(copy={"lenient": lenient})
    fleet.eu.fail("apply", error)
    synced = fleet.sync()
    assert (synced.outcome, synced.writes) == (outcome, writes)


@pytest.mark.parametrize("error", [DUPLICATES, invalid("data")])
def test_a_field_written_by_an_update_is_removed_by_a_later_apply(error):
    fleet = synced_fleet()
    fleet.hub.edit(SOURCE, {"data": {"b": "1"}})
    fleet.eu.fail("apply", error, times=2)
    assert fleet.sync().writes == ["apply", "apply", "update", "patch"]
    assert fleet.eu.get(SOURCE)["data"] == {"k": "v", "b": "1"}
    fleet.hub.edit(SOURCE, {"data": {"b": None}})
    assert fleet.sync().writes == ["apply"]
    assert fleet.eu.get(SOURCE)["data"] == {"k": "v"}


def edited_immutable(**spec):
    fleet = synced_fleet(IMMUTABLE, **spec)
    fleet.hub.edit(SOURCE, NEW)
    return fleet


@pytest.mark.parametrize(
    ("spec", "outcome", "value"),
    [({}, "Immutable", "v"), ({"immutablePolicy": "Recreate"}, "RECREATE", "new")],
)
def test_an_immutable_copy_is_recreated_only_on_request(spec, outcome, value):
    fleet = edited_immutable(**spec)
    assert (fleet.sync().outcome, fleet.eu.get(SOURCE)["data"]["k"]) == (outcome, value)


NO_RECREATION = {
    "the source changed again": lambda fleet: fleet.hub.edit(SOURCE, {"data": {"k": "newer"}}),
    "the source is gone": lambda fleet: fleet.hub.remove(SOURCE),
    "the policy no longer asks": lambda fleet: fleet.edit_policy(immutablePolicy=None),
    "the policy is suspended": lambda fleet: fleet.edit_policy(suspend=True),
    "the policy has a mistake": lambda fleet: fleet.place("eu", "typo"),
    "the cluster is suspended": lambda fleet: fleet.edit_cluster(spec={"suspend": True}),
    "the new one is invalid": lambda fleet: fleet.eu.fail("create?", invalid("data"), times=2),
}


@pytest.mark.parametrize("since_the_plan", NO_RECREATION)
def test_a_copy_is_not_deleted_unless_it_can_still_be_recreated(since_the_plan):
    fleet = edited_immutable(immutablePolicy="Recreate")
    plan, before = fleet.plan(), fleet.eu.get(SOURCE)
    NO_RECREATION[since_the_plan](fleet)
    assert fleet.sync(plan=plan).outcome in ("DeletionUnproven", "Kept", "Invalid")
    assert fleet.eu.get(SOURCE) == before


def test_an_immutable_field_that_a_webhook_set_is_no_reason_to_recreate():
    fleet = Fleet()
    fleet.hub.add(IMMUTABLE)
    fleet.add_policy(immutablePolicy="Recreate")
    # Like most webhooks, it acts only on creation, when the object has no UID yet.
    fleet.eu.admit = lambda obj: obj if "uid" in obj["metadata"] else merge_patch(obj, NEW)
    fleet.sync()
    fleet.lose_records()
    synced = fleet.sync()
    assert (synced.outcome, synced.writes) == ("NONE", [])


@pytest.mark.parametrize(
    ("source_uid", "finalizers", "outcome", "writes"),
    [
        ("first", [], "NONE", []),
        ("second", [], "RECREATE", ["delete", "apply"]),
        ("second", ["example.com/wait"], "Waiting", ["delete"]),
    ],
)
def test_a_pinned_copy_is_replaced_with_its_source(source_uid, finalizers, outcome, writes):
    def pin(uid):
        metadata = {"annotations": {"kubeferry.dev/source-uid": uid}}
        fleet.script(
            copy={
                "recreate_if_source_uid_changes": True,
                "body": objects.configmap("shop", metadata=metadata),
            }
        )

    fleet = Fleet()
    fleet.add_policy()
    pin("first")
    fleet.sync()
    fleet.eu.edit(SOURCE, {"metadata": {"finalizers": finalizers}})
    fleet.notice_drift()
    pin(source_uid)
    synced = fleet.sync()
    assert (synced.outcome, synced.writes) == (outcome, writes)


WRITES = {
    "CREATE": lambda fleet: (fleet.eu.remove(SOURCE), fleet.eu.remove(objects.namespace("shop"))),
    "UPDATE": lambda fleet: fleet.hub.edit(SOURCE, {"metadata": {"labels": {"tier": "1"}}}),
    "RECREATE": lambda fleet: fleet.hub.edit(SOURCE, NEW),
    "ADOPT": lambda fleet: fleet.eu.add(IMMUTABLE),
    "DELETE": lambda fleet: fleet.place(),
    "ORPHAN": lambda fleet: (fleet.place(), fleet.edit_policy(deletionPolicy="Orphan")),
}


def about_to(action):
    fleet = synced_fleet(IMMUTABLE)
    fleet.script(copy={"adopt": True, "recreate": True})
    WRITES[action](fleet)
    fleet.lose_records()
    return fleet


@pytest.mark.parametrize("action", WRITES)
def test_a_dry_run_foretells_the_action_and_writes_nothing(action):
    fleet = about_to(action)
    preview = fleet.sync(dry_run=True)
    assert (preview.outcome, preview.writes) == (action, [])
    assert fleet.sync().outcome == action


@pytest.mark.parametrize("action", WRITES)
def test_the_lease_is_checked_before_each_write(action):
    fleet, checked_at = about_to(action), []
    synced = fleet.sync(check_lease=lambda: checked_at.append(len(fleet.eu.requests)))
    assert synced.writes
    assert checked_at == [at for at, verb in enumerate(synced.verbs) if verb in synced.writes]


BROKEN = [{"clusters": ["eu"], "jsonPatch": [objects.replace_op("/data/absent", "x")]}]


@pytest.mark.parametrize(
    ("patch", "outcome"),
    [
        pytest.param({"spec": {"suspend": True}}, "Suspended", id="suspended"),
        pytest.param({"spec": {"overrides": BROKEN}}, "OverrideFailed", id="broken override"),
        pytest.param({"status": None}, "Progressing", id="no footprint yet"),
        pytest.param({"metadata": {"finalizers": None}}, "Progressing", id="no finalizer yet"),
    ],
)
def test_a_policy_that_may_not_write_sends_no_request(patch, outcome):
    fleet = synced_fleet()
    fleet.hub.edit(POLICY, patch)
    fleet.hub.edit(SOURCE, NEW)
    synced = fleet.sync()
    assert (synced.outcome, synced.verbs) == (outcome, [])


@pytest.mark.parametrize(("shared", "reason"), [(False, "PolicyConflict"), (True, "")])
def test_the_policy_that_loses_a_target_fails_unless_the_copy_is_shared(shared, reason):
    fleet = Fleet()
    fleet.add_policy()
    fleet.add_policy(name="newer")
    fleet.script(copy={"shared": shared})
    reasons = {ref: each.reason for ref, each in fleet.sync().result.outcomes.items()}
    assert reasons == {POLICY_REF: "", "Propagation/shop/newer": reason}


def test_a_copy_passes_to_a_policy_that_wants_it_but_cannot_write_it():
    fleet = synced_fleet()
    fleet.add_policy(name="heir", overrides=BROKEN)
    fleet.hub.start_deleting(POLICY)
    synced = fleet.sync()
    assert (synced.outcome, synced.writes) == ("OverrideFailed", ["patch"])
    annotations = fleet.eu.get(SOURCE)["metadata"]["annotations"]
    assert annotations["kubeferry.dev/policy"] == "Propagation/shop/heir"


def test_after_a_failed_write_the_copy_is_read_again():
    fleet = synced_fleet()
    fleet.hub.edit(SOURCE, NEW)
    fleet.eu.fail("apply", StatusError(504))
    assert fleet.sync().outcome == "Unavailable"
    # The write did happen, and the source is then put back as the record knows it.
    fleet.eu.edit(SOURCE, NEW)
    fleet.hub.edit(SOURCE, {"data": SOURCE["data"]})
    assert (fleet.sync().outcome, fleet.eu.get(SOURCE)["data"]) == ("UPDATE", SOURCE["data"])


def test_an_error_does_not_show_a_secrets_value():
    fleet, secret = Fleet(), objects.secret("shop", values={"password": "correct-horse"})
    fleet.hub.add(secret)
    fleet.add_policy(objects.SECRETS)
    fleet.eu.fail("apply", StatusError(403, "the webhook denied correct-horse"))
    synced = fleet.sync(secret)
    for text in (synced.issue.message, str(synced.result.error)):
        assert "the webhook denied" in text
        assert "correct-horse" not in text


def test_a_refused_create_is_not_sent_twice():
    fleet = Fleet()
    fleet.add_policy()
    fleet.eu.fail("apply", StatusError(403, "exceeded quota"), times=2)
    synced = fleet.sync(is_new=True)
    assert (synced.outcome, synced.verbs) == ("Forbidden", ["apply", "get"])
