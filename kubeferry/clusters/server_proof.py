"""How a server without TLS proves that it is this hub's, before a command sends it a token.

The hub may advertise a loopback URL, and on another machine any program can have that port.
The signature covers the server's URL, so such a program cannot use the answer of a server that
has another URL.
"""

from base64 import b64decode, b64encode

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

PATH = "/auth/proof"


def public_key(key: Ed25519PrivateKey) -> str:
    return b64encode(key.public_key().public_bytes_raw()).decode()


def sign(key: Ed25519PrivateKey, url: str, nonce: str) -> str:
    return b64encode(key.sign(_message(url, nonce))).decode()


def is_valid(signature: bytes, public: str, url: str, nonce: str) -> bool:
    try:
        key = Ed25519PublicKey.from_public_bytes(b64decode(public))
        key.verify(b64decode(signature), _message(url, nonce))
    except (InvalidSignature, ValueError):
        return False
    return True


def _message(url: str, nonce: str) -> bytes:
    return f"{url}\n{nonce}".encode()
