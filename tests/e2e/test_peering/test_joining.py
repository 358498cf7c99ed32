"""Joining and unjoining peers."""

from tests.support.objects import (
    CONFIGMAPS,
    configmap,
    manifest,
    namespace,
    propagation,
    secret,
)
from tests.support.peers import GROUP, RBAC, join, send


def test_joining_again_changes_nothing_and_a_second_name_is_refused(sides, hub):
    def state():
        kinds = [(RBAC, "Role"), (RBAC, "RoleBinding"), ("v1", "ServiceAccount")]
        return [
            [side.hub.get(side.registration), side.hub.get(secret("kubeferry-system", side.peer))]
            + [side.hub.list(manifest(*kind, side.namespace, "")) for kind in kinds]
            for side in sides
        ]

    for side in sides:
        side.ferry.reports(side.registration, "Reachable")
        side.enters("Bidirectional")
        side.ferry.resync()
        side.ferry.await_searches()
    before = state()
    join(*sides)
    assert state() == before
    here = sides[0]
    again = here.ferry.cli("join", "twin", "--role=peer", "--member-context=spare", expect=1)
    assert f"already joined as {here.peer}" in again.stderr


def test_a_name_that_is_joined_to_another_cluster_shuts_the_old_one_out(sides):
    here, there = sides
    account = manifest("v1", "ServiceAccount", here.namespace, "kubeferry-peer")
    before = here.hub.get(account)["metadata"]["uid"]
    here.hub.patch(here.registration, {"status": {"clusterID": "earlier"}}, "/status")
    assert "`kubeferry join" in here.ferry.reports(here.registration, "ClusterIDChanged")["message"]
    here.enters("None")
    join(here, there)
    assert here.hub.get(account)["metadata"]["uid"] != before
    send(here, there, "ours")
    send(there, here, "theirs")


def test_unjoin_asks_first_and_then_cleans_up_both_sides(sides):
    here, there = sides
    copies = [send(here, there, "ours")[1], send(there, here, "theirs")[1]]
    refused = here.ferry.cli("unjoin", here.peer, expect=1, input="n\n")
    assert "contain 2 objects that users created" in refused.stdout
    assert f"offers.{GROUP} {there.namespace}/theirs" in refused.stdout
    assert there.hub.get(copies[0])
    here.ferry.cli("unjoin", here.peer, input="y\n")
    for side, copy in zip((there, here), copies, strict=True):
        assert not side.hub.get(copy)
        assert side.bindings() == set()
        assert not side.hub.get(side.registration)
        assert not side.hub.get(secret("kubeferry-system", side.peer))
        assert not side.hub.get(manifest(RBAC, "ClusterRole", "", side.namespace))
        assert not side.hub.get(manifest("v1", "ServiceAccount", side.namespace, "kubeferry-peer"))
    here.hub.loses(namespace(here.namespace))
    assert "deletionTimestamp" in there.hub.get(namespace(there.namespace))["metadata"]


def test_without_admin_rights_each_side_ends_its_own_half(sides):
    here, there = sides
    _, copy = send(there, here, "theirs")
    kept = here.hub.create(configmap(here.namespace))
    assert "its side of the peering stays" in there.ferry.cli("unjoin", there.peer, "-y").stderr
    assert not here.hub.get(copy)
    here.enters("None")
    here.hub.delete(here.registration)
    here.hub.loses(here.registration)
    assert here.bindings() == set()
    assert here.hub.get(kept)
    here.hub.delete(secret("kubeferry-system", here.peer))


def test_two_hubs_share_a_member_and_removing_ones_crds_deletes_no_copy(ferry, partner, eu, ns):
    partner.cli("join", "eu", "--member-context=eu")
    partner.hub.create(namespace(ns))
    ours, theirs = configmap(ns, "ours"), configmap(ns, "theirs")
    ferry.place(propagation(ns, CONFIGMAPS), ours)
    partner.place(propagation(ns, CONFIGMAPS, clusters=["eu"]), theirs)
    definition = manifest(
        "apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "propagations.kubeferry.dev"
    )
    partner.hub.delete(definition)
    partner.hub.loses(definition)
    partner.cli("install")
    partner.resync()
    assert eu.get(theirs)
    partner.cli("unjoin", "eu")
    ferry.resync()
    assert [bool(eu.get(each)) for each in (ours, theirs)] == [True, True]
