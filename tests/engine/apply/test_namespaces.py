"""A namespace that kubeferry creates has the Pod Security labels of the hub's."""

from types import SimpleNamespace

import pytest

from kubeferry.apis.tasks import ResyncArguments
from kubeferry.core.keys import NAMESPACES, Key
from kubeferry.engine.apply import namespaces
from kubeferry.engine.plan.readahead import ReadAhead
from kubeferry.kube.client import CREATE_ONLY
from tests.support import objects
from tests.support.fleet import HUB_ID, SOURCE, Fleet, key_of
from workers.jobs import pod_security

ENFORCE, WARN = "pod-security.kubernetes.io/enforce", "pod-security.kubernetes.io/warn"
BASELINE = {ENFORCE: "baseline", WARN: "restricted"}
SHOP = objects.namespace("shop")
ORPHANED = {"annotations": {"kubeferry.dev/orphaned-from": HUB_ID}}


@pytest.fixture
def fleet():
    fleet = Fleet()
    fleet.eu.remove(SHOP)
    label(fleet.hub, BASELINE | {"team": "shop"})
    return fleet


def label(cluster, labels):
    cluster.edit(SHOP, {"metadata": {"labels": labels}})


def labels_on(cluster, name="shop"):
    return cluster.get(objects.namespace(name))["metadata"].get("labels", {})


def create_as_earlier_releases_did(fleet):
    body = SHOP | {"metadata": {"name": "shop", **ORPHANED, **CREATE_ONLY}}
    fleet.snapshot().clients.of("eu").apply(Key("eu", NAMESPACES, "", "shop"), body)


def resync(fleet):
    """Returns the number of writes."""
    fleet.eu.requests.clear()
    services = SimpleNamespace(queue=SimpleNamespace(unreachable_clusters=set))
    assert pod_security.run(services, fleet.snapshot(), ResyncArguments(), set()) == []
    return sum(request.verb not in ("get", "list") for request in fleet.eu.requests)


@pytest.mark.parametrize(
    ("on_hub", "expected"), [({ENFORCE: "restricted"},) * 2, ({}, {}), (None, BASELINE)]
)
def test_a_target_namespace_goes_by_its_namesake_or_else_by_the_sources(fleet, on_hub, expected):
    if on_hub is not None:
        fleet.hub.add(objects.namespace("other", labels=on_hub))
    target = key_of(objects.configmap("other"), "eu")
    namespaces.create_for(fleet.snapshot(), key_of(SOURCE), target)
    assert labels_on(fleet.eu, "other") == expected


def test_a_resync_labels_an_earlier_namespace_and_follows_the_hub(fleet):
    fleet.add_policy()
    create_as_earlier_releases_did(fleet)
    assert (resync(fleet), labels_on(fleet.eu), resync(fleet)) == (1, BASELINE, 0)
    label(fleet.hub, {ENFORCE: "restricted", WARN: None})
    assert (resync(fleet), labels_on(fleet.eu), resync(fleet)) == (1, {ENFORCE: "restricted"}, 0)
    fleet.hub.remove(SHOP)
    assert resync(fleet) == 0


def test_a_label_that_the_members_admin_has_set_stays(fleet):
    fleet.add_policy()
    create_as_earlier_releases_did(fleet)
    label(fleet.eu, {ENFORCE: "restricted"})
    assert (resync(fleet), resync(fleet)) == (1, 0)
    assert labels_on(fleet.eu) == BASELINE | {ENFORCE: "restricted"}


@pytest.mark.parametrize("is_orphaned_copy", [False, True])
def test_a_namespace_that_kubeferry_did_not_create_is_never_labelled(fleet, is_orphaned_copy):
    fleet.add_policy()
    fleet.eu.add(SHOP)
    if is_orphaned_copy:
        fleet.eu.edit(SHOP, {"metadata": ORPHANED}, manager="kubeferry")
    assert resync(fleet) == 0


def test_a_suspended_member_is_not_labelled(fleet):
    fleet.add_policy()
    create_as_earlier_releases_did(fleet)
    fleet.edit_cluster(spec={"suspend": True})
    assert resync(fleet) == 0


@pytest.mark.parametrize("own", [{}, {ENFORCE: "privileged"}])
def test_a_namespace_in_manifests_gets_the_labels_that_it_does_not_set(fleet, own):
    packed = objects.namespace("shop", labels=own)
    fleet.hub.add(objects.stored("shop", packed))
    entry = {"kind": "ConfigMap", "name": "app", "namespace": "shop"}
    fleet.add_policy(objects.type_of(SHOP) | {"name": "shop"}, namespace="", manifests=[entry])
    assert fleet.sync(packed).outcome == "CREATE"
    assert (BASELINE | own).items() <= labels_on(fleet.eu).items()
    assert "team" not in labels_on(fleet.eu)

    label(fleet.eu, {WARN: "baseline"})
    fleet.notice_drift()
    assert fleet.sync(packed).writes == []


def test_a_new_namespace_has_the_labels_and_no_others(fleet):
    fleet.add_policy()
    assert fleet.sync().outcome == "CREATE"
    assert (labels_on(fleet.eu), resync(fleet)) == (BASELINE, 0)


def test_an_earlier_namespace_is_labelled_before_a_workload_is_written(fleet):
    web = objects.deployment("shop")
    fleet.hub.add(web)
    fleet.add_policy(objects.type_of(web))
    create_as_earlier_releases_did(fleet)
    fleet.sync(web)
    written = [each.resource for each in fleet.eu.requests if each.verb == "apply"]
    assert (written, labels_on(fleet.eu)) == (["namespaces", "deployments"], BASELINE)


def test_a_batch_of_workloads_reads_its_namespace_once(fleet):
    workloads = [objects.deployment("shop", name) for name in ("a", "b", "c")]
    for each in workloads:
        fleet.hub.add(each)
    fleet.add_policy(objects.type_of(workloads[0]))
    create_as_earlier_releases_did(fleet)
    batch, reads = ReadAhead(), 0
    for each in workloads:
        assert fleet.sync(each, ahead=batch).outcome == "CREATE"
        reads += sum((it.verb, it.resource) == ("get", "namespaces") for it in fleet.eu.requests)
    assert reads == 1
