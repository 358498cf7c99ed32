"""Turns one API server's address, proxy and TLS into libcurl options, and explains its errors."""

import os
import re
from contextlib import suppress
from urllib.parse import SplitResult, urlsplit

import pycurl

from kubeferry.kube import tls
from kubeferry.kube.errors import BadField
from kubeferry.kube.kubeconfig import Kubeconfig
from kubeferry.kube.proxy import Proxy, choose_proxy

_HOST = re.compile(r"[\w.:-]+", re.ASCII)
_E_PROXY = 97  # pycurl has no name for it

_COMMON: tls.Options = {
    pycurl.NOSIGNAL: True,
    pycurl.TCP_KEEPALIVE: True,
    # A handle carries one request at a time, so HTTP/2 would only cost more.
    pycurl.HTTP_VERSION: pycurl.CURL_HTTP_VERSION_1_1,
    # Otherwise an object named ".." would stand for its namespace.
    pycurl.PATH_AS_IS: True,
    pycurl.UPLOAD_BUFFERSIZE: 16384,
    # These two keep libcurl from reading the environment. `choose_proxy` has done that.
    pycurl.PROXY: "",
    pycurl.NOPROXY: "",
}
# A watch through an agent is long, so only these probes show that a gateway's machine is gone.
_TO_GATEWAY: tls.Options = {pycurl.TCP_KEEPIDLE: 10, pycurl.TCP_KEEPINTVL: 2}


class Endpoint:
    def __init__(self, kubeconfig: Kubeconfig, gateway: Proxy | None = None) -> None:
        """A kubeconfig with a tunnel has no proxy other than `gateway`."""
        cluster = kubeconfig.cluster
        self._server = server = _parse_server(kubeconfig)
        self.is_tls = server.scheme == "https"
        #: The server's names: its host, and the one in its certificate.
        self.host_names = {server.hostname, (cluster.get("tls-server-name") or "").lower()} - {""}
        proxy_url = cluster.get("proxy-url") or ""
        self.proxy = proxy = gateway if kubeconfig.tunnel else choose_proxy(server, proxy_url)
        #: What comes before a request's path.
        self.url = server.geturl().rstrip("/")
        # Without "Expect:", libcurl waits for 100 Continue before it sends a large body.
        self.headers = [b"Expect:"]
        self._has_https_proxy = bool(proxy and proxy.url.startswith("https:"))
        self._options = _COMMON | tls.trust_options(cluster, self._has_https_proxy)
        if not cluster.get("disable-compression"):
            self._options[pycurl.ACCEPT_ENCODING] = "gzip"
        if proxy:
            self._options[pycurl.PROXY] = proxy.url
        if proxy and (proxy.user or proxy.password):
            self._options[pycurl.PROXYUSERNAME] = proxy.user.encode()
            self._options[pycurl.PROXYPASSWORD] = proxy.password.encode()
        if gateway:
            self._options |= _TO_GATEWAY
        if cluster.get("tls-server-name") and self.is_tls:
            self._verify_as(server, cluster["tls-server-name"])

    def origin(self, scheme: str, port: int) -> str:
        """Returns the server's address with this scheme and port, and without its path."""
        user, at, _ = self._server.netloc.rpartition("@")
        return f"{scheme}://{user}{at}{_bracketed(self._server.hostname or '')}:{port}"

    def options(self, certificate: tuple[bytes, bytes] | None) -> tls.Options:
        """Returns the options for a new handle, which presents this certificate and key."""
        options = dict(self._options)
        if certificate:
            options[pycurl.SSLCERT_BLOB], options[pycurl.SSLKEY_BLOB] = certificate
        if certificate and self._has_https_proxy:
            options[pycurl.PROXY_SSLCERT_BLOB], options[pycurl.PROXY_SSLKEY_BLOB] = certificate
        return options

    def cause(self, curl: pycurl.Curl, code: int, detail: str) -> str:
        """Describes an error in words that do not vary between retries, to avoid status writes.

        Raises BadField if the fault is in the kubeconfig.
        """
        tunnel_status = curl.getinfo(pycurl.HTTP_CONNECTCODE)
        if code == pycurl.E_SSL_CACERT_BADFILE:
            raise BadField("certificate-authority cannot be loaded")
        if code == pycurl.E_SSL_CERTPROBLEM or "private key" in detail.lower():
            raise BadField("the client certificate and key cannot be loaded, or do not match")
        if tunnel_status == 407 or (code == _E_PROXY and re.search("rejected|authent", detail)):
            return "the proxy wants another user or password"
        if tunnel_status >= 300:
            return f"the proxy answered {tunnel_status}"
        if code == _E_PROXY:
            return "the proxy made no connection to the server"
        if code == pycurl.E_OPERATION_TIMEDOUT:
            return "no answer in time"
        if code in (pycurl.E_COULDNT_RESOLVE_HOST, pycurl.E_COULDNT_RESOLVE_PROXY):
            return f"the {'proxy' if self.proxy else 'server'}'s name is not known"
        if code == pycurl.E_COULDNT_CONNECT:
            number = curl.getinfo(pycurl.OS_ERRNO)
            cause = os.strerror(number).lower() if number else "no connection"
            return f"{cause}, at the proxy" if self.proxy else cause
        if code in (pycurl.E_PEER_FAILED_VERIFICATION, pycurl.E_SSL_CONNECT_ERROR):
            is_proxys = self._has_https_proxy and not tunnel_status
            return f"TLS {'with the proxy ' if is_proxys else ''}failed ({_why_tls(code, detail)})"
        if "certificate" in detail:
            return "TLS failed (the server wants another client certificate)"
        return "the connection broke"

    def _verify_as(self, server: SplitResult, name: str) -> None:
        """libcurl verifies the name in the URL, so put `name` there and connect to the server."""
        if not _HOST.fullmatch(name):
            raise BadField("tls-server-name is not a host name")
        port = server.port or 443
        self.url = f"https://{_bracketed(name)}:{port}{server.path}".rstrip("/")
        self._options[pycurl.CONNECT_TO] = [f"::{_bracketed(server.hostname or '')}:{port}"]
        self.headers.append(f"Host: {server.netloc.rpartition('@')[2]}".encode())


def _parse_server(kubeconfig: Kubeconfig) -> SplitResult:
    text = kubeconfig.server
    # kubectl treats a bare HOST:PORT as plain HTTP. Allow that only without credentials, in case
    # the scheme was forgotten.
    if "://" not in text and not kubeconfig.user:
        text = f"http://{text}"
    with suppress(ValueError):
        url = urlsplit(text)
        is_plain = re.fullmatch(r"[!-~]+", url.geturl()) and _HOST.fullmatch(url.hostname or "")
        if is_plain and url.scheme in ("http", "https") and url.port != 0:
            # libcurl would send a user and password in the address as basic authentication.
            netloc = url.netloc if url.scheme == "https" else url.netloc.rpartition("@")[2]
            return url._replace(netloc=netloc, query="", fragment="")
    raise BadField("server is not an address such as https://HOST:PORT")


def _bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def _why_tls(code: int, detail: str) -> str:
    if code == pycurl.E_SSL_CONNECT_ERROR:
        return "no handshake"
    if re.search("subject name|host ?name", detail):
        return "its certificate is for another name; see server and tls-server-name"
    reason = re.sub(r" \(\d+\)$", "", detail.rpartition(": ")[2])
    return f"{reason}; see certificate-authority"
