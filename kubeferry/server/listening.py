"""Where and how the server listens. It imports nothing slow, so that `run` can check early."""

import os
import re
import socket
import ssl
from pathlib import Path

from kubeferry.apis.settings import Settings
from kubeferry.core.addresses import is_loopback, split_address
from kubeferry.core.documents import read_file
from kubeferry.core.errors import BadInput

_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")


def check(settings: Settings) -> None:
    host, _ = split_address(settings.server_address)
    if bool(settings.server_tls_cert_file) != bool(settings.server_tls_key_file):
        raise BadInput("TLS needs both --server-tls-cert-file and --server-tls-key-file")
    if bool(settings.oidc_issuer_url) != bool(settings.oidc_client_id):
        raise BadInput("OIDC needs both --oidc-issuer-url and --oidc-client-id")
    if not (is_loopback(host) or settings.server_tls_cert_file or settings.server_behind_proxy):
        raise BadInput(
            f"`serve` receives users' tokens, so on {host} it needs --server-tls-cert-file, "
            "or --server-behind-proxy if a proxy terminates TLS"
        )
    is_https = settings.own_server_url.startswith("https://")
    if not (is_loopback(host) or settings.server_url):
        raise BadInput(f"on {host}, `serve` needs --server-url, the URL at which users reach it")
    if (settings.server_behind_proxy or settings.server_tls_cert_file) and not is_https:
        raise BadInput(
            "with TLS or a proxy, `serve` needs a --server-url that starts with https://"
        )
    for name in ("server_tls_cert_file", "server_tls_key_file", "server_ca_file", "oidc_ca_file"):
        if path := getattr(settings, name):
            read_file(Path(path))
    if settings.server_tls_cert_file:
        tls_context(settings)
    advertised_ca(settings)


def listen(address: str, flag: str, is_dual_stack: bool = False) -> socket.socket:
    host, port = split_address(address)
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server(
            (host, port), family=family, backlog=2048, dualstack_ipv6=is_dual_stack
        )
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown host"
        raise BadInput(
            f"cannot listen on {address} ({cause}); choose another with {flag}"
        ) from None
    # Connections inherit this. Without it, a body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def tls_context(settings: Settings) -> ssl.SSLContext:
    certificate, key = settings.server_tls_cert_file, settings.server_tls_key_file
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        # Without a password, OpenSSL would ask the terminal for that of an encrypted key.
        context.load_cert_chain(certificate, key, password="")
    except OSError:
        raise BadInput(
            f"{certificate} and {key} are not a certificate and its unencrypted key in PEM"
        ) from None
    return context


class Certificate:
    """Serves the files' latest valid content, so that a renewal needs no restart."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.context = self._latest = tls_context(settings)
        self.context.sni_callback = self._use_latest

    def reload(self) -> None:
        self._latest = tls_context(self._settings)

    def _use_latest(self, connection: ssl.SSLSocket | ssl.SSLObject, *_: object) -> None:
        connection.context = self._latest


def advertised_ca(settings: Settings) -> str:
    """Returns only the file's certificates, because every user can read the advertisement."""
    if not settings.server_ca_file:
        return ""
    content = read_file(Path(settings.server_ca_file)).decode(errors="replace")
    if not (certificates := _CERTIFICATE.findall(content)):
        raise BadInput(f"{settings.server_ca_file} holds no certificate in PEM format")
    return "".join(f"{each}\n" for each in certificates)
