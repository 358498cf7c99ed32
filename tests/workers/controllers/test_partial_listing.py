"""Planning only the clusters that moved must end in the same state as planning all of them."""

import pytest

from kubeferry.core.keys import GVR, HUB, Key
from tests.support import objects
from tests.support.controllers import MEMBERS

STAGES = [{"name": name, "clusters": [name], "approval": name == "us"} for name in MEMBERS]
OLD, NEW, SETTINGS = (objects.configmap("shop", name) for name in ("old", "new", "settings"))
USES_SETTINGS = objects.container(envFrom=[{"configMapRef": {"name": "settings"}}])
WEB = objects.deployment("shop", containers=[USES_SETTINGS], replicas=3)
OTHER = objects.deployment("shop", "other", containers=[USES_SETTINGS], replicas=1)
NEIGHBOUR = objects.propagation(
    "shop", objects.named(OTHER), name="neighbour", clusters=MEMBERS, dependencies="Follow"
)


def policy(namespace="shop", **spec):
    resources = [objects.CONFIGMAPS, objects.named(WEB)]
    resources = [each | ({} if namespace else {"namespace": "shop"}) for each in resources]
    return objects.propagation(
        namespace, *resources, clusters=MEMBERS, rollout={"stages": STAGES}, **spec
    )


class Story:
    """Checks after each step that a full listing finds nothing left to write or to report."""

    def __init__(self, controllers, policy):
        self._controllers, self._policy = controllers, policy

    def check(self):
        controllers, metadata = self._controllers, self._policy["metadata"]
        controllers.run(10)
        controllers.forget_requests()
        gvr = GVR.parse(f"{self._policy['apiVersion']}/{self._policy['kind'].lower()}s")
        controllers._services.statuses.list_again(
            [Key(HUB, gvr, metadata.get("namespace", ""), metadata["name"])]
        )
        controllers.run(10)
        assert [each.writes for each in controllers.clusters.values()] == [[]] * 4

    def edit(self, patch):
        self._controllers.hub.edit(self._policy, patch)
        self.check()

    def annotate(self, name, value):
        self.edit({"metadata": {"annotations": {f"kubeferry.dev/{name}": value}}})

    @property
    def pins(self):
        pins = self._controllers.hub.get(self._policy)["status"]["rollout"]["pins"]
        return {pin["name"]: pin["revision"] for pin in pins}

    def has(self, obj):
        return [name for name in MEMBERS if self._controllers.clusters[name].get(obj)]


def second_revision_on_eu(controllers, placed, *others):
    story, hub = Story(controllers, placed), controllers.hub
    for each in (OLD, SETTINGS, WEB, *others, placed):
        hub.add(each)
    controllers.run()
    hub.edit(placed, {"metadata": {"annotations": {"kubeferry.dev/approve": "us@1"}}})
    controllers.run()
    hub.remove(OLD)
    hub.add(NEW)
    hub.edit(SETTINGS, {"data": {"edited": "yes"}})
    hub.edit(WEB, objects.with_image(2))
    story.check()
    assert story.pins == {"eu": 2, "us": 1, "ap": 1}
    return story


@pytest.mark.parametrize(
    "objects_on_hub",
    [
        [policy(sourceStatus="Aggregate")],
        [policy(dependencies="Follow"), OTHER, NEIGHBOUR],
        [policy("", targetNamespaces={"selector": {"matchLabels": {"team": "shop"}}})],
    ],
    ids=["source status", "shared dependency", "target namespaces"],
)
def test_a_release_and_its_undo_miss_no_copy(controllers, objects_on_hub):
    for name in MEMBERS:
        label = {"metadata": {"labels": {"team": "shop"}}}
        controllers.clusters[name].edit(objects.namespace("shop"), label)
    story = second_revision_on_eu(controllers, *objects_on_hub)
    assert (story.has(NEW), story.has(OLD)) == (["eu"], ["us", "ap"])
    story.annotate("approve", "us@2")
    assert (story.has(NEW), story.has(OLD)) == ([*MEMBERS], [])
    story.annotate("rollout-request", "undo 1")
    assert (story.has(NEW), story.has(OLD)) == ([], [*MEMBERS])


def test_a_cluster_moves_after_redis_is_lost(controllers):
    story = second_revision_on_eu(controllers, policy())
    controllers.restart()
    story.annotate("approve", "us@2")
    assert (story.has(NEW), story.has(OLD)) == ([*MEMBERS], [])


def test_a_cluster_moves_on_from_a_lost_revision(controllers):
    story = second_revision_on_eu(controllers, policy())
    for each in controllers.hub.all("Secret"):
        if each["metadata"].get("labels", {}).get("kubeferry.dev/revision") == "1":
            controllers.hub.remove(each)
    story.check()
    story.annotate("approve", "us@2")
    assert (story.has(NEW), story.has(OLD)) == ([*MEMBERS], [])


def test_a_cluster_leaves_and_joins_during_a_release(controllers):
    story = second_revision_on_eu(controllers, policy())
    controllers.hub.edit(policy(), {"spec": {"placement": {"clusters": ["eu", "us"]}}})
    controllers.run()
    # The pin of a cluster that has left is dropped at the policy's next reconcile.
    story.edit({"metadata": {"labels": {"edited": "yes"}}})
    assert (story.pins, story.has(OLD)) == ({"eu": 2, "us": 1}, ["us"])
    story.edit({"spec": {"placement": {"clusters": [*MEMBERS]}}})
    assert (story.pins["ap"], story.has(OLD)) == (1, ["us", "ap"])


def test_a_held_copy_stays_held_while_other_clusters_move(controllers):
    story = second_revision_on_eu(controllers, policy(pruning={"confirmAbove": 0}))
    story.annotate("rollout-request", "undo 1")
    assert (story.has(NEW), story.has(OLD)) == (["eu"], [*MEMBERS])
