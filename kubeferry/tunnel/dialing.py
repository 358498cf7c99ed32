"""Opens a WebSocket to `serve`, through the proxy that the environment names."""

import asyncio
import ssl
from collections.abc import Callable
from functools import partial
from http import HTTPStatus
from typing import cast
from urllib.parse import urlsplit

from websockets.client import ClientProtocol
from websockets.http11 import Response
from websockets.uri import WebSocketURI, parse_uri

from kubeferry.core.addresses import is_safe_for_credentials
from kubeferry.core.errors import BadInput
from kubeferry.core.sockets import describe, verifying_context
from kubeferry.kube.errors import BadField
from kubeferry.kube.proxy import Proxy, choose_proxy
from kubeferry.kube.tunnel import Refusal, Refused
from kubeferry.tunnel.gateway_url import GatewayUrl
from kubeferry.tunnel.http_connect import Credentials, request_connection
from kubeferry.tunnel.messages import MAX_MESSAGE_BYTES, Disconnected
from kubeferry.tunnel.websocket import WebSocket

#: For TCP, the proxy, TLS and the upgrade together.
DIAL_SECONDS = 15.0
#: Holds the `Refusal`, when the gateway makes no connection for a command.
REFUSAL_HEADER = "Kubeferry-Refusal"


async def dial(
    gateway: GatewayUrl,
    path: str,
    credentials: Credentials | None = None,
    seconds: float = DIAL_SECONDS,
) -> WebSocket:
    """Raises Disconnected or Refused, or BadInput if the URL, CA or proxy is unusable."""
    if not is_safe_for_credentials(gateway.url):
        raise BadInput(f"{gateway.url} is neither an https:// URL nor an http:// URL on loopback")
    uri = parse_uri(f"ws{gateway.url.removeprefix('http').rstrip('/')}{path}")
    tls, proxy = _tls_context(gateway.ca) if uri.secure else None, _proxy_for(gateway.url)
    where = f"{gateway.url} through {proxy.description}" if proxy else gateway.url
    try:
        async with asyncio.timeout(seconds):
            return await _upgrade(uri, tls, proxy, credentials)
    except Disconnected as error:
        raise Disconnected(f"cannot connect to {where}: {error}") from None
    except OSError as error:
        raise Disconnected(f"cannot connect to {where}: {describe(error)}") from None


async def _upgrade(
    uri: WebSocketURI,
    tls: ssl.SSLContext | None,
    proxy: Proxy | None,
    credentials: Credentials | None,
) -> WebSocket:
    framing = ClientProtocol(uri, max_size=MAX_MESSAGE_BYTES)
    request = framing.connect()
    request.headers["User-Agent"] = "kubeferry"
    if credentials:
        request.headers["Authorization"] = credentials.header
    framing.send_request(request)
    websocket = WebSocket(framing)
    if proxy:
        websocket.connection_made(await _through(proxy, uri, tls, websocket))
    else:
        await _connect(uri.host, uri.port, tls, lambda: websocket)
    try:
        websocket.flush()
        response = await websocket.handshake()
        if framing.handshake_exc:
            raise _not_upgraded(cast(Response, response))
    except BaseException:
        websocket.abort()
        raise
    return websocket


async def _connect(
    host: str, port: int, tls: ssl.SSLContext | None, protocol: Callable[[], asyncio.Protocol]
) -> None:
    await asyncio.get_running_loop().create_connection(protocol, host, port, ssl=tls)


async def _through(
    proxy: Proxy, uri: WebSocketURI, tls: ssl.SSLContext | None, websocket: WebSocket
) -> asyncio.Transport:
    assert tls, "plain HTTP is only for loopback, which is never proxied"
    address = urlsplit(proxy.url)
    proxy_tls = _tls_context("") if address.scheme == "https" else None
    connect = partial(_connect, address.hostname or "", address.port or 0, proxy_tls)
    target = f"[{uri.host}]:{uri.port}" if ":" in uri.host else f"{uri.host}:{uri.port}"
    headers = {}
    if proxy.user or proxy.password:
        headers["Proxy-Authorization"] = Credentials(proxy.user, proxy.password).header
    status, transport = await request_connection(connect, target, headers)
    if status == HTTPStatus.PROXY_AUTHENTICATION_REQUIRED:
        raise Disconnected("the proxy wants another user or password")
    if status != HTTPStatus.OK:
        raise Disconnected(f"the proxy answered {status}")
    loop = asyncio.get_running_loop()
    secured = await loop.start_tls(transport, websocket, tls, server_hostname=uri.host)
    return cast(asyncio.Transport, secured)


def _not_upgraded(response: Response) -> Exception:
    for refusal in Refusal:
        if str(refusal.value) in response.headers.get_all(REFUSAL_HEADER):
            return Refused(refusal)
    advice = "; an ingress must pass WebSockets on /tunnel/" if response.status_code < 500 else ""
    return Disconnected(f"it answered {response.status_code}{advice}")


def _proxy_for(url: str) -> Proxy | None:
    try:
        proxy = choose_proxy(urlsplit(url), "")
    except BadField as error:
        raise BadInput(str(error)) from None
    if proxy and (not proxy.url.startswith("http") or ":" in proxy.user):
        raise BadInput(
            f"cannot use {proxy.description}: the tunnel needs an http:// or https:// proxy, "
            "and a user without a colon"
        )
    return proxy


def _tls_context(ca: str) -> ssl.SSLContext:
    try:
        return verifying_context(ca)
    except ssl.SSLError:
        raise BadInput("the server's CA holds no certificate in PEM format") from None
