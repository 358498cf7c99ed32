"""HTTP requests and responses as plain values, independent of how they are sent."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Self
from urllib.parse import quote, urlencode

from kubeferry.core import nesting

_JSON = "application/json"
_DEFAULT_HEADERS = {"User-Agent": "kubeferry", "Accept": _JSON, "Content-Type": _JSON}

# An apply is parsed as YAML, which refuses these characters or folds them into spaces.
_SPECIAL_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
# YAML also refuses a key of more than 1,024 characters, unless "? " comes before it.
_LONG_KEY = 1000
_STRING = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"(?P<colon>:)?')
# Nearly all writes have the same query.
_encode_query = lru_cache(maxsize=32)(urlencode)


@dataclass(frozen=True, slots=True)
class HttpRequest:
    method: str
    #: The path and query, already escaped.
    target: str
    headers: Mapping[str, str]
    body: bytes | None = field(repr=False)
    #: After a redirect: the scheme, host and port that replace the kubeconfig's server.
    origin: str = field(default="", repr=False)
    redirects: int = 0

    @classmethod
    def build(
        cls,
        method: str,
        path: str,
        query: Mapping[str, object] | None = None,
        headers: Mapping[str, str] | None = None,
        body: object = None,
    ) -> Self:
        """Serialises the body, unless it is bytes. Empty query parameters are left out."""
        target = quote(path, safe="/%")
        if given := tuple((name, str(value)) for name, value in (query or {}).items() if value):
            target += f"?{_encode_query(given)}"
        headers = {**_DEFAULT_HEADERS, **(headers or {})}
        if body is not None and not isinstance(body, bytes):
            is_yaml = headers["Content-Type"].endswith("yaml")
            body = encode_as_yaml(body) if is_yaml else nesting.dumps(body)
        return cls(method, target, headers, body)


@dataclass(frozen=True, slots=True)
class HttpResponse:
    status: int
    data: bytes = field(repr=False)
    #: The seconds in its Retry-After header, or 0.
    retry_after: int = 0
    #: The absolute address that a redirect names.
    location: str = field(default="", repr=False)


def encode_as_yaml(body: object) -> bytes:
    """Returns the body as JSON, changed only where YAML would refuse or misread that."""
    data = nesting.dumps(body)
    if not data.isascii() or b"\x7f" in data:
        data = _SPECIAL_IN_YAML.sub(lambda match: f"\\u{ord(match[0]):04x}", data.decode()).encode()
    if len(data) >= _LONG_KEY and _may_have_long_key(data):
        data = _STRING.sub(_mark_if_long_key, data)
    return data


def _may_have_long_key(data: bytes) -> bool:
    """Rules out most bodies without visiting each string."""
    unescaped = data.replace(b"\\\\", b"__").replace(b'\\"', b"__") if b"\\" in data else data
    up_to_each_key = unescaped.split(b'":')[:-1]
    return any(len(it) >= _LONG_KEY and b'"' not in it[-_LONG_KEY // 2 :] for it in up_to_each_key)


def _mark_if_long_key(string: re.Match[bytes]) -> bytes:
    is_long_key = string["colon"] and len(string[0]) > _LONG_KEY
    return b"? " + string[0] if is_long_key else string[0]
