"""Serves simulated members on loopback, with the certificate in the current folder. PORT

PORT is for the scenario: a PUT of /NAME makes or configures a member, and a GET of / gives each
member's counts of requests.
"""

import asyncio
import gc
import ssl
import sys

import uvloop
from aiohttp import web

from benchmarks.simulation.member import Member, answer
from kubeferry.core.ports import LOOPBACK

members: dict[str, tuple[Member, int]] = {}
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain("tls.crt", "tls.key")


async def listen(server: web.Server, port: int) -> int:
    listener = await asyncio.get_running_loop().create_server(server, LOOPBACK, port, ssl=tls)
    return int(listener.sockets[0].getsockname()[1])


async def control(request: web.BaseRequest) -> web.Response:
    if request.method == "GET":
        return answer({name: member.requests for name, (member, _) in members.items()})
    if (name := request.path.strip("/")) not in members:
        made = Member()
        server = web.Server(made.serve, access_log=None, handler_cancellation=True)
        members[name] = made, await listen(server, 0)
    member, port = members[name]
    member.rollout_seconds = (await request.json())["rolloutSeconds"]
    return answer({"port": port})


async def serve() -> None:
    await listen(web.Server(control, access_log=None), int(sys.argv[1]))
    await asyncio.Event().wait()


# Collections would take much of the time that this process shares with what is measured.
gc.set_threshold(100_000)
uvloop.run(serve())
