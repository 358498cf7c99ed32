"""Turns a kubeconfig's TLS fields into libcurl options. Keys stay in memory."""

import base64
import re
import ssl
from contextlib import suppress
from functools import cache
from pathlib import Path

import pycurl

from kubeferry.core.keys import Object
from kubeferry.kube.errors import BadField

#: libcurl's options and their values. None turns off what the library has by default.
Options = dict[int, object]

_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]+")


def trust_options(cluster: Object, has_https_proxy: bool) -> Options:
    """Returns the options for verifying the server, and the proxy if it speaks TLS."""
    if cluster.get("insecure-skip-tls-verify"):
        checks = (pycurl.SSL_VERIFYPEER, pycurl.SSL_VERIFYHOST)
        proxy_checks = (pycurl.PROXY_SSL_VERIFYPEER, pycurl.PROXY_SSL_VERIFYHOST)
        return dict.fromkeys((*checks, *proxy_checks), 0)
    authority = pem(cluster, "certificate-authority", b"CERTIFICATE")
    system = ssl.get_default_verify_paths()
    options: Options
    if authority:
        # Trust only the cluster's CA, and not the system's.
        options = {pycurl.CAINFO: None, pycurl.CAPATH: None, pycurl.CAINFO_BLOB: authority}
    elif system.cafile or system.capath:
        bundle = _bundle_if_needed(system.cafile, system.capath)
        options = {pycurl.CAINFO: bundle, pycurl.CAPATH: system.capath}
    else:
        options = {}
    if has_https_proxy:
        options[pycurl.PROXY_CAPATH] = system.capath
        bundle = _bundle_if_needed(system.cafile, system.capath)
        if trusted := authority + (b"\n" + Path(bundle).read_bytes() if bundle else b""):
            options[pycurl.PROXY_CAINFO_BLOB] = trusted
    return options


def client_certificate(user: Object) -> tuple[bytes, bytes] | None:
    """Returns the user's certificate and key, if there is a certificate."""
    certificate = pem(user, "client-certificate", b"CERTIFICATE")
    if not certificate:
        return None
    key = pem(user, "client-key", b"PRIVATE KEY") or certificate
    if b"PRIVATE KEY" not in key:
        raise BadField("client-certificate needs a client-key")
    if b"ENCRYPTED" in key:
        raise BadField("client-key is encrypted")
    return certificate, key


def pem(section: Object, name: str, label: bytes) -> bytes:
    """Decodes an inline field. Drops byte order marks, which OpenSSL cannot always skip."""
    if not (encoded := section.get(f"{name}-data")):
        return b""
    with suppress(ValueError, TypeError):
        text = base64.b64decode(encoded).decode("ascii", "ignore").encode()
        if label + b"-----" in text:
            return text
    raise BadField(f"{name} holds no {label.decode().lower()} in PEM format")


@cache
def _bundle_if_needed(bundle: str | None, folder: str | None) -> str | None:
    """Returns the system's CA bundle, or None if the CA directory has all of its certificates.

    OpenSSL parses a whole bundle for each connection, and keeps it in memory. From a directory it
    reads only the CA that it needs.
    """
    if bundle and folder:
        with suppress(OSError):
            hashed = (path for path in Path(folder).glob("*.[0-9]") if path.exists())
            if _certificates(Path(bundle)) <= set().union(*map(_certificates, hashed)):
                return None
    return bundle


def _certificates(path: Path) -> set[bytes]:
    return set(_CERTIFICATE.findall(path.read_bytes()))
