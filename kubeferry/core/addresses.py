"""Splits addresses, and tells which of them keep credentials off the network."""

import ipaddress
import re
from contextlib import suppress
from urllib.parse import urlsplit


def split_address(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    return host.strip("[]"), int(port)


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def is_safe_for_credentials(url: str) -> bool:
    """Returns whether the URL is https://, or http:// on loopback."""
    with suppress(ValueError):
        parsed = urlsplit(url)
        # Parsers disagree on the host of a URL that has a user, a backslash or a space.
        if re.fullmatch(r"[!-~]+", url) and re.fullmatch(r"[\w.:\[\]-]+", parsed.netloc):
            is_local = parsed.scheme == "http" and is_loopback(parsed.hostname or "")
            return parsed.port != 0 and (parsed.scheme == "https" or is_local)
    return False
