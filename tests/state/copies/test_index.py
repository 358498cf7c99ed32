from dataclasses import replace

import pytest

from kubeferry.apis.records import SYNCED, Record
from kubeferry.apis.selectors import Scope
from kubeferry.state.copies.index import GONE, SeenCopy, SeenSource
from kubeferry.state.queue.report import Report
from kubeferry.state.queue.request import Lane
from tests.support.queue import POLICY, key

CONF, COPY = key(), key(cluster="eu")
RECORD = Record("policy", "digest", "uid", "7", "ours")
WRITTEN = Report("eu", records={COPY: RECORD})


def see(rig, *fingerprints, source=CONF):
    rig.index.observe_copies([SeenCopy(COPY, each, source) for each in fingerprints], Lane.LIVE)


def test_the_echo_of_our_own_write_is_dropped(rig):
    rig.release(rig.acquire(CONF), [WRITTEN])
    see(rig, "ours")
    assert rig.messages == []
    assert rig.acquire(CONF).state.records == {COPY.cluster: {COPY: RECORD}}


@pytest.mark.parametrize("slow", [False, True])
@pytest.mark.parametrize(
    ("seen", "dirty"), [(["ours"], False), (["drift", "ours"], False), (["ours", "drift"], True)]
)
def test_events_that_overtake_the_reply_are_judged_after_it(rig, slow, seen, dirty):
    request = rig.acquire(CONF)
    if slow:
        rig.release(request, [], unfinished=["eu"])
    see(rig, *seen)
    rig.queue.finish_batch([(request, WRITTEN)]) if slow else rig.release(request, [WRITTEN])
    assert rig.messages == [CONF] * dirty


@pytest.mark.parametrize(
    ("fingerprint", "version", "lane", "dirty"),
    [
        ("earlier", "6", Lane.LIVE, False),
        ("drift", "10", Lane.LIVE, True),
        (GONE, "6", Lane.LIVE, True),
        ("unknown", "6", Lane.LIVE, True),
        ("restored", "6", Lane.BULK, True),
    ],
)
def test_only_a_late_event_from_before_our_write_is_dropped(rig, fingerprint, version, lane, dirty):
    rig.release(rig.acquire(CONF), [WRITTEN])
    rig.index.observe_copies([SeenCopy(COPY, fingerprint, CONF, version)], lane)
    assert rig.messages == [CONF] * dirty


@pytest.mark.parametrize("fingerprint", ["drift", GONE])
def test_drift_voids_the_record_even_if_the_marks_are_gone(rig, fingerprint):
    rig.release(rig.acquire(CONF), [WRITTEN])
    see(rig, fingerprint, source=None)
    record = rig.start().state.records[COPY.cluster][COPY]
    assert (record.uid, record.fingerprint) == ("uid", "")


def test_an_unknown_copy_is_indexed_under_its_source(rig):
    see(rig, "found")
    assert rig.start().state.records == {COPY.cluster: {COPY: Record()}}
    assert list(rig.index.copies(Scope("eu", COPY.gvr))) == [COPY]


def test_the_echo_of_our_own_delete_is_dropped(rig):
    see(rig, GONE)
    assert rig.messages == []


def test_a_source_is_enqueued_only_if_it_matters_and_has_changed(rig):
    rig.index.observe_sources([SeenSource(key("unselected"), "1")], Lane.BULK)
    rig.index.observe_sources([SeenSource(CONF, "1", [POLICY])], Lane.BULK)
    rig.release(rig.start(), [WRITTEN])
    rig.index.observe_sources([SeenSource(CONF, "1", [POLICY])], Lane.BULK)
    assert rig.messages == []
    rig.index.observe_sources([SeenSource(CONF, "relabelled")], Lane.BULK)
    assert rig.messages == [CONF]


