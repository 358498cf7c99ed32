"""How replicas agree on the address and the ports. No port is opened here."""

from types import SimpleNamespace

import pytest

from kubeferry.apis.kubelet import KubeletConfig
from kubeferry.apis.policy import Policy
from kubeferry.apis.settings import Settings
from kubeferry.core.errors import KubeferryError
from kubeferry.modes.tenants.types import TENANT
from kubeferry.server.kubelet.service import KubeletService
from tests.support import objects, tenants
from tests.support.fleet import Fleet
from tests.support.kubelet_api import CONFIG


class Replica(KubeletService):
    def __init__(self, fleet, address="10.1.1.1", ports="1-3"):
        settings = Settings(kubelet_address=address, kubelet_ports=ports)
        super().__init__(settings, fleet.snapshot().clients.hub, fleet.snapshot)
        self.fleet = fleet

    def see(self, *names):
        """As its watches would."""
        self._config = SimpleNamespace(records=[*filter(None, [self.fleet.hub.get(CONFIG)])])
        stored = (
            self.fleet.hub.get(it) or self.fleet.hub.add(it) for it in map(tenants.policy, names)
        )
        self._tenants = SimpleNamespace(records=[Policy(TENANT, each) for each in stored])
        return self

    def settle(self, *names):
        self.see(*names).step()
        self.see(*names).step()
        return self

    @property
    def ports(self):
        return {name: each.port for name, each in self._listeners.items()}

    def _open(self, cluster, port):
        self._listeners[cluster] = SimpleNamespace(port=port, close=lambda: None)


@pytest.fixture
def fleet():
    made = Fleet()
    made.hub.add(objects.namespace("kubeferry-system"))
    return made


def test_replicas_that_see_different_tenants_never_give_one_port_to_two(fleet):
    first, second = Replica(fleet).settle().see("a"), Replica(fleet).settle().see("b")
    first.step(), second.step()
    assert first.ports == second.ports == {"hub": 1}
    first.settle("a", "b"), second.settle("a", "b")
    assert first.ports == second.ports == {"hub": 1, "a": 2, "b": 3}
    fleet.hub.requests.clear()
    assert first.settle("b").ports == {"hub": 1, "b": 3}
    assert not fleet.hub.requests


@pytest.mark.parametrize("other", [{"address": "10.2.2.2"}, {"ports": "7-9"}])
def test_the_newest_replicas_settings_win(fleet, other):
    older, _ = Replica(fleet).settle(), Replica(fleet, **other).settle()
    stored = fleet.hub.get(CONFIG)
    with pytest.raises(KubeferryError, match="another `serve` has published other settings"):
        older.settle("a")
    assert fleet.hub.get(CONFIG) == stored


def test_a_deleted_configmap_comes_back_with_the_same_ports(fleet):
    replica = Replica(fleet).settle("b").settle("a", "b").settle("a")
    fleet.hub.remove(CONFIG)
    assert replica.settle("a").ports == {"hub": 1, "a": 3}
    assert KubeletConfig.of(fleet.hub.get(CONFIG)).address == "10.1.1.1"


def test_the_others_are_served_when_no_port_is_left(fleet):
    replica = Replica(fleet).settle("a", "b")
    with pytest.raises(KubeferryError, match="widen --kubelet-ports"):
        replica.settle("a", "b", "c")
    assert replica.ports == {"hub": 1, "a": 2, "b": 3}
