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
    # The text may have had its credentials masked already, also within a quoted secret.
    secrets = {each for secret in secrets for each in (secret, _CREDENTIALS.sub(MASK, secret))}
    patterns = [
        re.escape(secret)
        if len(secret) >= _SHORTEST_FRAGMENT
        else rf"(?<!\w){re.escape(secret)}(?!\w)"
        for secret in sorted(secrets - {""}, key=len, reverse=True)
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
        if not obj or not is_secret(obj):
            continue
        yield from _values(obj, "stringData")
        for encoded in _values(obj, "data"):
            yield encoded
            try:
                raw = base64.b64decode(encoded)
            except ValueError:
                continue
            plain = raw.decode(errors="replace")
            yield from (plain, json.dumps(plain, ensure_ascii=False)[1:-1])
            yield from (line.strip() for line in plain.splitlines())
            yield ", ".join(map(hex, raw))  # as Go prints a []byte


def masked_pair(before: Object, after: Object) -> tuple[Object, Object]:
    """Two states of an object, showing which of a Secret's values differ but not how."""

    def masked(obj: Object, other: Object, side: str) -> Object:
        if not is_secret(obj):
            return obj
        theirs = other.get("data", {})
        data = {
            name: MASK if theirs.get(name, value) == value else f"{MASK} ({side})"
            for name, value in obj.get("data", {}).items()
        }
        # Tools keep the whole object in an annotation, as kubectl does.
        annotations = {
            name: MASK if name.endswith("/last-applied-configuration") else mask(text, secrets)
            for name, text in obj["metadata"].get("annotations", {}).items()
        }
        return obj | {"data": data, "metadata": obj["metadata"] | {"annotations": annotations}}

    secrets = list(secret_values(before, after))
    return masked(before, after, "before"), masked(after, before, "after")


def _values(obj: Object, field: str) -> Iterator[str]:
    values = obj.get(field)
    return map(str, values.values() if isinstance(values, dict) else ())
