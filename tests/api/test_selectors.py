import pytest

from kubeferry.api.selectors import LabelSelector


def expression(operator, *values):
    return {"matchExpressions": [{"key": "env", "operator": operator, "values": list(values)}]}


@pytest.mark.parametrize(
    ("selector", "matched"),
    [
        ({}, ["none", "dev", "prod"]),
        ({"matchLabels": {"env": "prod"}}, ["prod"]),
        ({"matchLabels": {"env": ""}}, []),
        (expression("In", "prod", "qa"), ["prod"]),
        (expression("NotIn", "prod"), ["none", "dev"]),
        (expression("Exists"), ["dev", "prod"]),
        (expression("DoesNotExist"), ["none"]),
        (expression("Exists") | {"matchLabels": {"env": "dev"}}, ["dev"]),
    ],
)
def test_selectors_match_as_kubernetes_does(selector, matched):
    cases = {"none": {}, "dev": {"env": "dev"}, "prod": {"env": "prod"}}
    assert [name for name in cases if LabelSelector.load(selector).matches(cases[name])] == matched
