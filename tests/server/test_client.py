import json
import sys
from urllib.parse import parse_qs, urlsplit

import pytest
from fastapi.testclient import TestClient

from kubeferry.clusters import server_proof
from kubeferry.clusters.advertisement import Advertisement
from kubeferry.clusters.server_access import ServerUnusable
from kubeferry.kube.client import Client
from kubeferry.kube.errors import Conflict, Unreachable
from kubeferry.kube.kubeconfig import Kubeconfig
from kubeferry.server.client import Server
from kubeferry.server.keys import Keys
from kubeferry.server.relay import relay_router
from tests.support.gateways import LocalServer, QuietHandler
from tests.support.site import Site

OWN, OTHER = Keys(b"k" * 32).signing, Keys(b"o" * 32).signing


class Handler(QuietHandler):
    def do_GET(self):
        server, url = self.server, urlsplit(self.path)
        if token := self.headers["Authorization"]:
            server.tokens.append(token)
        if url.path == server_proof.PATH:
            self.reply(200, server.prove(parse_qs(url.query)["nonce"][0]).encode())
        elif url.path == "/api/v1/logs":
            self.reply(200, b'{"n": 1}\n\n{"n": 2}\n')
        elif url.path == "/api/v1/stale":
            self.reply(409, b'{"reason": "Conflict", "message": "it has changed"}')
        else:
            self.reply(200, json.dumps(parse_qs(url.query)).encode())

    def do_POST(self):
        self.reply(200, self.body())


def listener(folder=None):
    server = LocalServer(Handler, folder)
    server.url, server.tokens = f"{'https' if folder else 'http'}://{server.address}", []
    server.prove = lambda nonce: server_proof.sign(OWN, server.url, nonce)
    return server


def client_of(url, user=None, ca=""):
    """The hub is never contacted."""
    hub = Client(Kubeconfig({"server": "https://hub.test"}, user or {"token": "mine"}), "the hub")
    return Server(hub, Advertisement(url, ca, server_proof.public_key(OWN)))


def test_queries_streams_and_errors_arrive_as_they_were_sent():
    with listener() as server:
        client = client_of(server.url)
        query = {"a": ["x&y", "é"], "tail": 0, "b": None, "c": ""}
        assert client.get("/echo", query) == {"a": ["x&y", "é"], "tail": ["0"]}
        assert list(client.stream("/logs")) == [{"n": 1}, {"n": 2}]
        for call in (client.get, lambda path: next(client.stream(path))):
            with pytest.raises(Conflict, match="it has changed"):
                call("/stale")


@pytest.mark.parametrize(
    "answer",
    [
        lambda url, nonce: "<html>another program</html>",
        lambda url, nonce: server_proof.sign(OTHER, url, nonce),
        lambda url, nonce: server_proof.sign(OWN, url, "an earlier nonce"),
        lambda url, nonce: server_proof.sign(OWN, "https://ferry.test", nonce),
    ],
)
def test_a_program_that_takes_over_the_port_gets_no_token(answer):
    with listener() as server:
        client = client_of(server.url)
        client.get("/echo")
        server.prove = lambda nonce: answer(server.url, nonce)
        with pytest.raises(ServerUnusable, match="is not this hub's server"):
            client.get("/echo")
        assert server.tokens == ["Bearer mine"]


@pytest.mark.parametrize(("peer", "status"), [("127.0.0.1", 200), ("192.0.2.1", 403)])
def test_the_proof_is_given_only_on_loopback(peer, status):
    in_process = TestClient(Site().app, "http://localhost", client=(peer, 1))
    assert in_process.get(server_proof.PATH, params={"nonce": "n"}).status_code == status


def test_over_tls_the_token_goes_only_to_a_verified_server(tls):
    with listener(tls.folder) as server:
        with pytest.raises(Unreachable, match="TLS failed"):
            client_of(server.url).get("/echo")
        assert not server.tokens
        client_of(server.url, ca=(tls.folder / "tls.crt").read_text()).get("/echo")
        assert server.tokens == ["Bearer mine"]


@pytest.mark.parametrize("url", ["http://ferry.test", "http://ferry.test\\@127.0.0.1", "ftp://a"])
def test_an_advertised_url_without_tls_is_refused(url):
    with pytest.raises(ServerUnusable, match="does not use TLS"):
        client_of(url)


def test_an_exec_plugins_token_is_sent():
    version = "client.authentication.k8s.io/v1"
    credential = {"apiVersion": version, "kind": "ExecCredential", "status": {"token": "issued"}}
    plugin = {"apiVersion": version, "command": sys.executable, "interactiveMode": "Never"}
    plugin["args"] = ["-c", f"print({json.dumps(credential)!r})"]
    with listener() as server:
        client_of(server.url, {"exec": plugin}).get("/echo")
        assert server.tokens == ["Bearer issued"]


@pytest.mark.parametrize("user", [{"username": "a", "password": "b"}, {"token": "a", "as": "b"}])
def test_credentials_that_cannot_be_passed_on_are_explained(user):
    with listener() as server:
        with pytest.raises(ServerUnusable, match="kubectl create token"):
            client_of(server.url, user).get("/echo")
        assert not server.tokens


def test_ui_relays_views_actions_errors_and_logs_only_for_its_own_browser():
    with listener() as server:
        site = Site(relay_router(client_of(server.url)))
        assert site.browser.get("/api/v1/echo").status_code == 401
        assert not server.tokens
        site.log_in()
        view = site.browser.get("/api/v1/echo?a=x%26y")
        assert view.json() == {"a": ["x&y"]}
        known = {"If-None-Match": view.headers["ETag"]}
        assert site.browser.get(view.url, headers=known).status_code == 304
        assert site.browser.post("/api/v1/echo", json={"b": 1}).json() == {"b": 1}
        assert site.browser.get("/api/v1/stale").status_code == 409
        assert site.browser.get("/api/v1/logs").text == '{"n": 1}\n\n{"n": 2}\n'
        assert set(server.tokens) == {"Bearer mine"}
