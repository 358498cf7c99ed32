import click

from kubeferry.cli.options import HUB_SETTINGS, current_settings, setting_options
from kubeferry.cli.output import timeout_option, wait


@click.command("drain")
@click.argument("name")
@click.option(
    "--wait", "waiting", is_flag=True, help="Wait until they have gone. Exits 1 if some cannot."
)
@timeout_option
@setting_options(HUB_SETTINGS)
def command(name: str, waiting: bool, timeout: float) -> None:
    """Move a cluster's shares of split replicas to the others, and say what cannot move."""
    from kubeferry.fleet.drain import Drain, set_scheduling

    set_scheduling(current_settings(), name, "Drained")
    drain = Drain(current_settings(), name)
    sentences = [sentence for _, sentence in drain.remaining()]
    click.echo("\n".join(sentences) or f"No split workload has replicas on {name}.")
    click.echo("Everything else stays there, workloads that are not split too.")
    if waiting:
        wait(drain.awaited, timeout)
        click.echo(f"{name} is drained.")
