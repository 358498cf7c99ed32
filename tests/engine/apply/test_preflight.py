"""A copy that waits for its step is not written, and fails only if it is definitely refused."""

import pytest

from kubeferry.apis.records import Cause, State
from kubeferry.sdk.desired import Meanwhile, Wait
from tests.support import objects
from tests.support.fake_cluster import StatusError, invalid
from tests.support.fleet import SOURCE, Fleet, synced_fleet

NEW = {"data": {"k": "new"}}
TRIED = {"wait": Wait("it waits", Meanwhile.DRY_RUN)}


@pytest.mark.parametrize(
    ("refusal", "may_be_lifted", "state"),
    [
        (None, False, State.PENDING),
        (invalid("data"), False, State.FAILED),
        (StatusError(403, "denied by a policy"), False, State.FAILED),
        (StatusError(403, "exceeded quota: own"), True, State.PENDING),
        (StatusError(500, "failed calling webhook"), False, State.PENDING),
    ],
)
def test_only_a_definite_refusal_fails(refusal, may_be_lifted, state):
    fleet = Fleet()
    fleet.add_policy()
    fleet.script(copy=TRIED | {"may_be_lifted": lambda _: may_be_lifted})
    if refusal:
        fleet.eu.fail("apply?", refusal, times=3)
    synced = fleet.sync()
    assert (synced.issue.state, synced.writes) == (state, [])
    assert synced.issue.cause == (Cause.MISSING if state is State.PENDING else None)


@pytest.mark.parametrize("meanwhile", [Meanwhile.DRY_RUN, Meanwhile.REPAIR])
def test_new_content_waits_but_drift_is_repaired(meanwhile):
    fleet = synced_fleet()
    fleet.script(copy={"wait": Wait("it waits", meanwhile)})
    fleet.eu.edit(SOURCE, NEW)
    fleet.notice_drift()
    assert fleet.sync().outcome == "UPDATE"
    fleet.hub.edit(SOURCE, NEW)
    synced = fleet.sync()
    assert (synced.issue.cause, synced.writes) == (Cause.WAITING, [])


def test_a_dry_run_finds_that_a_copy_is_in_sync():
    fleet = synced_fleet()
    fleet.lose_records()
    fleet.script(copy=TRIED)
    assert fleet.sync().issue.state is State.SYNCED
    assert fleet.sync().verbs == []


def test_the_refusal_of_an_immutable_field_names_the_remedy():
    source = objects.configmap("shop", immutable=True)
    fleet = synced_fleet(source)
    fleet.script(copy=TRIED)
    fleet.hub.edit(source, NEW)
    synced = fleet.sync(source)
    assert (synced.outcome, synced.writes) == ("Immutable", [])
    assert synced.issue.message.endswith("set immutablePolicy: Recreate")
