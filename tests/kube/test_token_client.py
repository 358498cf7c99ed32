"""The agent's own client. `e2e/test_agents` runs its writes on a real API server."""

import json
from dataclasses import replace

import pytest

from kubeferry.core.keys import SECRETS, Key
from kubeferry.core.ports import free_port
from kubeferry.kube import errors
from kubeferry.kube.kubeconfig import Kubeconfig
from kubeferry.kube.token_client import TokenClient
from tests.support.gateways import LocalServer, QuietHandler

KEY = Key("edge", SECRETS, "ns", "token")


class ApiServer(QuietHandler):
    def do_GET(self):
        name = self.path.rpartition("/")[2]
        absent = {"kind": "Status", "details": {"name": name, "kind": "secrets"}}
        status, body = {
            "token": (200, {"seen": self.headers["Authorization"]}),
            "absent": (404, absent),
            "unserved": (404, {}),
            "forbidden": (403, {}),
            "odd": (200, []),
        }[name]
        self.reply(status, json.dumps(body).encode())


@pytest.fixture(scope="module")
def cluster(tls):
    with LocalServer(ApiServer, tls.folder) as server:
        yield tls.cluster(server)


def client(cluster, **user):
    return TokenClient(Kubeconfig(cluster, user or {"token": "t"}), "edge")


def test_it_reads_its_token_afresh_and_uses_no_proxy(cluster, tmp_path, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "not a proxy")
    own = client(cluster | {"tls-server-name": "localhost"}, tokenFile=str(tmp_path / "token"))
    for token in ("first", "second"):
        (tmp_path / "token").write_text(f"{token}\n")
        assert own.get(KEY) == {"seen": f"Bearer {token}"}


def test_only_a_404_that_names_the_object_means_absent(cluster):
    assert client(cluster).get(replace(KEY, name="absent")) is None
    for name, kind in {
        "unserved": errors.NotServed,
        "forbidden": errors.Forbidden,
        "odd": errors.Unavailable,
        "hang-up": errors.Unreachable,
    }.items():
        with pytest.raises(kind):
            client(cluster).get(replace(KEY, name=name))


@pytest.mark.parametrize(
    ("change", "user", "cause"),
    [
        ({"tls-server-name": "another.invalid"}, {}, "its certificate is not trusted"),
        ({"certificate-authority-data": ""}, {}, "its certificate is not trusted"),
        ({"certificate-authority-data": "dGV4dA=="}, {}, "certificate-authority is invalid"),
        ({"server": f"https://127.0.0.1:{free_port()}"}, {}, "connection refused"),
        ({"server": "http://127.0.0.1:1"}, {}, "needs an https:// server"),
        ({}, {"exec": {"command": "login"}}, "a token or tokenFile"),
        ({}, {"token": "a\nb"}, "its token has invalid characters"),
    ],
)
def test_each_fault_is_named(cluster, change, user, cause):
    with pytest.raises((errors.Unreachable, errors.UnusableKubeconfig), match=cause):
        client(cluster | change, **user).get(KEY)
