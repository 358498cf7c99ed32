"""Which redirects are followed. A request has credentials and Secrets, so it stays on its host."""

from dataclasses import replace
from string import punctuation
from urllib.parse import quote, urlsplit

from kubeferry.kube.endpoint import Endpoint
from kubeferry.kube.request import HttpRequest

STATUSES = frozenset({301, 302, 303, 307, 308})

_KEEP_THE_METHOD = (307, 308)
_MOST_IN_A_ROW = 10


class NotFollowed(Exception):
    """The message gives the reason. It quotes no path or query, which may contain a token."""

    def __init__(self, status: int, why: str) -> None:
        super().__init__(why)
        self.status = status


def follow(request: HttpRequest, status: int, location: str, home: Endpoint) -> HttpRequest:
    """Returns the request to send instead. `home` is the kubeconfig's own server."""
    try:
        url = urlsplit(location)
        port = url.port or {"http": 80, "https": 443}[url.scheme]
    except (ValueError, KeyError):
        raise NotFollowed(status, "a redirect without a valid address") from None
    address = f"{url.scheme}://{url.netloc.rpartition('@')[2]}"
    if url.hostname not in home.host_names:
        raise NotFollowed(
            status,
            f"a redirect to another host, {address}; "
            "if you trust that host, make it the kubeconfig's server",
        )
    if home.is_tls and url.scheme != "https":
        raise NotFollowed(status, f"a redirect to {address}, which has no TLS")
    # The other statuses redirect to a GET, whose success would be mistaken for the write's.
    if request.method != "GET" and status not in _KEEP_THE_METHOD:
        raise NotFollowed(status, f"a redirect that cannot repeat a {request.method}")
    # Without its query, a dry run would be a real write.
    if request.method != "GET" and url.query != request.target.partition("?")[2]:
        raise NotFollowed(status, f"a redirect that changes the query of a {request.method}")
    if request.redirects == _MOST_IN_A_ROW:
        raise NotFollowed(status, f"more than {_MOST_IN_A_ROW} redirects in a row")
    return replace(
        request,
        origin=home.origin(url.scheme, port),
        target=quote(url.path + (f"?{url.query}" if url.query else ""), safe=punctuation),
        redirects=request.redirects + 1,
    )
