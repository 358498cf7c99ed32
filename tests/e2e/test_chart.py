"""The chart, by real Helm on an empty hub, with its containers' commands run as processes."""

import base64
import json
import re
import shutil
import subprocess
from string import Template

import httpx
import pytest
import yaml

from kubeferry.apis.settings import Settings
from kubeferry.apis.tasks import RESYNC
from kubeferry.app import open_store, registry
from kubeferry.sandbox import binaries
from kubeferry.sandbox.sandbox import ClusterPlan
from kubeferry.state.queue.receipts import read_receipt
from scripts.chart import CHART
from tests.support import objects
from tests.support.containers import Containers
from tests.support.helm import NAMESPACE, Helm
from tests.support.image import CONTAINER, in_the_image
from tests.support.installation import RBAC, condition
from tests.support.kube import Kube
from tests.support.objects import CONFIGMAPS, configmap, manifest, propagation
from tests.support.prometheus import prometheus
from tests.support.rollouts import reaches
from tests.support.waiting import PATIENCE, eventually

MANUAL = (CHART.parents[1] / "docs/how-to/gitops.md").read_text()
PROCESSES = ("worker", "watch", "beat", "serve")
DEPLOYMENTS = [f"kubeferry-{each}" for each in ("redis", *PROCESSES, "flower")]
SOURCE = configmap("charted")
POLICY = propagation("charted", CONFIGMAPS, clusters=["eu"])
OPERATORS = {
    "ServiceMonitor": "monitoring.coreos.com/v1",
    "PrometheusRule": "monitoring.coreos.com/v1",
    "ScaledObject": "keda.sh/v1alpha1",
}
EVERY_OPTION = {
    "worker": {"autoscaling": {"mode": "keda", "prometheusUrl": "http://prometheus:9090"}},
    "monitoring": {each: {"enabled": True} for each in ("serviceMonitor", "alerts", "dashboard")},
    "rbac": {
        "writeAnyType": False,
        "extraRules": [{"apiGroups": [""], "resources": ["pods/status"], "verbs": ["patch"]}],
    },
    "serve": {
        "url": "https://ferry.example.com",
        "ingress": {"enabled": True, "className": "nginx", "tlsSecret": "ingress-tls"},
        "tlsSecret": "serve-tls",
        "caSecret": "serve-tls",
    },
    "serviceAccount": {"annotations": {"example.com/role": "ferry"}},
    "networkPolicy": {"flowerFrom": [{"podSelector": {}}]},
    "extraEnv": [{"name": "REGION", "value": "eu"}],
    "extraVolumes": [{"name": "helper", "emptyDir": {}}],
    "extraVolumeMounts": [{"name": "helper", "mountPath": "/helper"}],
    "podLabels": {"team": "platform"},
    "podAnnotations": {"example.com/note": "yes"},
    "nodeSelector": {"pool": "system"},
    "tolerations": [{"operator": "Exists"}],
    "imagePullSecrets": [{"name": "registry"}],
}
# What Replication, peering, Reflection, KubeFed's types and hosting tenants do on the hub.
OTHER_MODES = [
    ("update", "example.com", "offers", "status"),
    ("escalate", "rbac.authorization.k8s.io", "roles", ""),
    ("patch", "", "pods", "status"),
    ("create", "", "pods", "binding"),
    ("delete", "", "pods", ""),
    ("create", "", "nodes", ""),
    ("patch", "", "nodes", "status"),
    ("update", "coordination.k8s.io", "leases", ""),
    ("create", "", "serviceaccounts", "token"),
    ("create", "", "namespaces", ""),
    ("patch", "types.kubefed.io", "federateddeployments", "status"),
]


def from_the_manual(name):
    (text,) = re.findall(rf"```yaml\n# {name}\n(.*?)```", MANUAL, re.DOTALL)
    return text


