"""The agent's private keys, which it keeps in a Secret of its own cluster.

Each join token gets a new key, so that enrolling again shuts out whoever has an earlier key. The
key is stored before the hub hears of it, and the enrolled key is kept until the hub has accepted
another. So neither a crash nor a lost reply locks the agent out.
"""

from base64 import b64decode, b64encode
from dataclasses import dataclass, field

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from kubeferry.apis import marks
from kubeferry.core.errors import BadInput
from kubeferry.core.hashing import digest
from kubeferry.core.keys import Key, Object
from kubeferry.core.secret_data import as_data, entries_of
from kubeferry.kube.token_client import TokenClient
from kubeferry.tunnel.join_secret import ROTATION_TOKEN

#: The key that the hub last accepted.
_ENROLLED = "enrolled-key"
#: Followed by a digest of the join token that the key was made for.
_FOR_TOKEN = "key-for-"


@dataclass(frozen=True)
class AgentKey:
    encoded: str = field(repr=False)
    join_token: str = field(default="", repr=False)

    @property
    def private(self) -> Ed25519PrivateKey:
        try:
            return Ed25519PrivateKey.from_private_bytes(b64decode(self.encoded))
        except ValueError:
            raise BadInput(
                "a key is damaged; delete the agent's key Secret, and apply a new manifest"
            ) from None


class Keys:
    """Reads the Secret, and first stores a key for each join token that has none."""

    def __init__(self, client: TokenClient, key: Key, manifest_token: str) -> None:
        self._client, self._key = client, key
        self._secret = client.get(key) or self._create()
        self._entries = entries_of(self._secret)
        tokens = filter(None, (manifest_token, self._entries.get(ROTATION_TOKEN)))
        self._tokens = {f"{_FOR_TOKEN}{digest(token)}": token for token in tokens}
        if missing := self._tokens.keys() - self._entries.keys():
            self._store({name: _new_key() for name in missing})

    @property
    def all(self) -> list[AgentKey]:
        """One of these is enrolled, unless the agent is new or revoked."""
        by_key = {self._entries[name]: token for name, token in self._tokens.items()}
        # A key whose token has since been replaced may have been enrolled, with the reply lost.
        for name in [_ENROLLED, *self._outdated]:
            if name in self._entries:
                by_key.setdefault(self._entries[name], "")
        return [AgentKey(encoded, token) for encoded, token in by_key.items()]

    def accepted(self, key: AgentKey) -> None:
        if self._outdated or self._entries.get(_ENROLLED) != key.encoded:
            self._store({_ENROLLED: key.encoded, **dict.fromkeys(self._outdated)})

    @property
    def _outdated(self) -> list[str]:
        return [it for it in self._entries if it.startswith(_FOR_TOKEN) and it not in self._tokens]

    def _create(self) -> Object:
        # RBAC can limit an apply to one name, and cannot limit a create.
        metadata = {"name": self._key.name, "labels": {marks.AGENT_LABEL: "true"}}
        body = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata}
        return self._client.apply(self._key, body)

    def _store(self, entries: dict[str, str | None]) -> None:
        unchanged = {name: self._secret["metadata"][name] for name in ("uid", "resourceVersion")}
        change = {"metadata": unchanged, "data": as_data(entries)}
        self._secret = self._client.patch(self._key, change)
        self._entries = entries_of(self._secret)


def _new_key() -> str:
    return b64encode(Ed25519PrivateKey.generate().private_bytes_raw()).decode()
