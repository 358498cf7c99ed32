"""Replication to members."""

import pytest

from tests.support.objects import (
    addressed,
    crd,
    manifest,
    namespace,
    offer,
    remote_cluster,
    replicated,
    replication,
)
from tests.support.waiting import eventually

EVERYWHERE = {"clusters": ["eu", "us"]}


def serve(group, *clusters, kind="Offer", **options):
    for cluster in clusters:
        cluster.serves(crd(group, kind, **options))


def set_status(cluster, obj, status, subresource=True):
    return cluster.patch(obj, {"status": status}, "/status" if subresource else "", "operator")


def test_an_object_goes_to_the_one_cluster_that_it_names(ferry, hub, eu, us, ns, group):
    serve(group, hub, eu, us)
    source, policy = offer(group, ns, "eu"), replication(ns, replicated(group), **EVERYWHERE)
    ferry.place(policy, source)
    assert eu.get(source)["metadata"]["labels"] == {
        "kubeferry.dev/hub": ferry.id,
        "kubeferry.dev/replication": "false",
        "kubeferry.dev/replicated": "true",
        "kubeferry.dev/originID": ferry.id,
        "kubeferry.dev/remoteID": "eu",
    }
    assert not us.get(source)
    assert "its remoteID names eu" in ferry.cli("trace", f"offers.{group}/offer", "-n", ns).stdout

    hub.label(source, **addressed(hub.get(remote_cluster("us"))["status"]["clusterID"]))
    us.awaits(source)
    eu.loses(source)
    hub.label(source, **{"kubeferry.dev/replication": None})
    us.loses(source)
    hub.label(source, **addressed("eu"))
    eu.awaits(source)
    hub.delete(source)
    eu.loses(source)


def test_a_cluster_scoped_type_with_liqos_labels(ferry, hub, eu, ns, group):
    serve(group, hub, eu, scope="Cluster")
    source = manifest(f"{group}/v1", "Offer", "", "offer", labels=addressed("eu", "liqo.io"))
    policy = replication(ns, replicated(group), clusterSelector={}, labelDomain="liqo.io")
    ferry.place(policy, source, offer(group, "", "eu", "other-domain"))
    (copy,) = eu.list(source)
    assert copy["metadata"]["labels"]["liqo.io/originID"] == ferry.id
    hub.delete(policy)
    eu.loses(source)


@pytest.mark.parametrize("subresource", [True, False])
@pytest.mark.parametrize("flow", ["Pull", "Push"])
def test_status_flows_one_way_and_does_not_echo(
    ferry, hub, eu, ns, group, quiet, forget, flow, subresource
):
    serve(group, hub, eu, status=subresource)
    source = offer(group, ns, "eu")
    ferry.place(replication(ns, replicated(group, status=flow), clusters=["eu"]), source)
    owner, follower = (eu, hub) if flow == "Pull" else (hub, eu)

    def writes():
        return [sum("/offers/" in uri for _, uri in each.writes()) for each in (owner, follower)]

    before = writes()
    set_status(owner, source, {"phase": "Accepted", "note": "x"}, subresource)
    follower.awaits(source, lambda live: live["status"] == {"phase": "Accepted", "note": "x"})
    set_status(owner, source, {"note": None}, subresource)
    follower.awaits(source, lambda live: live["status"] == {"phase": "Accepted"})
    ferry.resync()
    assert writes() == [before[0], before[1] + 2]

    set_status(follower, source, {"phase": "Forged"}, subresource)
    follower.awaits(source, lambda live: live["status"] == {"phase": "Accepted"})
    hub.patch(source, {"spec": {"cpu": 2}})
    copy = eu.awaits(source, lambda live: live["spec"] == {"cpu": 2})
    assert copy["status"] == hub.get(source)["status"] == {"phase": "Accepted"}
    with quiet():
        forget()


def test_with_status_none_each_side_keeps_its_own(ferry, hub, eu, ns, group, quiet):
    serve(group, hub, eu)
    source = offer(group, ns, "eu")
    ferry.place(replication(ns, replicated(group, status="None"), clusters=["eu"]), source)
    with quiet():
        set_status(hub, source, {"at": "hub"})
        set_status(eu, source, {"at": "eu"})


def test_the_origin_owns_spec_labels_and_annotations(ferry, hub, eu, ns, group):
    serve(group, hub, eu)
    source = offer(group, ns, "eu")
    ferry.place(replication(ns, replicated(group), clusters=["eu"]), source)
    before = eu.get(source)["metadata"]
    metadata = {
        "labels": {"added": "x", "kubeferry.dev/replication": "true"},
        "annotations": {"added": "x"},
        "finalizers": ["example.com/hold"],
    }
    eu.patch(source, {"spec": {"cpu": 9, "added": 1}, "metadata": metadata})
    after = eu.awaits(source, lambda copy: copy["spec"] == source["spec"])["metadata"]
    assert (after["labels"], after["annotations"]) == (before["labels"], before["annotations"])
    assert after["finalizers"] == ["example.com/hold"]


