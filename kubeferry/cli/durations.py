"""Lengths of time in flags: a number of seconds, or units as kubectl takes them."""

import re
from contextlib import suppress

import click

_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_PART = re.compile(r"(\d+(?:\.\d+)?)(ms|s|m|h)")


def duration(text: str) -> float:
    """Returns seconds."""
    if text and not _PART.sub("", text):
        return sum(float(number) * _UNIT_SECONDS[unit] for number, unit in _PART.findall(text))
    with suppress(ValueError):
        if (seconds := float(text)) >= 0:
            return seconds
    raise click.BadParameter(f"{text!r} is not a duration, such as 90, 90s or 1h30m")
