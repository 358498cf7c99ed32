"""A hook's Job is created once for each run, and replaced only by another run or attempt."""

import pytest

from kubeferry.apis import marks
from kubeferry.apis.health import Health
from kubeferry.sdk.desired import HealthRule, OneOff
from tests.support import objects
from tests.support.charts import annotated
from tests.support.fleet import Fleet

JOB = objects.job("shop")
FIRST, RETRY, NEXT = OneOff("a"), OneOff("a", attempt=1), OneOff("b")
PENDING, RUNNING = {}, {"ready": 1}
COMPLETE, FAILED = (
    {"conditions": [{"type": it, "status": "True"}]} for it in ("Complete", "Failed")
)


def want(fleet, run, is_started=False):
    body = annotated(JOB, {marks.HOOK_RUN: run.annotation})
    fleet.script(
        copy={"body": body, "one_off": run, "create": not is_started, "health": HealthRule()}
    )


@pytest.fixture
def fleet():
    fleet = Fleet()
    fleet.hub.add(JOB)
    fleet.add_policy(objects.type_of(JOB))
    want(fleet, FIRST)
    return fleet


@pytest.mark.parametrize(
    ("status", "run", "outcome"),
    [
        *((status, FIRST, "NONE") for status in (PENDING, RUNNING, COMPLETE, FAILED)),
        (COMPLETE, RETRY, "NONE"),
        (RUNNING, RETRY, "NONE"),
        (FAILED, RETRY, "RECREATE"),
        (PENDING, RETRY, "RECREATE"),
        (COMPLETE, NEXT, "RECREATE"),
        (FAILED, NEXT, "RECREATE"),
        (RUNNING, NEXT, "Waiting"),
    ],
)
def test_what_replaces_a_job_is_known_from_the_job_alone(fleet, status, run, outcome):
    assert fleet.sync(JOB).outcome == "CREATE"
    fleet.eu.edit(JOB, {"status": status})
    fleet.lose_records()
    want(fleet, run)
    synced = fleet.sync(JOB)
    assert (synced.outcome, bool(synced.writes)) == (outcome, outcome == "RECREATE")


@pytest.mark.parametrize("known_from", ["the record", "the policy's status"])
@pytest.mark.parametrize(("may_be_deleted", "outcome"), [(False, "HookFailed"), (True, "NONE")])
def test_a_deleted_job_is_not_created_again(fleet, known_from, may_be_deleted, outcome):
    run = OneOff("a", may_be_deleted=may_be_deleted)
    want(fleet, run)
    fleet.sync(JOB)
    fleet.eu.remove(JOB)
    fleet.notice_drift()
    if known_from != "the record":
        fleet.records.clear()
        want(fleet, run, is_started=True)
    for _ in range(2):
        synced = fleet.sync(JOB)
        assert (synced.outcome, synced.writes) == (outcome, [])


def test_a_success_stands_after_its_job_is_deleted(fleet):
    fleet.sync(JOB)
    fleet.eu.edit(JOB, {"status": COMPLETE})
    fleet.lose_records()
    fleet.sync(JOB)
    fleet.eu.remove(JOB)
    fleet.notice_drift()
    synced = fleet.sync(JOB)
    assert (synced.verbs, synced.issue.health.health) == ([], Health.HEALTHY)


@pytest.mark.parametrize(("run", "is_started"), [(FIRST, True), (NEXT, False)])
def test_a_worker_with_an_older_plan_starts_nothing(fleet, run, is_started):
    older = fleet.plan(JOB)
    want(fleet, run, is_started)
    synced = fleet.sync(JOB, plan=older)
    assert (synced.outcome, synced.writes) == ("Waiting", [])
