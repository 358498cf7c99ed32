"""What an agent and `serve` say to each other before the tunnel opens.

    serve: {"nonce": ...}
    agent: {"cluster": NAME, "encrypted": Hello}
    serve: {"tokenSeconds": N}               only if the hub needs a token for the cluster
    agent: {"encrypted": Credentials}
    serve: {"accepted": PUBLIC_KEY}          or, at any point, {"refused": MESSAGE}

The agent encrypts to a key of the hub, so that an ingress that terminates TLS sees no token.
The first two messages must stay the same in every version of the protocol. That is how the hub can
verify and report an agent that is too old.
"""

from base64 import b64decode, b64encode
from dataclasses import dataclass
from typing import TypeVar

import orjson
from cryptography.exceptions import InvalidSignature, InvalidTag
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from marshmallow import fields

from kubeferry.apis.model import ListOf, Model, Nested, declare, integer, text
from kubeferry.core.errors import BadInput, KubeferryError

#: The version that this release's agent speaks, and the oldest that its `serve` accepts.
PROTOCOL, OLDEST_PROTOCOL = 1, 1

_Message = TypeVar("_Message", bound=Model)
_HPKE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_128_GCM)


class LoginRefused(KubeferryError):
    reason = "LoginRefused"


def _word(longest: int) -> fields.String:
    return text(r"[\w.:+/=-]+\Z", "one word", longest)


@dataclass(frozen=True, kw_only=True)
class KeyProof(Model):
    public_key: str = declare(_word(44), "Ed25519.")
    signature: str = declare(_word(88), "Over the cluster's name and the nonce.")
    join_token: str = declare(_word(128), "The token that is to enrol this key.", "")

    def is_valid(self, cluster: str, nonce: str) -> bool:
        try:
            key = Ed25519PublicKey.from_public_bytes(b64decode(self.public_key))
            key.verify(b64decode(self.signature), _signed_text(cluster, nonce))
        except (InvalidSignature, ValueError):
            return False
        return True


@dataclass(frozen=True, kw_only=True)
class Hello(Model):
    protocol: int = declare(integer(), "The version of the protocol that the agent speaks.")
    version: str = declare(_word(64), "The agent's release.")
    keys: tuple[KeyProof, ...] = declare(ListOf(Nested(KeyProof), 1), "The agent's keys.")
    session: str = declare(_word(64), "A secret that ties the next message to this one.")


@dataclass(frozen=True, kw_only=True)
class Credentials(Model):
    cluster_id: str = declare(_word(64), "The UID of kube-system.")
    ca: str = declare(fields.String(), "The API server's CA, in PEM. Empty: the system's.", "")
    server_name: str = declare(
        text(r"[A-Za-z0-9.:-]+\Z", "a host name"), "A name in the API server's certificate."
    )
    token: str = declare(_word(16384), "A token of the hub's ServiceAccount.")
    token_seconds: int = declare(integer(1), "The token's lifetime.")


def prove(key: Ed25519PrivateKey, cluster: str, nonce: str, join_token: str = "") -> KeyProof:
    signature = _encoded(key.sign(_signed_text(cluster, nonce)))
    return KeyProof(public_key=public_key(key), signature=signature, join_token=join_token)


def public_key(key: Ed25519PrivateKey | X25519PrivateKey) -> str:
    return _encoded(key.public_key().public_bytes_raw())


def new_hub_key() -> str:
    return _encoded(X25519PrivateKey.generate().private_bytes_raw())


def hub_public_key(hub_key: str) -> str:
    return public_key(X25519PrivateKey.from_private_bytes(b64decode(hub_key)))


def encrypt(message: Model, hub_public: str, context: str) -> str:
    """The result can be decrypted only with the same `context`, so it cannot be replayed."""
    recipient = X25519PublicKey.from_public_bytes(b64decode(hub_public))
    return _encoded(_HPKE.encrypt(orjson.dumps(message.dump()), recipient, context.encode()))


def decrypt(model: type[_Message], encrypted: object, hub_key: str, context: str) -> _Message:
    try:
        key = X25519PrivateKey.from_private_bytes(b64decode(hub_key))
        content = orjson.loads(_HPKE.decrypt(b64decode(str(encrypted)), key, context.encode()))
    except (InvalidTag, ValueError):
        raise BadInput("the message cannot be decrypted") from None
    return model.load(content)


def _signed_text(cluster: str, nonce: str) -> bytes:
    return f"kubeferry agent login\n{cluster}\n{nonce}".encode()


def _encoded(value: bytes) -> str:
    return b64encode(value).decode()
