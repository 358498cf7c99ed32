import pytest

from kubeferry.agent import reconnection
from kubeferry.clusters import local_gateway
from kubeferry.clusters.advertisement import Advertisement
from kubeferry.clusters.server_access import ServerAccess
from kubeferry.server.gateway import agents
from tests.support.fake_redis import fake_redis
from tests.support.tunnel import Tunnels


@pytest.fixture
def tunnels(monkeypatch, tls, caplog):
    monkeypatch.setattr(agents, "_PAUSE_SECONDS", 0.01)
    monkeypatch.setattr(agents, "_HEARTBEAT_SECONDS", 0.05)
    monkeypatch.setattr(reconnection, "_grown", lambda _: 0.05)
    rig = Tunnels(fake_redis(monkeypatch), tls)
    yield rig
    rig.close()
    assert not rig.faults
    assert not [each for each in caplog.get_records("call") if each.exc_info]


@pytest.fixture
def replica(tunnels):
    return tunnels.replica()


@pytest.fixture
def laptop(monkeypatch):
    """Makes the `Gateways` of a command whose hub advertises this URL and CA."""

    def gateways(url):
        server = ServerAccess(None, Advertisement(url.url, url.ca))
        monkeypatch.setattr(local_gateway, "connect_hub", lambda _: None)
        monkeypatch.setattr(ServerAccess, "find", lambda *_: server)
        return local_gateway.LocalGateway(None)

    return gateways
