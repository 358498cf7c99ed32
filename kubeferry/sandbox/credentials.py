"""The keys and certificates that a sandbox makes for itself."""

import ipaddress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

from kubeferry.core.ports import LOOPBACK

_IS_CA = x509.BasicConstraints(ca=True, path_length=None)


def write_key(path: Path) -> ec.EllipticCurvePrivateKey:
    key = ec.generate_private_key(ec.SECP256R1())
    path.write_bytes(
        key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
    )
    return key


def write_certificate(path: Path, key: ec.EllipticCurvePrivateKey, address: str = LOOPBACK) -> None:
    """Writes a self-signed certificate for an IP address. Clients use it as the CA."""
    name = _name("kubeferry-sandbox")
    addresses = [x509.IPAddress(ipaddress.ip_address(address)), x509.DNSName("localhost")]
    builder = _builder(name, name, key).add_extension(_IS_CA, critical=True)
    _sign(path, builder.add_extension(x509.SubjectAlternativeName(addresses), critical=False), key)


def write_authority(stem: Path) -> None:
    """Writes a CA to STEM.crt and STEM.key."""
    key, name = write_key(Path(f"{stem}.key")), _name(stem.name)
    _sign(Path(f"{stem}.crt"), _builder(name, name, key).add_extension(_IS_CA, critical=True), key)


def write_client(stem: Path, authority: Path, user: str, *groups: str) -> None:
    """Writes a client certificate to STEM.crt and STEM.key. `authority` is the stem of its CA."""
    signer = serialization.load_pem_private_key(Path(f"{authority}.key").read_bytes(), None)
    assert isinstance(signer, ec.EllipticCurvePrivateKey)
    builder = _builder(_name(user, *groups), _name(authority.name), write_key(Path(f"{stem}.key")))
    usage = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH])
    _sign(Path(f"{stem}.crt"), builder.add_extension(usage, critical=False), signer)


def _name(common_name: str, *organizations: str) -> x509.Name:
    parts = [x509.NameAttribute(x509.NameOID.ORGANIZATION_NAME, each) for each in organizations]
    return x509.Name([*parts, x509.NameAttribute(x509.NameOID.COMMON_NAME, common_name[:64])])


def _builder(
    subject: x509.Name, issuer: x509.Name, key: ec.EllipticCurvePrivateKey
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(issuer)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(hours=1))
        .not_valid_after(now + timedelta(days=365))
    )


def _sign(path: Path, builder: x509.CertificateBuilder, key: ec.EllipticCurvePrivateKey) -> None:
    path.write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM))