class Release:
    def __init__(self, sandbox, folder, member):
        self.sandbox, self.member, self.hub = sandbox, member, Kube(sandbox, "empty")
        self.helm = Helm(folder, sandbox.kubeconfig, "empty")
        self.containers = Containers(sandbox, self.hub, NAMESPACE)
        self._folder = folder

    def apply(self, *flags, chart=CHART, succeeds=True, **values):
        words = ("upgrade", "--install", "kubeferry", chart, "--create-namespace", *flags)
        return self.helm(*words, values={"hubId": "prod"} | values, succeeds=succeeds)

    def get(self, api_version, kind, name):
        return self.hub.get(manifest(api_version, kind, NAMESPACE, name))

    def kubectl_apply(self, cluster, text):
        reach = [f"--kubeconfig={self.sandbox.kubeconfig}", f"--context={cluster.name}"]
        command = [binaries.find("kubectl"), *reach, f"--cache-dir={self._folder}", "apply", "-f-"]
        subprocess.run(command, input=text, text=True, check=True)

    def register_the_member(self):
        self.kubectl_apply(self.member, from_the_manual("member.yaml"))
        issued = self.member.awaits(objects.secret(NAMESPACE, "hub-prod"), lambda it: it["data"])
        registration = Template(from_the_manual("hub.yaml")).substitute(
            SERVER=self.member.client.kubeconfig.server,
            CA=issued["data"]["ca.crt"],
            TOKEN=base64.b64decode(issued["data"]["token"]).decode(),
        )
        self.kubectl_apply(self.hub, registration)

    def may(self, verb, group, resource, subresource, name=""):
        asked = {"verb": verb, "group": group, "resource": resource, "subresource": subresource}
        asked["name"] = name
        spec = {"user": f"system:serviceaccount:{NAMESPACE}:kubeferry", "resourceAttributes": asked}
        review = manifest("authorization.k8s.io/v1", "SubjectAccessReview", "", "", spec=spec)
        return self.hub.create(review)["status"]["allowed"]

    def carries_an_edit(self, value):
        self.hub.patch(SOURCE, {"data": {"k": value}})
        return self.member.awaits(SOURCE, lambda copy: copy["data"] == {"k": value})


@pytest.fixture(scope="module")
def release(sandbox, eu, tmp_path_factory):
    """Installed with the defaults and running, with one source in sync on `eu`."""
    with sandbox.extra_clusters(ClusterPlan("empty")):
        release = Release(sandbox, tmp_path_factory.mktemp("helm"), eu)
        release.apply()
        try:
            for name in DEPLOYMENTS:
                release.containers.start(name)
            release.register_the_member()
            for obj in (objects.namespace("charted"), SOURCE, POLICY):
                release.hub.create(obj)
            release.hub.awaits(POLICY, lambda live: condition(live)["reason"] == "Synced")
            yield release
        finally:
            release.containers.stop()
            _, *identity = yaml.safe_load_all(from_the_manual("member.yaml"))
            for obj in (*identity, objects.namespace("charted")):
                eu.delete(obj)


@pytest.fixture(scope="module")
def with_every_option(release):
    for kind, api_version in OPERATORS.items():
        group, version = api_version.split("/")
        release.hub.serves(objects.crd(group, kind, [version]))
    release.apply(**EVERY_OPTION)
    return release


def test_the_charts_own_commands_propagate_and_pass_their_probes(release):
    assert release.carries_an_edit("new")["metadata"]["labels"]["kubeferry.dev/hub"] == "prod"
    for name, pod in release.containers.pods.items():
        eventually(pod.is_alive)
        assert "Traceback" not in release.containers.logs(name)


@pytest.mark.skipif(not CONTAINER, reason="scripts/image runs this")
def test_in_the_image_any_user_has_a_home_though_the_root_is_read_only(tmp_path):
    script = 'touch "$HOME/cache" && echo written; touch /var/tmp/cache'
    command = in_the_image(["sh", "-c", script], tmp_path, {})
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout == "written\n", done.stderr
    assert "/var/tmp/cache': Read-only file system" in done.stderr


def test_flower_asks_for_the_generated_password(release):
    (flower,) = release.containers.behind("kubeferry-flower", 5555).values()
    login = f"admin:{release.containers.secret('kubeferry-flower', 'password')}"
    assert eventually(lambda: flower.get("/api/tasks"))[0] == 401
    authorization = f"Basic {base64.b64encode(login.encode()).decode()}"
    assert flower.get("/api/tasks", Authorization=authorization)[0] == 200


