"""`eu` is a tenant on the hub, and the hub reflects Pods to `us`."""

import pytest

from kubeferry.clusters.kubelet import ISSUED_FOR, signing_request_key
from kubeferry.core.errors import KubeferryError
from kubeferry.fleet import kubelet_check
from tests.support import objects, tenants
from tests.support.fleet import HUB_ID, Fleet
from tests.support.kubelet_api import CONFIG

CLIENT_CA = objects.configmap("kube-system", "extension-apiserver-authentication")
API, KIND = "certificates.k8s.io/v1", "CertificateSigningRequest"


def authority(*bodies):
    pem = "".join(
        f"-----BEGIN CERTIFICATE-----\n{it}\n-----END CERTIFICATE-----\n" for it in bodies
    )
    return {"data": {"client-ca-file": pem}}


@pytest.fixture
def fleet(monkeypatch):
    made = Fleet()
    made.edit_cluster(spec={"role": "Tenant"})
    made.hub.add(tenants.policy("eu"))
    made.hub.add(objects.reflection("burst", "shop", cluster="us", pods=True, resources=[]))
    made.hub.add(CONFIG | {"data": {"address": "10.1.1.1", "ports": "hub: 1\neu: 2\n"}})
    for cluster in (made.hub, made.eu):
        cluster.add(CLIENT_CA | authority(cluster.name))
        cluster.kinds |= {"Node": ("v1", False), KIND: (API, False)}
    monkeypatch.setattr(kubelet_check, "lacking", lambda *_: [])
    return made


def verdict(fleet):
    try:
        return kubelet_check.KubeletCheck(fleet.snapshot()).cluster("eu")
    except KubeferryError as error:
        return f"failed: {error}"


def test_without_a_pod_it_does_not_claim_that_calls_work(fleet):
    assert kubelet_check.KubeletCheck(fleet.snapshot()).callers == {"eu": {"hub"}, "hub": {"us"}}
    assert verdict(fleet) == "it is offered at 10.1.1.1, port 2, but no Pod runs yet to try it on"


@pytest.mark.parametrize(
    ("bodies", "expected"),
    [((), "it publishes no client CA"), (("eu", "hub"), "it has the same client CA as hub")],
)
def test_each_cluster_needs_a_client_ca_of_its_own(fleet, bodies, expected):
    fleet.eu.edit(CLIENT_CA, authority(*bodies))
    assert verdict(fleet).startswith(f"failed: {expected}")


def test_a_tenant_without_a_port(fleet):
    fleet.hub.edit(CONFIG, {"data": {"ports": "hub: 1\n"}})
    assert verdict(fleet).startswith("failed: it has no port")


def test_a_missing_right_is_named(fleet, monkeypatch):
    monkeypatch.setattr(kubelet_check, "lacking", lambda _, needed: sorted(needed))
    assert "may not create subjectaccessreviews on eu" in verdict(fleet)


def test_a_renewal_that_waits_for_approval_fails_before_the_certificate_expires(fleet):
    name, issued = signing_request_key("eu", HUB_ID).name, {"annotations": {ISSUED_FOR: "10.1.1.1"}}
    fleet.hub.add(objects.secret("kubeferry-system", "kubeferry-kubelet-eu", metadata=issued))
    assert not verdict(fleet).startswith("failed")
    fleet.eu.add(objects.manifest(API, KIND, "", name, status={}))
    assert verdict(fleet).endswith(f"run `kubectl certificate approve {name}` there")
