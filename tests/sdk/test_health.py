import pytest

from kubeferry.apis.health import Health
from kubeferry.kinds import health
from kubeferry.kinds.aggregation import DEPLOYMENT, STATEFULSET, Copies, Member
from kubeferry.kinds.rules import RULES

H, P, D = Health.HEALTHY, Health.PROGRESSING, Health.DEGRADED
U = Health.UNCHECKED


def having(*conditions):
    """Each is TYPE=STATUS, or TYPE=STATUS:REASON."""
    split = (each.replace(":", "=").split("=") for each in conditions)
    return {
        "conditions": [dict(zip(("type", "status", "reason"), it, strict=False)) for it in split]
    }


def up(replicas=2, updated=2, available=2):
    counts = {"replicas": replicas, "updatedReplicas": updated, "availableReplicas": available}
    return {"observedGeneration": 2, **counts}


def waiting(reason):
    return {"containerStatuses": [{"name": "web", "state": {"waiting": {"reason": reason}}}]}


TWO = {"replicas": 2}
DAEMONS = {"observedGeneration": 2, "desiredNumberScheduled": 2, "numberAvailable": 2}
CASES = [
    ("deployments", TWO, up(), H),
    ("deployments", TWO, up(updated=1), P),
    ("deployments", TWO, up(replicas=3), P),
    ("deployments", TWO, up(available=1), P),
    ("deployments", {"replicas": 0}, {}, P),
    ("deployments", TWO, up() | having("Progressing=False:ProgressDeadlineExceeded"), D),
    ("statefulsets", TWO, up(), H),
    ("statefulsets", TWO, up(updated=1), P),
    ("statefulsets", TWO | {"updateStrategy": {"rollingUpdate": {"partition": 1}}}, up(2, 1), H),
    ("statefulsets", TWO | {"updateStrategy": {"type": "OnDelete"}}, up(updated=0), U),
    ("statefulsets", TWO | {"updateStrategy": {"type": "OnDelete"}}, up(updated=1), H),
    ("statefulsets", TWO | {"updateStrategy": {"rollingUpdate": {"partition": 2}}}, up(2, 0), U),
    ("statefulsets", TWO, up(3, 3, 3), P),
    ("statefulsets", {"replicas": 0}, up(0, 0, 0), H),
    ("daemonsets", {"updateStrategy": {"type": "OnDelete"}}, DAEMONS, U),
    ("daemonsets", {}, {"observedGeneration": 2, "desiredNumberScheduled": 0}, U),
    ("daemonsets", {}, DAEMONS | {"updatedNumberScheduled": 2}, H),
    ("daemonsets", {}, DAEMONS | {"updatedNumberScheduled": 1}, P),
    ("daemonsets", {}, {"desiredNumberScheduled": 0}, P),
    ("replicasets", TWO, up(), H),
    ("replicationcontrollers", TWO, up(available=0), P),
    ("jobs", {}, {"active": 1, "startTime": "then"}, P),
    ("jobs", {}, having("Complete=True"), H),
    ("jobs", {}, having("FailureTarget=True"), D),
    ("pods", {}, {"phase": "Running"} | having("Ready=True"), H),
    ("pods", {}, {"phase": "Succeeded"}, H),
    ("pods", {}, {"phase": "Failed"}, D),
    ("pods", {}, waiting("ContainerCreating"), P),
    ("pods", {}, waiting("CrashLoopBackOff"), P),
    ("pods", {}, waiting("ImagePullBackOff"), D),
    ("persistentvolumeclaims", {}, {"phase": "Bound"}, H),
    ("persistentvolumeclaims", {}, {"phase": "Pending"}, P),
    ("persistentvolumeclaims", {}, {"phase": "Lost"}, D),
    ("services", {"type": "ClusterIP"}, {}, H),
    ("services", {"type": "LoadBalancer"}, {"loadBalancer": {}}, P),
    ("ingresses", {}, {"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}}, H),
    ("horizontalpodautoscalers", {}, {}, P),
    ("horizontalpodautoscalers", {}, having("AbleToScale=True", "ScalingActive=True"), H),
    ("horizontalpodautoscalers", {}, having("ScalingActive=False:FailedGetResourceMetric"), P),
    ("horizontalpodautoscalers", {}, having("ScalingActive=False:InvalidSelector"), D),
    ("poddisruptionbudgets", {}, up() | {"desiredHealthy": 2, "currentHealthy": 1}, P),
    ("poddisruptionbudgets", {}, up() | {"desiredHealthy": 2, "currentHealthy": 2}, H),
    ("poddisruptionbudgets", {}, up() | {"desiredHealthy": 1, "expectedPods": 0}, H),
    ("customresourcedefinitions", {}, having("Established=True"), H),
    ("customresourcedefinitions", {}, having("NamesAccepted=False"), D),
    ("apiservices", {}, having("Available=False"), P),
    ("apiservices", {}, having("Available=True"), H),
]


@pytest.mark.parametrize(("resource", "spec", "status", "expected"), CASES)
def test_built_in_rules(resource, spec, status, expected):
    (rules,) = (each for name, each in RULES.items() if name.partition(".")[0] == resource)
    found = rules.health({"metadata": {"generation": 2}, "spec": spec, "status": status})
    assert found.health is expected
    assert bool(found.message) == (expected is not H)


@pytest.mark.parametrize(
    ("observed", "expected"), [(1, False), (-1, False), ("1", False), (2, True), ("6c5d", True)]
)
def test_an_earlier_generation_is_not_observed(observed, expected):
    obj = {"metadata": {"generation": 2}, "status": {"observedGeneration": observed}}
    assert health.is_observed(obj) is expected


def member(state, wanted, available, is_current=True):
    counts = {"replicas": wanted, "updatedReplicas": wanted, "wanted": wanted}
    counts |= dict.fromkeys(("readyReplicas", "availableReplicas"), available)
    return Member("eu", state, "why", is_current, counts)


@pytest.mark.parametrize("aggregation", [DEPLOYMENT, STATEFULSET])
@pytest.mark.parametrize(
    ("members", "are_split", "available", "observed"),
    [
        ([member(H, 2, 2), member(H, 50, 50)], False, 10, 2),
        ([member(H, 2, 2), member(P, 4, 1), member(P, 4, 3)], False, 2, 2),
        ([member(H, 2, 2), member(Health.UNKNOWN, 4, 4)], False, 9, 2),
        ([member(H, 2, 2), member(P, 4, 4, is_current=False)], False, 9, 1),
        ([member(H, 6, 6), member(P, 4, 1)], True, 7, 2),
        ([member(H, 6, 6), member(Health.UNKNOWN, 4, 4)], True, 6, 2),
    ],
)
def test_replicas_look_complete_only_if_all_are(
    aggregation, members, are_split, available, observed
):
    source = {"metadata": {"generation": 2}, "spec": {"replicas": 10}}
    status = aggregation.combine(
        source | {"status": {"observedGeneration": 1}}, Copies(members, are_split)
    )
    assert (status["availableReplicas"], status["observedGeneration"]) == (available, observed)


def test_a_stuck_update_is_not_blamed_on_the_old_replicas_alone():
    status = {"replicas": 2, "updatedReplicas": 1, "availableReplicas": 1, "unavailableReplicas": 1}
    found = health.deployment({"spec": {"replicas": 1}, "status": status})
    assert found.message == "1 old replicas are still running, and 1 replicas are not available"
