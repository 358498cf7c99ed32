"""Two policies that follow one dependency share its copy."""

import pytest

from kubeferry.sdk.desired import Meanwhile, Wait
from tests.support import objects
from tests.support.fleet import Fleet

SECRET = objects.secret("shop", "pull", {"token": "first"})
FIRST, SECOND = (f"Propagation/shop/{name}" for name in "ab")


def workload(name):
    made = objects.deployment("shop", name)
    made["spec"]["template"]["spec"]["imagePullSecrets"] = [{"name": "pull"}]
    return made


def following(**second):
    fleet = Fleet()
    fleet.hub.add(SECRET)
    for name, spec in (("a", {}), ("b", second)):
        selected = objects.named(fleet.hub.add(workload(name)))
        policy = fleet.add_policy(selected, name=name, dependencies="Follow", **spec)
        types = ["apps/v1/deployments", "v1/secrets"]
        fleet.hub.edit(policy, {"status": {"footprint": {"types": types}}})
    return fleet


def reasons(fleet):
    return {ref: each.reason for ref, each in fleet.sync(SECRET).result.outcomes.items()}


def test_identical_copies_are_in_sync_and_healthy_for_both():
    outcomes = following().sync(SECRET).result.outcomes
    assert outcomes[SECOND] == outcomes[FIRST]
    assert (outcomes[SECOND].state, outcomes[SECOND].health.health) == ("synced", "Healthy")


def test_copies_that_an_override_makes_different_are_in_conflict():
    override = {"target": {"kind": "Secret"}, "mergePatch": {"data": {"more": "eA=="}}}
    assert reasons(following(overrides=[override])) == {FIRST: "", SECOND: "PolicyConflict"}


@pytest.mark.parametrize(("leaves", "stays"), [("a", SECOND), ("b", FIRST)])
def test_the_copy_stays_while_either_needs_it(leaves, stays):
    fleet = following()
    uid = fleet.sync(SECRET).result.record.uid
    fleet.hub.edit(workload(leaves), {"spec": {"template": {"spec": {"imagePullSecrets": None}}}})
    assert reasons(fleet) == {stays: ""}
    metadata = fleet.eu.get(SECRET)["metadata"]
    assert (metadata["uid"], metadata["annotations"]["kubeferry.dev/policy"]) == (uid, stays)


@pytest.mark.parametrize(("outdated", "reason"), [("a", "Waiting"), ("b", "")])
def test_a_rotation_that_one_rollout_has_yet_to_bring_is_no_conflict(outdated, reason):
    fleet = following()
    earlier = fleet.plan(SECRET).copies.popitem()[1].desired.body
    fleet.hub.edit(SECRET, objects.secret("shop", "pull", {"token": "second"}))
    fleet.script(outdated, copy={"body": earlier})
    assert reasons(fleet) == {FIRST: "", SECOND: reason}


def test_a_policy_that_waits_for_its_first_stage_holds_up_no_other():
    fleet = following()
    fleet.script("a", copy={"wait": Wait("its turn", Meanwhile.COMPARE)})
    assert reasons(fleet) == {FIRST: "", SECOND: ""}
    assert fleet.eu.get(SECRET)["data"] == SECRET["data"]
