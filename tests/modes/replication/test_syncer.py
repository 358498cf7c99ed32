"""`eu` and `us` are members, and `ap` is a peer."""

import pytest

from tests.support import objects

WIDGETS = objects.replicated("example.com", "Widget")
POLICY = objects.replication("policy", WIDGETS, clusters=["eu", "us", "ap"])
FOR_PEER, ON_PEER = "kubeferry-peer-ap", "kubeferry-peer-home"


def widget(to, namespace="shop"):
    return objects.offer("example.com", namespace, to, kind="Widget")


def with_spec(**spec):
    return POLICY | {"spec": POLICY["spec"] | spec}


def labels(**changes):
    return {"metadata": {"labels": {f"kubeferry.dev/{name}": it for name, it in changes.items()}}}


def edit_peer(controllers, outgoing="Enabled", incoming="Open"):
    spec = {"role": "Peer", "peering": {"outgoing": outgoing}}
    status = {"peering": {"remoteNamespace": ON_PEER, "remoteIncoming": incoming}}
    controllers.hub.edit(objects.remote_cluster("ap"), {"spec": spec, "status": status})


@pytest.fixture(autouse=True)
def peer(controllers):
    controllers.hub.add(objects.crd("example.com"))
    controllers.hub.add(objects.namespace(FOR_PEER))
    controllers.ap.add(objects.namespace(ON_PEER))
    edit_peer(controllers)


def test_a_source_goes_to_the_one_cluster_that_its_label_names(controllers):
    source = widget("eu")
    controllers.apply(source, POLICY)
    assert controllers.holders(source) == ["eu"]
    assert controllers.eu.get(source)["metadata"]["labels"] == {
        "kubeferry.dev/hub": "this-hub",
        "kubeferry.dev/originID": "this-hub",
        "kubeferry.dev/remoteID": "eu",
        "kubeferry.dev/replicated": "true",
        "kubeferry.dev/replication": "false",
    }
    controllers.edit(source, labels(remoteID=controllers.us.id))
    assert controllers.holders(source) == ["us"]
    controllers.edit(source, labels(replication="false"))
    assert controllers.holders(source) == []


def test_a_typo_in_the_remote_id_keeps_the_copy(controllers):
    source = widget("eu")
    controllers.apply(source, POLICY)
    controllers.edit(source, labels(remoteID="ue"))
    assert controllers.holders(source) == ["eu"]
    assert controllers.events(source) == ["UnknownCluster"]


@pytest.mark.parametrize("label", [{"replicated": "true"}, {"hub": "another-hub"}])
def test_a_copy_is_not_replicated_onward(controllers, label):
    source = controllers.hub.add(widget("eu"))
    controllers.hub.edit(source, labels(**label))
    controllers.apply(POLICY)
    assert (controllers.holders(source), controllers.reason(POLICY)) == ([], "NothingSelected")


def test_a_field_that_is_added_to_a_copy_is_removed(controllers):
    source = widget("eu")
    controllers.apply(source, POLICY)
    controllers.eu.edit(source, {"spec": {"added": 1}})
    controllers.run()
    assert controllers.eu.get(source)["spec"] == source["spec"]


@pytest.mark.parametrize(
    ("direction", "expected"),
    [("Pull", ["eu", "eu"]), ("Push", ["hub", "hub"]), ("None", ["hub", "eu"])],
)
def test_status_flows_in_the_direction_that_is_asked_for(controllers, direction, expected):
    source, sides = widget("eu"), (controllers.hub, controllers.eu)
    controllers.apply(source, with_spec(resources=[WIDGETS | {"status": direction}]))
    for side in sides:
        side.edit(source, {"status": {"by": side.name}})
    controllers.run()
    assert [side.get(source)["status"]["by"] for side in sides] == expected


def test_a_peer_gets_the_copy_in_the_namespace_that_it_gave_this_hub(controllers):
    controllers.apply(widget("ap", FOR_PEER), POLICY)
    assert [each["metadata"]["namespace"] for each in controllers.ap.all("Widget")] == [ON_PEER]


@pytest.mark.parametrize(
    ("source", "spec", "peering", "reason"),
    [
        (widget("us"), {"clusters": ["eu"]}, {}, "ClusterNotSelected"),
        (widget("ap"), {}, {}, "WrongNamespace"),
        (widget("eu", FOR_PEER), {}, {}, "WrongNamespace"),
        (widget("ap", FOR_PEER), {}, {"outgoing": "Disabled"}, "NotSent"),
        (widget("ap", FOR_PEER), {}, {"incoming": "Ending"}, "NotSent"),
        (
            objects.secret(FOR_PEER, labels=objects.addressed("ap")),
            {"resources": [objects.replicated("", "Secret")]},
            {},
            "KindNotAllowed",
        ),
    ],
)
def test_a_source_that_is_not_sent_gets_an_event(controllers, source, spec, peering, reason):
    edit_peer(controllers, **peering)
    controllers.apply(source, with_spec(**spec))
    assert controllers.events(source) == [reason]
    assert not any(each.writes for each in (controllers.eu, controllers.us, controllers.ap))


def test_a_peer_that_accepts_no_copies_is_a_failure(controllers):
    edit_peer(controllers, incoming="Closed")
    controllers.apply(widget("ap", FOR_PEER), POLICY)
    assert (controllers.reason(POLICY), controllers.ap.writes) == ("PeerRefuses", [])


def test_a_type_that_is_listed_twice_makes_the_policy_invalid(controllers):
    controllers.apply(with_spec(resources=[WIDGETS, WIDGETS]))
    (ready,) = controllers.hub.get(POLICY)["status"]["conditions"]
    assert ready["reason"] == "InvalidSpec"
    assert ready["message"].startswith("spec.resources[1]")


def test_the_copies_of_a_type_that_is_no_longer_listed_stay(controllers):
    source = widget("eu")
    controllers.apply(source, POLICY)
    controllers.edit(POLICY, {"spec": {"resources": [objects.replicated("", "ConfigMap")]}})
    assert controllers.holders(source) == ["eu"]
    assert controllers.hub.get(POLICY)["status"]["footprint"]["types"] == ["v1/configmaps"]
