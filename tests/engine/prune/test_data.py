"""PVCs, volumes and objects that are marked to be kept survive every deletion."""

import pytest

from kubeferry.apis.keep import keep_annotation, kept_sources
from kubeferry.apis.records import Permits
from kubeferry.sdk.desired import DeleteCopy
from kubeferry.sdk.full_syncer import DataPolicy
from tests.support import objects
from tests.support.fake_cluster import StatusError, invalid
from tests.support.fleet import POLICY, SOURCE, Fleet, copy_of, key_of, synced_fleet

KEEP = {"annotations": {"helm.sh/resource-policy": "keep"}}
KEPT = objects.secret("shop", metadata=KEEP)
WIDGET = objects.manifest("example.com/v1", "Widget", "shop", "widget", spec={"size": 1})
DATABASE = objects.statefulset("shop")
CLAIM = objects.claim("shop")
BLOG = objects.namespace("blog")
NOT_NONE = {"matchExpressions": [{"key": "app", "operator": "NotIn", "values": ["none"]}]}
CLUSTER_POLICY = objects.propagation("")


@pytest.mark.parametrize(
    ("place", "name", "value", "is_kept"),
    [
        ("annotations", "helm.sh/resource-policy", "keep", True),
        ("annotations", "helm.sh/resource-policy", " Keep\n", True),
        ("annotations", "helm.sh/resource-policy", "delete", False),
        ("annotations", "argocd.argoproj.io/sync-options", "Replace=true, Prune=false", True),
        ("annotations", "argocd.argoproj.io/sync-options", "Delete=false", True),
        ("annotations", "argocd.argoproj.io/sync-options", "Prune=confirm", True),
        ("annotations", "argocd.argoproj.io/sync-options", "Validate=false", False),
        ("annotations", "kustomize.toolkit.fluxcd.io/prune", "disabled", True),
        ("labels", "kustomize.toolkit.fluxcd.io/prune", "disabled", True),
        ("annotations", "kustomize.toolkit.fluxcd.io/prune", "enabled", False),
    ],
)
def test_the_annotations_that_say_keep(place, name, value, is_kept):
    assert bool(keep_annotation({"metadata": {place: {name: value}}})) == is_kept


WAYS_OUT = {
    "placement": lambda fleet: fleet.place(),
    "source deleted": lambda fleet: (fleet.hub.remove(KEPT), fleet.permit(KEPT)),
    "policy deleted": lambda fleet: fleet.hub.start_deleting(POLICY),
    "unjoin": lambda fleet: fleet.unjoin(),
    "ownerless": lambda fleet: fleet.hub.remove(POLICY),
}


@pytest.mark.parametrize("way", WAYS_OUT)
@pytest.mark.parametrize("spec", [{}, {"deletionPolicy": "Delete"}])
def test_a_copy_that_says_keep_is_orphaned_on_every_path(way, spec):
    fleet = synced_fleet(KEPT, **spec)
    WAYS_OUT[way](fleet)
    assert fleet.sync(KEPT, pruned=way == "ownerless").outcome == "ORPHAN"
    assert "kubeferry.dev/hub" not in fleet.eu.get(KEPT)["metadata"].get("labels", {})


def test_keep_may_be_set_on_the_member_and_is_given_as_the_cause():
    fleet = synced_fleet()
    fleet.eu.edit(SOURCE, {"metadata": KEEP})
    fleet.place()
    assert "has helm.sh/resource-policy: keep" in fleet.sync().result.change.cause


def test_keep_on_the_source_counts_although_it_never_reached_the_copy():
    fleet = synced_fleet()
    fleet.hub.edit(SOURCE, {"metadata": KEEP | {"labels": {"app": "none"}}})
    fleet.edit_policy(resources=[objects.CONFIGMAPS | {"labelSelector": NOT_NONE}])
    fleet.accept()
    assert fleet.sync().outcome == "ORPHAN"


@pytest.mark.parametrize("is_ownerless", [False, True])
def test_keep_on_a_deleted_source_counts_although_it_never_reached_the_copy(is_ownerless):
    fleet, eu = synced_fleet(), frozenset({"eu"})
    fleet.hub.remove(SOURCE)
    if is_ownerless:
        fleet.hub.remove(POLICY)
    permits = Permits(eu, pruned=eu, keep_annotation="helm.sh/resource-policy: keep")
    assert fleet.sync(permits=permits).outcome == "ORPHAN"


@pytest.mark.parametrize(("seen", "outcome"), [([True], "ORPHAN"), ([True, False], "DELETE")])
def test_the_status_remembers_keep_on_a_deleted_source(seen, outcome):
    fleet, recorded = synced_fleet(), ""
    for is_kept in seen:
        recorded = kept_sources(recorded, {key_of(SOURCE).id: is_kept})
    fleet.hub.edit(POLICY, {"status": {"keptSources": recorded}})
    fleet.hub.remove(SOURCE)
    fleet.permit()
    assert fleet.sync().outcome == outcome


@pytest.mark.parametrize("earlier", [KEPT, objects.secret("shop")], ids=["before", "with the edit"])
def test_a_copy_that_says_keep_is_not_recreated(earlier):
    fleet = synced_fleet(earlier, immutablePolicy="Recreate")
    fleet.hub.edit(KEPT, {"type": "other", "metadata": KEEP})
    fleet.eu.fail("apply", invalid("type", "field is immutable"), times=9)
    synced = fleet.sync(KEPT)
    assert "delete" not in synced.verbs
    assert "recreated, but it has helm.sh/resource-policy: keep" in synced.issue.message


