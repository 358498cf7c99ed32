"""A private key with its certificates."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from typing import Self

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from kubeferry.apis.kubelet import is_ip_address

PrivateKey = ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey

_PEM = serialization.Encoding.PEM
# The signer kubernetes.io/kubelet-serving accepts only a subject of this form.
_SUBJECT = x509.Name(
    [
        x509.NameAttribute(x509.NameOID.ORGANIZATION_NAME, "system:nodes"),
        x509.NameAttribute(x509.NameOID.COMMON_NAME, "system:node:kubeferry"),
    ]
)


def new_key() -> PrivateKey:
    return ec.generate_private_key(ec.SECP256R1())


def load_key(pem: bytes) -> PrivateKey | None:
    with suppress(ValueError, TypeError, UnsupportedAlgorithm):
        if isinstance(key := serialization.load_pem_private_key(pem, None), PrivateKey):
            return key
    return None


def key_pem(key: PrivateKey, password: bytes = b"") -> bytes:
    encryption = (
        serialization.BestAvailableEncryption(password)
        if password
        else serialization.NoEncryption()
    )
    return key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, encryption)


def signing_request(key: PrivateKey, address: str) -> bytes:
    builder = x509.CertificateSigningRequestBuilder().subject_name(_SUBJECT)
    builder = builder.add_extension(_names(address), critical=False)
    return builder.sign(key, hashes.SHA256()).public_bytes(_PEM)


def is_signing_request_of(pem: bytes, key: PrivateKey, address: str) -> bool:
    """Whether this is exactly what `signing_request` returns, apart from the random signature."""
    with suppress(ValueError, x509.InvalidVersion):
        found, own = map(x509.load_pem_x509_csr, (pem, signing_request(key, address)))
        return found.tbs_certrequest_bytes == own.tbs_certrequest_bytes
    return False


@dataclass(frozen=True)
class KeyPair:
    key: PrivateKey
    #: The key's own certificate comes first.
    chain: tuple[x509.Certificate, ...]

    @classmethod
    def load(cls, key: PrivateKey, chain_pem: bytes) -> Self | None:
        """Returns None unless the first certificate is for this key."""
        with suppress(ValueError, UnsupportedAlgorithm, x509.InvalidVersion):
            chain = tuple(x509.load_pem_x509_certificates(chain_pem))
            if chain[0].public_key() == key.public_key():
                return cls(key, chain)
        return None

    @classmethod
    def self_signed(cls, address: str) -> Self:
        key, now = new_key(), datetime.now(UTC)
        builder = (
            x509.CertificateBuilder()
            .subject_name(_SUBJECT)
            .issuer_name(_SUBJECT)
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - timedelta(hours=1))
            .not_valid_after(now + timedelta(days=3650))
            .add_extension(_names(address), critical=False)
        )
        return cls(key, (builder.sign(key, hashes.SHA256()),))

    @property
    def chain_pem(self) -> bytes:
        return b"".join(each.public_bytes(_PEM) for each in self.chain)

    def is_due(self, now: datetime) -> bool:
        """Whether two thirds of the certificate's lifetime have passed."""
        start, end = self.chain[0].not_valid_before_utc, self.chain[0].not_valid_after_utc
        return now > end - (end - start) / 3


def _names(address: str) -> x509.SubjectAlternativeName:
    name = x509.IPAddress(ip_address(address)) if is_ip_address(address) else x509.DNSName(address)
    return x509.SubjectAlternativeName([name])