def test_a_choice_made_from_an_outdated_snapshot_is_refused(rig):
    old = rig.changes.version()
    rig.changes.publish(POLICY, "new")
    newer = rig.index.observe_sources([SeenSource(CONF, "1")], Lane.LIVE, old)
    assert newer == rig.changes.version() != old
    rig.changes.publish(POLICY, "new")
    assert rig.index.observe_sources([SeenSource(CONF, "1")], Lane.LIVE, newer) is None


def test_an_older_listing_cannot_hide_drift_that_a_watch_saw(rig):
    request = rig.acquire(CONF)
    see(rig, "drift")
    rig.index.observe_copies([SeenCopy(COPY, "ours", CONF)], Lane.BULK)
    rig.release(request, [WRITTEN])
    assert rig.messages == [CONF]


def written_everywhere(rig, **fields):
    reports = [
        Report(name, records={key(cluster=name): replace(RECORD, **fields)})
        for name in ("eu", "us", "asia")
    ]
    rig.release(rig.acquire(CONF), [Report("*", completes=True), *reports])


def test_a_change_on_one_member_hands_over_the_state_of_that_member_alone(rig):
    written_everywhere(rig)
    see(rig, "drift")
    request = rig.start()
    assert (request.only, request.state.clusters) == ({"eu"}, {"eu"})

    # This reconcile does not get through, so the next one covers everything.
    rig.release(request, [])
    see(rig, "more drift")
    assert rig.start().only is None


@pytest.mark.parametrize(
    ("is_observed", "version", "is_dirty"),
    [(True, "8", True), (True, "6", False), (False, "8", False)],
)
def test_a_new_status_counts_only_for_a_copy_that_follows_it(rig, is_observed, version, is_dirty):
    written_everywhere(rig, is_observed=is_observed)
    rig.index.observe_copies([SeenCopy(COPY, "ours", CONF, version)], Lane.LIVE)
    assert rig.messages == [CONF] * is_dirty
    record = rig.acquire(CONF).state.records["eu"][COPY]
    assert (record.fingerprint, record.is_observed) == ("ours", is_observed and not is_dirty)


@pytest.mark.parametrize(
    ("changed", "is_dirty"), [(POLICY, True), (replace(POLICY, name="x"), False)]
)
def test_a_source_is_planned_again_only_if_its_own_policy_changed_meanwhile(rig, changed, is_dirty):
    request = rig.acquire(CONF)
    rig.changes.add([changed])
    rig.release(request, [replace(WRITTEN, outcomes={POLICY.id: SYNCED})])
    assert rig.messages == [CONF] * is_dirty


def see_keep(rig, keep, fingerprint="one", is_recorded=False):
    seen = SeenSource(CONF, fingerprint, [POLICY], keep=keep, recorders={POLICY: is_recorded})
    rig.index.observe_sources([seen], Lane.LIVE)


@pytest.mark.parametrize(("last", "remembered"), [("keep", "keep"), (None, "keep"), ("", "")])
def test_a_keep_annotation_is_remembered_as_it_was_last_seen(rig, last, remembered):
    see_keep(rig, "keep")
    rig.release(rig.acquire(CONF), [WRITTEN])
    see_keep(rig, last, GONE)
    assert rig.acquire(CONF).state.permits(["eu"]).keep_annotation == remembered
    assert rig.index.keep_changes.read(POLICY) == {CONF.id: bool(remembered)}


def test_a_change_of_keep_waits_until_the_status_has_recorded_it(rig):
    changes = rig.index.keep_changes
    see_keep(rig, "keep", is_recorded=True)
    assert (changes.read(POLICY), rig.messages) == ({}, [CONF])
    see_keep(rig, "", is_recorded=True)
    assert [each.id for each in rig.messages] == [CONF.id, POLICY.id]
    earlier = changes.read(POLICY)
    see_keep(rig, "keep", is_recorded=True)
    changes.forget(POLICY, earlier)
    assert changes.read(POLICY) == {CONF.id: True}
    changes.forget(POLICY, {CONF.id: True})
    assert changes.read(POLICY) == {}
