"""What can be told of the chart and the image with no cluster."""

import re
import shutil
import tomllib

import pytest
import yaml
from prometheus_client.metrics import MetricWrapperBase

from kubeferry.apis.settings import Settings
from kubeferry.server import listening
from kubeferry.telemetry import metrics
from scripts import chart
from tests.support.helm import Helm
from tests.support.tls import Tls

ROOT = chart.CHART.parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
OPENSHIFT = "--api-versions=security.openshift.io/v1"
URL = "https://ferry.example.com:8443"
OIDC = {"issuerUrl": "https://id.example.com", "clientId": "ferry", "groupsClaim": "groups"}
OIDC["loginSecret"] = "oidc"
ID_FIELDS = ("runAsUser", "runAsGroup", "fsGroup")


@pytest.fixture
def helm(tmp_path):
    return Helm(tmp_path)


def pod_of(rendered, process):
    return rendered["Deployment", f"kubeferry-{process}"]["spec"]["template"]["spec"]


def variables(pod):
    return {each.pop("name"): each for each in pod["containers"][0]["env"]}


def settings_of(given, pod_ip="10.1.2.3"):
    given = {name: it.replace("$(POD_IP)", pod_ip) for name, it in given.items()}
    return Settings.load(given | {"KUBEFERRY_REDIS_URL": "redis://redis"})


def servers_settings(rendered, **pod):
    found = variables(pod_of(rendered, "serve"))
    return settings_of({name: it.get("value", "") for name, it in found.items()}, **pod)


def admitted(rendered, port):
    """The peers that the NetworkPolicy lets reach a port."""
    return [
        peer
        for rule in rendered["NetworkPolicy", "kubeferry"]["spec"]["ingress"]
        for ports in rule["ports"]
        if ports["port"] <= port <= ports.get("endPort", ports["port"])
        for peer in rule["from"]
    ]


def test_the_crds_and_the_values_schema_are_up_to_date():
    folders = (chart.CRDS, chart.ADMISSION, chart.ROLES)
    paths = [*(it for each in folders for it in each.iterdir()), chart.CHART / "values.schema.json"]
    assert {each: each.read_text() for each in paths} == chart.render(), "python -m scripts.chart"


def test_the_chart_passes_lint_and_names_this_version(helm):
    assert "0 chart(s) failed" in helm("lint", "--strict", chart.CHART)
    about = yaml.safe_load((chart.CHART / "Chart.yaml").read_text())
    assert about["appVersion"] == PROJECT["project"]["version"]


@pytest.mark.parametrize(
    ("flag", "said"),
    [
        ("--set=worker.replica=3", "replica"),
        ("--set=hubId=no spaces", "hubId"),
        ("--set=settings.KUBEFERRY_CONCURENCY=4", "KUBEFERRY_CONCURENCY"),
        ("--set=worker.autoscaling.mode=keda", "needs worker.autoscaling.prometheusUrl"),
        ("--set=serve.url=https://ferry.example.com", "needs serve.ingress.enabled"),
        ("--set=serve.url=http://ferry.example.com,serve.behindProxy=true", "url"),
        ("--set=serve.ingress.enabled=true", "set serve.url"),
        ("--set=serve.service.type=LoadBalancer", "needs serve.url"),
        ("--set=serve.oidc.clientId=ferry", "needs both"),
        ("--set=serve.kubelet.address=10.0.0.9:10250", "address"),
        ("--set=serve.kubelet.address=10.96.0.500", "address"),
        ("--set=serve.kubelet.address=LB.example.com", "address"),
        ("--set=serve.kubelet.service.clusterIP=None", "clusterIP"),
        ("--set=serve.kubelet.address=k,rbac.writeAnyType=false", "needs rbac.writeAnyType"),
        ("--set=serve.kubelet.address=k,serve.kubelet.firstPort=65500", "past port 65535"),
        ("--set=serve.kubelet.service.type=NodePort", "type"),
        ("--namespace=default", "add --namespace kubeferry-system"),
    ],
)
def test_a_mistake_is_refused_by_name(helm, flag, said):
    assert said in helm("template", "kubeferry", chart.CHART, flag, succeeds=False)


