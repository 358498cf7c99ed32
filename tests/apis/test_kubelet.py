import pytest

from kubeferry.apis.kubelet import KubeletConfig
from kubeferry.apis.settings import Settings
from kubeferry.core.errors import BadInput
from kubeferry.modes.workloads.nodes import with_kubelet_endpoint

HOSTS = [{"type": "InternalIP", "address": "10.0.0.7"}]


@pytest.mark.parametrize(
    ("stored", "clusters", "expected"),
    [
        pytest.param({}, "hub a", {"hub": 1, "a": 2}, id="in order"),
        pytest.param({"a": 1, "hub": 3}, "hub a", {"a": 1, "hub": 3}, id="kept"),
        pytest.param({"gone": 1}, "a", {"gone": 1, "a": 2}, id="an unused port comes first"),
        pytest.param({"a": 1, "y": 3, "x": 2}, "a b", {"a": 1, "x": 2, "b": 3}, id="the oldest"),
        pytest.param({}, "hub a b c", {"hub": 1, "a": 2, "b": 3}, id="none is left"),
        pytest.param({"hub": 9, "a": 1}, "hub a", {"a": 1, "hub": 2}, id="a new range"),
    ],
)
def test_each_cluster_has_a_port_of_its_own(stored, clusters, expected):
    config = KubeletConfig("10.1.1.1", stored).with_ports_for(clusters.split(), range(1, 4))
    assert list(KubeletConfig.of({"data": config.data}).ports.items()) == list(expected.items())


def status(addresses, port):
    return {"addresses": addresses, "daemonEndpoints": {"kubeletEndpoint": {"Port": port}}}


def listed(first_type, address):
    return [{"type": each, "address": address} for each in (first_type, "Hostname")]


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        pytest.param(None, {"addresses": HOSTS}, id="never on"),
        (KubeletConfig("fd00::1", {"a": 7}), status(listed("InternalIP", "fd00::1"), 7)),
        (KubeletConfig("k.example", {"a": 7}), status(listed("InternalDNS", "k.example"), 7)),
        pytest.param(KubeletConfig("", {"a": 7}), status(HOSTS, 0), id="off again"),
        pytest.param(KubeletConfig("k.example", {"b": 7}), status(HOSTS, 0), id="no port"),
    ],
)
def test_a_virtual_nodes_status(config, expected):
    configmap = config and {"data": config.data}
    assert with_kubelet_endpoint({"addresses": HOSTS}, "a", lambda _: configmap) == expected


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("address", it) for it in ("10.1.1.1:10250", "https://k", "0.0.0.0", "10.1.1", "[::1]")),
        *(("ports", it) for it in ("10250", "9-8", "0-9", "1-1001", "65535-65536", "a-b")),
        ("signer", "serving"),
    ],
)
def test_bad_settings_are_refused(name, value):
    with pytest.raises(BadInput, match=f"--kubelet-{name}.*must be"):
        Settings.from_environment({f"kubelet_{name}": value})
