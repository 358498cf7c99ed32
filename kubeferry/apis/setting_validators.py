"""Checks the settings that are URLs, addresses and ports."""

import ipaddress
import re
from contextlib import suppress
from urllib.parse import parse_qs, urlsplit

from marshmallow import ValidationError

from kubeferry.core.addresses import is_safe_for_credentials, split_address
from kubeferry.core.keys import DNS_NAME

SENTINEL_SCHEMES = ("sentinel", "sentinels")
_MOST_PORTS = 1000


def validate_redis_url(url: str) -> None:
    for part in url.split(";"):
        try:
            parsed = urlsplit(part)
            usable = parsed.hostname and parsed.port != 0
        except ValueError:
            usable = False
        if not usable or parsed.scheme not in ("redis", "rediss", *SENTINEL_SCHEMES):
            raise ValidationError("must be a redis://, rediss://, sentinel:// or sentinels:// URL")
        if parsed.scheme != url.partition(":")[0].lower():
            raise ValidationError("must have the same scheme for each of its servers")
        if parsed.path.strip("/") and not parsed.path.strip("/").isdigit():
            raise ValidationError("must end in a database number, such as /0")
        if not database_of(part).isdecimal():
            raise ValidationError("must have a number for its database, such as ?db=0")


def database_of(url: str) -> str:
    """Returns the database number. As in redis-py, `?db=` overrides the path."""
    parsed = urlsplit(url)
    return parse_qs(parsed.query).get("db", [parsed.path.strip("/") or "0"])[0]


def validate_address(address: str) -> None:
    host, _, port = address.rpartition(":")
    if not (host and port.isdigit() and 0 < int(port) < 65536):
        raise ValidationError("must be HOST:PORT")


def validate_gateway_address(address: str) -> None:
    with suppress(ValueError):
        host, port = split_address(address)
        if 0 <= port < 65536 and not ipaddress.ip_address(host).is_unspecified:
            return
    raise ValidationError("must be IP:PORT, with an IP that workers can reach, so not 0.0.0.0")


def validate_safe_url(url: str) -> None:
    if not is_safe_for_credentials(url):
        raise ValidationError("must be an https:// URL, or an http:// URL on loopback")


def validate_server_url(url: str) -> None:
    validate_safe_url(url)
    if not re.fullmatch(r"https?://[^/?#]+/?", url):
        raise ValidationError("must have only a scheme, a host and a port")


def validate_host(host: str) -> None:
    with suppress(ValueError):
        if not ipaddress.ip_address(host).is_unspecified and "%" not in host:
            return
    if len(host) > 253 or not re.fullmatch(DNS_NAME, host) or host.replace(".", "").isdigit():
        raise ValidationError("must be an IP address or a lowercase DNS name, without a port")


def parse_ports(ports: str) -> range:
    match = re.fullmatch(r"([1-9][0-9]{0,4})-([1-9][0-9]{0,4})", ports)
    parsed = range(int(match[1]), int(match[2]) + 1) if match else range(0)
    if not 0 < len(parsed) <= _MOST_PORTS or parsed[-1] > 65535:
        raise ValidationError(f"must be FIRST-LAST, a range of at most {_MOST_PORTS} ports")
    return parsed
