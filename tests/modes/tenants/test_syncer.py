"""The tenant is `eu`, and its host is the hub."""

from unittest.mock import Mock

import pytest

from kubeferry.core import times
from kubeferry.core.keys import CONFIGMAPS, HUB, NODES, PODS, Key
from kubeferry.modes.tenants.identity import tokens
from kubeferry.modes.tenants.tenancy import ENFORCE, Tenancy
from kubeferry.modes.tenants.types import TenantSpec
from kubeferry.sdk.desired import FullCopy, RenderError, RequeueAfter
from tests.support import objects, tenants
from tests.support.fleet import HUB_ID, Fleet

TENANCY = Tenancy("eu", TenantSpec(cluster="eu"), HUB_ID)


def syncer(**spec):
    fleet, policy = Fleet(), tenants.policy("eu")
    fleet.edit_cluster(spec={"role": "Tenant"})
    fleet.hub.add(policy | {"spec": policy["spec"] | spec})
    return fleet.snapshot().syncers["Tenant/eu"]


@pytest.mark.parametrize(
    ("spec", "gvr", "seconds"),
    [({}, NODES, 120), ({"nodeGraceSeconds": 5}, NODES, 5), ({}, CONFIGMAPS, 0)],
)
def test_a_virtual_node_outlives_its_last_pod_by_two_minutes(spec, gvr, seconds):
    assert syncer(**spec).prune_delay(Key("eu", gvr, "", "worker")) == seconds


@pytest.mark.parametrize(
    ("labels", "is_guarded"),
    [
        pytest.param({}, True, id="as kubeferry made it"),
        pytest.param({ENFORCE: None}, False, id="no level"),
        pytest.param({ENFORCE: "privileged"}, False, id="another level"),
        pytest.param({"kubeferry.dev/tenant": "other"}, False, id="another tenant's"),
    ],
)
def test_a_pod_is_copied_only_into_a_namespace_that_enforces_pod_security(labels, is_guarded):
    labels = {"kubeferry.dev/hub": HUB_ID, **TENANCY.labels, ENFORCE: "baseline", **labels}
    home = objects.namespace(
        TENANCY.namespace("shop"), labels={name: value for name, value in labels.items() if value}
    )
    pod = objects.pod("shop", metadata={"uid": "1"}) | {"status": {"phase": "Pending"}}
    found = {("eu", "web"): pod, (HUB, home["metadata"]["name"]): home}
    read = Mock(side_effect=lambda key: found.get((key.cluster, key.name)))
    read.shared = read
    tenant = syncer(apiServer="https://127.0.0.1:6443")
    desired = list(tenant.desired(Key("eu", PODS, "shop", "web"), read))
    if is_guarded:
        assert [type(each) for each in desired] == [FullCopy]
    else:
        assert [type(each) for each in desired] == [RenderError, RequeueAfter]
        assert desired[0].reason == "NamespaceNotGuarded"


@pytest.mark.parametrize(
    ("is_new", "phase", "reads"),
    [(True, "Pending", 0), (True, "Running", 1), (False, "Pending", 1)],
)
def test_a_new_pods_token_secret_is_not_looked_for(is_new, phase, reads):
    volume = {"name": "api", "projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}}
    pod = objects.pod("shop", metadata={"uid": "1"}, volumes=[volume]) | {
        "status": {"phase": phase}
    }
    read = Mock(return_value=None, is_new=is_new)
    read.token.return_value = {"token": "secret", "expirationTimestamp": times.now(3600)}
    secret, _ = tokens(TENANCY, Key("eu", PODS, "shop", "web"), pod, read)
    assert secret.body["data"].keys() == {"api.0"}
    assert read.call_count == reads
