import pytest

from tests.support import objects
from tests.support.fleet import POLICY, POLICY_REF, Fleet, key_of


def test_a_total_past_the_limit_is_refused():
    fleet, web = Fleet(), objects.deployment("shop", replicas=100_001)
    fleet.hub.add(web)
    fleet.add_policy(objects.DEPLOYMENTS, split=[{}])
    assert "from 0 to 100000" in fleet.sync(web).issue.message


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"overrides": [{"mergePatch": {"spec": {"replicas": 1}}}]}, "spec.overrides[0] may not"),
        ({"overrides": [{"jsonPatch": [objects.replace_op("/spec", {})]}]}, "spec.overrides[0]"),
        ({"ignoreFields": [{"paths": ["/spec/replicas"]}]}, "spec.ignoreFields[0] may not"),
        ({"split": [{"target": {"kind": "ConfigMap"}}]}, "has a scale subresource"),
        ({"split": [{"weights": [{"min": 3, "max": 2}]}]}, "min is above max"),
    ],
)
def test_mistakes_are_named(spec, words):
    fleet = Fleet()
    fleet.add_policy(objects.DEPLOYMENTS, objects.CONFIGMAPS, **{"split": [{}]} | spec)
    (problem,) = fleet.snapshot().syncers[POLICY_REF].checks.problems
    assert (problem.reason, words in problem.message) == ("InvalidSplit", True)


def test_a_source_that_drops_its_replicas_keeps_its_total():
    fleet, web = Fleet(), objects.deployment("shop")
    del web["spec"]["replicas"]
    fleet.hub.add(web)
    fleet.add_policy(objects.DEPLOYMENTS, split=[{}], clusters=("eu", "us"))
    clusters = [{"name": name, "replicas": 2, "target": 2} for name in ("eu", "us")]
    shares = {"source": key_of(web).id, "total": 4, "clusters": clusters}
    fleet.hub.edit(POLICY, {"status": {"shares": [shares]}})
    copies = fleet.plan(web).copies.values()
    assert [each.desired.body["spec"]["replicas"] for each in copies] == [2, 2]
