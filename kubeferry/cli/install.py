import click
import yaml

from kubeferry.cli.options import HUB_SETTINGS, current_settings, setting_options
from kubeferry.clusters.hub import connect_hub, install, manifests


@click.command("install")
@click.option("--hub-id", default="", help="The ID that copies carry. Unset: kube-system's UID.")
@click.option("--print", "only_print", is_flag=True, help="Print the manifests; apply nothing.")
@setting_options(HUB_SETTINGS)
def command(hub_id: str, only_print: bool) -> None:
    """Put the CRDs and the kubeferry-system namespace on the hub. It can be repeated."""
    if only_print:
        click.echo(yaml.safe_dump_all(manifests(hub_id), sort_keys=False), nl=False)
    else:
        installed = install(connect_hub(current_settings()), hub_id)
        click.echo(f"kubeferry is installed. The hub's ID is {installed}.")
