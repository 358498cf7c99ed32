"""Keeps Secret content and credentials out of text that people and Redis get to see."""

import base64
import json
import re
from collections.abc import Iterable, Iterator

from kubeferry.api.keys import Object

MASK = "***"

# A shorter value is masked only as a whole word, or no message would stay readable.
_SHORTEST_FRAGMENT = 4

_CREDENTIALS = re.compile(
    r"""
      (?<=://)[^/\s]*(?=@)                           # user and password in a URL
    | (?<=[Bb]earer\ )[\w.~+/=-]{8,}
    | eyJ[\w-]+\.[\w-]+\.[\w-]*                      # a JSON web token
    | -----BEGIN[A-Z\ ]*PRIVATE\ KEY-----.*?(?:-----END[A-Z\ ]*-----|\Z)
    """,
    re.VERBOSE | re.DOTALL,
)


def mask(text: str, secrets: Iterable[str] = ()) -> str:
    patterns = [
        re.escape(secret)
        if len(secret) >= _SHORTEST_FRAGMENT
        else rf"(?<!\w){re.escape(secret)}(?!\w)"
        for secret in sorted(set(secrets) - {""}, key=len, reverse=True)
        if secret in text
    ]
    if patterns:
        text = re.sub("|".join(patterns), MASK, text)
    return _CREDENTIALS.sub(MASK, text)


def is_secret(obj: Object) -> bool:
    return (obj.get("apiVersion"), obj.get("kind")) == ("v1", "Secret")


def secret_values(*objects: Object | None) -> Iterator[str]:
    """Each value of the Secrets among `objects`, in every spelling that an error might quote."""
    for obj in objects:
        data = obj.get("data") if obj and is_secret(obj) else None
        for encoded in map(str, data.values() if isinstance(data, dict) else ()):
            yield encoded
            try:
                raw = base64.b64decode(encoded)
            except ValueError:
                continue
            plain = raw.decode(errors="replace")
            yield from (plain, json.dumps(plain, ensure_ascii=False)[1:-1])
            yield from (line.strip() for line in plain.splitlines())
            yield ", ".join(map(hex, raw))  # as Go prints a []byte
