"""The `agent` process: it keeps one connection to the hub, for as long as it runs."""

import asyncio
import logging
import signal
import time
from contextlib import suppress

import uvloop

from kubeferry.agent.api_server import ApiServerRelay
from kubeferry.agent.login import Login
from kubeferry.agent.reconnection import Reconnection
from kubeferry.apis.settings import Settings
from kubeferry.core.errors import KubeferryError
from kubeferry.kube.kubeconfig import Kubeconfig
from kubeferry.kube.tunnel import Refused
from kubeferry.telemetry.logs import Outage, configure_logging
from kubeferry.tunnel.closing import Close
from kubeferry.tunnel.dialing import dial
from kubeferry.tunnel.gateway_url import AGENT_PATH
from kubeferry.tunnel.messages import LOGIN_SECONDS, Disconnected
from kubeferry.tunnel.websocket import WebSocket

log = logging.getLogger(__name__)


def run(settings: Settings, secret_name: str) -> None:
    login = Login(Kubeconfig.find(settings.kubeconfig, settings.context), secret_name)
    configure_logging(settings, "agent")
    uvloop.run(_until_signalled(login))


async def _until_signalled(login: Login) -> None:
    work = asyncio.create_task(stay_connected(login))
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, work.cancel)
    with suppress(asyncio.CancelledError):
        await work


async def stay_connected(login: Login) -> None:
    outage, reconnection = Outage(log, "not connected to the hub"), Reconnection()
    while True:
        cause: KubeferryError
        try:
            websocket = await _connect(login)
        except KubeferryError as error:
            cause, connected_seconds = error, 0.0
        else:
            log.info("connected to the hub")
            outage, connected_at = Outage(log, "not connected to the hub"), time.monotonic()
            cause = await _relay(websocket, login.api_server)
            connected_seconds = time.monotonic() - connected_at
        outage.failed(cause)
        await asyncio.sleep(reconnection.delay(cause, connected_seconds))


async def _connect(login: Login) -> WebSocket:
    try:
        websocket = await dial(await login.gateway(), AGENT_PATH)
    except Refused as refused:
        raise Disconnected(f"the server answered {refused.status:d}") from None
    try:
        async with asyncio.timeout(LOGIN_SECONDS):
            await login.log_in(websocket)
    except BaseException as error:
        websocket.end()
        if isinstance(error, TimeoutError):
            raise Disconnected("the login took too long") from None
        raise
    return websocket


async def _relay(websocket: WebSocket, api_server: tuple[str, int]) -> Disconnected:
    """Returns why the connection has ended."""
    try:
        ApiServerRelay(websocket, api_server)
        await websocket.ended.wait()
        return websocket.cause
    finally:
        websocket.end(Close.GOING_AWAY)
