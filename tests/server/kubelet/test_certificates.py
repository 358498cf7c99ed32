from base64 import b64decode, b64encode
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from kubeferry.clusters.kubelet import signing_request_key
from kubeferry.core.errors import BadInput
from kubeferry.kube.client import Client
from kubeferry.server.kubelet import keypair
from kubeferry.server.kubelet.certificates import ServingCertificate
from tests.support import objects
from tests.support.fleet import HUB_ID, Fleet

API, KIND = "certificates.k8s.io/v1", "CertificateSigningRequest"
REQUEST = objects.manifest(API, KIND, "", signing_request_key("eu", HUB_ID).name)
SECRET = objects.secret("kubeferry-system", "kubeferry-kubelet-eu")
ADDRESS, SIGNER = "10.1.1.1", "example.com/serving"


@pytest.fixture
def fleet(monkeypatch):
    made = Fleet()
    made.eu.kinds[KIND] = API, False
    made.hub.add(objects.namespace("kubeferry-system"))
    made.approved = []
    monkeypatch.setattr(Client, "update_approval", lambda _, __, body: made.approved.append(body))
    return made


def replica(fleet, address=ADDRESS, is_verified=False):
    certificate = ServingCertificate("eu", address, SIGNER)
    certificate.is_verified = is_verified
    certificate.refresh(fleet.snapshot())
    return certificate


def sign(fleet, days_old=0):
    """Issues a certificate that is valid for 90 days."""
    request = x509.load_pem_x509_csr(b64decode(fleet.eu.get(REQUEST)["spec"]["request"]))
    start = datetime.now(UTC) - timedelta(days=days_old)
    names = request.subject, request.subject
    builder = x509.CertificateBuilder(*names, request.public_key(), 1, start, start + timedelta(90))
    certificate = builder.sign(keypair.new_key(), hashes.SHA256())
    pem = b64encode(certificate.public_bytes(serialization.Encoding.PEM)).decode()
    fleet.eu.edit(REQUEST, {"status": {"conditions": [{"type": "Approved"}], "certificate": pem}})
    return certificate, pem


def writes(fleet):
    requests = [*fleet.hub.requests, *fleet.eu.requests]
    fleet.hub.requests.clear()
    fleet.eu.requests.clear()
    return [f"{it.verb} {it.resource[:6]}" for it in requests if it.verb not in ("get", "list")]


def test_nothing_is_requested_for_a_cluster_that_does_not_verify(fleet):
    replica(fleet)
    assert not writes(fleet)


def test_all_replicas_serve_the_issued_certificate_and_then_write_nothing(fleet):
    replica(fleet, is_verified=True), replica(fleet)
    assert writes(fleet) == ["create secret", "create certif"]
    issued, _ = sign(fleet)
    assert replica(fleet).current.chain == (issued,)
    assert writes(fleet) == ["patch secret"]
    fleet.eu.remove(REQUEST)
    assert replica(fleet).current.chain == (issued,)
    assert not writes(fleet)


@pytest.mark.parametrize(
    ("days_old", "address", "is_renewed"),
    [(59, ADDRESS, False), (61, ADDRESS, True), (0, "k.example", True)],
)
def test_a_certificate_is_served_while_it_is_renewed(fleet, days_old, address, is_renewed):
    replica(fleet, is_verified=True)
    sign(fleet), replica(fleet), writes(fleet)
    issued, pem = sign(fleet, days_old)
    fleet.hub.edit(SECRET, {"data": {"tls.crt": pem}})
    assert replica(fleet, address).current.chain == (issued,)
    assert writes(fleet) == (["delete certif", "create certif"] if is_renewed else [])


@pytest.mark.parametrize(
    "change",
    [
        {"request": b64encode(keypair.signing_request(keypair.new_key(), ADDRESS)).decode()},
        {"signerName": "kubernetes.io/kube-apiserver-client"},
        {"usages": ["client auth"]},
    ],
)
def test_someone_elses_request_is_replaced_and_never_approved(fleet, change):
    replica(fleet, is_verified=True)
    planted = fleet.eu.edit(REQUEST, {"spec": change})
    replica(fleet)
    assert planted["spec"] not in [each["spec"] for each in fleet.approved]
    assert fleet.eu.get(REQUEST)["metadata"]["uid"] != planted["metadata"]["uid"]


def test_a_denied_request_stays_denied(fleet):
    replica(fleet, is_verified=True), writes(fleet), fleet.approved.clear()
    fleet.eu.edit(REQUEST, {"status": {"conditions": [{"type": "Denied"}]}})
    replica(fleet)
    assert (writes(fleet), fleet.approved) == ([], [])


def test_an_admins_own_certificate_is_served_and_left_alone(fleet):
    own = keypair.KeyPair.self_signed("k.example")
    entries = {"tls.key": keypair.key_pem(own.key), "tls.crt": own.chain_pem}
    fleet.hub.add(SECRET | {"data": {name: b64encode(it).decode() for name, it in entries.items()}})
    assert replica(fleet, is_verified=True).current.chain == own.chain
    fleet.hub.edit(SECRET, {"data": {"tls.crt": ""}})
    with pytest.raises(BadInput, match="kubeferry-kubelet-eu has no matching"):
        replica(fleet, is_verified=True)
    assert not writes(fleet)