def test_the_server_packs_and_approves_for_a_team_with_the_charts_rights(release):
    hub, (server,) = release.hub, release.containers.behind("kubeferry-serve", 8080).values()
    account = hub.create(manifest("v1", "ServiceAccount", "charted", "team"))
    binding = {"roleRef": {"kind": "ClusterRole", "name": "kubeferry-edit"}}
    binding["subjects"] = [{"kind": "ServiceAccount", "name": "team"}]
    hub.create(manifest(RBAC, "RoleBinding", "charted", "team", **binding))
    headers = {
        "Authorization": f"Bearer {hub.client.request_token(hub.key(account), 600)['token']}"
    }

    def post(path, **body):
        url = f"http://{server.address}/api/v1{path}"
        reply = httpx.post(url, json=body, headers=headers, timeout=PATIENCE, trust_env=False)
        assert reply.status_code == 200, reply.text
        return True

    eventually(lambda: server.get("/api/v1/fleet", **headers)[0] == 200)
    content = base64.b64encode(json.dumps(configmap("charted", "packed")).encode()).decode()
    eventually(lambda: post("/pack", namespace="charted", name="app", manifests=content))
    gated = {"name": "gated", "rollout": {"stages": [{"name": "prod", "approval": True}]}}
    policy = objects.from_manifests(
        "charted", objects.secret("charted", "app"), clusters=["eu"], **gated
    )
    hub.create(policy)
    reaches(hub, policy, "AwaitingApproval", 1)
    post("/policy/approve", policy="Propagation/charted/gated", stage="prod", revision=1)
    (approval,) = reaches(hub, policy, "Complete", 1)["rollout"]["history"][0]["approvals"]
    assert (approval["user"], approval["userVerified"]) == (
        "system:serviceaccount:charted:team",
        True,
    )
    hub.delete(policy)
    hub.loses(policy)
    hub.delete(objects.secret("charted", "app"))


def test_the_default_role_serves_every_mode(release):
    assert [right for right in OTHER_MODES if not release.may(*right)] == []


def test_every_pod_is_admitted_where_only_restricted_ones_are(release):
    strict = {"pod-security.kubernetes.io/enforce": "restricted"}
    release.hub.create(objects.namespace("strict", labels=strict))
    for account in ("default", "kubeferry"):
        release.hub.create(manifest("v1", "ServiceAccount", "strict", account))
    for name, pod in release.containers.pods.items():
        assert release.hub.create(manifest("v1", "Pod", "strict", name, spec=pod.spec))


def test_an_upgrade_updates_the_crds_and_keeps_the_passwords(release, tmp_path):
    def passwords():
        return [
            release.containers.secret(f"kubeferry-{of}", "password") for of in ("redis", "flower")
        ]

    before, newer = passwords(), shutil.copytree(CHART, tmp_path / "chart")
    path = newer / "files/crds/propagations.kubeferry.dev.yaml"
    definition = yaml.safe_load(path.read_text())
    definition["spec"]["names"]["shortNames"] = ["newer"]
    path.write_text(yaml.safe_dump(definition))
    release.apply(chart=newer, worker={"autoscaling": {"mode": "hpa"}})
    assert release.hub.get(definition)["spec"]["names"]["shortNames"] == ["newer"]
    assert passwords() == before
    assert release.get("autoscaling/v2", "HorizontalPodAutoscaler", "kubeferry-worker")


def test_the_kubelet_api_gets_its_service_and_only_the_right_that_it_lacks(release):
    approve = ("approve", "certificates.k8s.io", "signers", "")
    release.apply(serve={"kubelet": {"address": "kubelet.example.com", "approveCertificate": True}})
    ports = release.get("v1", "Service", "kubeferry-kubelet")["spec"]["ports"]
    assert [each["targetPort"] for each in ports] == list(range(10250, 10300))
    eventually(lambda: release.may(*approve, name="kubernetes.io/kubelet-serving"))
    assert not release.may(*approve, name="kubernetes.io/kube-apiserver-client")


def test_an_upgrade_cannot_change_the_hubs_id(release):
    assert "this hub's ID is already prod" in release.apply(hubId="other", succeeds=False)


def test_the_narrow_role_is_enough_for_propagation(with_every_option):
    release = with_every_option
    eventually(lambda: not release.may("delete", "", "pods", ""))
    assert release.may("patch", "", "pods", "status")
    second = propagation("charted", objects.SECRETS, name="second", clusters=["eu"])
    for obj in (objects.secret("charted"), second):
        release.hub.create(obj)
    release.member.awaits(objects.secret("charted"))
    release.hub.delete(second)
    release.hub.loses(second)
    assert release.member.get(objects.secret("charted")) is None


