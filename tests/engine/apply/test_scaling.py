"""A workload's replicas are left to its HPA."""

import pytest

from kubeferry.engine.apply import scaling
from kubeferry.kinds.patches import merge_patch
from tests.support import objects
from tests.support.fleet import synced_fleet
from tests.support.packed import PackedFleet


def web(replicas, tag=1):
    patch = objects.with_image(tag)
    patch["spec"]["replicas"] = replicas
    return merge_patch(objects.deployment("shop"), patch)


def hpa(name="web", kind="Deployment"):
    spec = {"scaleTargetRef": {"kind": kind, "name": name}, "minReplicas": 4, "maxReplicas": 9}
    return objects.manifest("autoscaling/v2", "HorizontalPodAutoscaler", "shop", "hpa", spec=spec)


WEB = web(4)
KEDA = objects.manifest(
    "keda.sh/v1alpha1", "ScaledObject", "shop", "keda", spec={"scaleTargetRef": {"name": "web"}}
)


def replicas(fleet, source=WEB):
    return fleet.eu.get(source)["spec"].get("replicas")


def scale(fleet, count, source=WEB):
    fleet.eu.edit(source, {"spec": {"replicas": count}}, manager="kube-controller-manager")
    fleet.notice_drift()
    return fleet.sync(source)


@pytest.mark.parametrize("order", [(WEB, hpa()), (hpa(), WEB)], ids=["HPA last", "HPA first"])
def test_an_upgrade_that_trades_replicas_for_an_hpa_keeps_them(order):
    fleet = PackedFleet([WEB])
    fleet.sync(WEB)
    fleet.pack(web(None, tag=2), hpa())
    assert {fleet.sync(each).outcome for each in order} == {"CREATE", "UPDATE"}
    assert replicas(fleet) == 4
    assert scale(fleet, 7).writes == []
    fleet.pack(web(None, tag=3), hpa())
    assert (fleet.sync(WEB).outcome, replicas(fleet)) == ("UPDATE", 7)


def test_a_workload_that_its_source_had_stopped_starts_when_the_replicas_go():
    fleet = PackedFleet([web(0)])
    fleet.sync(WEB)
    fleet.pack(web(None))
    assert (fleet.sync(WEB).outcome, replicas(fleet)) == ("UPDATE", None)


@pytest.mark.parametrize(
    ("scaler", "wanted", "scaled", "result"),
    [
        (hpa(), 4, 7, 7),
        (hpa("other"), 4, 7, 4),
        (hpa(kind="StatefulSet"), 4, 7, 4),
        pytest.param(hpa(), 4, 0, 4, id="an HPA is off at zero"),
        pytest.param(hpa(), 0, 7, 0, id="the source stops it"),
        (KEDA, 4, 0, 0),
        (KEDA, 0, 7, 7),
    ],
)
def test_replicas_are_repaired_unless_an_autoscaler_sets_them(scaler, wanted, scaled, result):
    fleet = synced_fleet(web(wanted))
    fleet.eu.kinds["ScaledObject"] = (KEDA["apiVersion"], True)
    fleet.eu.add(scaler)
    synced = scale(fleet, scaled)
    assert (replicas(fleet), bool(synced.writes)) == (result, result != scaled)
    fleet.hub.edit(WEB, objects.with_image(2))
    assert (fleet.sync(WEB).outcome, replicas(fleet)) == ("UPDATE", result)


def test_the_sources_replicas_return_once_the_hpa_is_gone():
    fleet = synced_fleet(WEB)
    fleet.eu.add(hpa())
    assert scale(fleet, 7).result.change.due_in == scaling.RECHECK_SECONDS
    fleet.eu.remove(hpa())
    assert (fleet.sync(WEB).result.change.due_in, replicas(fleet)) == (None, 4)
    assert fleet.sync(WEB).verbs == []


def test_an_hpa_that_leaves_the_manifests_counts_for_nothing():
    fleet = PackedFleet([web(None), hpa()])
    fleet.sync(WEB)
    fleet.sync(hpa())
    scale(fleet, 7)
    fleet.pack(web(2))
    assert (fleet.sync(WEB).outcome, replicas(fleet)) == ("UPDATE", 2)


@pytest.mark.parametrize("change", ["renamed", "held"])
def test_the_replicas_stay_while_the_hpa_is_renamed_or_its_removal_is_held(change):
    others = [objects.configmap("shop", name) for name in "ab"]
    fleet = PackedFleet([WEB, hpa(), *others])
    fleet.accept()
    fleet.sync(WEB)
    fleet.sync(hpa())
    scale(fleet, 7)
    if change == "renamed":
        fleet.pack(WEB, merge_patch(hpa(), {"metadata": {"name": "new"}}), *others)
        assert fleet.sync(hpa()).outcome == "DELETE"
    else:
        fleet.pack(WEB)
    assert (fleet.sync(WEB).writes, replicas(fleet)) == ([], 7)


@pytest.mark.parametrize(
    ("spec", "policy"), [({}, "Retain"), ({"deletionPolicy": "Delete"}, "Delete")]
)
def test_moving_a_share_deletes_no_claims_unless_the_policy_says_so(spec, policy):
    field = "persistentVolumeClaimRetentionPolicy"
    source = merge_patch(objects.statefulset("shop"), {"spec": {field: {"whenScaled": "Delete"}}})
    fleet = synced_fleet(source, split=[{}], **spec)
    assert fleet.eu.get(source)["spec"][field]["whenScaled"] == policy


def test_a_share_of_a_split_takes_precedence_over_an_hpa():
    fleet = synced_fleet(WEB, split=[{}])
    fleet.eu.add(hpa())
    assert (scale(fleet, 7).outcome, replicas(fleet)) == ("UPDATE", 4)


@pytest.mark.parametrize(
    ("subresources", "result"), [({"scale": {"specReplicasPath": ".spec.replicas"}}, 4), ({}, None)]
)
def test_a_custom_object_keeps_its_replicas_only_if_it_can_scale(subresources, result):
    source = objects.manifest("example.com/v1", "Widget", "shop", "w", spec={"replicas": 4})
    fleet, crd = synced_fleet(source), objects.crd("example.com")
    crd["spec"]["versions"][0]["subresources"] = subresources
    fleet.eu.add(crd)
    fleet.hub.edit(source, {"spec": {"replicas": None, "size": 1}})
    assert (fleet.sync(source).outcome, replicas(fleet, source)) == ("UPDATE", result)
