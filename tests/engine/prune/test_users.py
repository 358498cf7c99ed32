"""An unwanted ConfigMap stays while a Pod or a workload uses it."""

import time

import pytest

from kubeferry.apis import marks
from kubeferry.core import times
from kubeferry.engine.prune.users import user_of
from kubeferry.sdk.desired import DeleteCopy
from tests.support import objects
from tests.support.fleet import POLICY, POLICY_REF, SOURCE, Fleet, key_of


def uses(optional=False):
    return [objects.container(envFrom=[{"configMapRef": {"name": "conf", "optional": optional}}])]


def job(**status):
    made = objects.job("shop") | {"status": status}
    made["spec"]["template"]["spec"]["containers"] = uses()
    return made


POD, WEB = objects.pod("shop", containers=uses()), objects.deployment("shop", containers=uses())
LAX_POD = objects.pod("shop", containers=uses(optional=True))


@pytest.fixture(autouse=True)
def _list_every_pod(monkeypatch):
    """The fake cluster cannot select by phase."""
    monkeypatch.setattr("kubeferry.engine.prune.users._UNFINISHED", "")


def placed(*users):
    fleet = Fleet()
    fleet.add_policy(clusters=("eu", "us"))
    fleet.sync()
    for each in users:
        fleet.eu.add(each)
    return fleet


@pytest.mark.parametrize(
    ("users", "named"),
    [
        ([POD], "pods shop/web"),
        ([WEB], "deployments.apps shop/web"),
        ([LAX_POD], "pods shop/web"),
        ([LAX_POD, objects.deployment("shop", containers=uses(optional=True))], ""),
        ([POD | {"status": {"phase": "Succeeded"}}], ""),
        ([job(conditions=[{"type": "Complete", "status": "True"}])], ""),
    ],
)
def test_what_keeps_a_configmap(users, named):
    fleet = placed(*users)
    fleet.place("us")
    synced = fleet.sync()
    assert synced.outcome == ("Withdrawing" if named else "DELETE")
    assert not named or f"{named} still refers to it" in synced.issue.message


def test_the_longer_it_stays_the_less_often_it_is_polled():
    fleet = placed(POD)
    fleet.place("us")
    assert fleet.sync().result.change.due_in == 2
    fleet.eu.edit(SOURCE, {"metadata": {"annotations": {marks.UNWANTED_SINCE: times.now(-999)}}})
    later = fleet.sync()
    assert (later.result.change.due_in, later.writes) == (60, [])


@pytest.mark.parametrize("remove", [Fleet.unjoin, lambda it: it.hub.start_deleting(POLICY)])
def test_no_user_holds_up_a_finalizer(remove):
    fleet = placed(POD, WEB)
    remove(fleet)
    assert fleet.sync().outcome == "DELETE"


def test_a_deletion_that_the_syncer_asks_for_does_not_wait():
    fleet = placed(POD)
    fleet.place("us")
    fleet.script(also=[DeleteCopy(key_of(SOURCE, "eu"))])
    assert fleet.sync().outcome == "DELETE"


def test_copies_that_are_enqueued_together_share_one_reading():
    fleet = placed(POD)
    snapshot, enqueued_at = fleet.snapshot(), time.monotonic()
    fleet.eu.requests.clear()
    for number in range(100):
        target = key_of(objects.configmap("shop", f"conf-{number}"), "eu")
        assert not user_of(snapshot, snapshot.syncers[POLICY_REF], target, False, enqueued_at)
    assert [each.resource for each in fleet.eu.requests].count("pods") == 1
