"""How an agent reaches the server, and what it says when it cannot."""

from dataclasses import replace

import pytest

from kubeferry.core.errors import BadInput
from kubeferry.core.ports import free_port
from kubeferry.core.sockets import verifying_context
from kubeferry.kube import proxy
from kubeferry.tunnel import dialing
from kubeferry.tunnel.gateway_url import AGENT_PATH, GatewayUrl
from kubeferry.tunnel.messages import Disconnected
from tests.support.gateways import ForwardProxy, LocalServer, QuietHandler
from tests.support.tls import Tls
from tests.support.tunnel import echoes


@pytest.fixture
def proxied(monkeypatch, tls, replica, tunnels):
    """Starts a proxy that is used even for loopback. The system's CAs are only the tests' own."""
    monkeypatch.setattr(proxy, "_is_exempt", lambda _: False)
    monkeypatch.setenv("SSL_CERT_FILE", str(tls.folder / "tls.crt"))
    verifying_context.cache_clear()
    tunnels.cleanup.callback(verifying_context.cache_clear)

    def start(scheme, *password):
        server = tunnels.cleanup.enter_context(ForwardProxy(scheme, replica.port, tls.folder))
        monkeypatch.setenv("HTTPS_PROXY", server.url(*password))
        return server

    return start


def failure(tunnels, url, kind=Disconnected, **limit):
    with pytest.raises(kind) as raised:
        tunnels.run(dialing.dial(url, AGENT_PATH, **limit))
    return str(raised.value)


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_an_agent_connects_through_a_proxy_with_a_password(tunnels, replica, proxied, scheme):
    server = proxied(scheme)
    tunnels.agent(replica, url=replace(replica.url, ca=""))
    assert server.asked == ["127.0.0.1"]
    assert echoes(*tunnels.connect(replica.address))


def test_a_proxys_fault_is_named_without_its_password(tunnels, replica, proxied):
    server = proxied("http", "hunter2")
    assert failure(tunnels, replica.url) == (
        f"cannot connect to {replica.url.url} through the proxy http://{server.address} "
        "(HTTPS_PROXY): the proxy wants another user or password"
    )
    proxied("socks5")
    assert "needs an http:// or https:// proxy" in failure(tunnels, replica.url, BadInput)


def test_the_server_is_verified_also_through_a_proxy(tunnels, replica, proxied, tmp_path):
    other_ca = (Tls(tmp_path).folder / "tls.crt").read_text()
    proxied("http")
    assert "its certificate is not trusted" in failure(tunnels, replace(replica.url, ca=other_ca))


def test_each_failure_names_its_cause(tunnels, replica):
    class Ingress(QuietHandler):
        def do_GET(self):
            self.reply(404)

    ingress = tunnels.cleanup.enter_context(LocalServer(Ingress))
    for url, cause in {
        replace(replica.url, ca=""): "its certificate is not trusted",
        GatewayUrl(f"https://127.0.0.1:{free_port()}"): "connection refused",
        GatewayUrl(f"https://{ingress.address}"): "TLS failed (no handshake)",
        GatewayUrl(f"http://{ingress.address}"): "it answered 404; an ingress must pass WebSockets",
    }.items():
        assert failure(tunnels, url).startswith(f"cannot connect to {url.url}: {cause}")

    for scheme in ("http", "https"):
        mute = GatewayUrl(f"{scheme}://127.0.0.1:{tunnels.far_end.getsockname()[1]}")
        assert failure(tunnels, mute, seconds=0.1).endswith("no answer in time")


def test_nothing_is_sent_without_tls_or_with_a_bad_ca(tunnels, replica, monkeypatch):
    monkeypatch.setattr(dialing, "_upgrade", None)
    assert "neither an https://" in failure(tunnels, GatewayUrl("http://hub.invalid"), BadInput)
    assert "no certificate" in failure(tunnels, replace(replica.url, ca="text"), BadInput)
