"""Runs many agents that have no cluster behind them. FILE, with a list of their join Secrets

They dial, log in and keep their connections alive as an agent does.
"""

import asyncio
import secrets
import sys
from pathlib import Path

import orjson
import uvloop
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from kubeferry.agent.login import Login
from kubeferry.agent.process import stay_connected
from kubeferry.core.ports import LOOPBACK, free_port
from kubeferry.tunnel import login
from kubeferry.tunnel.gateway_url import GatewayUrl
from kubeferry.tunnel.join_secret import JoinSecret
from kubeferry.tunnel.messages import Messages

NOWHERE = (LOOPBACK, free_port())


class SimulatedLogin(Login):
    """Keeps its key in memory, and makes up its cluster's credentials."""

    def __init__(self, join: JoinSecret) -> None:
        self._join, self._key = join, Ed25519PrivateKey.generate()
        self.api_server = NOWHERE

    async def gateway(self) -> GatewayUrl:
        return GatewayUrl(self._join.url, self._join.ca)

    async def log_in(self, messages: Messages) -> None:
        join, session = self._join, secrets.token_urlsafe()
        nonce = (await messages.receive())["nonce"]
        proof = login.prove(self._key, join.cluster, nonce, join.join_token)
        hello = login.Hello(protocol=login.PROTOCOL, version="0", keys=(proof,), session=session)
        encrypted = login.encrypt(hello, join.hub_key, nonce)
        await messages.send({"cluster": join.cluster, "encrypted": encrypted})
        reply = await messages.receive()
        if "tokenSeconds" in reply:
            made_up = login.Credentials(
                cluster_id=join.cluster,
                ca=join.ca,
                server_name="kubernetes",
                token=secrets.token_urlsafe(750),
                token_seconds=reply["tokenSeconds"],
            )
            await messages.send({"encrypted": login.encrypt(made_up, join.hub_key, session)})
            reply = await messages.receive()
        if "refused" in reply:
            raise login.LoginRefused(reply["refused"])


async def run() -> None:
    joins = map(JoinSecret.load, orjson.loads(Path(sys.argv[1]).read_bytes()))
    await asyncio.gather(*(stay_connected(SimulatedLogin(each)) for each in joins))


uvloop.run(run())
