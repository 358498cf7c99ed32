"""A tenant's Pods, which run on the host. The tests play the host's kubelet."""

import base64
import json
from dataclasses import replace

from kubeferry.core import times
from kubeferry.modes.tenants.identity import token_target
from tests.support import kubelet, objects
from tests.support.kube import Kube
from tests.support.kubelet import conditions
from tests.support.log_server import log_server
from tests.support.objects import configmap, container, manifest, namespace
from tests.support.tenants import (
    NO_NODE,
    TOLERATION,
    is_bound,
    on,
    pod,
    policy,
)
from tests.support.waiting import eventually


def test_a_pod_whose_service_account_is_gone_gets_no_token_and_keeps_its_copy(ferry, hub, b, ns):
    robot = b.create(manifest("v1", "ServiceAccount", ns, "robot"))
    source = b.create(objects.pod(ns, serviceAccountName="robot", **NO_NODE))
    copy = b.copy_of(source)
    tokens = hub.awaits(objects.secret(b.home(ns), token_target(hub.key(copy)).name))
    b.delete(robot)
    hub.delete(tokens)
    status = ferry.reports(policy("team-b"), "ServiceAccountNotFound")
    assert f"the tenant has no ServiceAccount {ns}/robot" in status["message"]
    assert not hub.get(tokens)
    assert hub.get(copy)["metadata"]["uid"] == copy["metadata"]["uid"]
    b.delete(source)
    ferry.reports(policy("team-b"), "Synced")


def test_a_pod_sees_its_tenant_and_not_the_host(ferry, sandbox, hub, a, ns):
    field = {"fieldRef": {"fieldPath": "metadata.namespace"}}
    term = {
        "topologyKey": "zone",
        "labelSelector": {"matchLabels": {"app": "db"}},
        "matchLabelKeys": ["tier"],
        "namespaces": ["default"],
        "namespaceSelector": {"matchLabels": {"team": "a"}},
    }
    source = a.create(
        pod(
            ns,
            labels={"app": "web", "tier": "front"},
            containers=[container(env=[{"name": "NAMESPACE", "valueFrom": field}])],
            affinity={
                "podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}
            },
            **NO_NODE,
        )
    )
    copy = a.copy_of(source)
    story = ferry.cli("trace", "pod/web", "-n", ns, "--from=team-a").stdout
    for words in ("hub (pods)", "hub (secrets)", f"kubectl -n {a.home(ns)} logs web"):
        assert words in story
    spec, annotations = copy["spec"], copy["metadata"]["annotations"]
    env = {
        each["name"]: each.get("value") or each["valueFrom"]
        for each in spec["containers"][0]["env"]
    }
    server = f"https://{env['KUBERNETES_SERVICE_HOST']}:{env['KUBERNETES_SERVICE_PORT']}"
    assert server == a.client.kubeconfig.server
    (volume,) = spec["volumes"]
    token, authority, downward = volume["projected"]["sources"]
    for reference in (env["NAMESPACE"], downward["downwardAPI"]["items"][0]):
        assert annotations[reference["fieldRef"]["fieldPath"].split("'")[1]] == ns
    assert (
        a.copy_of(configmap(ns, authority["configMap"]["name"]))["metadata"]["annotations"][
            "kubeferry.dev/source"
        ]
        == f"team-a:configmaps:{ns}/kube-root-ca.crt"
    )

    (confined,) = spec["affinity"]["podAntiAffinity"][
        "requiredDuringSchedulingIgnoredDuringExecution"
    ]
    assert confined["namespaces"] == [a.home("default")]
    assert confined["labelSelector"]["matchLabels"]["kubeferry.dev/tenant"] == "team-a"
    selector = ",".join(map("=".join, confined["namespaceSelector"]["matchLabels"].items()))
    selected = {each["metadata"]["name"] for each in hub.list(namespace(""), selector)}
    assert a.home(ns) in selected
    assert a.home("default") not in selected

    def who(cluster, secret):
        text = base64.b64decode(secret["data"][token["secret"]["items"][0]["key"]]).decode()
        user = Kube(sandbox, "", replace(cluster.client.kubeconfig, user={"token": text}))
        path = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
        status, reply = user._send("POST", path, {})
        return reply["status"]["userInfo"]["username"] if status == 201 else status

    secret = a.copy_of(objects.secret(ns, token["secret"]["name"]))
    assert (who(a, secret), who(hub, secret)) == (f"system:serviceaccount:{ns}:default", 401)
    hub.annotate(secret, {"kubeferry.dev/renew-after": times.now(2)})
    renewed = hub.awaits(secret, lambda live: live["data"] != secret["data"])
    assert who(a, renewed) == f"system:serviceaccount:{ns}:default"
    a.awaits(source, lambda live: conditions(live)["PodScheduled"] == "False")
    assert "nodes" in a.told(source, "FailedScheduling")
    a.delete(source)
    hub.loses(copy)
    hub.loses(secret)


