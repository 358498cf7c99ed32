"""Revokes the tokens of a ServiceAccount, and waits until the API server refuses them.

Kubernetes cannot revoke a single token. But each token names its ServiceAccount's UID, so deleting
the ServiceAccount revokes them all. An API server still accepts a token for about 10 s after it
last checked that token, because it caches the result.
"""

import time
from collections.abc import Callable
from dataclasses import replace

from kubeferry.clusters import credentials
from kubeferry.clusters.hub import cluster_id
from kubeferry.core.errors import BadInput
from kubeferry.core.keys import Key, Object
from kubeferry.kube.client import Client
from kubeferry.kube.errors import Forbidden, Unauthorized

_SHORTEST_TOKEN_SECONDS = 600
# The server caches for 10 s, and needs up to 1 s to see the deletion.
CACHE_SECONDS = 11


class Account:
    """A ServiceAccount that `join` made."""

    def __init__(self, admin: Client, key: Key, ensure: Callable[[], None]) -> None:
        """`admin` has the user's credentials. `ensure` restores the ServiceAccount and roles."""
        self.admin, self.key, self.ensure = admin, key, ensure
        self._earlier: list[Client] = []
        self._cached_until = 0.0

    def prepare(self, *earlier: Object) -> None:
        """Checks that rotation can work. `earlier` are the kubeconfig users to revoke."""
        if credentials.is_token_of(self.admin.kubeconfig, self.key):
            raise BadInput(
                f"your context for {self.admin.name} has the very credentials that are to be "
                "revoked; use one with your own"
            )
        remove_finalizers(self.admin, self.key)
        self.ensure()
        grant = self.admin.request_token(self.key, _SHORTEST_TOKEN_SECONDS)
        probe = self._client({"token": grant["token"]})
        if not is_accepted(probe):
            raise BadInput(
                f"{probe.kubeconfig.server} does not accept ServiceAccount tokens, so none could "
                "be tested; use a context that leads directly to the API server"
            )
        self._earlier = [probe, *map(self._client, earlier)]

    def delete(self) -> None:
        if self.admin.get(self.key):
            self.admin.delete_if_present(self.key)
            self._cached_until = time.monotonic() + CACHE_SECONDS

    def still_accepts_earlier(self) -> str:
        """Says that an earlier token may still work, or returns "" once none does."""
        # Also wait out the cache: a stolen token may have been cached later than the known tokens.
        if time.monotonic() < self._cached_until or any(map(is_accepted, self._earlier)):
            return f"{self.admin.name} still accepts an earlier token"
        return ""

    def does_not_accept(self, user: Object) -> str:
        """Says why the new token does not work yet, or returns "" if it does."""
        try:
            cluster_id(self._client(user))
        except (Unauthorized, Forbidden) as error:
            return f"the new token does not work yet: {error}"
        return ""

    def _client(self, user: Object) -> Client:
        """Uses the admin's address, because the stored address may be reachable only from a hub."""
        return Client(replace(self.admin.kubeconfig, user=user), self.admin.name)


def remove_finalizers(client: Client, account: Key) -> None:
    """A finalizer would keep the ServiceAccount, and its tokens, alive after a delete."""
    if (live := client.get(account)) and live["metadata"].get("finalizers"):
        client.patch(account, {"metadata": {"finalizers": None}})


def is_accepted(client: Client) -> bool:
    try:
        cluster_id(client)
    except Unauthorized:
        return False
    except Forbidden:
        # A 403 means that the token was authenticated.
        return True
    return True