def test_a_credential_helper_gets_its_annotation_volume_and_variable(with_every_option):
    account = with_every_option.get("v1", "ServiceAccount", "kubeferry")
    assert account["metadata"]["annotations"]["example.com/role"] == "ferry"
    pod = with_every_option.get("apps/v1", "Deployment", "kubeferry-worker")["spec"]["template"]
    assert pod["metadata"]["labels"]["team"] == "platform"
    assert pod["spec"]["volumes"][-1:] == EVERY_OPTION["extraVolumes"]
    assert pod["spec"]["containers"][0]["volumeMounts"][-1:] == EVERY_OPTION["extraVolumeMounts"]
    assert pod["spec"]["containers"][0]["env"][-1:] == EVERY_OPTION["extraEnv"]


def test_prometheus_answers_the_alerts_the_dashboard_and_keda(with_every_option, sandbox):
    release = with_every_option
    monitor, rules = (release.get(OPERATORS[kind], kind, "kubeferry") for kind in [*OPERATORS][:2])
    scaler = release.get(OPERATORS["ScaledObject"], "ScaledObject", "kubeferry-worker")
    dashboard = release.get("v1", "ConfigMap", "kubeferry-dashboard")["data"]["kubeferry.json"]
    labels = release.get("v1", "Service", "kubeferry-metrics")["metadata"]["labels"]
    assert labels.items() >= monitor["spec"]["selector"]["matchLabels"].items()
    targets = release.containers.behind(
        "kubeferry-metrics", monitor["spec"]["endpoints"][0]["port"]
    )
    assert list(targets) == [f"kubeferry-{each}" for each in PROCESSES]
    queries = [panel["targets"][0]["expr"] for panel in json.loads(dashboard)["panels"]]
    queries.append(scaler["spec"]["triggers"][0]["metadata"]["query"])
    # Health has series only for kinds with a status.
    web = objects.deployment("charted")
    workload = propagation("charted", objects.named(web), name="web", clusters=["eu"])
    for obj in (web, workload):
        release.hub.create(obj)

    with prometheus(sandbox, targets.values(), rules["spec"]) as ask:

        def unanswered():
            filled = (each.replace("$__rate_interval", "1m") for each in queries)
            return [each for each in filled if not ask("query", query=each)["result"]]

        def alerts():
            return {(rule["health"], rule["state"]) for rule in ask("rules")["groups"][0]["rules"]}

        # These count failures, and have no series until there is one.
        eventually(lambda: all(re.search("retries|restarts|patrol", each) for each in unanswered()))
        eventually(lambda: alerts() == {("ok", "inactive")})
    release.hub.delete(workload)
    release.hub.loses(workload)


def test_uninstalling_deletes_no_copy_and_installing_again_carries_on(release):
    copy = release.carries_an_edit("before")
    url = release.containers.pods["kubeferry-worker"].environment["KUBEFERRY_REDIS_URL"]
    store = open_store(Settings(redis_url=url))
    release.helm("uninstall", "kubeferry")
    # Pods outlive their Deployment for a while, and go on working without their rights.
    eventually(lambda: not release.may("get", "", "configmaps", ""))
    task = store.send(RESYNC, {})
    assert eventually(lambda: read_receipt(store, task))[0] is False
    assert set(release.containers.stop().values()) == {0}

    assert release.hub.list(manifest("apps/v1", "Deployment", NAMESPACE, "")) == []
    assert release.member.get(SOURCE) == copy
    definitions = release.hub.list(objects.type_of(objects.crd("any")))
    assert {each["metadata"]["name"] for each in definitions} >= {
        kind.gvr.type for kind in registry().installed_kinds
    }
    kept = [objects.namespace(NAMESPACE), configmap(NAMESPACE, "kubeferry-hub"), POLICY]
    for obj in (*kept, objects.secret(NAMESPACE, "eu"), objects.remote_cluster("eu")):
        assert "deletionTimestamp" not in release.hub.get(obj)["metadata"]

    for name in ("redis-login", "flower-login"):
        release.hub.create(objects.secret(NAMESPACE, name, {"password": "ours"}))
    release.apply(**yaml.safe_load(from_the_manual("values.yaml")))
    assert release.get("v1", "Secret", "kubeferry-redis") is None
    for name in DEPLOYMENTS[:3]:
        release.containers.start(name)
    assert release.carries_an_edit("after")["metadata"]["uid"] == copy["metadata"]["uid"]
