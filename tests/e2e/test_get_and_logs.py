"""`get` and `logs` through the credentials that `join` made. The tests serve the kubelets' logs."""

import json
import subprocess
from dataclasses import replace

import pytest
import yaml

from kubeferry.cli.terminal import STEERING
from kubeferry.clusters.credentials import encoded
from kubeferry.core.ports import free_port
from tests.support import objects
from tests.support.installation import KUBEFERRY, RBAC
from tests.support.log_server import log_server
from tests.support.objects import container, manifest, namespace

HOSTILE = "a\x1b]0;title\x07b\x9b2Jc\u202ed\re"
NODE = "with-logs"
WEB = {"app": "web"}


@pytest.fixture
def run(ferry, eu, us, ns):
    """Runs a command in the test's namespace, which both members have. It is given no Redis."""
    for member in (eu, us):
        member.create(namespace(ns))
    away = f"--redis-url=redis://127.0.0.1:{free_port()}"
    return lambda *words, expect=0: ferry.cli(*words, "-n", ns, away, expect=expect)


@pytest.fixture
def kubelets(sandbox, eu, us):
    with log_server(sandbox) as server, server.node(eu, NODE), server.node(us, NODE):
        yield server


def start(member, ns, name, labels=WEB, node=NODE, **spec):
    if not member.get(account := manifest("v1", "ServiceAccount", ns, "app")):
        member.create(account)
    member.create(objects.pod(ns, name, labels, nodeName=node, serviceAccountName="app", **spec))


def cells(result):
    return [line.split() for line in result.stdout.splitlines()]


def test_get_joins_the_members_tables(ferry, run, eu, us, ns):
    eu.create(objects.deployment(ns, replicas=0))
    us.label(us.create(objects.deployment(ns, replicas=3)), tier="front")
    us.create(objects.deployment(ns, "db"))

    heading, *rows = cells(run("get", "deploy"))
    assert heading == ["CLUSTER", "NAME", "READY", "UP-TO-DATE", "AVAILABLE", "AGE"]
    expected = [["eu", "web", "0/0"], ["us", "db", "0/1"], ["us", "web", "0/3"]]
    assert [row[:3] for row in rows] == expected
    for words, shown in (
        (["deploy", "db"], ["us db"]),
        (["deployments.apps/web"], ["eu web", "us web"]),
        (["deploy", "--cluster=eu"], ["eu web"]),
        (["deploy", "-l", "tier in (front,back)"], ["us web"]),
        (["ns", ns], [f"eu {ns}", f"us {ns}"]),
        (["jobs"], []),
    ):
        assert [" ".join(row[:2]) for row in cells(run("get", *words))[1:]] == shown
    assert ["us", ns, "db"] in [row[:3] for row in cells(ferry.cli("get", "deploy", "-A"))]

    for words, cause in (
        (["deploy", "none"], "there is no deploy/none on any member"),
        (["nonsense"], "there is no type 'nonsense' on any member"),
        (["deploy", "--cluster=mars"], "there is no RemoteCluster 'mars'"),
        (["deploy", "-A"], "only one of"),
    ):
        assert cause in json.loads(run("get", *words, "-ojson", expect=1).stdout)["error"]
    assert "unable to parse" in run("get", "deploy", "-l", "a in in", expect=1).stderr


def test_get_masks_secrets_and_a_members_text_steers_nothing(run, eu, us, ns):
    secret = objects.secret(ns, values={"password": "hunter2!"})
    applied = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(secret)}
    eu.annotate(eu.create(secret), applied)
    for form in ("json", "yaml"):
        text = run("get", "secret", "creds", "-o", form).stdout
        assert secret["data"]["password"] not in text
        (item,) = yaml.safe_load(text)["items"]
        assert (item["cluster"], item["object"]["data"]) == ("eu", {"password": "***"})

    definition = objects.crd(f"{ns}.example.com", "Note")
    column = {"name": "Te\x1b[2Jxt", "type": "string", "jsonPath": ".spec.text"}
    definition["spec"]["versions"][0]["additionalPrinterColumns"] = [column]
    us.serves(definition)
    us.create(manifest(f"{ns}.example.com/v1", "Note", ns, "note", spec={"text": HOSTILE}))
    table, document = run("get", "notes"), run("get", "notes", "-ojson")
    assert r"a\x1b]0;title\x07b\x9b2Jc\u202ed e" in table.stdout
    assert "not served on eu" in table.stderr
    assert json.loads(document.stdout)["items"][0]["object"]["spec"]["text"] == HOSTILE
    assert not STEERING.search(table.stdout + document.stdout)
    us.delete(definition)


