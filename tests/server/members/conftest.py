from dataclasses import replace

import pytest

from kubeferry.apis.roles import Verb
from kubeferry.clusters.hub import connect_hub
from kubeferry.server.backend import Backend
from tests.support.chart import Chart
from tests.support.origins import GitServer
from tests.support.server import ScriptedCaller, api_client


@pytest.fixture
def chart(controllers):
    return Chart(controllers)


@pytest.fixture
def api(controllers):
    """Makes a client for a member of the team `shop`, or for a caller with these `grants`."""

    def client(*verbs, grants=None):
        team = ScriptedCaller.within("shop", Verb.INSPECT, *verbs)
        backend = Backend(controllers._settings, connect_hub(controllers._settings))
        return api_client(backend, ScriptedCaller(grants) if grants else team)

    return client


@pytest.fixture
def git(controllers, tmp_path):
    with GitServer(tmp_path / "git", tls=False) as server:
        controllers._settings = replace(controllers._settings, allowed_urls=server.url)
        controllers.restart()
        yield server


@pytest.fixture
def untyped_events(controllers, monkeypatch):
    """A cluster in memory has no field selector for an Event's type."""
    listed = controllers.eu._list

    def without_type(query):
        return query | {"fieldSelector": query.get("fieldSelector", "").replace("type=Warning", "")}

    monkeypatch.setattr(controllers.eu, "_list", lambda *it: listed(*it[:2], without_type(it[2])))
