"""Tenants on the hub, which runs the scheduler. Only `team-a` has a controller manager.

`team-a` is as in the example file, with DNS, isolation and a quota. `team-b` has none of those.
"""

from contextlib import ExitStack

import pytest
import yaml

from tests.support import kubelet, tenants
from tests.support.examples import EXAMPLES
from tests.support.objects import manifest, namespace
from tests.support.tenants import ENFORCE, TAINT, Tenant, policy


@pytest.fixture(scope="package")
def both(installation, sandbox, hub, audited):
    verifying = "--kubelet-certificate-authority=team-a-ca.crt"
    team_a = audited("team-a", verifying, controller_manager=True, own_ca=True)
    plans = team_a, audited("team-b", own_ca=True)
    with sandbox.extra_clusters(*plans, audited("team-c")), ExitStack() as cleanup:
        installation.grant("tenants", ["node.k8s.io"])
        for plan in plans:
            installation.cli("join", plan.name, "--member-context", plan.name, "--role=tenant")
            cleanup.callback(tenants.unjoin, installation, plan.name)
        hub.patch(policy("team-a"), yaml.safe_load((EXAMPLES / "tenant.yaml").read_text()))
        installation.edit(policy("team-a"), nodeGraceSeconds=2)
        installation.edit(policy("team-b"), allowedTolerations=["tenants"])
        for plan in plans:
            installation.reports(policy(plan.name), "Synced")
        yield [Tenant(sandbox, plan.name, hub) for plan in plans]


@pytest.fixture
def a(ferry, both, ns):
    both[0].create(namespace(ns, labels={"team": "a", ENFORCE: "privileged"}))
    both[0].awaits(manifest("v1", "ServiceAccount", ns, "default"))
    with ferry.restoring(policy("team-a")):
        yield both[0]
    both[0].delete_pods(ns)


@pytest.fixture
def b(ferry, both, ns):
    both[1].create(namespace(ns))
    both[1].create(manifest("v1", "ServiceAccount", ns, "default"))
    with ferry.restoring(policy("team-b")):
        yield both[1]
    both[1].delete_pods(ns)


@pytest.fixture
def c(ferry, sandbox, hub, both, ns):
    """A tenant for this test alone."""
    ferry.cli("join", "team-c", "--member-context=team-c", "--role=tenant")
    ferry.edit(policy("team-c"), allowedTolerations=["tenants"])
    ferry.reports(policy("team-c"), "Synced")
    tenant = Tenant(sandbox, "team-c", hub)
    tenant.create(namespace(ns))
    tenant.create(manifest("v1", "ServiceAccount", ns, "default"))
    yield tenant
    tenants.unjoin(ferry, "team-c")


@pytest.fixture
def node(ferry, hub, both, ns):
    with kubelet.ready_node(hub, f"{ns}-node", taints=[TAINT], home=ns) as made:
        yield made
    # A virtual Node would otherwise be pruned two minutes later, during another test.
    ferry.resync()
    for tenant in both:
        tenant.delete(made)
