import pytest

from kubeferry.apis.split import Share
from kubeferry.core.errors import BadInput
from kubeferry.modes.propagation.autoscalers import AUTOSCALERS

HPA, KEDA = AUTOSCALERS.values()


@pytest.mark.parametrize(
    ("autoscaler", "spec", "bounds"),
    [
        (HPA, {"maxReplicas": 3}, (1, 3)),
        (KEDA, {}, (0, 100)),
        (KEDA, {"minReplicaCount": 2}, (2, 100)),
    ],
)
def test_bounds_have_the_defaults_of_their_kind(autoscaler, spec, bounds):
    assert autoscaler.bounds({"spec": spec}) == bounds


@pytest.mark.parametrize("spec", [{}, {"minReplicas": 4, "maxReplicas": 3}, {"maxReplicas": "3"}])
def test_bounds_that_cannot_be_divided_are_refused(spec):
    with pytest.raises(BadInput, match="maxReplicas must be"):
        HPA.bounds({"spec": spec})


def test_a_scaled_object_is_paused_only_without_a_share():
    assert KEDA.patch(Share(name="eu", replicas=4, min_replicas=0)) == {
        "spec": {"minReplicaCount": 0, "maxReplicaCount": 4}
    }
    paused = KEDA.patch(Share(name="eu", min_replicas=0))
    assert paused["metadata"]["annotations"] == {"autoscaling.keda.sh/paused-replicas": "0"}
