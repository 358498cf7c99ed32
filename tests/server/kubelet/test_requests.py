import pytest

from kubeferry.core.keys import PODS, Key
from kubeferry.server.kubelet.requests import KubeletRequest, Refused

COPY = Key("eu", PODS, "home", "web")
SPDY = [("upgrade", "SPDY/3.1")]


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("/containerLogs/shop/web/app", "log?container=app"),
        (
            "/containerLogs/shop/web/app?sinceTime=2026-01-02T03%3A04%3A05%2B01%3A00&stream=All",
            "log?container=app&sinceTime=2026-01-02T03%3A04%3A05%2B01%3A00&stream=All",
        ),
        (
            "/containerLogs/shop/web/app?container=sidecar&insecureSkipTLSVerifyBackend=true",
            "log?container=app",
        ),
        (
            "/exec/shop/web/app?command=a%26b&command=&command=%FF%0A&input=1&output=1&tty=1",
            "exec?container=app&command=a%26b&command=&command=%FF%0A&stdin=1&stdout=1&tty=1",
        ),
        ("/attach/shop/web/app?error=1&command=sh", "attach?container=app&stderr=1"),
        ("/portForward/shop/web?port=80,81", "portforward?ports=80%2C81"),
    ],
)
def test_only_known_parameters_reach_the_copy(target, expected):
    request = KubeletRequest.parse("GET", target, SPDY).for_copy(COPY)
    assert request.target == f"/api/v1/namespaces/home/pods/web/{expected}"


@pytest.mark.parametrize(
    ("method", "target", "status"),
    [
        *(("GET", path, 404) for path in ("/pods", "/metrics", "/logs/syslog", "/run/a/b/c")),
        ("GET", "/containerLogs/shop/../app", 404),
        ("GET", "/containerLogs/shop/web%2F..%2Fdb/app", 404),
        ("GET", "/containerLogs/shop/web/app/../../db/app", 404),
        ("GET", "/containerLogs/shop/web", 404),
        ("GET", "/portForward/shop/web/uid", 404),
        ("GET", "https://example.com/containerLogs/shop/web/app", 404),
        ("POST", "/containerLogs/shop/web/app", 405),
        ("DELETE", "/exec/shop/web/app", 405),
        ("GET", "/containerLogs/shop/web/app?tailLines=1%0A", 400),
        ("GET", "/portForward/shop/web?port=80%26x", 400),
    ],
)
def test_anything_else_is_refused(method, target, status):
    with pytest.raises(Refused) as refusal:
        KubeletRequest.parse(method, target, SPDY)
    assert refusal.value.status == status


@pytest.mark.parametrize("headers", [[], [("upgrade", "h2c")], SPDY * 2])
def test_an_exec_needs_a_known_upgrade(headers):
    with pytest.raises(Refused, match="needs an upgrade"):
        KubeletRequest.parse("POST", "/exec/shop/web/app", headers)


def test_only_the_headers_of_the_upgrade_are_passed_on():
    versions = [("x-stream-protocol-version", each) for each in ("v5", "v4")]
    others = [(name, "1") for name in ("impersonate-user", "authorization", "content-length")]
    request = KubeletRequest.parse("POST", "/exec/shop/web/app", [*SPDY, *versions, *others])
    assert request.headers == {
        "connection": "Upgrade",
        "upgrade": "SPDY/3.1",
        "x-stream-protocol-version": "v5, v4",
    }
