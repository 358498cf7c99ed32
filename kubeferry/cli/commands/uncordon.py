import click

from kubeferry.cli.options import HUB_SETTINGS, current_settings, setting_options


@click.command("uncordon")
@click.argument("name")
@setting_options(HUB_SETTINGS)
def command(name: str) -> None:
    """End a cordon or a drain. The cluster gets its shares of split replicas back."""
    from kubeferry.fleet.drain import set_scheduling

    set_scheduling(current_settings(), name, "Open")
    click.echo(f"{name} is open.")
