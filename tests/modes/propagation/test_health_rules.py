"""Which of the policy's and the hub's rules judges a copy."""

import pytest
import yaml

from kubeferry.apis.health import Health
from kubeferry.core.errors import BadInput
from kubeferry.modes.propagation.health import HealthRules
from kubeferry.modes.propagation.types import PropagationSpec
from tests.support import objects

WIDGET = objects.manifest("example.com/v2", "Widget", "shop", "w")
GROUP, KIND = {"apiVersion": "example.com/v1"}, {"apiVersion": "example.com/v1", "kind": "Widget"}
PASS, FAIL = {"current": "true"}, {"failed": "true", "current": "true"}
BROKEN = {"current": "1 +"}


def rules(own, of_hub):
    spec = objects.propagation("shop", objects.CONFIGMAPS, health={"rules": own})["spec"]
    text = of_hub if isinstance(of_hub, str) else yaml.safe_dump(of_hub)
    return HealthRules(PropagationSpec.load(spec), {"rules.yaml": text})


@pytest.mark.parametrize(
    ("own", "of_hub", "health", "is_warned"),
    [
        ([], [], None, False),
        ([GROUP | FAIL], [], Health.DEGRADED, False),
        ([GROUP | FAIL, KIND | PASS], [], Health.HEALTHY, False),
        ([GROUP | PASS], [KIND | FAIL], Health.HEALTHY, False),
        ([], [GROUP | PASS, KIND | FAIL], Health.DEGRADED, False),
        ([], [{"apiVersion": "other.com/v1"} | FAIL], None, False),
        ([], [GROUP | PASS, KIND | BROKEN], Health.UNKNOWN, True),
        ([], [GROUP | BROKEN, KIND | PASS], Health.HEALTHY, True),
        ([KIND | PASS], [KIND | BROKEN], Health.HEALTHY, True),
        ([], [KIND | {"kind": "Other"} | BROKEN], None, True),
        ([], [KIND | PASS | {"faild": "true"}], Health.UNKNOWN, True),
        ([], [{"apiVersion": "example.com"} | PASS], Health.UNKNOWN, True),
        ([], [{"kind": "Widget"} | PASS], Health.UNKNOWN, True),
        ([], {"rules": [GROUP | PASS]}, Health.UNKNOWN, True),
        ([], "- {apiVersion: example.com/v1, current: ", Health.UNKNOWN, True),
        ([], "- {apiVersion: other.com/v1, current: ", None, True),
        ([], [7, None], None, True),
    ],
)
def test_the_most_specific_rule_judges_and_an_invalid_one_passes_nothing(
    own, of_hub, health, is_warned
):
    found = rules(own, of_hub)
    assess = found.for_body(WIDGET).assess
    assert (assess and assess(WIDGET).health) is health
    assert not list(found.problems())
    warnings = list(found.warnings({("example.com/v2", "Widget")}))
    assert bool(warnings) is is_warned
    assert all("kubeferry-health-rules, rules.yaml" in each for each in warnings)


def test_a_rule_cannot_cover_the_whole_core_group():
    with pytest.raises(BadInput, match="kind: is required unless apiVersion has a group"):
        rules([{"apiVersion": "v1"} | PASS], [])
