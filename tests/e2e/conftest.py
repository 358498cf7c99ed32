"""One sandbox and one installation serve all end-to-end tests.

`hub` and `eu` run the controller manager, and `hub` the scheduler. `us` is reached through a proxy
that can hang. `spare` is not joined.
"""

import itertools
import json
from contextlib import contextmanager

import pytest

from kubeferry.sandbox.sandbox import ClusterPlan, Sandbox
from tests.support import objects
from tests.support.installation import Installation
from tests.support.kube import Kube
from tests.support.proxy import Proxy
from tests.support.server import Served

AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [{"level": "Metadata", "userGroups": ["system:serviceaccounts"]}],
}
POLICY_KINDS = ("Propagation", "ClusterPropagation", "Replication", "Reflection")

_numbers = itertools.count()


def pytest_collection_modifyitems(items):
    """Those with a sandbox of their own go first, as the shared one takes much CPU even idle."""
    first = ("tests/e2e/releases/", "tests/e2e/test_edge.py")
    items.sort(key=lambda item: not item.nodeid.startswith(first))


@pytest.fixture(scope="session")
def audited(tmp_path_factory):
    """Makes the plan of a cluster whose `writes` can be read."""
    policy = tmp_path_factory.mktemp("audit") / "policy.json"
    policy.write_text(json.dumps(AUDIT_POLICY))

    def plan(name, *more_flags, **controllers):
        flags = (f"--audit-policy-file={policy}", f"--audit-log-path={name}.audit", *more_flags)
        return ClusterPlan(name, api_server_flags=flags, **controllers)

    return plan


@pytest.fixture(scope="session")
def sandbox(audited):
    hub = audited("hub", controller_manager=True, scheduler=True, own_ca=True)
    eu = audited("eu", controller_manager=True, own_ca=True)
    plans = [hub, eu, audited("us"), audited("spare", own_ca=True)]
    with Sandbox(plans) as running:
        yield running


def _cluster(name):
    return pytest.fixture(scope="session", name=name)(lambda sandbox: Kube(sandbox, name))


hub, eu, us, spare = map(_cluster, ("hub", "eu", "us", "spare"))


@pytest.fixture(scope="session")
def proxy(us):
    running = Proxy(us.client.kubeconfig.server)
    yield running
    running.close()


@pytest.fixture(scope="session")
def installation(sandbox, hub, proxy):
    installed = Installation(sandbox, hub)
    installed.start("watch", "worker", "flower")
    installed.cli("join", "eu", "--member-context=eu", "--label=env=prod", "--label=region=eu")
    installed.cli("join", "us", "--member-context=us", "--label=env=prod", "--server", proxy.url)
    for name in ("eu", "us"):
        installed.edit(objects.remote_cluster(name), health={"intervalSeconds": 2})
    installed.cli("status", "--wait")
    return installed


@pytest.fixture(scope="session")
def served(installation):
    return Served(installation)


@pytest.fixture
def ferry(installation):
    """The installation. After the test, edits to members are undone and policies are deleted."""
    logged = {name: len(installation.logs(name)) for name in ("watch", "worker")}
    with installation.restoring(*map(objects.remote_cluster, ("eu", "us"))):
        yield installation
    news = "".join(installation.logs(name)[start:] for name, start in logged.items())
    print(news)
    installation.remove_policies(POLICY_KINDS)
    for name in ("eu", "us"):
        installation.reports(objects.remote_cluster(name), "Reachable")
    assert "Traceback" not in news


@pytest.fixture
def ns(hub):
    name = f"test-{next(_numbers)}"
    hub.create(objects.namespace(name))
    return name


@pytest.fixture
def group(ferry, ns):
    """An API group for this test's own CRDs."""
    name = f"{ns}.example.com"
    ferry.grant(name, [name])
    return name


@pytest.fixture
def third(ferry, spare):
    """`spare`, joined as `third` for this test."""
    ferry.cli("join", "third", "--member-context=spare")
    registration = objects.remote_cluster("third")
    ferry.reports(registration, "Reachable")
    yield registration
    if ferry.hub.get(registration) or ferry.hub.get(objects.secret("kubeferry-system", "third")):
        ferry.cli("unjoin", "third", "--force")


@pytest.fixture
def quiet(ferry, hub, eu, us):
    """Asserts that kubeferry writes nothing to these clusters, even in a full resync.

    With `about`, only paths that contain it count. Use it where a policy outlives the test.
    """

    @contextmanager
    def asserting(*clusters, about=""):
        clusters = clusters or (hub, eu, us)
        ferry.resync()
        ferry.await_searches()
        before = [len(cluster.writes()) for cluster in clusters]
        yield
        ferry.resync()
        written = [
            cluster.writes()[start:] for cluster, start in zip(clusters, before, strict=True)
        ]
        assert not [(verb, path) for each in written for verb, path in each if about in path]

    return asserting


@pytest.fixture
def forget(ferry):
    """Flush Redis, and wait until every copy has been compared afresh."""

    def flush():
        ferry.redis.flushdb()
        ferry.resync()

    return flush
