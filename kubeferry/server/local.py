"""`ui`: the page on loopback, for the one user who started it."""

import secrets
import socket
from collections.abc import Callable, Sequence

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse
from starlette.types import ASGIApp

from kubeferry.apis.remotecluster import REMOTE_CLUSTER
from kubeferry.apis.roles import Verb
from kubeferry.apis.settings import Settings
from kubeferry.clusters.hub import connect_hub
from kubeferry.core.errors import KubeferryError
from kubeferry.core.keys import SECRETS, SYSTEM_NAMESPACE
from kubeferry.core.ports import LOOPBACK
from kubeferry.kube.client import Client
from kubeferry.modes.propagation.types import PROPAGATION
from kubeferry.server.api.session import session_router
from kubeferry.server.app import create_app, create_page_app
from kubeferry.server.authorization import Authorizer, ReviewedCaller
from kubeferry.server.backend import Backend
from kubeferry.server.bindings import Bindings
from kubeferry.server.callers import Caller, Right
from kubeferry.server.client import Server
from kubeferry.server.cookies import SealedCookie
from kubeferry.server.errors import NotLoggedIn
from kubeferry.server.keys import Keys
from kubeferry.server.relay import relay_router
from kubeferry.server.reviews import review_own_access, review_self

_LAUNCH = "/auth/launch"
# The key is lost when `ui` ends, and so is the login.
_SESSION_SECONDS = 365 * 24 * 3600
_ADMIN = (
    Right(Verb.LIST, PROPAGATION.gvr),
    Right(Verb.LIST, REMOTE_CLUSTER.gvr),
    Right(Verb.LIST, SECRETS, SYSTEM_NAMESPACE),
)


class Launch:
    """Other users of the machine can reach the port, so a browser must first show a secret."""

    def __init__(self, url: str, caller: Caller) -> None:
        self._caller = caller
        self._secret = secrets.token_urlsafe()
        self.url = f"{url}{_LAUNCH}?secret={self._secret}"
        self.cookie = SealedCookie(Keys(secrets.token_bytes()), url, "ui", _SESSION_SECONDS)
        self.router = APIRouter(include_in_schema=False)
        self.router.add_api_route(_LAUNCH, self._log_in)

    def authenticate(self, request: Request) -> Caller:
        if self.cookie.read(request) is None:
            raise NotLoggedIn("open the URL that `kubeferry ui` printed")
        return self._caller

    def _log_in(self, secret: str = "") -> Response:
        response = RedirectResponse("/", 303)
        if secrets.compare_digest(secret.encode(), self._secret.encode()):
            self.cookie.write(response, {})
        return response


def local_app(
    settings: Settings,
    listener: socket.socket,
    namespaces: Sequence[str],
    note: Callable[[str], None],
) -> tuple[ASGIApp, str]:
    """Returns the app, and the URL that logs a browser in."""
    hub, url = connect_hub(settings), f"http://{LOOPBACK}:{listener.getsockname()[1]}"
    authorizer = Authorizer(lambda _, right: review_own_access(hub, right), Bindings())
    caller = ReviewedCaller(review_self(hub), authorizer)
    launch = Launch(url, caller)
    public = launch.router, session_router(settings, launch.cookie, None)
    if not (namespaces or caller.allowed(_ADMIN) == set(_ADMIN)):
        try:
            relay = relay_router(_working_server(hub, settings))
            return create_page_app(url, launch.authenticate, [*public, relay]), launch.url
        except KubeferryError as error:
            namespaces = [hub.kubeconfig.namespace]
            note(f"{error}. Showing only what the hub knows of namespace {namespaces[0]}.")
    for namespace in namespaces:
        caller.require(Right(Verb.LIST, PROPAGATION.gvr, namespace))
    backend = Backend(settings, hub, tuple(namespaces), is_users=True)
    return create_app(url, backend, launch.authenticate, *public), launch.url


def _working_server(hub: Client, settings: Settings) -> Server:
    server = Server.find(hub, settings)
    if not server.get("/session")["user"]:
        raise NotLoggedIn(f"the server at {server.url} does not accept your token")
    return server
