"""The guards around deleting a StatefulSet's stuck Pod."""

import pytest

from tests.support import objects
from tests.support.fleet import Fleet

DB = objects.deployment("shop", "db") | {"kind": "StatefulSet"}
VOLUMES = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
POD = objects.pod("shop", "db-0", {"app": "db", "controller-revision-hash": "bad"}, volumes=VOLUMES)


@pytest.fixture
def fleet():
    made = Fleet()
    made.hub.add(DB)
    made.add_policy(objects.named(DB))
    made.sync(DB)
    live = made.eu.get(DB)
    status = {"replicas": 1, "currentRevision": "good", "updateRevision": "good"}
    observed = {"observedGeneration": live["metadata"].get("generation")}
    made.eu.edit(DB, {"status": status | observed})
    unready = {"type": "Ready", "status": "False", "lastTransitionTime": "2020-01-01T00:00:00Z"}
    made.eu.add(objects.owned_by(live, POD) | {"status": {"conditions": [unready]}})
    made.eu.add(objects.claim("shop"))
    made.lose_records()
    return made


def test_the_pod_is_deleted_and_its_pvc_stays(fleet):
    assert "deleted Pod shop/db-0" in fleet.sync(DB).result.change.cause
    assert not fleet.eu.get(POD)
    assert fleet.eu.get(objects.claim("shop"))


def test_a_dry_run_deletes_nothing(fleet):
    assert fleet.sync(DB, dry_run=True).writes == []


def test_a_policy_that_was_just_suspended_deletes_nothing(fleet):
    plan = fleet.plan(DB)
    fleet.edit_policy(suspend=True)
    fleet.sync(DB, plan=plan)
    assert fleet.eu.get(POD)


def test_a_pod_that_has_just_changed_stays(fleet):
    fleet.eu.before("delete", lambda: fleet.eu.edit(POD, {"status": {"phase": "Running"}}))
    assert not fleet.sync(DB).result.change.cause
    assert fleet.eu.get(POD)


def test_a_pod_that_would_take_its_pvc_along_stays(fleet):
    claim = objects.claim("shop")
    fleet.eu.edit(claim, objects.owned_by(fleet.eu.get(POD), claim))
    assert "delete" not in fleet.sync(DB).writes
