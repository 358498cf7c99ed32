from functools import partial

import click

from kubeferry.cli.completion import complete
from kubeferry.cli.options import HUB_SETTINGS, current_settings, object_argument, setting_options


@click.command("suspend")
@object_argument(shell_complete=partial(complete, suspended=False))
@click.option("-n", "--namespace", help="A Propagation's namespace. Unset: the context's.")
@setting_options(HUB_SETTINGS)
def command(words: tuple[str, ...], namespace: str | None) -> None:
    """Stop all writes and deletes for a policy, or to a RemoteCluster. Its copies stay."""
    from kubeferry.fleet.suspension import set_suspended

    name = set_suspended(current_settings(), words, namespace, suspended=True)
    click.echo(f"{name} is suspended.")
