"""Completes the names of policies and clusters in a shell."""

from dataclasses import replace

import click

from kubeferry.cli.options import current_settings
from kubeferry.core.errors import KubeferryError

_REQUEST_SECONDS = 2


def complete(
    context: click.Context, _: click.Parameter, typed: str, *, suspended: bool
) -> list[str]:
    """Returns the matching policies and clusters whose suspension equals `suspended`.

    Returns no names if the hub cannot be read, because a shell cannot show an error here.
    """
    from kubeferry.fleet.suspension import suspension_by_name

    try:
        with context:
            settings = current_settings()
        states = suspension_by_name(replace(settings, request_timeout_seconds=_REQUEST_SECONDS))
    except KubeferryError:
        return []
    names = sorted(name.lower() for name in states if states[name] == suspended)
    return [name for name in names if name.startswith(typed.lower())]
