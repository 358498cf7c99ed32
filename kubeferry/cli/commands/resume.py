from functools import partial

import click

from kubeferry.cli.completion import complete
from kubeferry.cli.options import HUB_SETTINGS, current_settings, object_argument, setting_options


@click.command("resume")
@object_argument(shell_complete=partial(complete, suspended=True))
@click.option("-n", "--namespace", help="A Propagation's namespace. Unset: the context's.")
@setting_options(HUB_SETTINGS)
def command(words: tuple[str, ...], namespace: str | None) -> None:
    """Resume writes and deletes for a suspended policy or RemoteCluster."""
    from kubeferry.fleet.suspension import set_suspended

    name = set_suspended(current_settings(), words, namespace, suspended=False)
    click.echo(f"{name} is resumed.")
