"""What a namespace's users, a member's admin and a writer to the broker cannot make it do."""

from tests.support.objects import CONFIGMAPS, configmap, manifest, namespace, propagation, secret
from tests.support.waiting import eventually

RBAC = "rbac.authorization.k8s.io/v1"


def asked_about(cluster, start, name):
    uris = (each["requestURI"] for each in cluster.requests()[start:])
    return [uri for uri in uris if f"/namespaces/{name}/" in uri]


def test_a_namespaced_policy_stays_in_its_namespace(ferry, hub, eu, ns):
    other = hub.create(namespace(f"{ns}-other"))["metadata"]["name"]
    theirs = hub.create(configmap(other))
    before = len(hub.requests()), len(eu.requests())
    ferry.place(propagation(ns, CONFIGMAPS | {"namespace": other}), configmap(ns))
    assert eu.get(configmap(ns))
    assert not eu.get(theirs)
    assert asked_about(hub, before[0], other) == asked_about(eu, before[1], other) == []


def test_a_namespaced_policy_carries_rbac_only_where_the_setting_allows(ferry, eu, ns):
    role = manifest(RBAC, "Role", ns, "reader", rules=[])
    policy = propagation(ns, {"apiVersion": RBAC, "kind": "Role"})
    status = ferry.place(policy, role, reason="KindNotAllowed")
    assert "KUBEFERRY_ALLOW_NAMESPACED_RBAC" in status["message"]
    assert not eu.get(role)
    with ferry.configured(allow_namespaced_rbac=True):
        eu.awaits(role)


def test_forged_marks_bring_a_member_nothing_and_change_nothing_elsewhere(
    ferry, hub, eu, us, ns, quiet
):
    private, for_us = hub.create(secret(ns, values={"k": "v"})), configmap(ns, "for-us")
    ferry.place(propagation(ns, CONFIGMAPS | {"name": "conf"}), configmap(ns))
    ferry.place(
        propagation(ns, CONFIGMAPS | {"name": "for-us"}, name="us", clusters=["us"]), for_us
    )
    claims = {
        "creds": (f"hub:secrets:{ns}/creds", f"Propagation/{ns}/policy"),
        "for-us": (f"hub:configmaps:{ns}/for-us", f"Propagation/{ns}/us"),
        "sibling": (f"us:configmaps:{ns}/for-us", f"Propagation/{ns}/policy"),
        "policy": (f"hub:propagations.kubeferry.dev:{ns}/us", f"Propagation/{ns}/us"),
    }
    before = len(hub.requests())
    with quiet():
        for name, (source, policy) in claims.items():
            marks = {"kubeferry.dev/source": source, "kubeferry.dev/policy": policy}
            metadata = {"labels": {"kubeferry.dev/hub": ferry.id}, "annotations": marks}
            eu.create(configmap(ns, name, {"forged": "1"}, metadata=metadata))
    assert not eu.get(private)
    assert all(eu.get(configmap(ns, name))["data"] == {"forged": "1"} for name in claims)
    assert not [uri for uri in asked_about(hub, before, ns) if "secrets" in uri]


def test_a_task_that_is_not_json_is_logged_and_dropped(ferry):
    before = len(ferry.logs("worker"))
    ferry.celery.send_task("kubeferry.resync", serializer="pickle", ignore_result=True)
    eventually(lambda: "application/x-python-serialize" in ferry.logs("worker")[before:])
    ferry.resync(namespace="nowhere")
