"""Which Pod lets a webhook configuration be created."""

import pytest

from kubeferry.kinds import webhooks
from kubeferry.kinds.moment import seconds
from tests.support import objects

STARTED = "2026-01-01T00:00:00Z"


def pod(phase, waiting="", ready=False, **metadata):
    containers = [{"state": {"waiting": {"reason": waiting}}}] if waiting else []
    status = {"phase": phase, "startTime": STARTED, "containerStatuses": containers}
    status["conditions"] = [{"type": "Ready", "status": str(ready)}]
    return objects.pod("shop", metadata=metadata) | {"status": status}


@pytest.mark.parametrize(
    ("backend", "is_blocking", "age", "is_enough"),
    [
        (pod("Running", ready=True), True, 0, True),
        (pod("Running", ready=True, deletionTimestamp=STARTED), True, 0, False),
        (pod("Running"), True, 29, False),
        (pod("Running"), True, 30, True),
        (pod("Running"), False, 0, True),
        (pod("Pending", "ContainerCreating"), True, 119, False),
        (pod("Pending", "ContainerCreating"), True, 120, True),
        (pod("Pending", "ImagePullBackOff"), False, 9999, False),
        (pod("Pending"), True, 9999, False),
        (pod("Failed"), False, 9999, False),
    ],
)
def test_a_pod_that_may_be_waiting_for_the_webhook_is_enough(backend, is_blocking, age, is_enough):
    assert webhooks.is_enough(backend, is_blocking, seconds(STARTED) + age) is is_enough


def test_only_webhooks_that_all_ignore_failures_cannot_block():
    assert not webhooks.can_block({"webhooks": [{"failurePolicy": "Ignore"}]})
    assert webhooks.can_block({"webhooks": [{"failurePolicy": "Ignore"}, {}]})
    assert webhooks.can_block({"kind": "APIService"})
