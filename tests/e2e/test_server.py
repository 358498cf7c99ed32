"""Logging in to `serve` and `ui`, with a real hub to review tokens and rights."""

import ssl
from dataclasses import replace

import pytest

from kubeferry.apis.settings import Settings
from kubeferry.clusters.advertisement import Advertisement
from kubeferry.core.ports import free_port
from kubeferry.kube.client import Client
from kubeferry.server.client import Server
from kubeferry.server.upkeep import Advertiser
from tests.support import objects
from tests.support.oidc import authorize, running_provider
from tests.support.server import Served, browser, ui
from tests.support.waiting import eventually

ADVERTISEMENT = objects.configmap("kubeferry-system", "kubeferry-server")


@pytest.fixture
def other(ferry, hub, ns):
    """Another namespace. It and `ns` have a policy each."""
    hub.create(objects.namespace(f"{ns}-other"))
    source = {"apiVersion": "v1", "kind": "ConfigMap", "name": "none"}
    for namespace in (ns, f"{ns}-other"):
        hub.create(objects.propagation(namespace, source, name="web"))
    return f"{ns}-other"


def namespaces_seen(api):
    reply = api.get("/policies", params={"kind": "Propagation"})
    assert reply.status_code in (200, 403), reply.text
    return {each["namespace"] for each in reply.json().get("policies", ())}


def test_polling_costs_no_review_and_yet_a_change_of_rights_shows(served, hub, ns, other):
    api = served.api(served.token_for("view", ns))
    eventually(lambda: namespaces_seen(api) == {ns})

    def reviews():
        return sum("reviews" in each["requestURI"] for each in hub.requests())

    def polls_are_free():
        before = reviews()
        return all(namespaces_seen(api) for _ in range(20)) and reviews() == before

    eventually(polls_are_free)
    user = {"kind": "User", "name": api.get("/session").json()["user"]}
    binding = served.bind("kubeferry-view", other, user)
    eventually(lambda: namespaces_seen(api) == {ns, other})
    hub.delete(binding)
    eventually(lambda: namespaces_seen(api) == {ns})


def test_a_command_finds_the_server_from_the_hub_alone(served, hub, ns):
    kubeconfig = replace(hub.client.kubeconfig, user={"token": served.token_for(None, ns)})
    server = Server.find(Client(kubeconfig, "the hub"), Settings())
    assert server.get("/session")["user"].startswith(f"system:serviceaccount:{ns}:")
    assert served.api("wrong").get("/policies").status_code == 401


def test_the_advertisement_is_written_only_when_it_is_missing_or_new(served, hub, monkeypatch):
    advertiser = Advertiser(Settings(**served.settings), hub.client)
    advertised = Advertisement.read(hub.client)
    with monkeypatch.context() as patch:
        patch.setattr(hub.client, "apply", lambda *_: pytest.fail("it was written"))
        advertiser.refresh()
    hub.delete(ADVERTISEMENT)
    advertiser.refresh()
    assert Advertisement.read(hub.client) == advertised


def test_with_tls_and_oidc_the_hub_authorises_the_providers_groups(served, hub, ns, other, tls):
    advertised, ca = Advertisement.read(hub.client), str(tls.folder / "tls.crt")
    served.bind("kubeferry-view", ns, {"kind": "Group", "name": "id:shop"})
    with running_provider(tls, ann={"groups": ["shop"]}) as (issuer, _):
        second = Served(
            served.installation,
            "serve2",
            server_tls_cert_file=ca,
            server_tls_key_file=tls.folder / "tls.key",
            server_ca_file=ca,
            oidc_issuer_url=issuer,
            oidc_client_id="kubeferry",
            oidc_client_secret="secret",
            oidc_groups_claim="groups",
            oidc_groups_prefix="id:",
        )
        try:
            url = second.url.replace("http:", "https:")
            page = browser(url, verify=ssl.create_default_context(cafile=ca))
            page.get(authorize(page.get(f"{url}/auth/login").headers["Location"], sub="ann"))
            eventually(lambda: namespaces_seen(page) == {ns})
            kubeconfig = replace(hub.client.kubeconfig, user={"token": served.token_for(None, ns)})
            server = Server.find(Client(kubeconfig, "the hub"), Settings())
            assert (server.url, server.get("/session")["oidc"]) == (url, True)
        finally:
            exit_codes = served.installation.stop(second.name)
            advertised.publish(hub.client)
    assert exit_codes == [0]
    assert "Traceback" not in served.installation.logs(second.name)


def test_an_admins_ui_needs_no_server(ferry, ns, other):
    with ui(ferry, f"--server-url=http://127.0.0.1:{free_port()}") as page:
        assert page.get("/session").json()["mode"] == "ui"
        eventually(lambda: namespaces_seen(page) >= {ns, other})
    assert page.errors == ""


def test_a_teams_ui_relays_to_the_server(ferry, served, ns, other):
    with ui(ferry, *served.flags_for(served.token_for("view", ns))) as page:
        eventually(lambda: namespaces_seen(page) == {ns})
        refused = page.get("/policy", params={"policy": f"Propagation/{other}/web"})
        assert refused.json()["reason"] == "Forbidden"
    assert page.errors == ""


def test_without_a_server_a_teams_ui_shows_its_own_namespace(ferry, served, ns, other):
    flags = served.flags_for(served.token_for("view", ns), ns)
    with ui(ferry, *flags, f"--server-url=http://127.0.0.1:{free_port()}") as page:
        eventually(lambda: namespaces_seen(page) == {ns})
    assert f"Showing only what the hub knows of namespace {ns}" in page.errors