@pytest.mark.parametrize(("version", "has_admission"), [("1.29.9", False), ("1.30.0-eks", True)])
def test_only_editors_may_patch_unless_the_admission_policy_limits_it(helm, version, has_admission):
    rendered = helm.template(f"--kube-version={version}")
    assert (("ValidatingAdmissionPolicyBinding", "kubeferry-user") in rendered) == has_admission
    roles = ("view", "release", "approve", "edit")
    rules = {role: rendered["ClusterRole", f"kubeferry-{role}"]["rules"] for role in roles}
    patchers = [role for role in roles if any("patch" in it["verbs"] for it in rules[role])]
    assert patchers == (["release", "approve", "edit"] if has_admission else ["edit"])


@pytest.mark.parametrize(
    ("serve", "address", "url"),
    [
        ({}, "127.0.0.1:8080", "http://127.0.0.1:8080"),
        ({"url": URL, "ingress": {"enabled": True}, "oidc": OIDC}, "0.0.0.0:8080", URL),
        ({"url": URL, "tlsSecret": "tls", "caSecret": "tls"}, "0.0.0.0:8080", URL),
    ],
)
def test_the_server_leaves_loopback_only_with_tls_or_a_proxy(helm, tmp_path, serve, address, url):
    rendered = helm.template(serve=serve)
    pod = pod_of(rendered, "serve")
    given = {name: it.get("value", "secret") for name, it in variables(pod).items()}
    # One folder stands in for every mounted Secret.
    secret = Tls(tmp_path).folder
    shutil.copy(secret / "tls.crt", secret / "ca.crt")
    for mount in pod["containers"][0]["volumeMounts"]:
        if mount["name"].startswith("serve-"):
            given = {
                name: it.replace(mount["mountPath"], str(secret)) for name, it in given.items()
            }
    settings = settings_of(given)
    listening.check(settings)
    assert (settings.server_address, settings.own_server_url) == (address, url)
    assert bool(admitted(rendered, 8080)) == bool(serve)
    if "ingress" in serve:
        ingress = rendered["Ingress", "kubeferry-serve"]["spec"]
        assert ingress["tls"][0]["hosts"] == [ingress["rules"][0]["host"]] == ["ferry.example.com"]
        assert (settings.oidc_client_secret, settings.oidc_groups_claim) == ("secret", "groups")
    if "tlsSecret" in serve:
        assert listening.advertised_ca(settings)
        assert not settings.server_behind_proxy


@pytest.mark.parametrize(
    ("listens", "pod_ip", "address"),
    [("0.0.0.0", "10.1.2.3", "10.1.2.3:8081"), ("::", "fd00::7", "[fd00::7]:8081")],
)
def test_only_the_processes_that_call_members_reach_the_gateway(helm, listens, pod_ip, address):
    rendered = helm.template(listenAddress=listens)
    assert servers_settings(rendered, pod_ip=pod_ip).gateway_address == address
    (peer,) = admitted(rendered, 8081)
    assert list(peer) == ["podSelector"]
    (expression,) = peer["podSelector"]["matchExpressions"]
    pods = {
        name: it["spec"]["template"]
        for (kind, name), it in rendered.items()
        if kind == "Deployment"
    }
    selected = {
        name.removeprefix("kubeferry-")
        for name, pod in pods.items()
        if pod["metadata"]["labels"][expression["key"]] in expression["values"]
    }
    assert selected == {"worker", "watch", "serve"}


@pytest.mark.parametrize(("given", "image"), [("", "ferry:7"), ("mirror/ferry:6",) * 2])
def test_agents_get_the_charts_image_unless_another_is_named(helm, given, image):
    rendered = helm.template(image={"repository": "ferry", "tag": "7"}, agentImage=given)
    assert servers_settings(rendered).agent_image == image


@pytest.mark.parametrize(
    ("kubelet", "address", "has_service"),
    [
        ({}, "", False),
        ({"service": {"type": "LoadBalancer"}}, "", True),
        ({"service": {"clusterIP": "10.96.0.50"}}, "10.96.0.50", True),
        ({"address": "kubelet.example.com"}, "kubelet.example.com", True),
    ],
)
def test_the_kubelet_api_is_off_until_it_has_an_address(helm, kubelet, address, has_service):
    rendered = helm.template(serve={"kubelet": kubelet | {"firstPort": 20000, "ports": 3}})
    settings, ports = servers_settings(rendered), [20000, 20001, 20002]
    assert settings.kubelet_address == address
    assert (settings.kubelet_ports == "20000-20002") == bool(address)
    opened = [port for port in range(19999, 20004) if admitted(rendered, port)]
    assert opened == (ports if address else [])
    service = rendered.get(("Service", "kubeferry-kubelet"), {"spec": {"ports": []}})
    assert [each["port"] for each in service["spec"]["ports"]] == (ports if has_service else [])
    assert "approve" not in str(rendered["ClusterRole", "kubeferry"]["rules"])


