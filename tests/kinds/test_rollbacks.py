import pytest

from kubeferry.kinds.rollbacks import serving_earlier_versions


def crd(*versions):
    fields = ("name", "served", "storage", "schema")
    return {"spec": {"versions": [dict(zip(fields, each, strict=True)) for each in versions]}}


V2 = ("v2", True, True, "new")


@pytest.mark.parametrize(
    ("live", "merged"),
    [
        ([("v1", True, True, "new")], [("v1", True, True, "new")]),
        ([("v1", False, False, "new"), V2], [("v1", True, False, "new"), V2]),
        ([V2], [V2, ("v1", True, False, "old")]),
    ],
)
def test_a_crd_keeps_its_newer_schemas_and_serves_the_earlier_versions(live, merged):
    earlier = crd(("v0", False, False, "old"), ("v1", True, True, "old"))
    assert serving_earlier_versions(earlier, crd(*live)) == crd(*merged)
