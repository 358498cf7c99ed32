"""A custom object that its CRD does not allow yet waits for the CRD's update."""

from tests.support import objects
from tests.support.fake_cluster import invalid
from tests.support.fleet import Fleet

CRD = objects.crd("example.com") | {
    "status": {"conditions": [{"type": "Established", "status": "True"}]}
}
WIDGET = objects.manifest("example.com/v1", "Widget", "shop", "w", spec={"size": 1})


def test_a_refusal_is_final_only_once_the_crd_is_in_sync():
    fleet = Fleet()
    for each in (CRD, WIDGET):
        fleet.hub.add(each)
    fleet.add_policy(objects.named(CRD), objects.type_of(WIDGET), namespace="")
    fleet.sync(CRD)
    fleet.eu.edit(CRD, {"status": CRD["status"]})
    fleet.sync(WIDGET)

    fleet.hub.edit(CRD, {"spec": {"names": {"shortNames": ["w"]}}})
    fleet.hub.edit(WIDGET, {"spec": {"colour": "red"}})
    for verb in ("apply", "update"):
        fleet.eu.fail(verb, invalid("spec"), "widgets", times=2)
    early = fleet.sync(WIDGET)
    assert (early.issue.state, early.result.error.retryable) == ("pending", True)
    fleet.sync(CRD)
    assert fleet.sync(WIDGET).outcome == "Invalid"