def test_the_right_to_approve_is_for_one_signer(helm):
    kubelet = {"address": "10.0.0.9", "signer": "example.com/own", "approveCertificate": True}
    rendered = helm.template(serve={"kubelet": kubelet})
    (rule,) = (
        it for it in rendered["ClusterRole", "kubeferry"]["rules"] if "approve" in it["verbs"]
    )
    assert (
        rule["resourceNames"] == [servers_settings(rendered).kubelet_signer] == ["example.com/own"]
    )


def test_the_server_can_be_left_out(helm):
    rendered = helm.template(serve={"enabled": False, "kubelet": {"address": "10.0.0.9"}})
    assert not {name for _, name in rendered} & {"kubeferry-serve", "kubeferry-kubelet"}
    assert not admitted(rendered, 8081)


def test_an_external_redis_replaces_the_bundled_one(helm):
    rendered = helm.template(redis={"urlSecret": "mine"})
    assert [kind for kind, name in rendered if name == "kubeferry-redis"] == []
    for process in ("worker", "watch", "beat", "serve", "flower"):
        found = variables(pod_of(rendered, process))
        url = found["KUBEFERRY_REDIS_URL"]
        assert url == {"valueFrom": {"secretKeyRef": {"name": "mine", "key": "url"}}}
        reference = found["KUBEFERRY_REDIS_SENTINEL_PASSWORD"]["valueFrom"]["secretKeyRef"]
        assert reference == {"name": "mine", "key": "sentinelPassword", "optional": True}


def test_settings_reach_the_processes_as_they_can_read_them(helm):
    settings = {"KUBEFERRY_TOKEN_SECONDS": 2592000, "KUBEFERRY_AUTO_PEERING": False}
    found = variables(pod_of(helm.template(settings=settings, listenAddress="::"), "worker"))
    values = [found[name]["value"] for name in (*settings, "KUBEFERRY_METRICS_ADDRESS")]
    assert values == ["2592000", "false", "[::]:9090"]


@pytest.mark.parametrize(("listens", "probed"), [("0.0.0.0", "127.0.0.1"), ("::", "::1")])
def test_redis_is_probed_where_it_listens(helm, listens, probed):
    (redis,) = pod_of(helm.template(listenAddress=listens), "redis")["containers"]
    assert redis["command"][1:3] == ["--bind", listens]
    assert redis["livenessProbe"]["exec"]["command"][1:3] == ["-h", probed]


@pytest.mark.parametrize(
    ("flags", "given", "ids"),
    [
        ([], {}, [65532, 65532, 65532]),
        ([OPENSHIFT], {}, [None, None, None]),
        ([OPENSHIFT], {"fsGroup": 1000680000}, [None, None, 1000680000]),
        ([OPENSHIFT], {"runAsUser": 1234}, [1234, 65532, 65532]),
        ([], dict.fromkeys(ID_FIELDS), [None, None, None]),
    ],
)
def test_openshift_chooses_the_ids_unless_the_user_has(helm, flags, given, ids):
    rendered = helm.template(*flags, podSecurityContext=given)
    for process in ("worker", "watch", "beat", "serve", "flower", "redis"):
        context = pod_of(rendered, process)["securityContext"]
        assert [context.pop(field, None) for field in ID_FIELDS] == ids
        assert context == {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}


def test_the_manual_lists_every_metric_and_the_chart_names_no_other():
    def named(*paths):
        text = "".join(path.read_text() for path in paths)
        return {re.sub("_(total|bucket)$", "", each) for each in re.findall(r"kubeferry_\w+", text)}

    declared = (each for each in vars(metrics).values() if isinstance(each, MetricWrapperBase))
    defined = {family.name for each in declared for family in each.describe()}
    assert named(ROOT / "docs/reference/monitoring.md") == defined | {"kubeferry_process_up"}
    assert named(*(path for path in chart.CHART.rglob("*") if path.is_file())) <= defined


def test_the_image_is_built_from_all_that_the_wheel_needs():
    admitted = set(re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE))
    packages = PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    described_by = [PROJECT["project"]["readme"], *PROJECT["project"]["license-files"]]
    assert admitted == {"pyproject.toml", "requirements.lock", *packages, *described_by}
