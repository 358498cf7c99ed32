"""Where a command reaches `serve`, and how it knows that the right server is there."""

import secrets
from base64 import b64encode
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Self

from kubeferry.apis.settings import Settings
from kubeferry.clusters import server_proof
from kubeferry.clusters.advertisement import ADVERTISEMENT, Advertisement
from kubeferry.core.addresses import is_safe_for_credentials
from kubeferry.core.documents import read_file
from kubeferry.core.errors import KubeferryError
from kubeferry.kube.client import Client
from kubeferry.kube.errors import Forbidden
from kubeferry.kube.kubeconfig import Kubeconfig
from kubeferry.kube.transport import Transport


class ServerUnusable(KubeferryError):
    """No server is advertised, or this user's credentials cannot be sent to it."""

    reason = "ServerUnusable"


class ServerAccess:
    def __init__(self, hub: Client, advertised: Advertisement, url: str = "") -> None:
        self.url = url or advertised.url
        if not is_safe_for_credentials(self.url):
            raise ServerUnusable(f"your token is not sent to {self.url}, which does not use TLS")
        self.advertised = advertised
        self._hub = hub
        authority = b64encode(advertised.ca.encode()).decode()
        cluster = {"server": self.url, "certificate-authority-data": authority}
        self._transport = Transport(Kubeconfig(cluster, {}), "kubeferry's server", connections=4)

    @classmethod
    def find(cls, hub: Client, settings: Settings) -> Self:
        """Returns the hub's server without contacting it. Raises ServerUnusable if it has none."""
        url, advertised = settings.server_url.rstrip("/"), None
        with suppress(Forbidden):
            advertised = Advertisement.read(hub)
        if not (advertised or url):
            raise ServerUnusable(
                f"the hub advertises no server in ConfigMap {ADVERTISEMENT.path}; "
                "ask an admin to run `kubeferry install` and `kubeferry serve`"
            )
        advertised = advertised or Advertisement(url)
        if settings.server_ca_file:
            ca = read_file(Path(settings.server_ca_file)).decode(errors="replace")
            advertised = replace(advertised, ca=ca)
        return cls(hub, advertised, url)

    def verify(self) -> None:
        """Without TLS, demands the server's proof. Call it before each use of a credential,
        because the port can pass to another program at any time.
        """
        if self.url.startswith("https://"):
            return
        nonce, advertised = secrets.token_urlsafe(), self.advertised
        reply = self._transport.send("GET", server_proof.PATH, self._hub.timeout, {"nonce": nonce})
        if not server_proof.is_valid(reply.data, advertised.public_key, advertised.url, nonce):
            raise ServerUnusable(
                f"what listens at {self.url} is not this hub's server, so your token was not sent; "
                "set KUBEFERRY_SERVER_URL to where you reach `kubeferry serve`"
            )
