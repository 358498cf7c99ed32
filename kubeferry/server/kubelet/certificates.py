"""The certificate that one cluster's API server is shown.

Most API servers do not verify kubelets, and get a self-signed certificate. When one refuses that, a
key is stored in a Secret on the hub, and the cluster is asked to sign it. All replicas then serve
what that Secret holds. A Secret that kubeferry did not create is served, and never changed.
"""

from contextlib import suppress
from datetime import UTC, datetime

from kubeferry.apis import marks
from kubeferry.clusters.hub import new_object
from kubeferry.clusters.identity import owned_by
from kubeferry.clusters.kubelet import ISSUED_FOR, certificate_secret
from kubeferry.core.errors import BadInput
from kubeferry.core.keys import HUB, Object
from kubeferry.core.secret_data import as_data, entries_of
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.kube.client import unchanged
from kubeferry.kube.errors import Conflict
from kubeferry.server.kubelet.keypair import KeyPair, key_pem, load_key, new_key
from kubeferry.server.kubelet.signing import request_certificate


class ServingCertificate:
    def __init__(self, cluster: str, address: str, signer: str) -> None:
        self._cluster, self._address, self._signer = cluster, address, signer
        self._secret = certificate_secret(cluster)
        self.current = self._self_signed = KeyPair.self_signed(address)
        #: Set once a caller has refused the certificate.
        self.is_verified = False

    def refresh(self, snapshot: Snapshot) -> None:
        hub = snapshot.clients.hub
        secret = hub.get(self._secret) or (self._create(snapshot) if self.is_verified else None)
        if secret is None:
            self.current = self._self_signed
            return
        entries, issued_for = entries_of(secret), marks.annotations(secret).get(ISSUED_FOR)
        key = load_key(entries.get("tls.key", "").encode())
        stored = KeyPair.load(key, entries.get("tls.crt", "").encode()) if key else None
        self.current = stored or self._self_signed
        if key is None or (issued_for is None and stored is None):
            raise BadInput(f"Secret {self._secret.path} has no matching tls.crt and tls.key")
        is_good = stored and issued_for == self._address and not stored.is_due(datetime.now(UTC))
        if issued_for is None or is_good:
            return
        client = snapshot.clients.of(self._cluster)
        if issued := request_certificate(client, snapshot.hub.id, key, self._address, self._signer):
            metadata = {**unchanged(secret), "annotations": {ISSUED_FOR: self._address}}
            data = as_data({"tls.crt": issued.chain_pem.decode()})
            with suppress(Conflict):
                hub.patch(self._secret, {"metadata": metadata, "data": data})
            self.current = issued

    def _create(self, snapshot: Snapshot) -> Object | None:
        data = as_data({"tls.key": key_pem(new_key()).decode(), "tls.crt": ""})
        secret = new_object(self._secret, "Secret", type="kubernetes.io/tls", data=data)
        secret["metadata"]["annotations"] = {ISSUED_FOR: ""}
        if self._cluster != HUB:
            secret["metadata"] |= owned_by(snapshot.clusters[self._cluster].obj)
        with suppress(Conflict):
            return snapshot.clients.hub.create(self._secret, secret)
        return snapshot.clients.hub.get(self._secret)
