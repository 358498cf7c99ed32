import math

import pytest

from kubeferry.apis.selectors import Scope
from kubeferry.clusters.hub import NotInstalled
from kubeferry.core.errors import BadInput
from kubeferry.core.keys import CONFIGMAPS, HUB
from kubeferry.engine.preview.assumptions import assuming
from kubeferry.engine.snapshot.digest import policy_digest
from kubeferry.engine.snapshot.refresh import for_deletion
from kubeferry.engine.snapshot.scopes import source_scopes
from tests.support import objects
from tests.support.fleet import POLICY, POLICY_REF, SOURCE, Fleet, key_of

NOT_READY = {"conditions": [{"type": "Ready", "status": "False"}]}


@pytest.mark.parametrize(
    ("patch", "reason", "readable"),
    [
        pytest.param({}, None, True, id="ready"),
        pytest.param({"spec": {"suspend": True}}, "ClusterSuspended", False, id="suspended"),
        pytest.param({"status": None}, "ClusterNotReady", False, id="never reached"),
        pytest.param({"status": NOT_READY}, None, False, id="its last ping failed"),
    ],
)
def test_which_clusters_may_be_written_and_read(patch, reason, readable):
    fleet = Fleet()
    fleet.edit_cluster(**patch)
    snapshot = fleet.snapshot()
    blocked = snapshot.cluster_index.blocked_reason("eu")
    assert (blocked and blocked.reason, snapshot.cluster_index.is_readable("eu")) == (
        reason,
        readable,
    )


def test_a_cluster_registered_twice_is_written_only_under_its_first_name():
    fleet = Fleet()
    fleet.register("again", fleet.eu.id)
    snapshot = fleet.snapshot()
    assert snapshot.cluster_index.blocked_reason("eu") is None
    assert snapshot.cluster_index.blocked_reason("again").reason == "ClusterNotReady"


@pytest.mark.parametrize(("deletion_policy", "known"), [("Delete", True), ("Orphan", False)])
def test_a_deleted_cluster_is_known_only_if_its_copies_are_to_go(deletion_policy, known):
    fleet = Fleet()
    fleet.unjoin("eu", deletion_policy)
    assert ("eu" in fleet.snapshot().clusters) == known


def test_there_is_no_client_for_an_unknown_cluster():
    with pytest.raises(BadInput, match="asia"):
        Fleet().snapshot().clients.of("asia")


def test_a_kind_that_is_not_served_is_not_taken_for_having_no_policies():
    fleet = Fleet()
    del fleet.hub.kinds["Propagation"]
    with pytest.raises(NotInstalled):
        fleet.snapshot()


@pytest.mark.parametrize(
    ("source", "names"),
    [
        (SOURCE, ["everywhere", "older", "by-name"]),
        (objects.configmap("shop", "other"), ["everywhere", "older"]),
        (objects.configmap("blog"), ["everywhere"]),
        (objects.secret("shop"), []),
    ],
)
def test_policies_that_cover_a_key_come_cluster_wide_first_and_then_by_age(source, names):
    fleet = Fleet()
    fleet.add_policy(name="older")
    fleet.add_policy(objects.named(SOURCE), name="by-name")
    fleet.add_policy(name="everywhere", namespace="")
    assert [
        each.policy.key.name for each in fleet.snapshot().index.covering(key_of(source))
    ] == names


def test_a_type_is_watched_once_however_many_policies_select_it():
    fleet = Fleet()
    fleet.add_policy(objects.named(SOURCE))
    fleet.add_policy(namespace="blog")
    assert source_scopes(fleet.snapshot()) == {Scope(HUB, CONFIGMAPS)}


def test_rereading_sees_the_present_policies_that_can_reach_the_key():
    fleet = Fleet()
    snapshot = fleet.snapshot()
    fleet.add_policy()
    fleet.add_policy(namespace="blog")
    fleet.add_policy(namespace="")
    fleet.edit_cluster(spec={"suspend": True})
    again = for_deletion(snapshot, key_of(SOURCE), "eu", POLICY_REF, math.inf)
    assert again.policies.keys() == {POLICY_REF, "ClusterPropagation/policy"}
    assert again.cluster_index.blocked_reason("eu")
    assert not snapshot.policies
    assert not snapshot.cluster_index.blocked_reason("eu")


LABELLED = {"labels": {"tier": "1"}}
REPLANS = {
    "its spec": lambda fleet: fleet.edit_policy(deletionPolicy="Orphan"),
    "its deletion": lambda fleet: fleet.hub.start_deleting(POLICY),
    "a member's labels": lambda fleet: fleet.edit_cluster(metadata=LABELLED),
    "a member's suspension": lambda fleet: fleet.edit_cluster(spec={"suspend": True}),
    "a member's ID": lambda fleet: fleet.edit_cluster(status={"clusterID": "another"}),
    "a member's leaving": lambda fleet: fleet.unjoin(),
}
DOES_NOT_REPLAN = {
    "its status": lambda fleet: fleet.hub.edit(POLICY, {"status": NOT_READY}),
    "its labels": lambda fleet: fleet.hub.edit(POLICY, {"metadata": LABELLED}),
    "a member's failed ping": lambda fleet: fleet.edit_cluster(status=NOT_READY),
    "a cluster that it does not use": lambda fleet: fleet.edit_cluster("us", metadata=LABELLED),
    "another policy": lambda fleet: fleet.add_policy(name="other"),
}


@pytest.mark.parametrize("change", REPLANS | DOES_NOT_REPLAN)
def test_a_policys_revision_changes_only_when_its_sources_need_a_new_plan(change):
    def revision():
        snapshot = fleet.snapshot()
        return policy_digest(snapshot, snapshot.syncers[POLICY_REF])

    fleet = Fleet()
    fleet.add_policy()
    before = revision()
    (REPLANS | DOES_NOT_REPLAN)[change](fleet)
    assert (revision() != before) == (change in REPLANS)


def test_a_preview_reads_objects_as_if_they_were_applied():
    fleet = Fleet()
    policy = fleet.add_policy()
    fleet.hub.remove(policy)
    edited = objects.configmap("shop", data={"k": "new"})
    snapshot = fleet.snapshot()
    preview = assuming(snapshot, {key_of(policy): policy, key_of(edited): edited})
    assert (list(preview.policies), preview.clients.read(key_of(SOURCE))) == ([POLICY_REF], edited)
    assert (list(snapshot.policies), snapshot.clients.read(key_of(SOURCE))["data"]) == (
        [],
        {"k": "v"},
    )