def test_a_deployment_becomes_available_on_a_virtual_node(hub, a, b, ns, node):
    hub.set_status(node, images=[{"names": ["another-tenants:1"]}])
    source = objects.deployment(ns, replicas=2)
    source["spec"]["template"]["spec"] |= {"tolerations": [TOLERATION], **on(node)}
    name = node["metadata"]["name"]
    with kubelet.running(hub, a.home(ns), only_bound=True):
        a.create(source)
        live = a.awaits(source, lambda live: live["status"]["availableReplicas"] == 2)
        assert conditions(live)["Available"] == "True"
        assert [each["spec"]["nodeName"] for each in a.list(pod(ns))] == [name] * 2
        virtual = a.awaits(node, lambda live: conditions(live)["Ready"] == "True")
        assert virtual["spec"]["unschedulable"]
        assert "another-tenants" not in json.dumps(virtual)
        a.awaits(manifest("coordination.k8s.io/v1", "Lease", "kube-node-lease", name))
        assert b.list(node) == []
        a.delete(source)
        eventually(lambda: a.list(pod(ns)) == hub.list(pod(a.home(ns))) == [])
    a.awaits(node, lambda live: "kubeferry.dev/unwanted-since" in live["metadata"]["annotations"])
    a.loses(node)


def test_logs_follow_a_tenants_pod_to_the_host(ferry, sandbox, hub, b, ns, node):
    source = b.create(pod(ns, **on(node)))
    b.awaits(source, is_bound)
    line = f"[hub/{b.home(ns)}/web] web of {b.home(ns)}/web\n"
    with log_server(sandbox) as kubelets:
        kubelets.serve(hub, node)
        for flags in ([], ["--cluster=team-b"], ["--cluster=hub"]):
            assert ferry.cli("logs", "pod/web", "-n", ns, "--tail=1", *flags).stdout == line
    assert "no pod/web" in ferry.cli("logs", "web", "-n", ns, "--cluster=team-a", expect=1).stderr
    b.delete(source, grace=0)
    hub.delete(b.on_host(source), grace=0)


def test_deleting_is_graceful_on_both_sides_and_no_pod_runs_twice(ferry, hub, b, ns, node):
    names = ("deleted", "drained", "lost", "again")
    deleted, drained, lost, again = sources = [b.create(pod(ns, n, **on(node))) for n in names]
    for source in sources:
        b.awaits(source, is_bound)

    def has_grace(seconds):
        return lambda live: live["metadata"]["deletionGracePeriodSeconds"] == seconds

    b.delete(deleted, grace=77)
    hub.delete(b.on_host(drained), grace=66)
    b.copy_of(deleted, has_grace(77))
    b.awaits(drained, has_grace(66))
    for source in (deleted, drained):
        assert b.get(source)
        hub.delete(b.on_host(source), grace=0)
        b.loses(source)

    first = b.copy_of(again)
    with ferry.stopped():
        hub.delete(b.on_host(lost), grace=0)
        b.delete(again, grace=0)
        again = b.create(pod(ns, "again", **NO_NODE))
        ferry.redis.flushdb()
    b.loses(lost)
    hub.awaits(first, has_grace(30))
    hub.delete(first, grace=0)
    uid = again["metadata"]["uid"]
    b.copy_of(
        again, lambda live: live["metadata"]["annotations"]["kubeferry.dev/source-uid"] == uid
    )
    assert not hub.get(b.on_host(lost))
    assert not is_bound(b.get(again))


def test_a_running_pod_is_gated_and_resized_and_told_what_does_not_follow(hub, b, ns, node, quiet):
    limits = [{"type": "Container", "max": {"cpu": "1"}, "defaultRequest": {"memory": "7Mi"}}]
    hub.create(manifest("v1", "LimitRange", b.home(ns), "limits", spec={"limits": limits}))
    small = [container(resources={"requests": {"cpu": "100m"}})]
    gates = [{"conditionType": "example.com/balanced"}]
    source = b.create(pod(ns, containers=small, readinessGates=gates, **on(node)))
    b.awaits(source, is_bound)
    copy = kubelet.run(hub, b.copy_of(source))
    live = b.awaits(source, lambda live: live["status"]["phase"] == "Running")
    assert (conditions(live)["ContainersReady"], conditions(live)["Ready"]) == ("True", "False")
    for status in ("True", "False"):
        kubelet.set_condition(b, source, "example.com/balanced", status)
        b.awaits(source, lambda live, status=status: conditions(live)["Ready"] == status)

    kubelet.resize(b, source, "200m")
    resized = b.copy_of(source, lambda live: kubelet.cpu(live) == "200m")
    assert resized["metadata"]["uid"] == copy["metadata"]["uid"]
    assert resized["spec"]["containers"][0]["resources"] == {
        "requests": {"cpu": "200m", "memory": "7Mi"},
        "limits": {"cpu": "1"},
    }
    kubelet.set_condition(hub, copy, "PodResizeInProgress", "True")
    b.awaits(source, lambda live: "PodResizeInProgress" in conditions(live))
    kubelet.set_condition(hub, copy, "PodResizeInProgress", None)
    b.awaits(source, lambda live: "PodResizeInProgress" not in conditions(live))

    kubelet.resize(b, source, "2")
    assert "less than or equal to cpu limit" in b.told(source, "Invalid")
    kubelet.resize(b, source, "300m")
    b.copy_of(source, lambda live: kubelet.cpu(live) == "300m")
    b.patch(source, {"spec": {"ephemeralContainers": [container("shell")]}}, "/ephemeralcontainers")
    assert "(shell)" in b.told(source, "EditNotCopied")
    with quiet(hub, b, about=ns):
        pass
    b.delete(source, grace=0)
    hub.delete(copy, grace=0)
