"""Socket settings and error messages for connections that Python makes itself, without libcurl."""

import os
import socket
import ssl
from functools import lru_cache

#: macOS calls this option TCP_KEEPALIVE.
TCP_KEEPIDLE: int = getattr(socket, "TCP_KEEPIDLE", None) or vars(socket)["TCP_KEEPALIVE"]


@lru_cache(maxsize=4)
def verifying_context(ca: str) -> ssl.SSLContext:
    """Trusts only these CAs in PEM, or the system's if there are none. Raises SSLError."""
    context = ssl.create_default_context(cadata=ca.encode("ascii", "replace").decode() or None)
    # Accept what libcurl and kubectl accept, on every version of Python.
    context.verify_flags = ssl.VERIFY_X509_TRUSTED_FIRST | ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


def describe(error: OSError) -> str:
    """Describes a failure to connect, in words that do not vary between retries."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message.rstrip('.')})"
    if isinstance(error, ssl.SSLError):
        return "TLS failed (no handshake)"
    if isinstance(error, socket.gaierror):
        return "the name is not known"
    if isinstance(error, TimeoutError):
        return "no answer in time"
    return os.strerror(error.errno).lower() if error.errno else "no connection"