def test_the_list_of_types_is_live(ferry, hub, eu, ns, group, quiet):
    serve(group, hub, eu)
    serve(group, hub, eu, kind="Request")
    first, second = offer(group, ns, "eu"), offer(group, ns, "eu", kind="Request")
    policy = replication(ns, replicated(group), clusters=["eu"])
    ferry.place(policy, first, second)
    assert not eu.get(second)
    with quiet(eu):
        ferry.edit(policy, resources=[])
        assert ferry.reports(policy, "NothingSelected")["footprint"]["types"] == []
        hub.delete(first)
    ferry.edit(policy, resources=[replicated(group, "Request")])
    eu.awaits(second)
    hub.delete(policy)
    hub.loses(policy)
    assert (bool(eu.get(first)), bool(eu.get(second))) == (True, False)


def test_a_missing_type_on_either_side_is_reported_and_heals(ferry, hub, eu, ns, group):
    policy = replication(ns, replicated(group), clusters=["eu"])
    assert "the hub has no resource offers" in ferry.place(policy, reason="UnknownKind")["message"]
    serve(group, hub)
    hub.create(offer(group, ns, "eu"))
    ferry.reports(policy, "TypeNotServed")
    serve(group, eu)
    ferry.reports(policy, "Synced")


def test_a_copy_stays_while_its_source_names_an_unknown_cluster(ferry, hub, eu, ns, group):
    serve(group, hub, eu)
    source, policy = offer(group, ns, "eu"), replication(ns, replicated(group), clusters=["eu"])
    ferry.place(policy, source)
    for remote_id, message in (
        ("ue", "'ue', which is no RemoteCluster"),
        (None, "lacks the label"),
    ):
        hub.label(source, **{"kubeferry.dev/remoteID": remote_id})
        eventually(lambda text=message: text in ferry.reports(policy, "Kept")["message"])
        assert eu.get(source)
    hub.label(source, **{"kubeferry.dev/replication": None})
    eu.loses(source)


def test_an_unknown_or_unselected_cluster_is_told_once_and_heals(
    ferry, hub, spare, ns, group, quiet, forget
):
    serve(group, hub, spare)
    source = offer(group, ns, "third")
    policy = replication(ns, replicated(group), clusterSelector={"matchLabels": {"market": ns}})
    ferry.place(policy, source, reason="NothingSelected")
    assert "'third', which is no RemoteCluster's name or ID" in ferry.told(source, "UnknownCluster")
    with quiet():
        forget()
    ferry.cli("join", "third", "--member-context=spare")
    try:
        assert "does not select third" in ferry.told(source, "ClusterNotSelected")
        hub.label(remote_cluster("third"), market=ns)
        spare.awaits(source)
    finally:
        ferry.cli("unjoin", "third", "--withdraw")
    assert not spare.get(source)


def test_a_refused_write_is_reported_and_heals(ferry, hub, eu, ns, group):
    serve(group, hub, eu)
    eu.create(namespace(ns))
    source = offer(group, ns, "eu")
    foreign, policy = eu.create(source), replication(ns, replicated(group), clusters=["eu"])
    ferry.place(policy, source, reason="AlreadyExists")
    assert f"Offer {ns}/offer on eu" in ferry.told(policy, "AlreadyExists")
    eu.delete(foreign)
    ferry.reports(policy, "Synced")


def test_a_copy_is_never_replicated_onward(ferry, hub, eu, ns, group):
    serve(group, hub, eu)
    copy = offer(group, ns, "eu")
    copy["metadata"]["labels"]["kubeferry.dev/replicated"] = "true"
    ferry.place(replication(ns, replicated(group), clusters=["eu"]), copy, reason="NothingSelected")
    eventually(
        lambda: (
            "never replicated onward"
            in ferry.cli("trace", f"offers.{group}/offer", "-n", ns).stdout
        )
    )
    assert not eu.get(copy)


def test_turning_on_following_status_restarts_no_watch(ferry, hub, eu, us, ns, group):
    serve(group, hub, eu, us)
    source = offer(group, ns, "eu")
    policy = replication(ns, replicated(group, status="None"), **EVERYWHERE)
    ferry.place(policy, source, offer(group, ns, "us", "other"))

    def lists_by_watches():
        """A watch starts with a list, in pages, that has no selector of the policy's."""
        return [
            sum(
                each["requestURI"].startswith(f"/apis/{group}/v1/offers?")
                and each["requestURI"].endswith("limit=50")
                and "replication" not in each["requestURI"]
                for each in cluster.requests()
            )
            for cluster in (hub, eu, us)
        ]

    eventually(lambda: all(lists_by_watches()))
    before = lists_by_watches()
    ferry.edit(policy, resources=[replicated(group)])
    ferry.reports(policy, "Synced")
    set_status(eu, source, {"phase": "Open"})
    hub.awaits(source, lambda live: live["status"] == {"phase": "Open"})
    assert lists_by_watches() == before
