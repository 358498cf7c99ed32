"""Manifests become sources as their author wrote them."""

import pytest

from tests.support import objects
from tests.support.fleet import key_of
from tests.support.packed import PackedFleet

ONE, TWO = (objects.configmap("shop", name) for name in ("one", "two"))


def test_each_entry_is_a_store_with_its_own_sources():
    fleet = PackedFleet([ONE], [TWO, ONE])
    stores = fleet.manifests().stores
    assert [(each.id, each.obj["metadata"]["name"], [*each.sources]) for each in stores] == [
        (key_of(fleet.store(0)).id, "packed-0", [key_of(ONE).id]),
        (key_of(fleet.store(1)).id, "packed-1", [key_of(TWO).id, key_of(ONE).id]),
    ]
    fleet.hub.remove(fleet.store(1))
    assert fleet.manifests().stores == []


@pytest.mark.parametrize("entries", [[[ONE, dict(reversed(ONE.items()))]], [[ONE], [ONE]]])
def test_an_object_may_be_there_twice_with_the_same_content(entries):
    fleet = PackedFleet(*entries)
    assert fleet.problems() == []
    assert fleet.sync(ONE).outcome == "CREATE"


def test_an_object_that_is_there_twice_with_different_content_is_invalid():
    fleet = PackedFleet([ONE, ONE | {"data": {"other": "value"}}])
    (problem,) = fleet.problems()
    assert problem.reason == "InvalidManifests"
    assert "ConfigMap shop/one is there twice, with different content" in problem.message


def test_an_object_in_another_namespace_points_to_helms_flag_first():
    (problem,) = PackedFleet([objects.configmap("default")]).problems()
    assert problem.reason == "KindNotAllowed"
    assert problem.message.index("`-n shop`") < problem.message.index("ClusterPropagation")
