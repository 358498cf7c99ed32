"""Puts the API and the page together."""

from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from importlib.metadata import version

from anyio.to_thread import current_default_thread_limiter
from fastapi import APIRouter, Depends, FastAPI, Request
from fastapi.responses import PlainTextResponse
from fastapi.security import HTTPBearer
from starlette.middleware import Middleware
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.gzip import GZipMiddleware

from kubeferry.server import limits, page_files
from kubeferry.server.api import (
    actions,
    clusters,
    diff,
    failure,
    fleet,
    logs,
    objects,
    pack,
    policies,
    status,
    trace,
)
from kubeferry.server.backend import Backend
from kubeferry.server.callers import Caller, current_caller
from kubeferry.server.client import API
from kubeferry.server.etags import ETags
from kubeferry.server.guards import MAX_BODY_BYTES, Guards
from kubeferry.server.replies import ErrorReply, explain_errors

_STREAMED = ("application/x-ndjson",)

#: These answer from the server's cache.
POLLED: list[APIRouter] = [
    fleet.router,
    policies.router,
    clusters.router,
    status.router,
]
#: These read the members.
MEMBER_READS: list[APIRouter] = [
    failure.router,
    objects.router,
    logs.router,
    trace.router,
    diff.router,
]
#: These write to the hub.
ACTIONS: list[APIRouter] = [
    actions.router,
    pack.router,
]

#: Returns who made the request, or raises NotLoggedIn. It may block.
Authenticate = Callable[[Request], Caller]


def create_app(
    url: str, backend: Backend, authenticate: Authenticate, *public: APIRouter
) -> FastAPI:
    """Every endpoint needs a caller, except those in `public`. Browsers reach the app at `url`."""
    api = APIRouter(prefix=API, lifespan=_with_cache)
    # HTTPBearer only puts the scheme into the OpenAPI description.
    logged_in = [Depends(HTTPBearer(auto_error=False)), Depends(current_caller)]
    for router in POLLED:
        api.include_router(router, dependencies=logged_in)
    for router in (*MEMBER_READS, *ACTIONS):
        api.include_router(router, dependencies=[*logged_in, Depends(limits.slow_request)])
    app = create_page_app(url, authenticate, [api, *public])
    app.state.backend = backend
    return app


def create_page_app(url: str, authenticate: Authenticate, routers: list[APIRouter]) -> FastAPI:
    """Serves the page and these routers, behind the guards."""
    app = FastAPI(
        title="kubeferry",
        version=version("kubeferry"),
        openapi_url=f"{API}/openapi.json",
        # These two pages load their scripts from a CDN.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        responses={"default": {"model": ErrorReply, "description": "The request failed."}},
        lifespan=_with_enough_threads,
        middleware=[
            Middleware(Guards, url),
            # The guards check a declared length. This also counts a chunked body.
            Middleware(RequestBodyLimitMiddleware, MAX_BODY_BYTES),
            Middleware(GZipMiddleware, compresslevel=5, exclude_content_types=_STREAMED),
            Middleware(ETags),
        ],
    )
    app.state.authenticate, app.state.slow_requests = authenticate, Counter()
    explain_errors(app)
    for router in routers:
        app.include_router(router)
    app.add_api_route("/healthz", _healthz, include_in_schema=False)
    app.include_router(page_files.router)
    return app


async def _healthz() -> PlainTextResponse:
    """It succeeds while the hub is down, so that the page can still say so."""
    return PlainTextResponse("ok\n")


@asynccontextmanager
async def _with_enough_threads(_: FastAPI) -> AsyncIterator[None]:
    current_default_thread_limiter().total_tokens = limits.THREADS
    yield


@asynccontextmanager
async def _with_cache(app: FastAPI) -> AsyncIterator[None]:
    cache = app.state.backend.cache
    cache.start()
    yield
    cache.stop()
