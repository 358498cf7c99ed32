"""What a copy reports if its policy has a new request, and its cluster gets no work."""

import pytest

from kubeferry.apis import marks
from kubeferry.apis.records import SYNCED, not_ready
from kubeferry.engine.destination import Destination
from tests.support.fleet import POLICY, POLICY_REF, synced_fleet

WHY = not_ready("eu")


@pytest.mark.parametrize(
    ("between", "expected"),
    [
        (lambda _: None, WHY),
        (lambda fleet: fleet.sync(), SYNCED),
        (lambda fleet: fleet.edit_cluster(spec={"suspend": True}), SYNCED),
        (lambda fleet: fleet.edit_policy(suspend=True), SYNCED),
    ],
    ids=["not read since", "read since", "cluster suspended", "policy suspended"],
)
def test_a_copy_that_should_be_read_is_not_reported_from_memory(between, expected):
    fleet = synced_fleet()
    fleet.hub.edit(POLICY, {"metadata": {"annotations": {marks.REQUEST: "1"}}})
    between(fleet)
    (result,) = Destination(fleet.plan(), "eu", fleet.records).skip(WHY)
    outcome = result.outcomes[POLICY_REF]
    assert (outcome.state, outcome.reason) == (expected.state, expected.reason)
