import pytest

from kubeferry.kinds.custom_health import judge
from tests.support.custom_resources import conditions, resource

CASES = [
    ("SealedSecret.bitnami.com", conditions("Synced=True"), "Healthy"),
    ("SealedSecret.bitnami.com", conditions("Synced=False"), "Degraded"),
    ("SealedSecret.bitnami.com", None, "Unchecked"),
]


@pytest.mark.parametrize(("kind", "status", "expected"), CASES)
def test_a_status_is_read_as_its_project_means_it(kind, status, expected):
    assert judge(resource(kind, status), has_status=True, age=None).health == expected
