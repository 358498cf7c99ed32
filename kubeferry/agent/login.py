"""The agent's side of a login. `tunnel/login.py` describes the messages."""

import secrets
from asyncio import to_thread
from dataclasses import replace
from importlib.metadata import version

from kubeferry.agent import credentials
from kubeferry.agent.keys import Keys
from kubeferry.core.errors import KubeferryError
from kubeferry.core.keys import SECRETS, SERVICE_ACCOUNTS, SYSTEM_NAMESPACE, Key, Object
from kubeferry.kube.kubeconfig import Kubeconfig
from kubeferry.kube.token_client import TokenClient
from kubeferry.tunnel import login
from kubeferry.tunnel.gateway_url import GatewayUrl
from kubeferry.tunnel.join_secret import JoinSecret, key_secret
from kubeferry.tunnel.messages import Disconnected, Messages

_CLUSTER = "this cluster"


class Login:
    def __init__(self, kubeconfig: Kubeconfig, secret_name: str) -> None:
        self._client = TokenClient(kubeconfig, _CLUSTER)
        self._secret = Key(_CLUSTER, SECRETS, SYSTEM_NAMESPACE, secret_name)
        self._version = version("kubeferry")
        self.api_server = self._client.address

    async def gateway(self) -> GatewayUrl:
        """Reads the agent's Secrets. Call it before each `log_in`."""
        await to_thread(self._read_secrets)
        return GatewayUrl(self._join.url, self._join.ca)

    async def log_in(self, messages: Messages) -> None:
        join, keys = self._join, self._keys.all
        nonce = str((await _receive(messages)).get("nonce"))
        proofs = tuple(login.prove(it.private, join.cluster, nonce, it.join_token) for it in keys)
        hello = login.Hello(
            protocol=login.PROTOCOL,
            version=self._version,
            keys=proofs,
            session=secrets.token_urlsafe(),
        )
        encrypted = login.encrypt(hello, join.hub_key, nonce)
        await messages.send({"cluster": join.cluster, "encrypted": encrypted})
        reply = await _receive(messages)
        if isinstance(seconds := reply.get("tokenSeconds"), int):
            account = replace(self._secret, gvr=SERVICE_ACCOUNTS, name=join.service_account)
            issued = await to_thread(credentials.issue, self._client, account, seconds)
            await messages.send({"encrypted": login.encrypt(issued, join.hub_key, hello.session)})
            reply = await _receive(messages)
        for key, proof in zip(keys, proofs, strict=True):
            if proof.public_key == reply.get("accepted"):
                return await to_thread(self._keys.accepted, key)
        raise Disconnected("the server's answer to the login makes no sense")

    def _read_secrets(self) -> None:
        if (secret := self._client.get(self._secret)) is None:
            raise KubeferryError(f"Secret {self._secret.path} does not exist; apply the manifest")
        self._join = JoinSecret.of(secret)
        self._keys = Keys(self._client, key_secret(self._secret), self._join.join_token)


async def _receive(messages: Messages) -> Object:
    message = await messages.receive()
    if "refused" in message:
        shown = "".join(filter(str.isprintable, str(message["refused"])[:500]))
        raise login.LoginRefused(f"the hub refuses this agent: {shown}")
    return message
