import click

from kubeferry.cli.options import HUB_SETTINGS, setting_options
from kubeferry.cli.switching import set_suspended


@click.command("resume")
@click.argument("subject", metavar="KIND/NAME")
@click.option("-n", "--namespace", help="A Propagation's namespace. Unset: the context's.")
@setting_options(HUB_SETTINGS)
def command(subject: str, namespace: str | None) -> None:
    """Let a suspended policy or RemoteCluster go on."""
    click.echo(f"{set_suspended(subject, namespace, False)} is resumed.")
