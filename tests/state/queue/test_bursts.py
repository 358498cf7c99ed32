from dataclasses import replace

import pytest

from kubeferry.apis.remotecluster import REMOTE_CLUSTER
from kubeferry.core.keys import NAMESPACES, Key
from kubeferry.state.broker import PREFIX
from kubeferry.state.copies.index import SeenSource
from kubeferry.state.queue.request import Lane
from tests.support import queue
from tests.support.queue import key

POLICY = Key.from_id(queue.POLICY.id, "v1")
CLUSTERS = [REMOTE_CLUSTER.key(f"m{number}") for number in range(60)]


def see(rig, *sources, fingerprint="1"):
    rig.index.observe_sources([SeenSource(it, fingerprint, [POLICY]) for it in sources], Lane.LIVE)


def lane_of(rig, source):
    return rig.redis.hget(f"{PREFIX}key:{source.id}", "dirty")


def burst(rig):
    """Sees 40 new objects of one tenant, the last name first."""
    sources = [key(f"c{number:02}", cluster="tenant") for number in reversed(range(40))]
    see(rig, *sources)
    return sources


def test_a_burst_of_new_objects_is_batched_in_the_order_of_their_names(rig):
    sources = burst(rig)
    assert [lane_of(rig, each) for each in sources] == ["live"] * 8 + ["bulk"] * 32
    batch = rig.queue.acquire_batch(key("c00", cluster="tenant"), 3)
    assert [each.key.name for each in batch] == ["c00", "c02", "c03"]
    assert all(each.state.is_new for each in batch)


def test_edits_namespaces_and_other_tenants_stay_live_during_a_burst(rig):
    edited = burst(rig)[10]
    others = [replace(edited, gvr=NAMESPACES, namespace=""), key(cluster="quiet")]
    see(rig, edited, *others, fingerprint="2")
    assert {lane_of(rig, each) for each in (edited, *others)} == {"live"}


@pytest.mark.parametrize("is_running", [False, True])
@pytest.mark.parametrize(("changed", "is_at_once"), [(CLUSTERS[:3], True), (CLUSTERS, False)])
def test_one_reconcile_of_a_policy_takes_in_many_changes_of_clusters(
    rig, is_running, changed, is_at_once
):
    see(rig, POLICY)
    request = rig.start()
    if not is_running:
        rig.release(request, [])
    rig.changes.add(changed)
    rig.changes.publish(changed[0], "Ready", [POLICY])
    if is_running:
        rig.release(request, [])
    assert rig.messages == [POLICY] * is_at_once
    rig.tick_after(3)
    assert rig.messages == [POLICY]


def test_a_policy_does_not_wait_for_the_clusters_when_it_or_its_dependency_changes(rig):
    see(rig, POLICY)
    rig.release(rig.start(), [])
    rig.changes.add(CLUSTERS)
    rig.changes.publish(replace(POLICY, name="base"), "Complete", [POLICY])
    rig.release(rig.start(), [])
    see(rig, POLICY, fingerprint="2")
    assert rig.messages == [POLICY]
