"""A member refuses the Pod that the hub's namespace would refuse."""

import json

from tests.support import objects
from tests.support.objects import namespace

ENFORCE = "pod-security.kubernetes.io/enforce"


def enforces(member, name, level):
    member.awaits(namespace(name), lambda live: live["metadata"]["labels"].get(ENFORCE) == level)


def test_a_packed_pod_with_host_access_is_refused(ferry, hub, eu, ns, quiet):
    hub.label(namespace(ns), **{ENFORCE: "baseline"})
    pod = objects.pod(ns, hostPID=True, volumes=[{"name": "root", "hostPath": {"path": "/"}}])
    store = objects.secret(ns, "app", {"app.yaml": json.dumps(pod)})
    policy = objects.from_manifests(ns, store, clusters=["eu"])
    message = ferry.place(policy, store, reason="Forbidden")["message"]
    assert 'violates PodSecurity "baseline:latest": host namespaces (hostPID=true)' in message
    assert not eu.get(pod)

    hub.label(namespace(ns), **{ENFORCE: "privileged"})
    enforces(eu, ns, "privileged")
    ferry.resync()
    uid = eu.awaits(pod)["metadata"]["uid"]
    hub.label(namespace(ns), **{ENFORCE: "restricted"})
    enforces(eu, ns, "restricted")
    with quiet(eu, about=ns):
        assert eu.get(pod)["metadata"]["uid"] == uid


def test_only_namespaces_that_kubeferry_created_follow_the_hub(ferry, hub, eu, us, ns):
    us.create(namespace(ns))
    ferry.place(objects.propagation(ns, objects.CONFIGMAPS), objects.configmap(ns))
    ferry.place(objects.reflection(ns, ns))
    eu.awaits(namespace(f"{ns}-home"))
    for level in ("baseline", None):
        hub.label(namespace(ns), **{ENFORCE: level})
        enforces(eu, ns, level)
        enforces(eu, f"{ns}-home", level)
        ferry.resync()
        assert ENFORCE not in us.get(namespace(ns))["metadata"]["labels"]
