"""The hub reflects `shop` to `eu`, and `eu` also hosts the tenants `a` and `b`."""

from copy import deepcopy
from types import SimpleNamespace

import pytest

from kubeferry.apis import marks
from kubeferry.apis.policy import Policy
from kubeferry.clusters.shared_ca import record_client_ca
from kubeferry.core.keys import CONFIGMAPS, NODES, PODS, Key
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
        self.policies = [Policy(each.kind, deepcopy(each.obj)) for each in POLICIES]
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

        def get(key):
            return self.objects.get(Key(name, key.gvr, key.namespace, key.name))

        # The hub's client does not bear the name that keys have for the hub.
        return SimpleNamespace(name=f"client of {name}", get=get, create=review)

    def find(self, caller, target="/exec/shop/web/web"):
        snapshot = SimpleNamespace(clients=self, hub=SimpleNamespace(id=HUB_ID))
        request = KubeletRequest.parse("GET", target, [("upgrade", "websocket")])
        access = Access(caller, lambda: snapshot, lambda: self.policies)
        return access.find_copy(User("api"), request)[1]

    def publish(self, **authorities):
        """Each cluster publishes that client CA, and `serve` sees it."""
        tenants = {each.key: each for each in self.policies if each.kind is TENANT}
        hub = SimpleNamespace(
            patch=lambda key, body: tenants[key].obj["metadata"].update(body["metadata"])
        )
        for name, body in authorities.items():
            pem = f"-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----\n"
            key = Key(name, CONFIGMAPS, "kube-system", "extension-apiserver-authentication")
            self.objects[key] = {"data": {"client-ca-file": pem}}
            record_client_ca(hub, tenants.values(), name, pem)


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


def test_a_copy_that_waits_for_a_node_says_so():
    clusters = Clusters()
    clusters.objects[clusters.copies["hub"]]["spec"] = {}
    with pytest.raises(Refused, match="the copy of Pod shop/web is not scheduled yet"):
        clusters.find("hub")


def test_a_tenant_cannot_name_a_container_that_the_host_has_added():
    clusters = Clusters()
    spec = clusters.objects[Key("a", PODS, "shop", "web")]["spec"]
    spec["ephemeralContainers"] = [objects.container("sidecar")]
    with pytest.raises(Refused, match="container sidecar does not run"):
        clusters.find("a", "/exec/shop/web/sidecar")


@pytest.mark.parametrize(
    ("at_first", "later", "refused"),
    [
        pytest.param({}, {}, [], id="each has its own"),
        pytest.param({"a": "B"}, {}, ["a", "b"], id="two tenants share one"),
        pytest.param({"a": "H"}, {}, ["hub", "a"], id="a tenant shares the hub's"),
        pytest.param({"a": "B"}, {"a": "A"}, ["b"], id="a tenant cannot hide that"),
        pytest.param({}, {"a": "H"}, ["a"], id="a tenant cannot lock others out"),
        pytest.param({}, {"a": "New"}, [], id="a tenant rotates its own"),
    ],
)
def test_a_cluster_that_another_can_pass_for_is_refused(at_first, later, refused):
    clusters = Clusters()
    clusters.publish(**{"hub": "H", "a": "A", "b": "B"} | at_first)
    clusters.publish(**later)
    for caller in ("hub", "a", "b"):
        if caller in refused:
            with pytest.raises(Refused, match="shares its client CA"):
                clusters.find(caller)
        else:
            assert clusters.find(caller) == clusters.copies[caller]
