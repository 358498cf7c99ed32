"""One port's TLS: the calling cluster's client CA, and the certificate that it is shown."""

import logging
import math
import secrets
import socket
import ssl
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from cryptography import x509

from kubeferry.clusters.kubelet import client_ca
from kubeferry.core.errors import KubeferryError
from kubeferry.engine.snapshot.snapshot import Snapshot
from kubeferry.server.kubelet.certificates import ServingCertificate
from kubeferry.server.kubelet.keypair import KeyPair, key_pem
from kubeferry.server.reviews import User
from kubeferry.telemetry.logs import Outage

log = logging.getLogger(__name__)

#: The clusters are read again when someone connects, but no more often than this.
_FRESH_SECONDS = 2
#: This is for renewals. Kubernetes deletes a request an hour after its certificate was issued.
_AT_REST_SECONDS = 600
# The alerts of a caller that does not trust the serving certificate.
_DISTRUST = ("ALERT_BAD_CERTIFICATE", "ALERT_UNKNOWN_CA", "ALERT_CERTIFICATE_EXPIRED")


class Tls:
    def __init__(
        self,
        cluster: str,
        snapshot: Callable[[], Snapshot],
        certificate: ServingCertificate,
        record_client_ca: Callable[[str], None],
    ) -> None:
        self._cluster, self._snapshot, self._certificate = cluster, snapshot, certificate
        self._record_client_ca, self._has_recorded = record_client_ca, False
        self._refreshing = threading.Lock()
        self._refreshed_at = -math.inf
        #: Set once the first attempt to read the clusters has ended.
        self.has_tried = threading.Event()
        self._inputs = b"", ""
        self._context = _context(certificate.current, authority="")
        self._upkeep = Outage(log, f"the kubelet API for {cluster}")
        self._last_failure = ""

    def accept(self, connection: socket.socket) -> ssl.SSLSocket:
        """Raises OSError if the handshake fails."""
        self._refresh()
        try:
            return self._context.wrap_socket(connection, server_side=True)
        except ssl.SSLCertVerificationError as error:
            self._warn(f"a client certificate is refused ({error.verify_message})")
            raise
        except ssl.SSLError as error:
            if (error.reason or "").endswith(_DISTRUST):
                self._warn("a caller does not trust the serving certificate")
                if not self._certificate.is_verified:
                    self._certificate.is_verified = True
                    self._refresh(force=True)
            raise

    def keep_fresh(self, closed: threading.Event) -> None:
        while not closed.is_set():
            self._refresh()
            self.has_tried.set()
            # Until a new tenant's CA is recorded, the other ports cannot know that they share it.
            closed.wait(_AT_REST_SECONDS if self._has_recorded else _FRESH_SECONDS)

    def _refresh(self, force: bool = False) -> None:
        """Unless forced, it does not wait for another thread, which a dead cluster can hold up."""
        is_due = force or time.monotonic() > self._refreshed_at + _FRESH_SECONDS
        if is_due and self._refreshing.acquire(blocking=force):
            try:
                self._load()
                self._upkeep.ended()
            except (KubeferryError, OSError) as error:
                self._upkeep.failed(error)
            finally:
                self._refreshed_at = time.monotonic()
                self._refreshing.release()

    def _load(self) -> None:
        snapshot = self._snapshot()
        authority = client_ca(snapshot.clients.of(self._cluster))
        self._record_client_ca(authority)
        self._has_recorded = True
        try:
            self._certificate.refresh(snapshot)
        finally:
            # A renewal that fails must not keep the client CA from being used.
            if (inputs := (self._certificate.current.chain_pem, authority)) != self._inputs:
                self._context, self._inputs = _context(self._certificate.current, authority), inputs

    def _warn(self, failure: str) -> None:
        if failure != self._last_failure:
            self._last_failure = failure
            log.warning("the kubelet API for %s: %s; run `kubeferry check`", self._cluster, failure)


def user_of(connection: ssl.SSLSocket) -> User | None:
    """Returns the user in the verified client certificate, as Kubernetes reads it."""
    if not (encoded := connection.getpeercert(binary_form=True)):
        return None
    with suppress(ValueError, IndexError):
        values = x509.load_der_x509_certificate(encoded).subject.get_attributes_for_oid
        name = str(values(x509.NameOID.COMMON_NAME)[-1].value)
        groups = (str(each.value) for each in values(x509.NameOID.ORGANIZATION_NAME))
        return User(name, (*groups, "system:authenticated"))
    return None


def _context(pair: KeyPair, authority: str) -> ssl.SSLContext:
    # Unlike the default context, this one does not trust the system's CAs.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    # A caller without a certificate is refused after the handshake, when it can be told why.
    context.verify_mode = ssl.CERT_OPTIONAL
    # As in Kubernetes, the client CA may be an intermediate one.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    # A resumed session would skip the check of a certificate that has since expired.
    context.options |= ssl.OP_NO_TICKET
    context.num_tickets = 0
    # Without a usable CA, every certificate is refused.
    with suppress(ssl.SSLError, ValueError, TypeError):
        context.load_verify_locations(cadata=authority)
    # The ssl module loads a key only from a file, so the key is encrypted there.
    password = secrets.token_hex().encode()
    with tempfile.NamedTemporaryFile() as file:
        file.write(key_pem(pair.key, password) + pair.chain_pem)
        file.flush()
        context.load_cert_chain(file.name, password=password)
    return context
