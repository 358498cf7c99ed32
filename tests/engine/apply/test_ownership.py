"""What happens to an object that is already at a copy's target."""

import pytest

from kubeferry.sdk.checks import Problem
from tests.support import objects
from tests.support.fleet import HUB_ID, SOURCE, Fleet, copy_of, ownership, synced_fleet

THEIRS = objects.configmap("shop", data={"k": "theirs", "old": "1"})


def orphan_of(hub):
    annotations = {"kubeferry.dev/orphaned-from": hub}
    return objects.configmap("shop", metadata={"annotations": annotations})


EXISTING = {
    "someone's own": THEIRS,
    "another hub's copy": copy_of(THEIRS, hub="another-hub"),
    "another source's copy": objects.configmap(
        "shop", **ownership(objects.configmap("shop", "other"))
    ),
    "another hub's orphan": orphan_of("another-hub"),
    "this hub's orphan": orphan_of(HUB_ID),
    "this source's copy": copy_of(THEIRS),
    "the agent's": objects.configmap("shop", labels={"kubeferry.dev/agent": "true"}),
}


@pytest.mark.parametrize(
    ("existing", "copy", "outcome"),
    [
        ("someone's own", {}, "AlreadyExists"),
        ("someone's own", {"adopt": True}, "ADOPT"),
        ("someone's own", {"optional": True}, "NONE"),
        ("another hub's copy", {"adopt": True}, "AlreadyExists"),
        ("another source's copy", {"adopt": True}, "AlreadyExists"),
        ("the agent's", {"adopt": True}, "AlreadyExists"),
        ("another hub's orphan", {}, "AlreadyExists"),
        ("this hub's orphan", {}, "UPDATE"),
        ("this source's copy", {}, "UPDATE"),
    ],
)
def test_an_existing_object_is_written_only_if_it_is_ours_or_adopted(existing, copy, outcome):
    fleet = Fleet()
    fleet.add_policy()
    fleet.script(copy=copy)
    before = fleet.eu.add(EXISTING[existing])
    assert fleet.sync().outcome == outcome
    after = fleet.eu.get(SOURCE)
    if outcome in ("ADOPT", "UPDATE"):
        assert after["data"]["k"] == "v"
        assert after["metadata"]["labels"] == {"kubeferry.dev/hub": HUB_ID}
    else:
        assert after == before


def test_adopting_drops_the_authors_fields_and_keeps_what_others_added():
    fleet = Fleet(allow_namespaced_adopt=True)
    fleet.add_policy(conflictPolicy="Adopt")
    fleet.eu.add(THEIRS)
    fleet.eu.edit(THEIRS, {"metadata": {"labels": {"backup": "daily"}}}, manager="backup")
    assert fleet.sync().outcome == "ADOPT"
    copy = fleet.eu.get(SOURCE)
    assert (copy["data"], copy["metadata"]["labels"]["backup"]) == (SOURCE["data"], "daily")
    managers = [(each["manager"], each["operation"]) for each in copy["metadata"]["managedFields"]]
    assert managers == [("kubeferry", "Apply"), ("backup", "Update")]


@pytest.mark.parametrize(
    ("uid_is_known", "outcome", "data"),
    [(True, "UPDATE", SOURCE["data"]), (False, "AlreadyExists", THEIRS["data"])],
)
def test_a_copy_that_lost_its_labels_is_ours_only_by_its_uid(uid_is_known, outcome, data):
    fleet = synced_fleet()
    fleet.eu.edit(
        SOURCE, {"metadata": {"labels": None, "annotations": None}, "data": THEIRS["data"]}
    )
    fleet.notice_drift() if uid_is_known else fleet.lose_records()
    assert fleet.sync().outcome == outcome
    assert fleet.eu.get(SOURCE)["data"] == data


def test_an_unmanaged_object_is_not_written_even_if_it_is_a_copy():
    fleet = Fleet()
    fleet.add_policy()
    fleet.script(unmanaged_reason=Problem("Unmanaged", "it opted out"))
    fleet.eu.add(copy_of(THEIRS))
    synced = fleet.sync()
    assert (synced.outcome, synced.writes) == ("Unmanaged", [])
    assert not synced.result.error.retryable


def test_a_copy_that_another_hub_has_taken_is_not_taken_back():
    fleet = synced_fleet()
    fleet.eu.edit(SOURCE, ownership(hub="another-hub"))
    fleet.notice_drift()
    synced = fleet.sync()
    assert (synced.outcome, synced.writes) == ("AlreadyExists", [])
