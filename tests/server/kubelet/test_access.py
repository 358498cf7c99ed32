"""The hub reflects `shop` to `eu`, and `eu` also hosts the tenants `a` and `b`."""

from types import SimpleNamespace

import pytest

from kubeferry.apis import marks
from kubeferry.apis.policy import Policy
from kubeferry.core.keys import NODES, PODS, Key
from kubeferry.modes.reflection.types import REFLECTION
from kubeferry.modes.tenants.tenancy import Tenancy
from kubeferry.modes.tenants.types import TENANT, TenantSpec
from kubeferry.server.kubelet.access import Access
from kubeferry.server.kubelet.requests import KubeletRequest, Refused
from kubeferry.server.reviews import User
from tests.support import objects, tenants

HUB_ID, NODE = "this-hub", "kubeferry-eu"
POLICIES = [
    Policy(TENANT, tenants.policy("invalid") | {"spec": {"cluster": "c", "dns": "Other"}}),
    Policy(REFLECTION, objects.reflection("burst", "shop", pods=True)),
    *(Policy(TENANT, tenants.policy(it) | {"spec": {"cluster": it, "host": "eu"}}) for it in "ab"),
]


class Clusters:
    """Each caller has a Pod shop/web, whose copy runs on `eu`."""

    def __init__(self):
        self.objects, self.copies, self.reviews, self.allows = {}, {}, [], True
        for name in ("hub", "a", "b"):
            source = Key(name, PODS, "shop", "web")
            pod = objects.pod("shop", metadata={"uid": f"uid-{name}"}, nodeName=NODE)
            home = Tenancy(name, TenantSpec(cluster=name), HUB_ID).namespace("shop")
            self.copies[name] = Key("eu", PODS, "shop-home" if name == "hub" else home, "web")
            copy = marks.with_ownership(marks.with_source_uid(pod, pod), HUB_ID, source.id, "")
            node = objects.node(NODE, labels={marks.HUB_LABEL: HUB_ID, marks.VIRTUAL_NODE: "true"})
            self.objects |= {source: pod, self.copies[name]: copy, Key(name, NODES, "", NODE): node}

    def of(self, name):
        def review(_key, body):
            self.reviews.append((name, body["spec"]["resourceAttributes"]))
            return {"status": {"allowed": self.allows}}

        return SimpleNamespace(name=name, get=self.objects.get, create=review)

    def find(self, caller, target="/exec/shop/web/web"):
        snapshot = SimpleNamespace(clients=self, hub=SimpleNamespace(id=HUB_ID))
        request = KubeletRequest.parse("GET", target, [("upgrade", "websocket")])
        return Access(caller, lambda: snapshot, lambda: POLICIES).find_copy(User("api"), request)[1]


each_caller = pytest.mark.parametrize("caller", ["hub", "a", "b"])


@each_caller
@pytest.mark.parametrize(("path", "verb"), [("exec", "create"), ("containerLogs", "get")])
def test_the_callers_own_cluster_decides_and_its_own_copy_is_found(caller, path, verb):
    clusters = Clusters()
    assert clusters.find(caller, f"/{path}/shop/web/web") == clusters.copies[caller]
    asked = {"version": "v1", "resource": "nodes", "subresource": "proxy", "name": NODE}
    assert clusters.reviews == [(caller, asked | {"verb": verb})]


def test_a_caller_without_the_right_does_not_learn_which_pods_exist():
    clusters, refusals = Clusters(), set()
    clusters.allows = False
    for name in ("web", "missing"):
        with pytest.raises(Refused) as refusal:
            clusters.find("a", f"/exec/shop/{name}/web")
        refusals.add((refusal.value.status, str(refusal.value)))
    assert refusals == {(403, "api may not create nodes/proxy for this Pod's Node")}


@each_caller
@pytest.mark.parametrize(
    ("part", "mark"),
    [("labels", marks.HUB_LABEL), ("annotations", marks.SOURCE), ("annotations", marks.SOURCE_UID)],
)
def test_a_pod_at_the_copys_place_must_be_the_copy_of_this_very_pod(caller, part, mark):
    clusters = Clusters()
    clusters.objects[clusters.copies[caller]]["metadata"][part][mark] = "another"
    with pytest.raises(Refused, match="has no copy"):
        clusters.find(caller)


@each_caller
def test_the_pod_must_be_on_one_of_this_hubs_virtual_nodes(caller):
    clusters = Clusters()
    clusters.objects[Key(caller, NODES, "", NODE)]["metadata"]["labels"][marks.HUB_LABEL] = "other"
    with pytest.raises(Refused, match="no Pod shop/web on a virtual Node"):
        clusters.find(caller)


def test_a_tenant_cannot_name_a_container_that_the_host_has_added():
    clusters = Clusters()
    spec = clusters.objects[Key("a", PODS, "shop", "web")]["spec"]
    spec["ephemeralContainers"] = [objects.container("sidecar")]
    with pytest.raises(Refused, match="container sidecar does not run"):
        clusters.find("a", "/exec/shop/web/sidecar")
