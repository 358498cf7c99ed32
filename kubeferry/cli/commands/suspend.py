from dataclasses import replace
from functools import partial

import click

from kubeferry.cli.options import HUB_SETTINGS, current_settings, object_argument, setting_options
from kubeferry.core.errors import KubeferryError

_COMPLETION_SECONDS = 2


def _verb(verb: str, suspends: bool, summary: str) -> click.Command:
    @click.command(verb, help=summary)
    @object_argument(shell_complete=partial(_complete, suspended=not suspends))
    @click.option("-n", "--namespace", help="A Propagation's namespace. Unset: the context's.")
    @setting_options(HUB_SETTINGS)
    def command(words: tuple[str, ...], namespace: str | None) -> None:
        from kubeferry.fleet.suspension import set_suspended

        name = set_suspended(current_settings(), words, namespace, suspends)
        click.echo(f"{name} is {'suspended' if suspends else 'resumed'}.")

    return command


def _complete(
    context: click.Context, _: click.Parameter, typed: str, *, suspended: bool
) -> list[str]:
    """Returns the matching policies and clusters whose suspension equals `suspended`.

    Returns no names if the hub cannot be read, because a shell cannot show an error here.
    """
    from kubeferry.fleet.suspension import suspension_by_name

    try:
        with context:
            settings = current_settings()
        states = suspension_by_name(replace(settings, request_timeout_seconds=_COMPLETION_SECONDS))
    except KubeferryError:
        return []
    names = sorted(name.lower() for name in states if states[name] == suspended)
    return [name for name in names if name.startswith(typed.lower())]


suspend = _verb(
    "suspend",
    True,
    "Stop all writes and deletes for a policy, or to a RemoteCluster. Its copies stay.",
)
resume = _verb(
    "resume", False, "Resume writes and deletes for a suspended policy or RemoteCluster."
)
