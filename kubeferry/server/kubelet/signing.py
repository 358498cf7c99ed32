"""Asks a cluster's signer for a serving certificate."""

import logging
from base64 import b64decode, b64encode
from contextlib import suppress
from datetime import UTC, datetime

from kubeferry.clusters.hub import new_object
from kubeferry.clusters.kubelet import signing_request_key
from kubeferry.core.keys import Key, Object
from kubeferry.kube.client import Client
from kubeferry.kube.errors import Conflict, Forbidden
from kubeferry.server.kubelet import keypair
from kubeferry.server.kubelet.keypair import KeyPair, PrivateKey

log = logging.getLogger(__name__)

_USAGES = ["digital signature", "key encipherment", "server auth"]
_APPROVED = {"type": "Approved", "status": "True", "reason": "KubeferryKubeletAPI"}


def request_certificate(
    client: Client, hub_id: str, key: PrivateKey, address: str, signer: str
) -> KeyPair | None:
    """Takes the request one step further. Returns the certificate once it has been issued."""
    name = signing_request_key(client.name, hub_id)
    # A conflict means that another replica has just taken the same step.
    with suppress(Conflict):
        request = client.get(name)
        if request and _is_own(request["spec"], key, address, signer):
            issued = KeyPair.load(key, b64decode(request.get("status", {}).get("certificate", "")))
            if issued is None:
                _approve(client, name, request)
                return None
            if not issued.is_due(datetime.now(UTC)):
                return issued
        if request:
            client.delete(name, {"uid": request["metadata"]["uid"]})
        pem = b64encode(keypair.signing_request(key, address)).decode()
        spec = {"request": pem, "signerName": signer, "usages": _USAGES}
        request = client.create(name, new_object(name, "CertificateSigningRequest", spec=spec))
        if not _approve(client, name, request):
            advice = f"run `kubectl certificate approve {name.name}` there"
            log.warning("the kubelet API needs a certificate from %s; %s", client.name, advice)
    return None


def _is_own(spec: Object, key: PrivateKey, address: str, signer: str) -> bool:
    """Anyone could have made a request of that name, and kubeferry must not approve theirs."""
    is_for_key = keypair.is_signing_request_of(b64decode(spec["request"]), key, address)
    return is_for_key and (spec["signerName"], spec["usages"]) == (signer, _USAGES)


def _approve(client: Client, name: Key, request: Object) -> bool:
    """Works only where an admin has granted kubeferry `approve`. Leaves a decision as it is."""
    if not request.get("status", {}).get("conditions"):
        with suppress(Forbidden):
            client.update_approval(name, request | {"status": {"conditions": [_APPROVED]}})
            return True
    return False
