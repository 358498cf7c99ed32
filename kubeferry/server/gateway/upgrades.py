"""Answers requests for a WebSocket on the server's port, from agents and from commands."""

import asyncio
import logging
from http import HTTPStatus
from weakref import WeakSet

from websockets.http11 import Request, Response
from websockets.server import ServerProtocol

from kubeferry.core.errors import KubeferryError
from kubeferry.kube.errors import KubeError
from kubeferry.kube.tunnel import Refusal, Refused
from kubeferry.server.gateway.admission import Admission, Admitted
from kubeferry.server.gateway.agents import Agents
from kubeferry.telemetry import metrics
from kubeferry.tunnel import http_connect
from kubeferry.tunnel.closing import Close
from kubeferry.tunnel.dialing import REFUSAL_HEADER
from kubeferry.tunnel.gateway_url import AGENT_PATH, CLUSTERS_PATH
from kubeferry.tunnel.http_connect import Credentials, Open
from kubeferry.tunnel.messages import LOGIN_SECONDS, MAX_MESSAGE_BYTES, Disconnected
from kubeferry.tunnel.session import GatewaySession
from kubeferry.tunnel.splice import splice
from kubeferry.tunnel.websocket import WebSocket

log = logging.getLogger(__name__)

#: Past this many logins in progress, the oldest is dropped. Refusing the newest instead would let
#: a few idle connections lock every agent out.
MOST_LOGINS = 1024
# Less than a command waits for the upgrade, so that it learns the reason.
_COMMAND_SECONDS = 7


class Upgrades:
    def __init__(self, admission: Admission, agents: Agents, open_connection: Open) -> None:
        self._admission = admission
        self._agents = agents
        self._open = open_connection
        self._tasks: set[asyncio.Task[None]] = set()
        self._websockets: WeakSet[WebSocket] = WeakSet()
        #: Oldest first.
        self._logins: dict[WebSocket, None] = {}

    def __call__(self, **_: object) -> WebSocket:
        """uvicorn calls this for each upgrade, and hands over the connection and the request."""
        framing = ServerProtocol(max_size=MAX_MESSAGE_BYTES)
        websocket = WebSocket(framing)
        self._websockets.add(websocket)
        task = asyncio.create_task(self._answer(websocket, framing))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return websocket

    def stop(self) -> None:
        for websocket in list(self._websockets):
            websocket.end(Close.GOING_AWAY)

    async def _answer(self, websocket: WebSocket, framing: ServerProtocol) -> None:
        try:
            async with asyncio.timeout(http_connect.REQUEST_SECONDS):
                request = await websocket.handshake()
            assert isinstance(request, Request)
            response = _check(framing, request)
            if response.status_code != HTTPStatus.SWITCHING_PROTOCOLS:
                _respond(websocket, framing, response)
            elif request.path == AGENT_PATH:
                _respond(websocket, framing, response)
                await self._serve_agent(websocket)
            else:
                upstream = await self._open_for_command(request)
                _respond(websocket, framing, response)
                splice(websocket, upstream)
                return
        except Refused as refused:
            _respond(websocket, framing, _refusal(framing, refused.status))
        except (Disconnected, TimeoutError):
            pass
        except Exception:
            log.exception("a connection to the gateway failed unexpectedly")
        websocket.end()

    async def _open_for_command(self, request: Request) -> asyncio.Transport:
        authorization = next(iter(request.headers.get_all("Authorization")), "")
        credentials = Credentials.parse(authorization)
        if request.path != CLUSTERS_PATH + credentials.user:
            raise Refused(Refusal.WRONG_PASSWORD)
        try:
            async with asyncio.timeout(_COMMAND_SECONDS):
                return await self._open(credentials, {})
        except TimeoutError:
            raise Refused(Refusal.TIMED_OUT) from None

    async def _serve_agent(self, websocket: WebSocket) -> None:
        if not (admitted := await self._admit(websocket)):
            return
        cluster, session = admitted.cluster, GatewaySession(websocket)
        revocation = asyncio.create_task(_end_when_revoked(websocket, admitted))
        self._agents.add(cluster, session)
        log.info("the agent of %s has connected", cluster)
        try:
            await websocket.ended.wait()
            log.info("the agent of %s has disconnected: %s", cluster, websocket.cause)
        finally:
            revocation.cancel()
            self._agents.remove(cluster, session)
            self._admission.release(admitted)

    async def _admit(self, websocket: WebSocket) -> Admitted | None:
        if len(self._logins) >= MOST_LOGINS:
            oldest = next(iter(self._logins))
            del self._logins[oldest]
            oldest.abort()
        self._logins[websocket] = None
        try:
            async with asyncio.timeout(LOGIN_SECONDS):
                admitted = await self._admission.admit(websocket)
        except (KubeferryError, TimeoutError) as error:
            # Anyone can cause these, so they must not fill the log. The agent logs the reason.
            level = logging.WARNING if isinstance(error, KubeError) else logging.DEBUG
            log.log(level, "an agent's login failed: %s", str(error) or "it took too long")
            metrics.AGENT_LOGINS.labels("failure").inc()
            return None
        finally:
            self._logins.pop(websocket, None)
        metrics.AGENT_LOGINS.labels("success").inc()
        if websocket.is_closing():
            self._admission.release(admitted)
            return None
        return admitted


async def _end_when_revoked(websocket: WebSocket, admitted: Admitted) -> None:
    await admitted.revoked.wait()
    websocket.end(Close.REVOKED)


def _check(framing: ServerProtocol, request: Request) -> Response:
    if not (request.path == AGENT_PATH or request.path.startswith(CLUSTERS_PATH)):
        return framing.reject(HTTPStatus.NOT_FOUND, "no WebSocket is served here\n")
    # Every browser sends this header, and neither agents nor commands do.
    if "Origin" in request.headers:
        return framing.reject(HTTPStatus.FORBIDDEN, "requests from web pages are refused\n")
    return framing.accept(request)


def _refusal(framing: ServerProtocol, status: int) -> Response:
    # The status is in a header, because an ingress retries or rewrites 407 and 5xx responses.
    response = framing.reject(HTTPStatus.FORBIDDEN, "the gateway made no connection\n")
    response.headers[REFUSAL_HEADER] = f"{status:d}"
    return response


def _respond(websocket: WebSocket, framing: ServerProtocol, response: Response) -> None:
    if not websocket.is_closing():
        framing.send_response(response)
        websocket.flush()
