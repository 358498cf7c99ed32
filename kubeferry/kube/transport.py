"""Sends requests to one cluster with libcurl, and turns what goes wrong into one-line errors."""

import math
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from functools import partial
from typing import TypeVar

import pycurl

from kubeferry.core.keys import HUB
from kubeferry.core.threads import in_thread
from kubeferry.kube import redirects, throttling
from kubeferry.kube.authentication import Authentication
from kubeferry.kube.clock import ServerClock
from kubeferry.kube.credentials import Credentials, CredentialsFailed
from kubeferry.kube.endpoint import Endpoint
from kubeferry.kube.errors import BadField, Unavailable, Unreachable, UnusableKubeconfig
from kubeferry.kube.handles import IDLE_SECONDS, Handle, idle
from kubeferry.kube.kubeconfig import Kubeconfig
from kubeferry.kube.multiplexer import Exchange, Multiplexer
from kubeferry.kube.raw import RawStream
from kubeferry.kube.request import HttpRequest, HttpResponse
from kubeferry.kube.routes import Routes
from kubeferry.kube.stream import Stream, StreamHandle
from kubeferry.telemetry import metrics, watchdog
from kubeferry.telemetry.redaction import mask

_Answer = TypeVar("_Answer", HttpResponse, Stream, RawStream)
_Attempt = Callable[[Endpoint, HttpRequest, Credentials, float], _Answer]


