import click

from kubeferry.cli.options import HUB_SETTINGS, setting_options
from kubeferry.cli.switching import set_suspended


@click.command("suspend")
@click.argument("subject", metavar="KIND/NAME")
@click.option("-n", "--namespace", help="A Propagation's namespace. Unset: the context's.")
@setting_options(HUB_SETTINGS)
def command(subject: str, namespace: str | None) -> None:
    """Stop all writes and deletes for a policy, or to a RemoteCluster. Its copies stay."""
    click.echo(f"{set_suspended(subject, namespace, True)} is suspended.")
