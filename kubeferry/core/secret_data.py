"""A Secret's entries as text."""

from base64 import b64decode, b64encode
from collections.abc import Mapping

from kubeferry.core.keys import Object


def entries_of(secret: Object) -> dict[str, str]:
    data = secret.get("data") or {}
    return {name: b64decode(value).decode(errors="replace") for name, value in data.items()}


def as_data(entries: Mapping[str, str | None]) -> Object:
    """Returns a Secret's `data`. None stays None, which removes the entry in a merge patch."""
    return {
        str(name): value and b64encode(value.encode()).decode() for name, value in entries.items()
    }
