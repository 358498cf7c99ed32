from functools import partial

import click

from kubeferry.cli.options import HUB_SETTINGS, current_settings, setting_options
from kubeferry.cli.output import timeout_option, wait
from kubeferry.clusters.hub import connect_hub
from kubeferry.clusters.unjoining import Unjoining, unjoin
from kubeferry.kube.kubeconfig import Kubeconfig


@click.command("unjoin")
@click.argument("name")
@click.option("--withdraw", is_flag=True, help="Remove its copies first. Needs a running worker.")
@click.option("--force", is_flag=True, help="Go on if the member cannot be reached.")
@click.option("--member-context", default="", help="A context with admin rights in the member.")
@click.option("--member-kubeconfig", default="", help="Its kubeconfig. Unset: the hub's.")
@timeout_option
@setting_options(HUB_SETTINGS)
def command(
    name: str,
    withdraw: bool,
    force: bool,
    member_context: str,
    member_kubeconfig: str,
    timeout: float,
) -> None:
    """Remove a cluster's registration and kubeferry's identity in it. Its copies stay."""
    settings, kubeconfig = current_settings(), None
    if member_context or member_kubeconfig:
        kubeconfig = Kubeconfig.find(member_kubeconfig or settings.kubeconfig, member_context)
    request = Unjoining(name, withdraw, force, kubeconfig)
    left = unjoin(connect_hub(settings), settings, request, partial(wait, timeout=timeout))
    for remark in left:
        click.echo(f"kubeferry: {remark}", err=True)
    copies = "are withdrawn" if withdraw and not left else "stay as they are"
    click.echo(f"{name} is unjoined. Its copies {copies}.")
