"""What a chart ships for its own controller to replace is left to that controller."""

import pytest

from kubeferry.kinds.patches import merge_patch
from tests.support import objects
from tests.support.fleet import Fleet, synced_fleet
from tests.support.packed import PackedFleet


def widget(value, version="1"):
    spec = {"field": value, "version": version}
    return objects.manifest("example.com/v1", "Widget", "shop", "w", spec=spec)


def definition(namespace, version="1"):
    conversion = {"webhook": {"clientConfig": {"service": {"namespace": namespace}}}}
    patch = {"metadata": {"labels": {"chart": version}}, "spec": {"conversion": conversion}}
    return merge_patch(objects.crd("example.com"), patch)


def service_namespace(fleet):
    conversion = fleet.eu.get(definition(""))["spec"]["conversion"]
    return conversion["webhook"]["clientConfig"]["service"]["namespace"]


def after_edit(fleet, source, patch, manager):
    fleet.eu.edit(source, patch, manager=manager)
    fleet.notice_drift()
    return fleet.sync(source)


@pytest.mark.parametrize(
    ("blank", "filled"),
    [
        ("", "cert"),
        ("Cg==", "cert"),
        (None, "cert"),
        ([], ["rule"]),
        ({}, {"ca": "cert"}),
        ([{"name": "a", "ca": ""}], [{"name": "a", "ca": "cert"}]),
    ],
)
def test_a_blank_that_a_controller_fills_in_stays_through_an_upgrade(blank, filled):
    source = widget(blank)
    fleet = PackedFleet([source])
    fleet.sync(source)
    assert after_edit(fleet, source, {"spec": {"field": filled}}, "operator").writes == []
    fleet.lose_records()
    assert fleet.sync(source).writes == []
    fleet.pack(widget(blank, version="2"))
    assert fleet.sync(source).outcome == "UPDATE"
    assert fleet.eu.get(source)["spec"] == widget(filled, version="2")["spec"]


@pytest.mark.parametrize(
    ("shipped", "edited", "manager"),
    [
        ("", "cert", "kubectl-edit"),
        ("", "cert", "kubectl-patch"),
        ("", "cert", "kubectl-client-side-apply"),
        ("", "cert", "Mozilla"),
        ("real", "cert", "operator"),
        (0, 1, "operator"),
        (False, True, "operator"),
        ([{"name": "a", "ca": ""}], [{"name": "b", "ca": "cert"}], "operator"),
    ],
)
def test_a_persons_edit_and_a_real_value_are_still_repaired(shipped, edited, manager):
    source = widget(shipped)
    fleet = synced_fleet(source)
    assert after_edit(fleet, source, {"spec": {"field": edited}}, manager).outcome == "UPDATE"
    assert fleet.eu.get(source)["spec"] == source["spec"]


def test_a_real_value_in_a_later_chart_replaces_the_controllers():
    source = widget("")
    fleet = synced_fleet(source)
    after_edit(fleet, source, {"spec": {"field": "cert"}}, "operator")
    fleet.hub.edit(source, widget("real"))
    fleet.sync(source)
    assert fleet.eu.get(source)["spec"]["field"] == "real"


def test_adopting_leaves_a_filled_in_blank_with_its_controller():
    source, fleet = widget(""), Fleet()
    fleet.hub.add(source)
    fleet.eu.add(source, manager="helm")
    fleet.eu.edit(source, {"spec": {"field": "cert"}}, manager="operator")
    fleet.add_policy(objects.type_of(source), namespace="", conflictPolicy="Adopt")
    assert fleet.sync(source).outcome == "ADOPT"
    fleet.lose_records()
    assert fleet.sync(source).writes == []
    assert fleet.eu.get(source)["spec"]["field"] == "cert"


def test_a_starting_value_is_the_controllers_until_the_source_changes_it():
    source = definition("system")
    fleet = synced_fleet(source, namespace="")
    assert after_edit(fleet, source, definition("operators"), "operator").writes == []
    for upgrade, expected in [(definition("system", "2"), "operators"), (definition("new"), "new")]:
        fleet.hub.edit(source, upgrade)
        fleet.lose_records()
        assert fleet.sync(source).outcome == "UPDATE"
        assert service_namespace(fleet) == expected
    after_edit(fleet, source, definition("typo"), "kubectl-edit")
    assert service_namespace(fleet) == "new"


def test_a_ca_bundle_that_a_chart_changes_replaces_the_controllers():
    def bundled(value, version="1"):
        conversion = {"webhook": {"clientConfig": {"caBundle": value}}}
        return merge_patch(definition("system", version), {"spec": {"conversion": conversion}})

    fleet, source = Fleet(), bundled("")
    fleet.hub.add(store := objects.stored("shop", source))
    policy = fleet.add_policy(objects.type_of(source), namespace="")
    entry = {"kind": "ConfigMap", "namespace": "shop", "name": "app"}
    fleet.hub.edit(policy, {"spec": {"resources": None, "manifests": [entry]}})
    fleet.sync(source)
    for shipped, version, expected in [
        ("", "2", "theirs"),
        ("ours", "3", "ours"),
        ("ours", "4", "theirs"),
    ]:
        assert (
            after_edit(fleet, source, bundled("theirs") | {"metadata": {}}, "injector").writes == []
        )
        fleet.hub.edit(store, objects.stored("shop", bundled(shipped, version)))
        assert fleet.sync(source).outcome == "UPDATE"
        assert fleet.eu.get(source)["spec"] == bundled(expected)["spec"]


def test_a_copy_from_an_earlier_release_gets_its_digests_only_with_a_repair():
    source = definition("system")
    fleet = synced_fleet(source, namespace="")
    unrecorded = {"metadata": {"annotations": {"kubeferry.dev/source-items": None}}}
    assert after_edit(fleet, source, unrecorded, "kubectl").writes == []
    rounds = [after_edit(fleet, source, definition("operators"), "operator") for _ in range(2)]
    assert [each.outcome for each in rounds] == ["UPDATE", "NONE"]


def test_a_deployments_revision_in_a_manifest_is_left_to_its_controller():
    def revision(number):
        return {"metadata": {"annotations": {"deployment.kubernetes.io/revision": number}}}

    source = merge_patch(objects.deployment("shop"), revision("1"))
    fleet = PackedFleet([source])
    fleet.sync(source)
    assert after_edit(fleet, source, revision("2"), "kube-controller-manager").writes == []
