"""A permit is for the source that went missing, and not for a later one of its name."""

import pytest

from kubeferry.apis.records import Record
from kubeferry.state.copies.index import GONE, SeenSource
from kubeferry.state.copies.permits import DeletionPermits
from kubeferry.state.queue.report import Report
from kubeferry.state.queue.request import Lane
from tests.support.queue import POLICY, key

CONF, COPY = key(), key(cluster="eu")


def in_sync_with(uid):
    return Report("eu", records={COPY: Record("policy", "digest", "uid", "7", "ours", False, uid)})


def sync(rig, uid):
    rig.release(rig.acquire(CONF), [in_sync_with(uid)])


def see_deleted(rig, *uids):
    rig.index.observe_sources([SeenSource(CONF, GONE, [POLICY], uid) for uid in uids], Lane.LIVE)


def has_permit(rig):
    return DeletionPermits(rig.store).are_granted([(CONF, COPY)]) == [True]


@pytest.mark.parametrize("order", ["synced first", "deleted first", "deleted meanwhile"])
@pytest.mark.parametrize(("synced", "is_permitted"), [("old", True), ("", True), ("new", False)])
def test_a_deletion_permits_no_pruning_of_the_next_sources_copy(rig, order, synced, is_permitted):
    sync(rig, "old")
    if order == "synced first":
        sync(rig, synced)
        see_deleted(rig, "old")
    elif order == "deleted first":
        see_deleted(rig, "old")
        sync(rig, synced)
    else:
        request = rig.acquire(CONF)
        see_deleted(rig, "old")
        rig.release(request, [in_sync_with(synced)])
    assert has_permit(rig) == is_permitted


def test_it_covers_a_copy_that_never_got_the_source_in_between(rig):
    sync(rig, "old")
    see_deleted(rig, "old", "new")
    assert has_permit(rig)


def test_it_lasts_while_the_copy_waits(rig):
    sync(rig, "old")
    see_deleted(rig, "old")
    sync(rig, "old")
    sync(rig, "old")
    assert has_permit(rig)


@pytest.mark.parametrize(("synced", "is_permitted"), [("", True), ("old", False), ("new", False)])
def test_the_guards_permit_ends_once_a_worker_finds_the_source(rig, synced, is_permitted):
    sync(rig, "old")
    DeletionPermits(rig.store).grant([(CONF, COPY)])
    sync(rig, synced)
    assert has_permit(rig) == is_permitted
