"""Which of a StatefulSet's Pods may be deleted, so that its update can go on."""

import pytest

from kubeferry.kinds import stuck_pods
from kubeferry.kinds.moment import seconds
from kubeferry.kinds.patches import merge_patch
from tests.support import objects

SINCE = "2026-01-01T00:00:00Z"
STATUS = {"observedGeneration": 3, "replicas": 2, "readyReplicas": 1, "updatedReplicas": 1}
DB = merge_patch(
    objects.statefulset("shop", replicas=2),
    {
        "metadata": {"uid": "db", "generation": 3},
        "status": STATUS | {"currentRevision": "current", "updateRevision": "wanted"},
    },
)


def pod(ordinal, revision, ready=False, waiting="", owner=DB, **metadata):
    made = objects.pod("shop", f"db-{ordinal}", {"controller-revision-hash": revision}, metadata)
    state = {"waiting": {"reason": waiting}} if waiting else {"running": {}}
    status = {
        "startTime": SINCE,
        "conditions": [{"type": "Ready", "status": str(ready), "lastTransitionTime": SINCE}],
        "containerStatuses": [{"name": "web", "image": "web:2", "state": state}],
    }
    return objects.owned_by(owner, made) | {"status": status}


def found(pods, age=100, patch=None):
    stuck = stuck_pods.find(merge_patch(DB, patch or {}), pods, seconds(SINCE) + age)
    return stuck and stuck["metadata"]["name"]


@pytest.mark.parametrize(
    ("pods", "age", "name"),
    [
        ([pod(0, "current", True), pod(1, "bad")], 100, "db-1"),
        ([pod(0, "bad"), pod(1, "bad")], 100, "db-1"),
        ([pod(0, "bad"), pod(1, "bad", True)], 100, "db-0"),
        ([pod(1, "bad")], 10, None),
        ([pod(1, "bad", waiting="InvalidImageName")], 1, "db-1"),
        ([pod(1, "wanted", waiting="ErrImagePull")], 100, None),
        ([pod(1, "current")], 1000, None),
        ([pod(0, "current", True), pod(1, "current", waiting="ErrImagePull")], 100, None),
        ([pod(0, "current", waiting="ErrImagePull")], 100, "db-0"),
        ([pod(2, "bad")], 100, None),
        ([pod(0, "bad"), pod(1, "bad", deletionTimestamp=SINCE)], 100, None),
        ([pod(1, "bad", owner=merge_patch(DB, {"metadata": {"uid": "other"}}))], 100, None),
    ],
)
def test_only_a_stuck_pod_of_an_unused_template_is_replaced(pods, age, name):
    assert found(pods, age) == name


@pytest.mark.parametrize(
    "patch",
    [
        {"spec": {"updateStrategy": {"type": "OnDelete"}}},
        {"spec": {"updateStrategy": {"rollingUpdate": {"partition": 2}}}},
        {"spec": {"ordinals": {"start": 2}}},
        {"metadata": {"generation": 4}},
    ],
)
def test_a_pod_that_the_update_does_not_cover_stays(patch):
    assert found([pod(1, "bad")], patch=patch) is None