def test_a_namespace_does_not_take_along_an_object_that_says_keep():
    fleet = synced_fleet(BLOG, namespace="", deletionPolicy="Delete")
    fleet.eu.add(objects.secret("blog", metadata=KEEP))
    fleet.hub.edit(CLUSTER_POLICY, {"spec": {"placement": {"clusters": []}}})
    assert fleet.sync(BLOG).outcome == "WouldDeleteMore"


def owner_of_a_claim(source, claim=CLAIM, **spec):
    fleet = synced_fleet(source, **spec)
    fleet.eu.add(objects.owned_by(fleet.eu.get(source), claim))
    fleet.place()
    return fleet


@pytest.mark.parametrize(
    ("spec", "pruned", "outcome"),
    [({}, False, "ORPHAN"), ({}, True, "ORPHAN"), ({"deletionPolicy": "Delete"}, False, "DELETE")],
)
def test_an_object_that_owns_a_claim_is_deleted_only_if_the_policy_says_so(spec, pruned, outcome):
    assert owner_of_a_claim(WIDGET, **spec).sync(WIDGET, pruned=pruned).outcome == outcome


@pytest.mark.parametrize(("name", "outcome"), [("web-scratch", "DELETE"), ("work", "ORPHAN")])
def test_of_a_pods_claims_only_an_ephemeral_volume_is_not_data(name, outcome):
    pod = objects.pod("shop")
    assert owner_of_a_claim(pod, objects.claim("shop", name)).sync(pod).outcome == outcome


@pytest.mark.parametrize(
    ("spec", "metadata", "stays"),
    [
        ({}, {}, True),
        ({"deletionPolicy": "Delete"}, {}, False),
        ({"deletionPolicy": "Delete"}, KEEP, True),
    ],
)
def test_a_statefulset_is_deleted_without_its_claims(spec, metadata, stays):
    claim = CLAIM | {"metadata": CLAIM["metadata"] | metadata}
    fleet = owner_of_a_claim(DATABASE, claim, **spec)
    assert fleet.sync(DATABASE, dry_run=True).writes == []
    assert fleet.sync(DATABASE).outcome == "DELETE"
    assert ("ownerReferences" not in fleet.eu.get(claim)["metadata"]) == stays


def test_a_statefulset_is_deleted_only_once_its_controller_has_seen_retain():
    def observe():
        generation = fleet.eu.get(DATABASE)["metadata"]["generation"]
        fleet.eu.edit(DATABASE, {"status": {"observedGeneration": generation}})

    fleet = owner_of_a_claim(DATABASE)
    observe()
    assert fleet.sync(DATABASE).outcome == "Withdrawing"
    retention = fleet.eu.get(DATABASE)["spec"]["persistentVolumeClaimRetentionPolicy"]
    assert retention == {"whenDeleted": "Retain"}
    observe()
    assert fleet.sync(DATABASE).outcome == "DELETE"


def without_deletion_policy(source):
    """A fleet whose policy no longer wants the copy, in a mode that has no `deletionPolicy`."""
    fleet = synced_fleet(source, namespace="", deletionPolicy="Delete")
    fleet.hub.edit(CLUSTER_POLICY, {"spec": {"placement": {"clusters": []}}})
    fleet.script(declares={"data_policy": DataPolicy.HOLD}, also=[DeleteCopy(key_of(source, "eu"))])
    return fleet


def owned_volume(fleet):
    volume = objects.manifest("v1", "PersistentVolume", "", "disk", spec={})
    fleet.eu.add(objects.owned_by(fleet.eu.get(BLOG), volume))


TAKES_DATA = {
    "a PVC in a namespace": (BLOG, lambda fleet: fleet.eu.add(objects.claim("blog"))),
    "a volume of a cluster-scoped owner": (BLOG, owned_volume),
    "a PVC of a CRD's object": (
        objects.crd("example.com"),
        lambda fleet: fleet.eu.add(objects.owned_by(fleet.eu.add(WIDGET), CLAIM)),
    ),
    "PVCs that cannot be listed": (
        BLOG,
        lambda fleet: fleet.eu.fail("list", StatusError(403), "persistentvolumeclaims", times=99),
    ),
}


@pytest.mark.parametrize("case", TAKES_DATA)
def test_a_deletion_that_would_take_data_is_held_until_it_is_confirmed(case):
    source, add_data = TAKES_DATA[case]
    fleet = without_deletion_policy(source)
    add_data(fleet)
    synced = fleet.sync(source)
    assert (synced.outcome, synced.writes) == ("WouldDeleteData", [])
    assert fleet.sync(source, pruned=True).outcome == "DELETE"


def test_it_is_orphaned_instead_if_a_finalizer_waits_for_it():
    fleet = without_deletion_policy(BLOG)
    fleet.eu.add(objects.claim("blog"))
    fleet.unjoin()
    assert fleet.sync(BLOG).outcome == "ORPHAN"


def test_a_tenant_cannot_pin_its_objects_on_the_host():
    fleet, copy = Fleet(), copy_of(KEPT)
    copy["metadata"]["annotations"] |= KEEP["annotations"]
    copy["metadata"]["labels"]["kubeferry.dev/tenant"] = "a"
    fleet.eu.add(copy)
    fleet.know(KEPT)
    assert fleet.sync(KEPT, pruned=True).outcome == "DELETE"