def test_logs_come_from_the_pods_that_a_workload_selects(run, kubelets, eu, us, ns):
    two = [container("proxy"), container()]
    default = {"annotations": {"kubectl.kubernetes.io/default-container": "web"}}
    workload = objects.deployment(ns, replicas=0, paused=True)
    no_canary = {"key": "canary", "operator": "DoesNotExist"}
    workload["spec"]["selector"]["matchExpressions"] = [no_canary]
    for member in (eu, us):
        member.create(workload)
        start(member, ns, "one", containers=two, metadata=default)
    start(us, ns, "other", {"app": "db"})
    start(us, ns, "canary", WEB | {"canary": "yes"})
    start(us, ns, "unscheduled", node=None)
    us.create(objects.service(ns, selector={"app": "db"}))
    us.create(objects.deployment(ns, "idle"))

    def lines(*words):
        return sorted(run("logs", *words).stdout.splitlines())

    assert lines("deploy/web") == [
        f"[{name}/one] {line}" for name in ("eu", "us") for line in ("first", f"web of {ns}/one")
    ]
    assert lines("deploy/web", "--cluster=eu", "-cproxy", "--tail=1") == [
        f"[eu/one] proxy of {ns}/one"
    ]
    assert lines("svc/web", "--tail=1") == lines("other", "--tail=1") != []
    assert lines("pod/one", "--tail=0", "-p", "--timestamps") == []
    assert kubelets.queries[-1] == {"tailLines": "0", "previous": "true", "timestamps": "true"}
    for words, cause in (
        (["deploy/none"], f"there is no deploy/none in namespace {ns} on any cluster"),
        (["deploy/idle"], "has no Pod that runs"),
        (["sa/app"], "has no selector of Pods"),
        (["pod/other", "-cnone"], "container none is not valid for pod other"),
        (["pod/one", "-f"], "only one of -f and -o"),
    ):
        failed = run("logs", *words, "-ojson", expect=1)
        assert cause in failed.stderr
        assert json.loads(failed.stdout)["error"]


def test_a_log_is_masked_and_steers_nothing(run, kubelets, us, ns):
    us.create(objects.secret(ns, values={"password": "hunter2!", "debug": "true"}))
    start(us, ns, "web", containers=[container(envFrom=[{"secretRef": {"name": "creds"}}])])
    kubelets.logs["web"] = f"{HOSTILE}\n\x1b[31mtrue\x1b[0m hunter2!\r\n".encode() + b"\xff cut"
    assert run("logs", "pod/web").stdout.split("\n") == [
        r"[us/web] a\x1b]0;title\x07b\x9b2Jc\u202ed\re",
        "[us/web] true ***",
        r"[us/web] \xff cut",
        "",
    ]
    text = run("logs", "pod/web", "-oyaml").stdout
    assert yaml.safe_load(text)["pods"][0]["lines"][0] == HOSTILE
    assert not STEERING.search(text)


def test_a_member_that_hangs_is_named_and_delays_no_other(ferry, run, kubelets, proxy, eu, ns):
    start(eu, ns, "web")
    hurry = "--request-timeout-seconds=2"
    command = [*KUBEFERRY, "logs", "pod/web", "-n", ns, "-f", "--tail=1", hurry]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with proxy.hanging(), subprocess.Popen(command, env=ferry.environment, **pipes) as following:
        try:
            assert following.stdout.readline() == f"[eu/web] web of {ns}/web\n"
            assert following.stdout.readline().startswith("us: cannot reach us")
            report = json.loads(run("get", "pods", "-ojson", hurry, expect=1).stdout)
        finally:
            # By now, the followed log has been silent for longer than a request may take.
            kubelets.goes_on.set()
        assert following.stdout.readline() == "[eu/web] last\n"
        assert following.wait() == 1
    assert [each["cluster"] for each in report["items"]] == ["eu"]
    assert [(each["cluster"], each["reason"]) for each in report["failures"]] == [
        ("us", "Unreachable")
    ]


def test_a_reflected_pod_is_followed_to_its_copy(ferry, run, kubelets, hub, eu, ns):
    ferry.place(objects.reflection(ns, ns, pods=True))
    hub.awaits(manifest("v1", "ServiceAccount", ns, "default"))
    hub.create(objects.service(ns))
    tolerations = [{"key": "kubeferry.dev/virtual-node", "operator": "Exists"}]
    source = hub.create(
        objects.pod(ns, "far", WEB, nodeName="kubeferry-eu", tolerations=tolerations)
    )
    copy = eu.awaits(objects.moved(source, f"{ns}-home"))
    eu.client.bind(eu.key(copy), {}, NODE)
    line = f"[eu/{ns}-home/far] web of {ns}-home/far\n"
    for words in (["pod/far"], ["svc/web"], ["far", "--cluster=eu"], ["far", "--cluster=hub"]):
        assert run("logs", *words, "--tail=1").stdout == line
    assert "on us" in run("logs", "far", "--cluster=us", expect=1).stderr
    hub.delete(source, grace=0)
    eu.delete(copy, grace=0)


def test_credentials_that_may_not_read_logs_are_told_what_they_lack(ferry, third, hub, spare, ns):
    spare.create(namespace(ns))
    start(spare, ns, "web")
    rules = [{"apiGroups": [""], "resources": ["pods", "namespaces"], "verbs": ["get", "list"]}]
    spare.create(manifest(RBAC, "ClusterRole", "", ns, rules=rules))
    grant = {
        "roleRef": {"kind": "ClusterRole", "name": ns},
        "subjects": [{"kind": "ServiceAccount", "namespace": ns, "name": "app"}],
    }
    spare.create(manifest(RBAC, "ClusterRoleBinding", "", ns, **grant))
    token = spare.client.request_token(spare.key(manifest("v1", "ServiceAccount", ns, "app")), 600)
    narrow = replace(ferry.stored("third"), user={"token": token["token"]})
    secret = hub.get(objects.secret("kubeferry-system", "third"))
    hub.patch(secret, {"data": {"kubeconfig": encoded(narrow)}})
    try:
        failed = ferry.cli("logs", "web", "-n", ns, "--cluster=third", expect=1)
        assert "grant `get` on pods/log there" in failed.stderr
    finally:
        hub.patch(secret, {"data": secret["data"]})
