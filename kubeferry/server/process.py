"""The `serve` process."""

import logging
import time
from contextlib import closing
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.responses import PlainTextResponse

from kubeferry.apis.settings import Settings
from kubeferry.app import open_store, use_gateways_directly
from kubeferry.clusters import server_proof
from kubeferry.clusters.hub import cluster_id, connect_hub
from kubeferry.core.addresses import is_loopback
from kubeferry.core.errors import KubeferryError
from kubeferry.kube import throttling
from kubeferry.kube.client import Client
from kubeferry.kube.errors import Forbidden
from kubeferry.server.api.session import session_router
from kubeferry.server.app import create_app
from kubeferry.server.authentication import Authenticator
from kubeferry.server.authorization import Authorizer
from kubeferry.server.backend import Backend
from kubeferry.server.bindings import Bindings
from kubeferry.server.cookies import SealedCookie
from kubeferry.server.gateway.admission import Admission
from kubeferry.server.gateway.gateway import Gateway
from kubeferry.server.keys import Keys
from kubeferry.server.kubelet import service as kubelet_api
from kubeferry.server.listening import Certificate, check, listen
from kubeferry.server.oidc import oidc_router
from kubeferry.server.reviews import review_access, review_token
from kubeferry.server.running import run
from kubeferry.server.upkeep import Advertiser, repeat
from kubeferry.state.agents.directory import AgentDirectory
from kubeferry.telemetry.endpoint import serve_process
from kubeferry.telemetry.logs import Outage, configure_logging

log = logging.getLogger(__name__)


def serve(settings: Settings) -> None:
    check(settings)
    configure_logging(settings, "serve")
    throttling.never_wait()
    hub, tls = connect_hub(settings), None
    # A server whose port is taken must not advertise it.
    listen(settings.server_address, "--server-address").close()
    gateway_listener = listen(settings.gateway_address, "--gateway-address")
    serve_process(settings)
    keys, hub_cluster_id = _advertise(settings, hub)
    store = open_store(settings)
    store.hub = hub_cluster_id
    use_gateways_directly(store)
    gateway = Gateway(gateway_listener, Admission(hub, settings), AgentDirectory(store))
    if settings.server_tls_cert_file:
        certificate = Certificate(settings)
        repeat("reloading the certificate", certificate.reload)
        tls = certificate.context
    bindings = Bindings()
    bindings.start(hub)
    session = SealedCookie(
        keys, settings.own_server_url, "session", settings.server_session_seconds
    )
    with (
        closing(Authorizer(partial(review_access, hub), bindings)) as authorizer,
        closing(Authenticator(partial(review_token, hub), authorizer, session)) as authenticator,
    ):
        public = login_routers(settings, keys, session, authenticator)
        backend = Backend(settings, hub)
        kubelet_api.start(settings, hub, backend.snapshots.without_policies)
        app = create_app(settings.own_server_url, backend, authenticator, *public)
        listener = listen(settings.server_address, "--server-address")
        log.info("serving %s", settings.own_server_url)
        run(app, listener, tls, gateway)


def login_routers(
    settings: Settings, keys: Keys, session: SealedCookie, authenticator: Authenticator
) -> list[APIRouter]:
    routers = [session_router(settings, session, authenticator.log_in_with_token)]
    if settings.oidc_issuer_url:
        routers.append(oidc_router(settings, keys, authenticator.log_in_as))
    return [*routers, _proof_router(keys, settings.own_server_url)]


def _proof_router(keys: Keys, url: str) -> APIRouter:
    router = APIRouter(include_in_schema=False)

    @router.get(server_proof.PATH)
    async def prove(
        request: Request, nonce: Annotated[str, Query(max_length=128)]
    ) -> PlainTextResponse:
        # Otherwise a program on a user's own machine could pass the question on to us.
        if not (request.client and is_loopback(request.client.host)):
            raise Forbidden("the proof is given only on loopback")
        return PlainTextResponse(server_proof.sign(keys.signing, url, nonce))

    return router


def _advertise(settings: Settings, hub: Client) -> tuple[Keys, str]:
    """Waits until kubeferry is installed on the hub. Returns the keys and the cluster's ID."""
    outage = Outage(log, "advertising the server")
    while True:
        try:
            advertiser = Advertiser(settings, hub)
            advertiser.refresh()
            hub_cluster_id = cluster_id(hub)
        except KubeferryError as error:
            outage.failed(error)
            time.sleep(1)
        else:
            outage.ended()
            repeat("advertising the server", advertiser.refresh)
            return advertiser.keys, hub_cluster_id