class Transport:
    """Connects on first use. It keeps at most `connections` idle, and any number in use."""

    def __init__(self, kubeconfig: Kubeconfig, name: str, connections: int) -> None:
        self._kubeconfig = kubeconfig
        self._name = name
        self._cluster = HUB if name == "the hub" else name
        self._connections = connections
        self._failed_at = -math.inf
        self.clock = ServerClock()
        try:
            self._routes = Routes(kubeconfig, name)
            self._authentication = Authentication(kubeconfig, self._routes.server.is_tls)
        except BadField as error:
            raise self._unusable(error) from None

    def send(
        self,
        method: str,
        path: str,
        timeout: float,
        query: Mapping[str, object] | None = None,
        headers: Mapping[str, str] | None = None,
        body: object = None,
    ) -> HttpResponse:
        """Returns the response, whatever its status. A throttled request may wait and repeat."""
        request = HttpRequest.build(method, path, query, headers, body)
        return self._with_retries(self._perform, request, timeout)

    def stream(self, request: HttpRequest, timeout: float) -> Stream:
        return self._with_retries(self._open_stream, request, timeout)

    def open_raw(self, request: HttpRequest, timeout: float) -> RawStream:
        """Sends the request on a new connection, which the caller must close."""
        return self._authenticated(self._open_raw, request, timeout)

    async def exchange(self, over: Multiplexer, request: HttpRequest, timeout: float) -> Exchange:
        """Like `stream`, for an asyncio loop. Returns once the status is known."""
        credentials = await self._credentials_in_loop(timeout)
        exchange = await self._start_following(over, request, credentials, timeout)
        if await exchange.status() != 401:
            return exchange
        self._authentication.refused(credentials)
        with ExitStack() as closing_it:
            closing_it.callback(exchange.close)
            if (renewed := await self._credentials_in_loop(timeout)) == credentials:
                closing_it.pop_all()
                return exchange
        return await self._start_following(over, request, renewed, timeout)

    def bearer_token(self, timeout: float) -> str:
        """Returns the token that requests carry, or "" if they authenticate in another way."""
        scheme, _, token = self._credentials(timeout).header.partition(b": ")[2].partition(b" ")
        return token.decode() if scheme == b"Bearer" else ""

    def mask(self, text: str) -> str:
        user, proxy = self._kubeconfig.user, self._routes.server.proxy
        secrets = [str(user.get(name, "")) for name in ("token", "password")]
        return mask(text, [*secrets, proxy.password if proxy else ""])

    def _with_retries(
        self, attempt: _Attempt[_Answer], request: HttpRequest, timeout: float
    ) -> _Answer:
        budget = throttling.RetryBudget(timeout)
        while True:
            answer = self._authenticated(attempt, request, timeout)
            if not budget.wait(answer.status, answer.retry_after):
                return answer

    def _authenticated(
        self, attempt: _Attempt[_Answer], request: HttpRequest, timeout: float
    ) -> _Answer:
        """Repeats the attempt once after a 401, if a file or plugin has other credentials now."""
        status = 0
        try:
            credentials = self._credentials(timeout)
            answer = self._following(attempt, request, credentials, timeout)
            if answer.status == 401:
                self._authentication.refused(credentials)
                if (renewed := self._credentials(timeout)) != credentials:
                    self._count(request, answer.status)
                    answer = self._following(attempt, request, renewed, timeout)
            status = answer.status
            return answer
        except redirects.NotFollowed as refusal:
            status = refusal.status
            raise self._not_followed(refusal) from None
        finally:
            self._count(request, status)

    def _following(
        self,
        attempt: _Attempt[_Answer],
        request: HttpRequest,
        credentials: Credentials,
        timeout: float,
    ) -> _Answer:
        """Makes the attempt, and follows its redirects within the same deadline."""
        deadline = time.monotonic() + timeout
        route = self._routes.find()
        answer = attempt(route, request, credentials, timeout)
        while answer.status in redirects.STATUSES:
            request = redirects.follow(request, answer.status, answer.location, self._routes.server)
            self._count(request, answer.status)
            seconds_left = deadline - time.monotonic()
            endpoint = self._redirected(route, request.origin)
            answer = attempt(endpoint, request, credentials, seconds_left)
        return answer

    async def _start_following(
        self, over: Multiplexer, request: HttpRequest, credentials: Credentials, timeout: float
    ) -> Exchange:
        deadline = time.monotonic() + timeout
        route = self._routes.cached() or await in_thread(self._routes.find)
        exchange = await self._start(over, route, request, credentials, timeout)
        while (status := await exchange.status()) in redirects.STATUSES:
            with closing(exchange):
                await exchange.read_all()
                location = exchange.location
            try:
                request = redirects.follow(request, status, location, self._routes.server)
            except redirects.NotFollowed as refusal:
                raise self._not_followed(refusal) from None
            endpoint = self._redirected(route, request.origin)
            seconds_left = deadline - time.monotonic()
            exchange = await self._start(over, endpoint, request, credentials, seconds_left)
        return exchange

    def _redirected(self, first: Endpoint, origin: str) -> Endpoint:
        try:
            return self._routes.redirected(first, origin)
        except BadField as error:
            raise self._unusable(error) from None

    def _load(
        self,
        endpoint: Endpoint,
        handle: Handle,
        request: HttpRequest,
        credentials: Credentials,
        timeout: float | None,
    ) -> None:
        """Loads the request into a handle, without sending it."""
        headers = self._headers(endpoint, request, credentials)
        handle.load(request, endpoint.url + request.target, headers, timeout)

    def _headers(
        self, endpoint: Endpoint, request: HttpRequest, credentials: Credentials
    ) -> list[bytes]:
        headers = [f"{name}: {value}".encode() for name, value in request.headers.items()]
        headers += (*endpoint.headers, *self._authentication.impersonation)
        if credentials.header:
            headers.append(credentials.header)
        return headers

    def _perform(
        self, endpoint: Endpoint, request: HttpRequest, credentials: Credentials, timeout: float
    ) -> HttpResponse:
        key = endpoint, credentials.certificate, Handle
        handle = idle.take(key) or Handle(endpoint.options(credentials.certificate))
        self._load(endpoint, handle, request, credentials, timeout)
        # A callback for each header is slow, so most requests go without.
        handle.pass_headers_to(self.clock.read_header if self.clock.is_stale else None)
        try:
            handle.curl.perform()
        except pycurl.error as error:
            fault = self._explain(endpoint, credentials, handle, error)
            handle.close()
            raise fault from None
        response = handle.response()
        idle.put(key, handle, self._connections)
        return response

    def _open_stream(
        self, endpoint: Endpoint, request: HttpRequest, credentials: Credentials, timeout: float
    ) -> Stream:
        key = endpoint, credentials.certificate, StreamHandle
        handle = idle.take(key) or StreamHandle(endpoint.options(credentials.certificate))
        assert isinstance(handle, StreamHandle)
        self._load(endpoint, handle, request, credentials, None)
        release = partial(idle.put, key, most=self._connections)
        return Stream(handle, timeout, release, partial(self._explain, endpoint, credentials))

    def _open_raw(
        self, endpoint: Endpoint, request: HttpRequest, credentials: Credentials, timeout: float
    ) -> RawStream:
        handle = Handle(endpoint.options(credentials.certificate))
        self._load(endpoint, handle, request, credentials, timeout)
        url, headers = endpoint.url + request.target, self._headers(endpoint, request, credentials)
        explain = partial(self._explain, endpoint, credentials, handle)
        return RawStream(handle, request.method, url, headers, timeout, explain)

    async def _start(
        self,
        over: Multiplexer,
        endpoint: Endpoint,
        request: HttpRequest,
        credentials: Credentials,
        timeout: float,
    ) -> Exchange:
        handle, status = Handle(endpoint.options(credentials.certificate)), 0
        self._load(endpoint, handle, request, credentials, None)
        # A multi handle's idle connections cannot be closed, so do not reuse them after an error.
        handle.curl.setopt(pycurl.FRESH_CONNECT, time.monotonic() < self._failed_at + IDLE_SECONDS)
        explain = partial(self._explain, endpoint, credentials, handle)
        exchange = Exchange(over, handle, timeout, explain)
        try:
            status = await exchange.status()
        except BaseException:
            exchange.close()
            raise
        finally:
            self._count(request, status)
        return exchange

    async def _credentials_in_loop(self, timeout: float) -> Credentials:
        return self._authentication.cached() or await in_thread(self._credentials, timeout)

    def _credentials(self, timeout: float) -> Credentials:
        try:
            return self._authentication.credentials(timeout)
        except BadField as error:
            raise self._unusable(error) from None
        except CredentialsFailed as error:
            raise self._unreachable(str(error)) from None

    def _explain(
        self, endpoint: Endpoint, credentials: Credentials, handle: Handle, error: pycurl.error
    ) -> Exception:
        # What broke this connection has probably broken the idle ones, and each would cost a wait.
        self._failed_at = time.monotonic()
        for kind in (Handle, StreamHandle):
            idle.clear((endpoint, credentials.certificate, kind))
        try:
            cause = endpoint.cause(handle.curl, *error.args)
        except BadField as field:
            self._authentication.refused(credentials)
            return self._unusable(field)
        proxy = endpoint.proxy
        if proxy and (tunnel := self._kubeconfig.tunnel):
            return tunnel.explain(self._name, proxy, handle.proxy_status, cause)
        return self._unreachable(cause, f" through {proxy.description}" if proxy else "")

    def _not_followed(self, refusal: redirects.NotFollowed) -> Unavailable:
        return Unavailable(f"{self._name} answered {refusal.status}, {refusal}")

    def _unreachable(self, cause: str, route: str = "") -> Unreachable:
        where = f"{self._name} at {mask(self._kubeconfig.server)}{route}"
        fault = Unreachable(f"cannot reach {where}: {cause}")
        fault.unreachable = self._name
        return fault

    def _unusable(self, error: BadField) -> UnusableKubeconfig:
        return UnusableKubeconfig(f"the kubeconfig of {self._name} is unusable: {error}")

    def _count(self, request: HttpRequest, status: int) -> None:
        """Reports one attempt to the metrics and the watchdog. A status of 0 means no response."""
        metrics.API_REQUESTS.labels(self._cluster, request.method, status or "none").inc()
        watchdog.progress()
        if self._cluster == HUB and not status:
            watchdog.reset_all()
